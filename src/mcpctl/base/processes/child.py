"""A child process whose descendants end with it."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, cast

from mcpctl.base.spawning import ProcessTree

EXIT_GRACE_SECONDS = 2.0
TERMINATE_GRACE_SECONDS = 2.0
# Each still holds two pipes, and macOS allows 256 open files by default.
MAX_STOPPING = 40
_POLL_SECONDS = 0.002
_DRAIN_SECONDS = 0.2

running: set["Child"] = set()

# Each is done once asyncio has connected a new process's pipes.
spawns: set["asyncio.Future[None]"] = set()


async def spawn(
    protocol: asyncio.SubprocessProtocol, argv: Sequence[str], **options: Any
) -> asyncio.SubprocessTransport:
    """asyncio connects the pipes in a task of its own, and hangs for ever if that one is cancelled."""
    loop = asyncio.get_running_loop()
    spawns.add(connected := loop.create_future())
    try:
        return (await loop.subprocess_exec(lambda: protocol, *argv, **options))[0]
    finally:
        spawns.discard(connected)
        connected.set_result(None)


class Child(asyncio.SubprocessProtocol):
    """A child process and its descendants. Its output goes to the callbacks as it arrives."""

    def __init__(
        self,
        on_stdout: Callable[[bytes], None],
        on_stderr: Callable[[bytes], None],
        *,
        server: str | None = None,
    ) -> None:
        """A `server`, given by its name, gets time to exit by itself."""
        self.server = server
        self._readers = {1: on_stdout, 2: on_stderr}
        self._kept: list[tuple[int, bytes]] = []
        self._tree = ProcessTree()
        self._exited = asyncio.Event()
        self._drained = asyncio.Event()
        self.stopping: asyncio.Task[None] | None = None
        self.stdout_closed = asyncio.Event()

    @classmethod
    def unread(cls, *, server: str) -> "Child":
        """One whose output is kept until `read_with`."""
        kept: list[tuple[int, bytes]] = []
        child = cls(lambda data: kept.append((1, data)), lambda data: kept.append((2, data)), server=server)
        child._kept = kept
        return child

    def read_with(self, on_stdout: Callable[[bytes], None], on_stderr: Callable[[bytes], None]) -> None:
        readers = {1: on_stdout, 2: on_stderr}
        self._readers = {fd: readers[fd] for fd in self._readers}
        while self._kept:
            fd, data = self._kept.pop(0)
            readers[fd](data)

    async def start(self, argv: Sequence[str], *, env: Mapping[str, str], cwd: Path | None = None) -> None:
        """Raises OSError if the program cannot be run."""
        spawning = asyncio.ensure_future(self._spawn(argv, env, cwd))
        try:
            await asyncio.shield(spawning)
        except asyncio.CancelledError:
            # Abandoning the spawn half-way would lose track of the process.
            with suppress(OSError, ValueError):
                await spawning
                self.begin_stop()
            raise

    async def _spawn(self, argv: Sequence[str], env: Mapping[str, str], cwd: Path | None) -> None:
        loop, starting = asyncio.get_running_loop(), ExitStack()
        options = starting.enter_context(self._tree.starting())
        # asyncio starts the process before it first yields, and other children may start after that.
        loop.call_soon(starting.close)
        await spawn(self, argv, env=env, cwd=cwd, **options)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
        self._tree.started(self._transport.get_pid())
        running.add(self)

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        self._readers[fd](cast(bytes, data))

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.stdout_closed.set()
        self._readers.pop(fd, None)
        if not self._readers:
            self._drained.set()

    def process_exited(self) -> None:
        self._exited.set()

    @property
    def pid(self) -> int:
        return self._transport.get_pid()

    @property
    def exit_status(self) -> int | None:
        """None while it runs; negative for a signal."""
        return self._transport.get_returncode()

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
                await self._drained.wait()
        return cast(int, self.exit_status)

    def begin_stop(self) -> "asyncio.Task[None]":
        """Close stdin now. The event loop then waits, terminates, and at last kills it with its descendants."""
        if not self.stopping:
            self._tree.before_stop()
            self.close_stdin()
            self.stopping = asyncio.create_task(self._stop())
        return self.stopping

    async def stop(self) -> None:
        await asyncio.shield(self.begin_stop())

    def kill(self) -> None:
        self._tree.end(force=True)

    async def _stop(self) -> None:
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
        self._transport.close()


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
