"""Running a server of the MCP SDK on stdin and stdout until the client leaves or a signal arrives."""

import asyncio
import json
import sys
import time
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from typing import Any

import anyio
from mcp.server import NotificationOptions, Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from mcpctl.base import processes, streams
from mcpctl.base.async_helpers import in_daemon_thread, start_daemon_thread
from mcpctl.errors import McpctlError, OutputError, find_cause
from mcpctl.protocol.message_shapes import MAX_MESSAGE_BYTES
from mcpctl.serving.pipes import LAST_RESPONSES_SECONDS, line_too_long

# More than a pipe holds, so the end of input is seen even while the SDK has stopped reading.
_READ_AHEAD_BYTES = 4 * 1024 * 1024
_WRITE_BYTES = 64 * 1024


def host(server: Server[Any], notifications: NotificationOptions | None = None) -> None:
    """Serve one client, then stop all child processes. Raises `Interrupted` after a signal."""
    stdio = _Stdio()
    # A stray print must not land between two messages.
    with redirect_stdout(sys.stderr):
        processes.run(_serve(server, stdio, notifications))
    if stdio.overflowed:
        raise line_too_long()


async def _serve(server: Server[Any], stdio: "_Stdio", notifications: NotificationOptions | None) -> None:
    reader = asyncio.create_task(stdio.read_ahead())
    try:
        async with stdio_server(stdio, stdio) as (incoming, outgoing):
            await server.run(
                incoming, _SurrogateSafeStream(outgoing), server.create_initialization_options(notifications)
            )
    except* _ClientGone:
        pass
    except* McpctlError as group:
        raise find_cause(group, McpctlError) or group from None
    finally:
        reader.cancel()


class _SurrogateSafeStream:
    """Wraps the SDK's write stream, which a lone surrogate would crash, and replaces each with `?`."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    async def send(self, item: SessionMessage) -> None:
        try:
            item.message.model_dump_json()
        except ValueError:
            text = json.dumps(item.message.model_dump(by_alias=True, exclude_unset=True), ensure_ascii=False)
            item = replace(
                item, message=type(item.message).model_validate_json(text.encode(errors="replace"))
            )
        await self._stream.send(item)

    async def aclose(self) -> None:
        await self._stream.aclose()

    async def __aenter__(self) -> "_SurrogateSafeStream":
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self.aclose()


class _ClientGone(Exception):
    """The client has closed its end of stdout, or has closed stdin and stopped reading."""


class _Stdio(anyio.AsyncFile[str]):
    """Both standard streams, with reads and writes that can be abandoned.

    The SDK's own streams block in threads that exit has to wait for, so an idle client would keep the
    process alive after a signal.
    """

    def __init__(self) -> None:
        super().__init__(sys.stdin)
        # Not `sys.stdin.buffer`: Python aborts at exit if a daemon thread still holds its lock.
        self._input = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
        self._output = open(sys.stdout.fileno(), "wb", buffering=0, closefd=False)  # noqa: SIM115
        self._open_requests: set[str] = set()
        self._responded = asyncio.Event()
        self._lines: asyncio.Queue[bytes] = asyncio.Queue()
        self._bytes_ahead = 0
        self._line_taken = asyncio.Event()
        self._input_ended = False
        # When the client last took some output, or the input ended.
        self._last_activity = 0.0
        self.overflowed = False

    async def read_ahead(self) -> None:
        while not self._input_ended:
            data = b""
            with suppress(OSError):
                data = await in_daemon_thread(lambda: self._input.readline(MAX_MESSAGE_BYTES + 1))
            self.overflowed = len(data) > MAX_MESSAGE_BYTES
            self._input_ended = not data or self.overflowed
            self._lines.put_nowait(b"" if self._input_ended else data)
            self._bytes_ahead += len(data)
            while self._bytes_ahead - len(data) > _READ_AHEAD_BYTES and not self._input_ended:
                self._line_taken.clear()
                await self._line_taken.wait()
        self._last_activity = time.monotonic()

    async def readline(self) -> str:
        data = await self._lines.get()
        self._bytes_ahead -= len(data)
        self._line_taken.set()
        if not data:
            await self._wait_for_last_responses()
            return ""
        line = data.decode(errors="replace")
        message = _parse(line)
        if "method" in message and "id" in message:
            self._open_requests.add(str(message["id"]))
        elif message.get("method") == "notifications/cancelled" and isinstance(message.get("params"), dict):
            self._open_requests.discard(str(message["params"].get("requestId")))
        return line

    async def write(self, line: Any) -> int:
        try:
            await self._write_unless_abandoned(line.encode())
        except OSError as error:
            if streams.is_reader_gone(error):
                raise _ClientGone from error
            raise OutputError(error) from error
        if "method" not in (message := _parse(line)):
            self._open_requests.discard(str(message.get("id")))
            self._responded.set()
        return len(line)

    async def flush(self) -> None:
        """Writes are not buffered."""

    async def _write_unless_abandoned(self, data: bytes) -> None:
        writing = asyncio.wrap_future(start_daemon_thread(lambda: self._write_all(data)))
        try:
            while not writing.done():
                waiting_since = time.monotonic()
                await asyncio.wait([writing], timeout=LAST_RESPONSES_SECONDS)
                if self._input_ended and self._last_activity < waiting_since and not writing.done():
                    raise _ClientGone
            writing.result()
        finally:
            writing.cancel()

    def _write_all(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self._output.write(rest[:_WRITE_BYTES]) :]
            self._last_activity = time.monotonic()

    async def _wait_for_last_responses(self) -> None:
        """The SDK cancels every request at end of input, which would defeat `cat requests | mcpctl serve`."""
        with anyio.move_on_after(LAST_RESPONSES_SECONDS):
            while self._open_requests:
                self._responded.clear()
                await self._responded.wait()


def _parse(line: str) -> dict[str, Any]:
    """{} for a malformed message, which the SDK reports itself."""
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}
