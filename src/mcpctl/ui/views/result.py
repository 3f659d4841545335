"""Showing what a call, a read or a prompt returned. Nothing is masked here."""

from collections.abc import Sequence
from pathlib import Path

from mcpctl.base import text
from mcpctl.base.paths import display_path
from mcpctl.tools import results
from mcpctl.tools.results import Blob, Part
from mcpctl.ui.output import Output, Stream, Styled


def printed(shown: Sequence[Part], *, exact: bool, is_terminal: bool) -> Part:
    """A pipe gets the text unescaped. With `exact`, it gets no added newline, and a single blob raw."""
    exact = exact and not is_terminal
    if exact and len(shown) == 1:
        return shown[0]
    body = results.text_of(shown)
    ending = "\n" if body and not body.endswith("\n") and not exact else ""
    return (text.printable(body, multiline=True) if is_terminal else body) + ending


def parts(output: Output, shown: Sequence[Part], *, exact: bool = False) -> None:
    whole = printed(shown, exact=exact, is_terminal=output.out.is_terminal)
    if isinstance(whole, Blob):
        output.out.write(whole.data)
        return
    output.out.write(whole)
    for part in shown:
        if isinstance(part, Blob):
            output.hint(f"Not shown: {part.media_type}, {len(part.data):,} bytes. --output saves it.")


def tool_error(stream: Stream, tool: str, shown: Sequence[Part]) -> None:
    stream.message(Styled("error:", "bad"), f" {tool} failed ", Styled("[tool-error]", "dim"))
    for line in results.text_of(shown).splitlines():
        stream.message("    ", line.expandtabs(4), indent=4)


def saved(output: Output, written: Sequence[Path]) -> None:
    for path in written:
        output.err.line(f"Saved {display_path(path)}")
