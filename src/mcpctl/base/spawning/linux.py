"""Linux: mcpctl is a subreaper, so orphaned descendants become its children, to be reaped and killed.

To tell whose an orphan is, each child starts with a number of its own as its soft RLIMIT_LOCKS, a limit that
Linux has not enforced since 2.4.25. Unlike a session or an environment variable, that mark survives `setsid`,
`env -i` and a new process title, and can be read from a zombie.
"""

import itertools
import os
import resource
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from mcpctl.base.spawning import posix

if TYPE_CHECKING:
    import asyncio

assert sys.platform == "linux"

_PR_SET_CHILD_SUBREAPER = 36
_RLIMIT_LOCKS = 10

_OWN_LIMITS = resource.getrlimit(_RLIMIT_LOCKS)
# The process id keeps these apart from the marks of an mcpctl that this one starts.
_marks = itertools.count(os.getpid() << 32)
_DETACHED_MARK = next(_marks)

_trees: WeakSet["ProcessTree"] = WeakSet()
_detached_sessions: set[int] = set()


class ProcessTree(posix.ProcessTree):
    def __init__(self) -> None:
        super().__init__()
        self.mark = next(_marks)

    @contextmanager
    def starting(self) -> Iterator[dict[str, Any]]:
        _adopt_orphans()
        _trees.add(self)
        with _marking(self.mark), super().starting() as options:
            yield options

    def before_stop(self) -> None:
        """The mark leads to every descendant."""

    def _kill_strays(self) -> bool:
        remaining = False
        # Killing a process makes its children ours, and the next sweep finds them.
        for pid in _children() - {self.pid}:
            with suppress(OSError):
                if _mark_of(pid) == self.mark or os.getsid(pid) == self.pid:
                    os.kill(pid, signal.SIGKILL)
                    remaining = True
                    os.waitpid(pid, os.WNOHANG)
        return not remaining


@contextmanager
def _marking(mark: int) -> Iterator[None]:
    """Processes that start inside this block inherit the mark, unless a hard limit forbids it."""
    with suppress(OSError, ValueError):
        resource.setrlimit(_RLIMIT_LOCKS, (mark, _OWN_LIMITS[1]))
    try:
        yield
    finally:
        with suppress(OSError, ValueError):
            resource.setrlimit(_RLIMIT_LOCKS, _OWN_LIMITS)


def _mark_of(pid: int) -> int | None:
    try:
        return resource.prlimit(pid, _RLIMIT_LOCKS)[0]
    except OSError:  # it is gone, or another user's
        return None


def was_started_by(mcpctl_pid: int, pid: int) -> bool:
    """Whether the process is of a server that this mcpctl started. The first mark is for programs that are none."""
    starter, number = divmod(_mark_of(pid) or 0, 1 << 32)
    return starter == mcpctl_pid and number > 0


def not_a_server() -> AbstractContextManager[None]:
    """A program that starts in this block is not taken for a server's, and what it leaves running is spared."""
    return _marking(_DETACHED_MARK)


def start_detached(
    argv: Sequence[str], env: Mapping[str, str], *, piped: bool = False
) -> "subprocess.Popen[bytes]":
    with not_a_server():
        process = posix.start_detached(argv, env, piped=piped)
    _detached_sessions.add(process.pid)
    return process


@cache
def _adopt_orphans() -> frozenset[int]:
    """Returns the children that mcpctl did not start, inherited from a shell that ran it with `exec`."""
    import ctypes

    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    return frozenset(_children())


def _children() -> set[int]:
    """Those of the main thread, which runs the event loop and is given the orphans."""
    try:
        return set(map(int, Path(f"/proc/self/task/{os.getpid()}/children").read_bytes().split()))
    except OSError:  # the kernel was built without that file
        import psutil

        with suppress(OSError, psutil.Error):
            return {child.pid for child in psutil.Process().children()}
        return set()


def reap_orphans_on(loop: "asyncio.AbstractEventLoop") -> None:
    loop.add_signal_handler(signal.SIGCHLD, _reap_orphans)


def _reap_orphans() -> None:
    """Takes no exit status that is awaited: a thread waits for each tree's root, and a library for its own."""
    awaited = {tree.pid for tree in _trees}
    for pid in _children() - awaited:
        with suppress(OSError):
            mark, session = _mark_of(pid), os.getsid(pid)
            is_unmarked = mark in (_OWN_LIMITS[0], None)
            is_awaited_elsewhere = (is_unmarked or mark == _DETACHED_MARK) and session == os.getsid(0)
            if not is_awaited_elsewhere:
                os.waitpid(pid, os.WNOHANG)


def kill_orphans() -> None:
    """At the end of a command, kill every descendant but those of `start_detached`."""
    if not _adopt_orphans.cache_info().currsize:
        return
    spared = set(_adopt_orphans())
    # Killing a process makes its children ours, so repeat until none is left.
    while orphans := _children() - spared:
        for pid in orphans:
            try:
                if _mark_of(pid) == _DETACHED_MARK or os.getsid(pid) in _detached_sessions:
                    spared.add(pid)
                    continue
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
            except OSError:
                spared.add(pid)
