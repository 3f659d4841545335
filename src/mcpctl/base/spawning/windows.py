"""Windows: a child and its descendants are a Job Object."""

import asyncio
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any, cast

assert sys.platform == "win32"

import psutil  # noqa: E402
import win32api  # noqa: E402
import win32con  # noqa: E402
import win32job  # noqa: E402


class ProcessTree:
    """Windows ends a job's processes when its handle closes, even if mcpctl is killed."""

    @contextmanager
    def starting(self) -> Iterator[dict[str, Any]]:
        # Suspended, so that it cannot start a child of its own before it is in the job.
        yield {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | win32con.CREATE_SUSPENDED}

    def started(self, pid: int) -> None:
        # The type stubs wrongly say that this returns nothing.
        self._job = cast(int, win32job.CreateJobObject(None, ""))
        kind = win32job.JobObjectExtendedLimitInformation
        limits = win32job.QueryInformationJobObject(self._job, kind)
        limits["BasicLimitInformation"]["LimitFlags"] |= win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        win32job.SetInformationJobObject(self._job, kind, limits)
        with suppress(win32api.error):  # something else has killed it
            rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
            win32job.AssignProcessToJobObject(self._job, win32api.OpenProcess(rights, False, pid))
        with suppress(psutil.Error):
            psutil.Process(pid).resume()

    def before_stop(self) -> None:
        """The job already knows every descendant."""

    def end(self, *, force: bool) -> None:
        win32job.TerminateJobObject(self._job, 1)

    def sweep(self) -> bool:
        kind = win32job.JobObjectBasicAccountingInformation
        return not win32job.QueryInformationJobObject(self._job, kind)["ActiveProcesses"]


def not_a_server() -> AbstractContextManager[None]:
    """Nothing here could take another program for a server's."""
    return nullcontext()


def start_detached(
    argv: Sequence[str], env: Mapping[str, str], *, piped: bool = False
) -> "subprocess.Popen[bytes]":
    stream = subprocess.PIPE if piped else subprocess.DEVNULL
    # With a hidden console of its own, it outlives this one, and its children open no window.
    flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP if piped else 0
    return subprocess.Popen(
        argv, env=env, stdin=stream, stdout=stream, stderr=subprocess.DEVNULL, creationflags=flags
    )


def reap_orphans_on(loop: asyncio.AbstractEventLoop) -> None:
    """Windows has no zombies."""


def kill_orphans() -> None:
    """No process can leave its job."""
