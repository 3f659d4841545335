"""The stdio transport: a child process, and what explains its failure."""

import asyncio
import errno
import logging
import signal

from mcpctl import masking
from mcpctl.base.processes import Child
from mcpctl.base.text import Json, command_line, to_json_bytes
from mcpctl.client import head_start
from mcpctl.client.connect_attempt import ConnectAttempt
from mcpctl.client.diagnose.stderr_log import VERBOSE_LINES
from mcpctl.client.transports.base import Receiver
from mcpctl.client.transports.stdout_reader import StdoutReader
from mcpctl.config.launch.launch import Launch
from mcpctl.errors import Code, McpctlError

log = logging.getLogger(__name__)

_EXIT_AFTER_EOF_SECONDS = 1


class StdioTransport:
    def __init__(self, launch: Launch, attempt: ConnectAttempt) -> None:
        self._launch = launch
        self._attempt = attempt
        self._stderr = attempt.new_stderr_log()
        self._watcher: asyncio.Task[None] | None = None
        self._has_overflowed = False

    async def open(self, receiver: Receiver) -> None:
        launch, attempt = self._launch, self._attempt
        self._receiver, self._reader = receiver, StdoutReader(attempt, receiver)
        attempt.launch, attempt.stderr, attempt.stray_stdout = launch, self._stderr, self._reader.stray_text
        log.info(
            "%s: starting %s", attempt.server_name, command_line(masking.mask_setting(list(launch.argv)))
        )
        try:
            process = await head_start.take_or_start(attempt.server_name, launch)
        except (OSError, ValueError) as error:
            raise _spawn_failure(launch.argv[0], error) from error
        self._child = Child(process, self._read_stdout, self._stderr.feed)
        attempt.pid = self._child.pid
        await self._child.ready()
        self._watcher = asyncio.create_task(self._watch())

    async def send(self, message: Json) -> None:
        self._reader.recently_sent.append(message)
        self._child.write(to_json_bytes(message) + b"\n")

    async def listen(self) -> None:
        """Every message comes over the one pipe."""

    async def close(self) -> None:
        if self._watcher is None:
            return
        self._watcher.cancel()
        self._child.begin_stop().add_done_callback(lambda _: self._log_stderr())

    def _log_stderr(self) -> None:
        self._stderr.end_line()
        if log.isEnabledFor(logging.INFO):
            for line in self._stderr.excerpt(VERBOSE_LINES).splitlines():
                log.info("%s: stderr: %s", self._attempt.server_name, line)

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
        self._reader.flush()
        self._receiver.on_end(self._exit_error(self._child.exit_status))
        # A pool keeps a broken connection until its next use, and the server's helpers must not wait for that.
        self._child.begin_stop()

    def _exit_error(self, status: int | None) -> McpctlError:
        hint = None
        if status is None:
            what = "closed its stdout"
        elif status < 0:
            what = f"was ended by signal {-status} ({signal.strsignal(-status)})"
        else:
            what = f"exited with status {status}"
        if status == 0 and self._attempt.waiting_for:
            hint = "check that these arguments start an MCP server on stdio (docker needs -i)"
        when = self._attempt.waiting_for or "answering"
        return McpctlError(Code.EXITED, f"{what} before {when}", hint, exit_status=status)

    def _read_stdout(self, data: bytes) -> None:
        if self._has_overflowed:
            return
        try:
            self._reader.feed(data)
        except McpctlError as error:
            self._has_overflowed = True
            self._receiver.on_end(error)
            self._child.begin_stop()


def _spawn_failure(program: str, error: OSError | ValueError) -> McpctlError:
    if isinstance(error, ValueError):
        return McpctlError(Code.SPAWN_FAILED, f"cannot start {program}: {error}", 'check "args" and "env"')
    if isinstance(error, FileNotFoundError):
        # The program itself was found a moment ago.
        hint = "check its #! line, and that the file has LF line ends"
        return McpctlError(Code.NOT_EXECUTABLE, f"the interpreter of {program} does not exist", hint)
    if isinstance(error, PermissionError) or error.errno == errno.ENOEXEC:
        hint = "give it a #! line, or name its interpreter as the command and put the file in args"
        return McpctlError(Code.NOT_EXECUTABLE, f"cannot run {program}: {error.strerror}", hint)
    return McpctlError(
        Code.SPAWN_FAILED, f"cannot start {program}: {error.strerror}", "check the system's limits"
    )
