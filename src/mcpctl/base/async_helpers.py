"""Additions to asyncio: blocking work that can be abandoned, and a deadline that can be paused."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import TypeVar

T = TypeVar("T")


async def in_daemon_thread(blocking: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but neither cancellation nor process exit waits for the thread."""
    return await asyncio.wrap_future(start_daemon_thread(blocking))


def start_daemon_thread(blocking: Callable[[], T]) -> Future[T]:
    outcome: Future[T] = Future()

    def work() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(blocking())
            except Exception as error:
                outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return outcome


@contextmanager
def paused(deadline: asyncio.Timeout) -> Iterator[None]:
    """Stop the deadline's clock, for example while the user answers a question."""
    now, when = asyncio.get_running_loop().time, deadline.when()
    if when is None or deadline.expired():
        yield
        return
    left = when - now()
    with suppress(RuntimeError):  # the timeout's block has already exited
        deadline.reschedule(None)
    try:
        yield
    finally:
        with suppress(RuntimeError):
            deadline.reschedule(now() + left)
