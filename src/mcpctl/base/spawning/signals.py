"""Catching the signals that end a command, from its first child on, so that none is left running."""

import signal
from collections.abc import Callable
from typing import Any

received: list[int] = []
_earlier_handlers: dict[int, Any] = {}


def catch(then: Callable[[int], None] = lambda _number: None) -> None:
    """Each signal is noted in `received`, and given to `then`."""

    def on_signal(number: int, _frame: object) -> None:
        received.append(number)
        then(number)

    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
        # A signal that is already ignored, as SIGHUP is under `nohup`, stays ignored.
        if (number := getattr(signal, name, None)) and signal.getsignal(number) is not signal.SIG_IGN:
            _earlier_handlers.setdefault(number, signal.signal(number, on_signal))


def are_caught() -> bool:
    return bool(_earlier_handlers)


def release() -> int | None:
    """Returns the first signal that came. The command is then ending, so further ones are ignored."""
    while _earlier_handlers:
        number, handler = _earlier_handlers.popitem()
        signal.signal(number, signal.SIG_IGN if received else handler)
    first = received[0] if received else None
    received.clear()
    return first
