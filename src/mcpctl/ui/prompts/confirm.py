"""A yes-or-no question before a command changes something."""

import sys

from mcpctl.base import streams
from mcpctl.errors import Code, McpctlError, UsageError
from mcpctl.ui.output import Output


def can_ask(output: Output) -> bool:
    return streams.is_terminal(0) and output.err.is_terminal


def ask_line(output: Output, question: str) -> str:
    output.err.write(f"{output.err.clean(question)} ")
    if not (line := sys.stdin.readline()):
        output.err.line()
    return line.strip()


def require_yes(output: Output, question: str, without_terminal: str = "pass --yes") -> None:
    """Returns only if the user agrees. `without_terminal` is the hint for when nobody can be asked."""
    if not can_ask(output):
        raise UsageError("there is no terminal to confirm this on", without_terminal)
    if ask_line(output, f"{question} [y/N]").lower() not in ("y", "yes"):
        raise McpctlError(Code.DECLINED, "nothing was changed")
