"""macOS and other POSIX systems: a child and its descendants are a process group. Linux builds on this."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import asyncio

    import psutil

assert sys.platform != "win32"


class ProcessTree:
    """A child and its descendants, so that a launcher such as `npx` cannot leave its server behind."""

    def __init__(self) -> None:
        # The child's id, which is also that of its process group and its session.
        self.pid = 0
        self._descendants: list[psutil.Process] = []
        self._was_killed = False

    @contextmanager
    def starting(self) -> Iterator[dict[str, Any]]:
        """Start the child inside this block, with these options of `Popen`."""
        yield {"start_new_session": True}

    def started(self, pid: int) -> None:
        self.pid = pid

    def before_stop(self) -> None:
        """Note the descendants: once the child has exited, nothing leads to those outside its group."""
        import psutil

        with suppress(psutil.Error):
            if (child := psutil.Process(self.pid)).ppid() == os.getpid():
                self._descendants = child.children(recursive=True)

    def end(self, *, force: bool) -> None:
        self._was_killed |= force
        self._signal(signal.SIGKILL if force else signal.SIGTERM)

    def sweep(self) -> bool:
        """After the child has exited: once its group has ended, kill what left it. True if nothing remains."""
        with suppress(ChildProcessError):
            while os.waitpid(-self.pid, os.WNOHANG)[0]:
                pass
        is_empty = not self._signal(0)
        return (is_empty or self._was_killed) and self._kill_strays() and is_empty

    def _kill_strays(self) -> bool:
        import psutil

        while self._descendants:
            with suppress(psutil.Error):
                self._descendants.pop().kill()
        return True

    def _signal(self, number: int) -> bool:
        try:
            os.killpg(self.pid, number)
        except (ProcessLookupError, PermissionError):  # macOS answers EPERM for a group of zombies
            return False
        return True


def not_a_server() -> AbstractContextManager[None]:
    """Nothing here could take another program for a server's."""
    return nullcontext()


def start_detached(
    argv: Sequence[str], env: Mapping[str, str], *, piped: bool = False
) -> "subprocess.Popen[bytes]":
    """Start a program that may outlive mcpctl, such as a browser. Only with `piped` has it a stdin and a stdout."""
    stream = subprocess.PIPE if piped else subprocess.DEVNULL
    return subprocess.Popen(
        argv, env=env, stdin=stream, stdout=stream, stderr=subprocess.DEVNULL, start_new_session=True
    )


def reap_orphans_on(loop: "asyncio.AbstractEventLoop") -> None:
    """Orphans go to init, which reaps them."""


def kill_orphans() -> None:
    """Orphans go to init, out of reach."""
