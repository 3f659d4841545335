"""A yes-or-no question before a command changes something."""

import sys

from mcpctl.base import streams
from mcpctl.ui.output import Output


def can_ask(output: Output) -> bool:
    return streams.is_terminal(0) and output.err.is_terminal


def ask_line(output: Output, question: str) -> str:
    output.err.write(f"{output.err.clean(question)} ")
    if not (line := sys.stdin.readline()):
        output.err.line()
    return line.strip()


def confirm(output: Output, question: str) -> bool:
    return ask_line(output, f"{question} [y/N]").lower() in ("y", "yes")
