"""Child processes that cannot outlive mcpctl, and the event loop that guarantees it."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from mcpctl.errors import Interrupted

T = TypeVar("T")

TERMINATE_GRACE_SECONDS = 2.0
_POLL_SECONDS = 0.002
_DRAIN_SECONDS = 0.2
_PR_SET_CHILD_SUBREAPER = 36

_running: set["Child"] = set()
# POSIX session ids that `kill_orphans` leaves running, such as that of a browser opened for a login.
spared_sessions: set[int] = set()


if sys.platform == "win32":
    import win32api
    import win32con
    import win32job

    _OWN_GROUP: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}

    class _Group:
        """A Job Object: Windows ends its processes when the handle closes, even if mcpctl is killed."""

        def __init__(self, pid: int) -> None:
            self._job = win32job.CreateJobObject(None, "")
            kind = win32job.JobObjectExtendedLimitInformation
            limits = win32job.QueryInformationJobObject(self._job, kind)
            limits["BasicLimitInformation"]["LimitFlags"] |= win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
            win32job.SetInformationJobObject(self._job, kind, limits)
            with suppress(win32api.error):  # it has already exited
                rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
                win32job.AssignProcessToJobObject(self._job, win32api.OpenProcess(rights, False, pid))

        def end(self, *, force: bool) -> None:
            win32job.TerminateJobObject(self._job, 1)

        def is_empty(self) -> bool:
            kind = win32job.JobObjectBasicAccountingInformation
            return not win32job.QueryInformationJobObject(self._job, kind)["ActiveProcesses"]

else:
    _OWN_GROUP: dict[str, Any] = {"start_new_session": True}

    class _Group:
        """A process group, so that a launcher such as `npx` cannot leave its server behind."""

        def __init__(self, pid: int) -> None:
            self._id = pid

        def end(self, *, force: bool) -> None:
            self._signal(signal.SIGKILL if force else signal.SIGTERM)

        def is_empty(self) -> bool:
            """Call this only after the leader has exited: it reaps the group's zombies."""
            with suppress(ChildProcessError):
                while os.waitpid(-self._id, os.WNOHANG)[0]:
                    pass
            return not self._signal(0)

        def _signal(self, number: int) -> bool:
            try:
                os.killpg(self._id, number)
            except (ProcessLookupError, PermissionError):  # macOS answers EPERM for a group of zombies
                return False
            return True


class Child(asyncio.SubprocessProtocol):
    """A child process and its descendants. Its output goes to the callbacks as it arrives."""

    def __init__(self, on_stdout: Callable[[bytes], None], on_stderr: Callable[[bytes], None]) -> None:
        self._readers = {1: on_stdout, 2: on_stderr}
        self._exited = asyncio.Event()
        self._drained = asyncio.Event()
        self._stopping: asyncio.Task[None] | None = None
        self.stdout_closed = asyncio.Event()

    async def start(self, argv: Sequence[str], *, env: Mapping[str, str], cwd: Path | None = None) -> None:
        """Raises OSError if the program cannot be run."""
        _adopt_orphans()
        loop = asyncio.get_running_loop()
        spawn = loop.subprocess_exec(lambda: self, *argv, env=env, cwd=cwd, **_OWN_GROUP)
        spawning = asyncio.ensure_future(spawn)
        try:
            await asyncio.shield(spawning)
        except asyncio.CancelledError:
            # Abandoning the spawn half-way would lose track of the process.
            with suppress(OSError, ValueError):
                await spawning
                await self.stop(grace=0)
            raise

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
        self._group = _Group(self._transport.get_pid())
        _running.add(self)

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

    async def stop(self, *, grace: float) -> None:
        """Close stdin, wait up to `grace` seconds, then terminate and at last kill the whole group."""
        self._stopping = self._stopping or asyncio.create_task(self._stop(grace))
        await asyncio.shield(self._stopping)

    def kill(self) -> None:
        self._group.end(force=True)

    async def _stop(self, grace: float) -> None:
        self.close_stdin()
        await _wait_until(self._exited.is_set, grace)
        for force in (False, True):
            self._group.end(force=force)
            if await _wait_until(
                lambda: self._exited.is_set() and self._group.is_empty(), TERMINATE_GRACE_SECONDS
            ):
                break
        _running.discard(self)
        self._transport.close()


async def _wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        await asyncio.sleep(_POLL_SECONDS)
    return True


@cache
def _adopt_orphans() -> frozenset[int]:
    """On Linux, become a subreaper: orphaned descendants become our children, so they can be killed.

    Returns the children that mcpctl did not start, inherited from a shell that ran it with `exec`.
    """
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    return frozenset(_children())


def _children() -> set[int]:
    found: set[int] = set()
    for listing in Path("/proc/self/task").glob("*/children"):
        with suppress(OSError):  # the thread has ended
            found.update(map(int, listing.read_text().split()))
    return found


def _kill_everything() -> None:
    for child in list(_running):
        child.kill()
    kill_orphans()


def kill_orphans(chosen: Callable[[int], bool] = lambda _pid: True) -> None:
    """On Linux, kill descendants that left their process group. `chosen` selects pids; by default, all."""
    if sys.platform == "linux" and _adopt_orphans.cache_info().currsize:
        spared = set(_adopt_orphans())
        # Killing a process makes its children ours, so repeat until none is left.
        while orphans := _children() - spared:
            for pid in orphans:
                try:
                    if os.getsid(pid) in spared_sessions or not chosen(pid):
                        spared.add(pid)
                        continue
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)
                except OSError:
                    spared.add(pid)


def cpu_seconds(pids: Sequence[int]) -> dict[int, float]:
    """The CPU time that each of these processes has used so far, together with its descendants."""
    import psutil

    children: dict[int, list[psutil.Process]] = {}
    for process in psutil.process_iter(["ppid"]):
        children.setdefault(process.info["ppid"], []).append(process)
    totals = dict.fromkeys(pids, 0.0)
    for root in children.get(os.getpid(), ()):
        family = [root] if root.pid in totals else []
        for process in family:
            family += children.pop(process.pid, ())
            with suppress(psutil.Error):  # it has just ended
                used = process.cpu_times()
                totals[root.pid] += used.user + used.system + used.children_user + used.children_system
    return totals


def run(main: Coroutine[Any, Any, T]) -> T:
    """Run a command's async part, and leave no process behind however it ends.

    The first Ctrl-C, SIGTERM or SIGHUP cancels `main`, which stops its children gracefully. A second signal
    kills them at once.
    """
    received: list[int] = []

    async def supervise() -> T:
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(main)

        def on_signal(number: int, _frame: object) -> None:
            received.append(number)
            if len(received) > 1:
                for child in list(_running):
                    child.kill()
            if not task.done():
                loop.call_soon_threadsafe(task.cancel)

        for number in previous:
            signal.signal(number, on_signal)
        try:
            return await task
        finally:
            await asyncio.gather(*(child.stop(grace=0) for child in list(_running)))

    names = [name for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
    handlers = {getattr(signal, name): signal.getsignal(getattr(signal, name)) for name in names}
    # A signal that is already ignored, as SIGHUP is under `nohup`, stays ignored.
    previous = {number: handler for number, handler in handlers.items() if handler is not signal.SIG_IGN}
    try:
        return asyncio.run(supervise())
    finally:
        _kill_everything()
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_IGN if received else handler)
        if received:
            raise Interrupted(received[0])
