"""Lending the terminal to another program that may ask the user something, such as a vault's command."""

from collections.abc import Callable

from mcpctl.base import streams

# True while a full-screen interface runs, or while stdin carries a protocol.
is_taken = False
# Each of these stops something that is being drawn, such as a spinner.
before_lending: list[Callable[[], None]] = []


def lend() -> bool:
    """Whether there is a terminal to lend. If so, nothing more is drawn on it."""
    if is_taken or not (streams.is_terminal(0) and streams.is_terminal(2)):
        return False
    while before_lending:
        before_lending.pop()()
    return True
