"""Where a secret's value comes from: text that was typed or piped in, or the output of a command."""

import asyncio
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mcpctl import masking
from mcpctl.base import hints, programs, terminal
from mcpctl.base.processes import foreground
from mcpctl.errors import Code, McpctlError

MAX_VALUE_BYTES = 64 * 1024
# A vault may wait for a fingerprint or a password.
COMMAND_SECONDS = 600
_QUIET_SECONDS = 3
_STDERR_LINES = 10
# The secrets whose commands are running above this process, to notice a command that needs its own output.
_RUNNING_VARIABLE = "MCPCTL_SECRET_COMMANDS"

# Two prompts at once would share the user's keystrokes.
_terminal_in_use = asyncio.Lock()


class Command(NamedTuple):
    words: Sequence[str]
    # Where the program was found, and the current folder, when the command was stored. A desktop client has
    # another PATH, and a stranger's repository must not choose what runs.
    program: str | None
    folder: str

    @classmethod
    def here(cls, words: Sequence[str]) -> "Command":
        return cls(words, programs.find(words[0]), str(Path.cwd()))


def clean(data: bytes, what: str) -> str:
    """The value without the BOM, spaces and blank lines that come with a paste or a file. `what` names the data."""
    try:
        value = data.decode("utf-8-sig").strip().strip("\ufeff\u200b").strip()
    except UnicodeDecodeError:
        value = None
    if len(data) > MAX_VALUE_BYTES:
        message = f"{what} is larger than the limit of {MAX_VALUE_BYTES >> 10} KiB"
        raise McpctlError(Code.TOO_LARGE, message, "give only the secret")
    if value is None or "\0" in value:
        hint = "give it as UTF-8, not UTF-16 (Notepad's \"Unicode\", PowerShell 5's `>`) or binary data"
        raise McpctlError(Code.ENCODING, f"{what} is not UTF-8 text", hint)
    if not value:
        raise McpctlError(Code.EMPTY_SECRET, f"{what} is empty", "a secret needs a value")
    return value


async def run(name: str, command: Command) -> str:
    if terminal.lend():
        async with _terminal_in_use:
            output = await _capture(name, command, use_terminal=True)
    else:
        output = await _capture(name, command, use_terminal=False)
    if output.status and len(output.stdout) <= MAX_VALUE_BYTES:
        # Even a command that fails may have printed the value.
        said = masking.hide(
            output.stderr.decode(errors="replace"), output.stdout.decode(errors="replace").split()
        )
        error = _failure(name, command, f"exited with status {output.status}")
        error.exit_status = output.status
        error.stderr = "\n".join(masking.mask_log(said).strip().splitlines()[-_STDERR_LINES:])
        raise error
    try:
        return clean(output.stdout, "gave output that")
    except McpctlError as error:
        raise _failure(name, command, error.message) from None


async def _capture(name: str, command: Command, *, use_terminal: bool) -> foreground.Output:
    running = os.environ.get(_RUNNING_VARIABLE, "").split()
    if name in running:
        raise _failure(name, command, "needs that same secret")
    is_still_there = command.program and os.path.exists(command.program)
    if not (program := command.program if is_still_there else programs.find(command.words[0])):
        raise _failure(name, command, "is not on PATH")
    folder = Path(command.folder) if os.path.isdir(command.folder) else Path.home()
    env = {**os.environ, _RUNNING_VARIABLE: " ".join([*running, name])}
    notice = f"Waiting for {_program_name(command)}, which gives the secret {name}. It may be asking you to unlock it."
    reminder = asyncio.get_running_loop().call_later(
        _QUIET_SECONDS, logging.getLogger("waits.mcpctl").warning, notice
    )
    if use_terminal:
        reminder.cancel()  # it would land in the middle of the command's own prompt
    try:
        async with asyncio.timeout(COMMAND_SECONDS):
            argv, safe_env = programs.safe_command([program, *command.words[1:]], env, folder)
            return await foreground.capture(
                argv, safe_env, folder, use_terminal=use_terminal, limit=MAX_VALUE_BYTES
            )
    except TimeoutError as error:
        raise _failure(name, command, f"did not end within {COMMAND_SECONDS} s") from error
    except OSError as error:
        raise _failure(name, command, f"cannot be run: {error.strerror}") from error
    finally:
        reminder.cancel()


def _program_name(command: Command) -> str:
    """Only the program is ever shown, as its arguments may be secret too."""
    return os.path.basename(command.words[0])


def _failure(name: str, command: Command, what: str) -> McpctlError:
    message = f"the command for the secret {name} ({_program_name(command)}) {what}"
    hint = f"check that it works by hand, or replace it with {hints.command('secret', 'set', name, '--', 'COMMAND')}"
    return McpctlError(Code.SECRET_COMMAND, message, hint)
