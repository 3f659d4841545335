"""Reading a line from stdin without blocking the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

_MAX_LINE_BYTES = 64 * 1024

# A read cannot be stopped. One that is still waiting serves the next caller, whose line it would swallow.
_waiting: Future[bytes] | None = None


async def read_line(show_prompt: Callable[[], object] = lambda: None) -> str | None:
    """A line of stdin, or None at EOF. The prompt comes once the read is ours, so no quick answer is lost."""
    global _waiting
    if _waiting is None or _waiting.done():
        _waiting = Future()
        _waiting.set_running_or_notify_cancel()  # from now on, cancelling a caller does not cancel it
        threading.Thread(target=_read_into, args=[_waiting], daemon=True).start()
    show_prompt()
    line = await asyncio.wrap_future(_waiting)
    return line.decode(errors="replace").rstrip("\r\n") if line else None


def _read_into(outcome: Future[bytes]) -> None:
    line = b""
    # Unbuffered, so that an abandoned read holds no lock at exit.
    with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as stdin:
        line = stdin.readline(_MAX_LINE_BYTES)
    outcome.set_result(line)
