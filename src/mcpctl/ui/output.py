"""The one way to a terminal or a pipe. Whatever passes is masked, and cannot act as an escape sequence."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TextIO

import typer

from mcpctl.base import redact, text
from mcpctl.errors import OutputError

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


class Stream:
    def __init__(self, file: TextIO, *, is_essential: bool = True) -> None:
        """The command goes on, and keeps its true exit code, if a stream that is not essential fails."""
        self._file = file
        self._is_essential = is_essential
        self._has_failed = False
        self.is_terminal = file.isatty()
        self._colour = (
            self.is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        )
        self._held: list[str] | None = None
        self.show_secrets = False

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """Write the block's lines together. Each write of its own would wake the reader."""
        held: list[str] = []
        self._held = held
        try:
            yield
        finally:
            self._held = None
        self.write("".join(held))

    @property
    def columns(self) -> int | None:
        """None for a pipe, where nothing is ever cut."""
        return shutil.get_terminal_size().columns if self.is_terminal else None

    def clean(self, value: str) -> str:
        return text.printable(value if self.show_secrets else redact.mask(value))

    def line(self, *spans: Span) -> None:
        self._write([Styled(self.clean(span.text), span.style) for span in map(_styled, spans) if span.text])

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
        """Exactly this, for data that the user asked for by name."""
        try:
            if not self._has_failed:
                typer.echo(data, self._file, nl=False, color=True)
        except OSError as error:
            self._has_failed = True
            # A reader such as `head` leaves once it has enough.
            if self._is_essential and not isinstance(error, BrokenPipeError):
                raise OutputError(error) from error

    def _write(self, spans: Sequence[Styled]) -> None:
        parts = (
            typer.style(s.text, **_STYLES[s.style]) if self._colour and s.style else s.text for s in spans
        )
        (self.write if self._held is None else self._held.append)("".join(parts).rstrip(" ") + "\n")


def pad(value: str, cells: int) -> str:
    return value + " " * (cells - text.width(value))


class Output:
    """Data goes to `out`, and all else to `err`."""

    def __init__(self) -> None:
        self.out = Stream(sys.stdout)
        self.err = Stream(sys.stderr, is_essential=False)
        self.json = False

    def document(self, data: Any) -> None:
        self.out.write(text.to_json(data if self.out.show_secrets else redact.mask_data(data)) + "\n")

    def result(self, data: Any, *lines: str) -> None:
        """The outcome of a small job, as JSON or as sentences."""
        if self.json:
            self.document(data)
        for line in () if self.json else lines:
            self.out.line(line)

    def hint(self, message: str) -> None:
        self.err.line(Styled(message, "dim"))
