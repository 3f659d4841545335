"""A child process whose descendants end with it."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import cast

from mcpctl.base.spawning.process import Process, unclaimed

Reader = Callable[[bytes], None]

EXIT_GRACE_SECONDS = 2.0
TERMINATE_GRACE_SECONDS = 2.0
# Each still holds two pipes, and macOS allows 256 open files by default.
MAX_STOPPING = 40
_POLL_SECONDS = 0.002
_DRAIN_SECONDS = 0.2

running: set["Child"] = set()

# Each is done once a new process's pipes are connected, which must not be cancelled half-way.
spawns: set["asyncio.Future[None]"] = set()


class _Output(asyncio.Protocol):
    def __init__(self, read: Reader) -> None:
        self._read = read
        self.closed = asyncio.Event()

    def data_received(self, data: bytes) -> None:
        self._read(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


class Child:
    """A child process and its descendants. Its output goes to the callbacks as it arrives."""

    def __init__(self, process: Process, on_stdout: Reader, on_stderr: Reader) -> None:
        self.server, self.pid = process.server, process.popen.pid
        # None while it runs; negative for a signal.
        self.exit_status: int | None = None
        self.stopping: asyncio.Task[None] | None = None
        self._tree, self._popen = process.tree, process.popen
        self._outputs = _Output(on_stdout), _Output(on_stderr)
        self.stdout_closed = self._outputs[0].closed
        self._pipes: list[asyncio.BaseTransport] = []
        self._exited = asyncio.Event()
        self._connected = asyncio.create_task(self._connect())
        spawns.add(self._connected)
        self._connected.add_done_callback(spawns.discard)
        threading.Thread(target=self._wait_for_exit, args=[asyncio.get_running_loop()], daemon=True).start()
        running.add(self)
        unclaimed.discard(process)

    async def ready(self) -> None:
        """Wait for this before the first write."""
        try:
            await asyncio.shield(self._connected)
        except asyncio.CancelledError:
            self.begin_stop()
            raise

    async def _connect(self) -> None:
        loop, popen = asyncio.get_running_loop(), self._popen
        self._stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, popen.stdin)
        stdout, _ = await loop.connect_read_pipe(lambda: self._outputs[0], popen.stdout)
        stderr, _ = await loop.connect_read_pipe(lambda: self._outputs[1], popen.stderr)
        self._pipes = [stdout, stderr]

    def _wait_for_exit(self, loop: asyncio.AbstractEventLoop) -> None:
        self.exit_status = self._popen.wait()
        with suppress(RuntimeError):  # the loop is closed
            loop.call_soon_threadsafe(self._exited.set)

    def write(self, data: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(data)

    def close_stdin(self) -> None:
        self._stdin.close()

    async def wait(self) -> int:
        """Wait for the exit and the last output, but not for a grandchild that keeps the pipes open."""
        await self._exited.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                for output in self._outputs:
                    await output.closed.wait()
        return cast(int, self.exit_status)

    def begin_stop(self) -> "asyncio.Task[None]":
        """Close stdin now. The event loop then waits, terminates, and at last kills it with its descendants."""
        if not self.stopping:
            self._tree.before_stop()
            if self._connected.done():
                self.close_stdin()
            self.stopping = asyncio.create_task(self._stop())
        return self.stopping

    async def stop(self) -> None:
        await asyncio.shield(self.begin_stop())

    def kill(self) -> None:
        self._tree.end(force=True)

    async def _stop(self) -> None:
        await self._connected
        self.close_stdin()
        if self.server is not None:
            with suppress(TimeoutError):
                async with asyncio.timeout(EXIT_GRACE_SECONDS):
                    await self._exited.wait()
        for force in (False, True):
            self._tree.end(force=force)
            if await _wait_until(
                lambda: self._exited.is_set() and self._tree.sweep(), TERMINATE_GRACE_SECONDS
            ):
                break
        running.discard(self)
        for pipe in self._pipes:
            pipe.close()


def stop_unclaimed(process: Process) -> "asyncio.Task[None]":
    """For one that was started early, and turned out not to be needed."""
    return Child(process, lambda _stdout: None, lambda _stderr: None).begin_stop()


async def make_way_for(server: str) -> None:
    """Wait for this server's last process, which may hold a lock or a port, and while too many are stopping."""
    while True:
        stopping = {
            child.stopping: child.server for child in running if child.stopping and not child.stopping.done()
        }
        if len(stopping) < MAX_STOPPING and server not in stopping.values():
            return
        await asyncio.wait(stopping, return_when=asyncio.FIRST_COMPLETED)


async def _wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        await asyncio.sleep(_POLL_SECONDS)
    return True
