"""The program that a stand-in becomes: it passes signals on to the worker, and ends as that one does.

It runs as a script, for as long as the client does, so it imports little: not even `os`.
"""

import posix
import signal
import sys

assert sys.platform != "win32"

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def end_with(worker: int) -> None:
    """Never returns. Call it with `SIGNALS` blocked, so that none is lost before it has a handler."""

    def pass_on(number: int, _frame: object) -> None:
        try:  # noqa: SIM105
            posix.kill(worker, number)
        except ProcessLookupError:
            pass

    for number in SIGNALS:
        signal.signal(number, pass_on)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
    code = posix.waitstatus_to_exitcode(posix.waitpid(worker, 0)[1])
    for number in SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    status = code if code >= 0 else 128 - code
    try:
        if code < 0 and sys.platform == "linux":
            posix.execv(
                sys.executable, [sys.executable, "-P", "-m", "mcpctl.base.processes.stand_in", str(status)]
            )
    finally:
        posix._exit(status)


if __name__ == "__main__":
    end_with(int(sys.argv[1]))
