"""Outliving a client's SIGKILL for as long as it takes to stop in order.

Clients kill a server as early as 0.5 s after they ask it to stop. That is too soon for mcpctl's own servers to
save, or for a token refresh to end. So the process that the client started only stands in for a fork, which
does the work in a session of its own, and takes the stand-in's death for a SIGTERM.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from mcpctl.base.processes import waiting
from mcpctl.base.processes.child import EXIT_GRACE_SECONDS

assert sys.platform != "win32"


def leave_a_stand_in() -> None:
    """Returns in the fork. Call it before any thread, event loop or keyring is in use."""
    if os.isatty(0):  # a person's Ctrl-Z and job control must reach the process that reads the terminal
        return
    watched, held = os.pipe()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, waiting.SIGNALS)
    if worker := os.fork():
        # A copy of this process would keep all that it has loaded, so a bare Python takes its place.
        os.set_inheritable(held, True)
        with suppress(OSError, ValueError):
            os.execv(sys.executable, [sys.executable, "-S", "-P", waiting.__file__, str(worker)])
        waiting.end_with(worker)
    os.close(held)
    os.setsid()
    # The thread inherits the blocked signals, which so go to the main thread.
    threading.Thread(target=_stop_at_the_end_of, args=(watched,), daemon=True).start()
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _stop_at_the_end_of(pipe: int) -> None:
    os.read(pipe, 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _end_abandoned_servers(is_ours: Callable[[int], bool]) -> None:
    """The fork itself was killed. Its servers have seen their stdin close, and carry this process's marks."""
    import psutil

    def abandoned() -> list[int]:
        return list(filter(is_ours, psutil.pids()))

    deadline = time.monotonic() + EXIT_GRACE_SECONDS
    while abandoned() and time.monotonic() < deadline:
        time.sleep(0.05)
    for pid in abandoned():
        with suppress(OSError):
            os.kill(pid, signal.SIGKILL)


# What `waiting.py` becomes in turn, with the exit status to end with.
if __name__ == "__main__" and sys.platform == "linux":
    from mcpctl.base.spawning.linux import was_started_by

    _end_abandoned_servers(lambda pid: was_started_by(os.getpid(), pid))
    sys.exit(int(sys.argv[1]))
