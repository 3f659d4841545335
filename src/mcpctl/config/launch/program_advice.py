"""What to set when an entry's program cannot be found, as in an entry that was written for Windows."""

import json
import os
import re
import shlex
from collections.abc import Sequence

from mcpctl import masking
from mcpctl.base import programs
from mcpctl.config.model import Server
from mcpctl.config.transport_settings import Stdio

_WHAT_TO_INSTALL = {
    "npx": "Node.js",
    "node": "Node.js",
    "uvx": "uv",
    "uv": "uv",
    "bunx": "Bun",
    "docker": "Docker",
}
_OTHER_NAMES = {"python": "python3", "python3": "python", "py": "python3", "powershell": "pwsh"}
_WINDOWS_SUFFIX = re.compile(r"\.(?:exe|cmd|bat)$", re.IGNORECASE)


def what_to_install(program: str) -> str:
    return _WHAT_TO_INSTALL.get(program, "it")


def arguments_setting(arguments: Sequence[str]) -> str | None:
    """`args=[…]` for `mcpctl set`. None if it holds a secret, which would be printed and pasted as ***."""
    setting = f"args={json.dumps(list(arguments), ensure_ascii=False)}"
    has_secret = bool(masking.find_in_setting(list(arguments))) or masking.mask(setting) != setting
    return None if has_secret or "`" in setting else setting


def for_missing_program(server: Server, stdio: Stdio, search_path: str) -> str | None:
    """None if there is nothing better to say than "install it"."""
    if os.name != "nt" and stdio.program == "cmd":
        return _without_cmd(server, stdio)
    is_windows_name = os.name != "nt" and _WINDOWS_SUFFIX.search(stdio.command)
    name = stdio.program if is_windows_name else stdio.command
    for other in (name, _OTHER_NAMES.get(name)):
        if other and other != stdio.command and programs.find(other, search_path):
            return f"here it is called {other}; run {server.set_command(f'command={other}')}"
    return None


def _without_cmd(server: Server, stdio: Stdio) -> str | None:
    start = next((index + 1 for index, word in enumerate(stdio.args) if word.lower() in ("/c", "/k")), None)
    if not start or not (rest := stdio.args[start:]):
        return None
    words = _split(rest[0]) if len(rest) == 1 else rest
    advice = '"cmd /c" is only for Windows; drop it'
    if not words:
        return advice
    command = f"command={_WINDOWS_SUFFIX.sub('', words[0])}"
    if arguments := arguments_setting(words[1:]):
        return f"{advice} with {server.set_command(command, arguments)}"
    if len(rest) == 1:
        return advice
    removals = (word for index in range(start + 1) for word in ("--unset", f"args.{index}"))
    return f"{advice} with {server.set_command(command, *removals)}"


def for_command_line(server: Server, stdio: Stdio) -> str | None:
    """For a "command" that holds arguments too."""
    words = _split(stdio.command)
    if not words or not (arguments := arguments_setting([*words[1:], *stdio.args])):
        return None
    return server.advise('move the arguments to "args"', f"command={words[0]}", arguments)


def _split(line: str) -> Sequence[str]:
    """Empty if only a shell could run the line, or if its backslashes could be escapes or a path's."""
    try:
        words = [] if re.search(r"[\\|&;<>]", line) else shlex.split(line)
    except ValueError:
        return []
    return [] if words and "=" in words[0] else words
