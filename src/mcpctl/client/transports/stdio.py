"""The stdio transport: JSON lines to and from a child, keeping what explains its failure."""

import asyncio
import errno
import json
import logging
import re
import signal
from collections.abc import Callable
from typing import Any

from mcpctl.base import redact
from mcpctl.base.processes import Child
from mcpctl.base.text import Json, command_line, shorten
from mcpctl.client import protocol
from mcpctl.client.protocol import ConnectAttempt
from mcpctl.config.launch import Launch
from mcpctl.errors import McpctlError

log = logging.getLogger(__name__)

STDERR_TAIL_LINES = 20
_STDERR_KEPT_BYTES = 64 * 1024
_STDERR_LINE_CELLS = 400
_STRAY_KEPT_BYTES = 8 * 1024
_EXIT_AFTER_EOF_SECONDS = 1
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_MESSAGE_START = re.compile(rb'\{\s*"(?:jsonrpc|result|id|error|method)"')
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)  # NaN could not be printed as JSON again


class Channel:
    def __init__(self, name: str, trace: ConnectAttempt) -> None:
        self.on_message: Callable[[Json], None] = lambda _message: None
        self.failure: asyncio.Future[McpctlError] = asyncio.get_running_loop().create_future()
        self._name = name
        self._trace = trace
        self._child = Child(self._read_stdout, self._read_stderr)
        self._line = bytearray()
        self._stray = bytearray()
        self._stderr = bytearray()
        trace.stderr, trace.stray_stdout = self._stderr_tail, self._stray_stdout

    async def start(self, launch: Launch) -> None:
        log.info("%s: starting %s", self._name, command_line(redact.mask_setting(list(launch.argv))))
        try:
            await self._child.start(launch.argv, env=launch.env, cwd=launch.cwd)
        except (OSError, ValueError) as error:
            raise _spawn_failure(launch.argv[0], error) from error
        self._watcher = asyncio.create_task(self._watch())

    def send(self, message: Json) -> None:
        self._child.write(json.dumps(message).encode() + b"\n")

    async def close(self, *, grace: float) -> None:
        self._watcher.cancel()
        self._fail(McpctlError("disconnected", "the connection was closed", "try again"))
        await self._child.stop(grace=grace)
        for line in self._stderr_tail().splitlines() if log.isEnabledFor(logging.INFO) else ():
            log.info("%s: stderr: %s", self._name, line)

    async def _watch(self) -> None:
        exited = asyncio.ensure_future(self._child.wait())
        closed = asyncio.ensure_future(self._child.stdout_closed.wait())
        try:
            await asyncio.wait([exited, closed], return_when=asyncio.FIRST_COMPLETED)
            await asyncio.wait([exited], timeout=_EXIT_AFTER_EOF_SECONDS)
        finally:
            exited.cancel()
            closed.cancel()
        self._read_stdout(b"\n")
        self._fail(self._ending(self._child.exit_status))

    def _ending(self, status: int | None) -> McpctlError:
        hint = 'run the command by hand to see more; it gets only its "env" and a few basic ones'
        if status is None:
            what = "closed its stdout"
        elif status < 0:
            what = f"was ended by signal {-status} ({signal.strsignal(-status)})"
        else:
            what = f"exited with status {status}"
        if status == 0:
            hint = "check that these arguments start an MCP server on stdio (docker needs -i)"
        return McpctlError("exited", f"{what} before {self._trace.waiting_for}", hint, exit_status=status)

    def _fail(self, error: McpctlError) -> None:
        if not self.failure.done():
            self.failure.set_result(error)

    def _read_stdout(self, data: bytes) -> None:
        *endings, unfinished = data.split(b"\n")
        for ending in endings:
            if self._extend_line(ending):
                line, self._line = self._line, bytearray()
                self._read_line(line)
        self._extend_line(unfinished)

    def _extend_line(self, data: bytes) -> bool:
        if len(self._line) + len(data) > protocol.MAX_MESSAGE_BYTES:
            self._line.clear()
            self._fail(protocol.too_large())
            self._child.kill()
        elif not self.failure.done():
            self._line += data
        return not self.failure.done()

    def _read_line(self, line: bytearray) -> None:
        # A banner that was printed without a newline shares its line with the first reply.
        found = _MESSAGE_START.search(line)
        for start in dict.fromkeys((0, found.start())) if found else ():
            if messages := self._parse(line[start:] if start else line):
                self._keep_stray(line[:start])
                for message in messages:
                    self.on_message(message)
                return
        self._keep_stray(line)

    def _parse(self, data: bytearray) -> list[Json]:
        try:
            parsed: Any = _DECODER.decode(data.decode("utf-8-sig", "replace"))
        except ValueError:
            return []
        except RecursionError:
            self._fail(protocol.protocol_error("the server sent JSON that is nested too deeply"))
            return []
        batch = parsed if isinstance(parsed, list) else [parsed]
        return [message for message in batch if isinstance(message, dict) and "jsonrpc" in message]

    def _keep_stray(self, line: bytearray) -> None:
        if len(self._stray) < _STRAY_KEPT_BYTES and line.strip():
            self._stray += line[:_STRAY_KEPT_BYTES] + b"\n"

    def _stray_stdout(self) -> str:
        text = (self._stray or self._line[:_STRAY_KEPT_BYTES]).decode("utf-8-sig", "replace")
        return protocol.excerpt(_COLOUR.sub("", text))

    def _read_stderr(self, data: bytes) -> None:
        self._stderr += data
        del self._stderr[:-_STDERR_KEPT_BYTES]

    def _stderr_tail(self) -> str:
        text = redact.mask_log(_COLOUR.sub("", self._stderr.decode(errors="replace")))
        if len(self._stderr) == _STDERR_KEPT_BYTES:
            # The cut may have gone through a secret, which would no longer be recognised.
            text = text[len(text) // 2 :]
        lines = [line.rstrip() for line in text.splitlines() if line.strip()]
        return "\n".join(shorten(line, _STDERR_LINE_CELLS) for line in lines[-STDERR_TAIL_LINES:])


def _spawn_failure(program: str, error: OSError | ValueError) -> McpctlError:
    if isinstance(error, ValueError):
        return McpctlError("spawn-failed", f"cannot start {program}: {error}", 'check "args" and "env"')
    if isinstance(error, FileNotFoundError):
        # The program itself was found a moment ago.
        hint = "check its #! line, and that the file has LF line ends"
        return McpctlError("not-executable", f"the interpreter of {program} does not exist", hint)
    if isinstance(error, PermissionError) or error.errno == errno.ENOEXEC:
        hint = "give it a #! line, or name its interpreter as the command and put the file in args"
        return McpctlError("not-executable", f"cannot run {program}: {error.strerror}", hint)
    return McpctlError(
        "spawn-failed", f"cannot start {program}: {error.strerror}", "check the system's limits"
    )
