"""Time that must not count against a deadline, such as waiting for the user."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def paused(deadline: asyncio.Timeout) -> Iterator[None]:
    now, when = asyncio.get_running_loop().time, deadline.when()
    if when is None or deadline.expired():
        yield
        return
    left = when - now()
    deadline.reschedule(None)
    try:
        yield
    finally:
        with suppress(RuntimeError):  # the job has ended in the meantime
            deadline.reschedule(now() + left)
