"""All output goes through here, which masks secrets and escapes control characters."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TextIO

from mcpctl import masking
from mcpctl.base import streams, text
from mcpctl.errors import OutputError
from mcpctl.ui import wrapping

_DEFAULT_COLUMNS = 80
_STYLES: dict[str, dict[str, Any]] = {
    "": {},
    "good": {"fg": "green"},
    "bad": {"fg": "red", "bold": True},
    "warn": {"fg": "yellow"},
    "name": {"bold": True},
    "dim": {"dim": True},
}


class Styled(NamedTuple):
    text: str
    style: str = ""


Span = str | Styled


def _styled(span: Span) -> Styled:
    return Styled(span) if isinstance(span, str) else span


def _between(spans: Sequence[Styled], start: int, end: int) -> Iterator[Styled]:
    """The part of the spans between two offsets in their joined text."""
    offset = 0
    for span in spans:
        if part := span.text[max(start - offset, 0) : max(end - offset, 0)]:
            yield Styled(part, span.style)
        offset += len(span.text)


class Stream:
    def __init__(self, file: TextIO, *, is_essential: bool = True) -> None:
        """If a stream that is not essential (stderr) fails, the command goes on with its usual exit code."""
        self._file = file
        self._is_essential = is_essential
        self._has_failed = False
        self.is_terminal = file.isatty() and streams.is_terminal(file.fileno())
        self._colour = (
            self.is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        )
        self._buffer: list[str] | None = None
        self.show_secrets = False
        self._mask: Callable[[str], str] = masking.mask

    @contextmanager
    def showing_data(self) -> Iterator[None]:
        """The block prints what a server lists, or a config that is masked already. Nothing in it is guessed at."""
        before, self._mask = self._mask, masking.mask_data
        try:
            yield
        finally:
            self._mask = before

    @contextmanager
    def buffered(self) -> Iterator[None]:
        """Collect the block's lines and write them at once, which is faster into a pipe."""
        buffer: list[str] = []
        self._buffer = buffer
        try:
            yield
        finally:
            self._buffer = None
        self.write("".join(buffer))

    @property
    def columns(self) -> int | None:
        """None for a pipe, where nothing is ever cut."""
        if not self.is_terminal:
            return None
        with suppress(ValueError):
            if (given := int(os.environ.get("COLUMNS", ""))) > 0:
                return given
        # Ask this stream's own terminal: stdout may be a pipe while stderr is not.
        with suppress(OSError, ValueError):
            return os.get_terminal_size(self._file.fileno()).columns or _DEFAULT_COLUMNS
        return _DEFAULT_COLUMNS

    def clean(self, value: str) -> str:
        return text.printable(value if self.show_secrets else self._mask(value))

    def line(self, *spans: Span) -> None:
        """One line that is never wrapped, for data such as JSON or a diff."""
        self._write(self._cleaned(spans))

    def message(self, *spans: Span, indent: int = 2) -> None:
        """Prose. On a terminal it wraps between words, and the further lines start at `indent`."""
        cleaned = self._cleaned(spans)
        if not (columns := self.columns):
            self._write(cleaned)
            return
        for margin, start, end in wrapping.lines("".join(span.text for span in cleaned), columns, indent):
            self._write([Styled(" " * margin), *_between(cleaned, start, end)])

    def pieces(self, spans: Sequence[Styled], *, indent: int) -> None:
        """Like `message`, but it wraps between the spans. One that fits no line also wraps after a "|"."""
        columns, used = self.columns or sys.maxsize, 0
        line: list[Styled] = []
        for span in self._cleaned(spans):
            fits_a_line = indent + text.width(span.text.rstrip()) <= columns
            for part in [span.text] if fits_a_line else re.split(r"(?<=[| ])(?=\S)", span.text):
                if line and used + text.width(part.rstrip()) > columns:
                    self._write(line)
                    line, used, part = [Styled(" " * indent)], indent, part.lstrip()
                line.append(Styled(part, span.style))
                used += text.width(part)
        self._write(line)

    def _cleaned(self, spans: Sequence[Span]) -> list[Styled]:
        return [Styled(self.clean(span.text), span.style) for span in map(_styled, spans) if span.text]

    def table(self, rows: Sequence[Sequence[Span]], *, header: Sequence[str] = ()) -> None:
        """Aligned columns. On a terminal there is a header, and the last column is cut to fit."""
        if header and self.is_terminal:
            rows = [[Styled(title, "dim") for title in header], *rows]
        cells = [[Styled(self.clean(cell.text), cell.style) for cell in map(_styled, row)] for row in rows]
        widths = [max(text.width(cell.text) for cell in column) + 2 for column in zip(*cells, strict=True)][
            :-1
        ]
        room = self.columns and max(self.columns - sum(widths), 20)
        for *leading, last in cells:
            padded = [
                Styled(pad(cell.text, width), cell.style) for cell, width in zip(leading, widths, strict=True)
            ]
            self._write([*padded, Styled(text.shorten(last.text, room) if room else last.text, last.style)])

    def write(self, data: str | bytes) -> None:
        """Write without masking or escaping, for data that the user asked for, such as a tool's result."""
        import typer  # a proxy and a gateway have unloaded it

        try:
            if not self._has_failed:
                typer.echo(data, self._file, nl=False, color=True)
        except OSError as error:
            self._has_failed = True
            # A broken pipe is no error: `head` closes it once it has read enough.
            if self._is_essential and not streams.is_reader_gone(error):
                raise OutputError(error) from error

    def _write(self, spans: Sequence[Styled]) -> None:
        import typer

        parts = (
            typer.style(s.text, **_STYLES[s.style]) if self._colour and s.style else s.text for s in spans
        )
        line = "".join(parts).rstrip(" ") + "\n"
        if self._buffer is None:
            self.write(line)
        else:
            self._buffer.append(line)


def pad(value: str, cells: int) -> str:
    return value + " " * (cells - text.width(value))


class Output:
    """Data goes to `out`, and all else to `err`."""

    def __init__(self) -> None:
        self.out = Stream(sys.stdout)
        self.err = Stream(sys.stderr, is_essential=False)
        self.json = False

    def document(self, data: Any) -> None:
        self.out.write(text.to_json(data if self.out.show_secrets else masking.mask_data(data)) + "\n")

    def result(self, data: Any, *lines: str) -> None:
        """Print `data` with --json, and `lines` otherwise."""
        if self.json:
            self.document(data)
        else:
            for line in lines:
                self.out.message(line)

    def hint(self, message: str) -> None:
        self.err.message(Styled(message, "dim"))
