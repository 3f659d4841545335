"""The event loop of a command, and what signals do to it."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

from mcpctl.base.processes.child import running
from mcpctl.base.processes.system import kill_orphans, reap_orphans_on
from mcpctl.errors import Interrupted

T = TypeVar("T")


def _kill_children() -> None:
    for child in list(running):
        child.kill()


def run(main: Coroutine[Any, Any, T]) -> T:
    """Run a command's async part, and leave no process behind however it ends.

    The first Ctrl-C, SIGTERM or SIGHUP cancels `main`, which stops its children gracefully. A second signal
    kills them at once.
    """
    received: list[int] = []

    async def supervise() -> T:
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(main)

        def on_signal(number: int, _frame: object) -> None:
            received.append(number)
            if len(received) > 1:
                _kill_children()
            if not task.done():
                loop.call_soon_threadsafe(task.cancel)

        reap_orphans_on(loop)
        for number in previous:
            signal.signal(number, on_signal)
        try:
            return await task
        finally:
            await asyncio.gather(*(child.stop(grace=0) for child in list(running)))

    names = [name for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
    handlers = {getattr(signal, name): signal.getsignal(getattr(signal, name)) for name in names}
    # A signal that is already ignored, as SIGHUP is under `nohup`, stays ignored.
    previous = {number: handler for number, handler in handlers.items() if handler is not signal.SIG_IGN}
    try:
        return asyncio.run(supervise())
    finally:
        _kill_children()
        kill_orphans()
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_IGN if received else handler)
        if received:
            raise Interrupted(received[0])
