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
from contextlib import suppress
from typing import NoReturn

from mcpctl.base.processes.child import EXIT_GRACE_SECONDS

assert sys.platform != "win32"

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def leave_a_stand_in() -> None:
    """Returns in the fork. Call it before any thread, event loop or keyring is in use."""
    if os.isatty(0):  # a person's Ctrl-Z and job control must reach the process that reads the terminal
        return
    watched, held = os.pipe()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    if worker := os.fork():
        for number in _SIGNALS:
            signal.signal(number, lambda received, _frame: _pass_on(worker, received))
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        _end_with(worker)
    os.close(held)
    os.setsid()
    # The thread inherits the blocked signals, which so go to the main thread.
    threading.Thread(target=_stop_at_the_end_of, args=(watched,), daemon=True).start()
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _pass_on(worker: int, number: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(worker, number)


def _stop_at_the_end_of(pipe: int) -> None:
    os.read(pipe, 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _end_with(worker: int) -> NoReturn:
    code = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    if code < 0 and sys.platform == "linux":
        _end_abandoned_servers()
    os._exit(code if code >= 0 else 128 - code)


def _end_abandoned_servers() -> None:
    """The fork itself was killed. Its servers have seen their stdin close, and carry this process's marks."""
    import psutil

    from mcpctl.base.processes.linux import was_started_by

    def abandoned() -> list[int]:
        return [pid for pid in psutil.pids() if was_started_by(os.getpid(), pid)]

    deadline = time.monotonic() + EXIT_GRACE_SECONDS
    while abandoned() and time.monotonic() < deadline:
        time.sleep(0.05)
    for pid in abandoned():
        with suppress(OSError):
            os.kill(pid, signal.SIGKILL)
