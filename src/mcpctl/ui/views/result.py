"""Showing what a call, a read or a prompt returned. Nothing is masked here."""

from collections.abc import Sequence
from pathlib import Path

from mcpctl.base import text
from mcpctl.base.paths import display_path
from mcpctl.tools import results
from mcpctl.tools.results import Blob, Part
from mcpctl.ui.output import Output, Stream, Styled


def parts(output: Output, shown: Sequence[Part], *, exact: bool = False) -> None:
    """A pipe gets the text unescaped. With `exact`, no newline is added, and a single blob is written raw."""
    stream = output.out
    exact = exact and not stream.is_terminal
    if exact and len(shown) == 1 and isinstance(shown[0], Blob):
        stream.write(shown[0].data)
        return
    body = results.joined([part for part in shown if isinstance(part, str)])
    stream.write(text.printable(body, multiline=True) if stream.is_terminal else body)
    if body and not body.endswith("\n") and not exact:
        stream.write("\n")
    for part in shown:
        if isinstance(part, Blob):
            output.hint(f"Not shown: {part.media_type}, {len(part.data):,} bytes. --output saves it.")


def tool_error(stream: Stream, tool: str, shown: Sequence[Part]) -> None:
    stream.message(Styled("error:", "bad"), f" {tool} failed ", Styled("[tool-error]", "dim"))
    for line in results.joined([part for part in shown if isinstance(part, str)]).splitlines():
        stream.message("    ", line.expandtabs(4), indent=4)


def saved(output: Output, written: Sequence[Path]) -> None:
    for path in written:
        output.err.line(f"Saved {display_path(path)}")
