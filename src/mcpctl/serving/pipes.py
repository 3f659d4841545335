"""The standard streams. A thread writes, so that a client that stops reading cannot stall the server."""

import asyncio
import os
import queue
import select
import stat
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from mcpctl.base.async_helpers import in_daemon_thread
from mcpctl.errors import Code, McpctlError
from mcpctl.protocol.message_shapes import MAX_MESSAGE_BYTES

# After the end of input, so that `cat requests | mcpctl proxy NAME` gets its responses.
LAST_RESPONSES_SECONDS = 2
_CHUNK_BYTES = 256 * 1024
# asyncio keeps no reference to a task.
_readers: list["asyncio.Task[None]"] = []


def read_lines(on_line: Callable[[bytes], None], on_end: Callable[[], None], first: bytes = b"") -> None:
    """Both are called in the event loop. A line that is over the limit comes cut, and is the last."""
    loop, line = asyncio.get_running_loop(), bytearray()

    def take(data: bytes) -> bool:
        """Returns whether to read on."""
        *line_ends, rest = data.split(b"\n")
        for line_end in line_ends:
            on_line(bytes(line + line_end))
            line.clear()
        line.extend(rest)
        if data and len(line) <= MAX_MESSAGE_BYTES:
            return True
        on_line(bytes(line))
        on_end()
        return False

    async def read_in_thread() -> None:
        while take(await in_daemon_thread(_read_stdin)):
            pass

    if first:
        take(first)
    if _can_wait_for_stdin():
        loop.add_reader(0, lambda: take(_read_stdin()) or loop.remove_reader(0))
    else:
        _readers.append(asyncio.create_task(read_in_thread()))


def _can_wait_for_stdin() -> bool:
    """Not on Windows, and not for a file: Linux refuses one, and macOS takes it but never reports its end."""
    with suppress(OSError):
        mode = os.fstat(0).st_mode
        return sys.platform != "win32" and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode))
    return False


def line_too_long() -> McpctlError:
    message = f"the client sent a message larger than the limit of {MAX_MESSAGE_BYTES >> 20} MiB"
    return McpctlError(Code.TOO_LARGE, message, "send one JSON-RPC message a line")


def _read_stdin() -> bytes:
    with suppress(OSError):
        return os.read(0, _CHUNK_BYTES)
    return b""


class Writer:
    def __init__(self, descriptor: int, on_closed: Callable[[], None] = lambda: None) -> None:
        """`on_closed` is called in the event loop if the other end has gone."""
        self._queue: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._descriptor = descriptor
        self.error: OSError | None = None
        self._bytes_given = self._bytes_written = 0
        loop = asyncio.get_running_loop()
        self._thread = threading.Thread(
            target=self._write_all, args=(descriptor, loop, on_closed), daemon=True
        )
        self._thread.start()

    @property
    def backlog(self) -> int:
        """The bytes that the other end has not taken yet."""
        return self._bytes_given - self._bytes_written

    def write(self, data: bytes) -> None:
        if not self.backlog and self._write_at_once(data):
            return
        self._bytes_given += len(data)
        self._queue.put(data)

    def _write_at_once(self, data: bytes) -> bool:
        """Waking the thread takes longer than a short write, which cannot block once `select` has seen room."""
        if sys.platform != "win32" and len(data) <= select.PIPE_BUF:
            with suppress(OSError):  # the thread then meets the same error, and reports it
                return bool(
                    select.select([], [self._descriptor], [], 0)[1] and os.write(self._descriptor, data)
                )
        return False

    def finish(self, seconds: float) -> None:
        """Wait until all is written, or until nothing has been taken for this long."""
        self._queue.put(None)
        written = None
        while self._thread.is_alive() and written != self._bytes_written:
            written = self._bytes_written
            self._thread.join(seconds)

    def _write_all(
        self, descriptor: int, loop: asyncio.AbstractEventLoop, on_closed: Callable[[], None]
    ) -> None:
        try:
            with open(descriptor, "wb", buffering=0, closefd=False) as stream:
                while (data := self._queue.get()) is not None:
                    rest = memoryview(data)
                    while rest:
                        taken = stream.write(rest[: 64 * 1024]) or 0
                        rest, self._bytes_written = rest[taken:], self._bytes_written + taken
        except OSError as error:
            self.error = error
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(on_closed)
