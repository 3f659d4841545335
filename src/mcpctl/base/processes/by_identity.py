"""Ending a process that an earlier command started, and never another that has since been given its id."""

import sys
import time
from contextlib import suppress

import psutil

# A process id, and when that process started.
Identity = tuple[int, float]
_CLOCK_SLACK_SECONDS = 2
_KILL_SECONDS = 5


def identity_of(pid: int) -> Identity | None:
    with suppress(psutil.Error):
        return pid, psutil.Process(pid).create_time()
    return None


def _find(identity: Identity) -> psutil.Process | None:
    with suppress(psutil.Error):
        process = psutil.Process(identity[0])
        is_same = abs(process.create_time() - identity[1]) < _CLOCK_SLACK_SECONDS
        return process if is_same and process.status() != psutil.STATUS_ZOMBIE else None
    return None


def wait_for_exit(identity: Identity, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while _find(identity) and time.monotonic() < deadline:
        time.sleep(0.01)


def kill_tree(identity: Identity) -> None:
    """Kill the process, its descendants, and on Linux also the orphans of the servers that it started."""
    tree = []
    if process := _find(identity):
        with suppress(psutil.Error):
            tree = [process, *process.children(recursive=True)]
    is_reused = (now := identity_of(identity[0])) and abs(now[1] - identity[1]) >= _CLOCK_SLACK_SECONDS
    if sys.platform == "linux" and not is_reused and psutil.boot_time() < identity[1]:
        from mcpctl.base.spawning.linux import was_started_by

        tree += [member for member in psutil.process_iter() if was_started_by(identity[0], member.pid)]
    killed = [found for member in tree if (found := identity_of(member.pid))]
    for member in tree:
        with suppress(psutil.Error):
            member.kill()
    for found in killed:
        wait_for_exit(found, _KILL_SECONDS)
