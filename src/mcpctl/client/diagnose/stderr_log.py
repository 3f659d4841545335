"""What a local server wrote to stderr, and which of those lines say why it failed."""

import locale
import re
from collections.abc import Callable, Iterable, Sequence

from mcpctl import masking
from mcpctl.base.text import count, shorten

SHOWN_LINES = 20
VERBOSE_LINES = 200
_KEPT_BYTES_AT_EACH_END = 64 * 1024
_LINE_CELLS = 400
_EARLY_LINES = 6
_GAP = "…"

COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_LIBRARY_FRAME = re.compile(
    r'\s+(?:File ".*[/\\](?:(?:site|dist)-packages|lib(?:64)?/python3\.\d+t?|Python3\d+\\Lib)[/\\]'
    r"|at .*(?:node_modules[/\\]|\bnode:))"
)
_USAGE = re.compile(r"\s*usage\b", re.IGNORECASE)
_ERROR_LABEL = re.compile(
    r"(?i:error|exception|fatal|panic)\s?[:\[\]]|\b(?:ERROR|FATAL|CRITICAL)\b|level\W{1,4}(?:error|fatal)"
)
_COMPLAINT = re.compile(
    r"\b(?:error|failed|cannot|could not|unable to|missing|requires?|required|must|please|denied|invalid"
    r"|not (?:set|found|defined|provided|configured))\b",
    re.IGNORECASE,
)


class StderrLog:
    """Keeps the start and the end, as a server may give its reason first or last."""

    def __init__(self, listeners: Iterable[Callable[[str], None]] = ()) -> None:
        # Each gets every line as it is completed, masked.
        self.listeners = list(listeners)
        self._unfinished = bytearray()
        self._start = bytearray()
        self._end = bytearray()
        self.size = 0

    def feed(self, data: bytes) -> None:
        self.size += len(data)
        self._start += data[: 2 * _KEPT_BYTES_AT_EACH_END - len(self._start)]
        self._end += data
        del self._end[: -2 * _KEPT_BYTES_AT_EACH_END]
        if self.listeners:
            *line_ends, rest = data.split(b"\n")
            for line_end in line_ends:
                self._extend_line(line_end)
                self.end_line()
            self._extend_line(rest)

    def _extend_line(self, data: bytes) -> None:
        self._unfinished += data[: _KEPT_BYTES_AT_EACH_END - len(self._unfinished)]

    def end_line(self) -> None:
        if self.listeners and self._unfinished.strip():
            line = _masked(self._unfinished).rstrip()
            is_cut = len(self._unfinished) >= _KEPT_BYTES_AT_EACH_END
            for listener in self.listeners:
                listener(line[: len(line) // 2] + _GAP if is_cut else line)
        self._unfinished.clear()

    def lines(self, since: int = 0) -> list[str]:
        """Masked, and without blank ones. `since` is an earlier `size`."""
        if (wanted := self.size - since) <= len(self._end):
            return _split(_masked(self._end[len(self._end) - wanted :]))
        # A cut may have gone through a secret, which is then not recognised, so the half beside it goes.
        start, end = "" if since else _masked(self._start), _masked(self._end)
        return [*_split(start[: len(start) // 2]), _GAP, *_split(end[len(end) // 2 :])]

    def excerpt(self, limit: int = SHOWN_LINES, since: int = 0) -> str:
        lines = self.lines(since)
        return "\n".join(_select(_without_library_frames(lines) if len(lines) > limit else lines, limit))


def _masked(data: bytearray) -> str:
    return masking.mask_log(COLOUR_CODE.sub("", "".join(map(_decode, data.splitlines(keepends=True)))))


def _decode(line: bytearray) -> str:
    """On Windows, many programs write to a pipe in the system's code page, such as 936 or 1252."""
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.decode(locale.getencoding(), "replace")


def _split(text: str) -> list[str]:
    return [shorten(line.rstrip(), _LINE_CELLS) for line in text.splitlines() if line.strip()]


def usage_start(lines: Sequence[str]) -> int:
    """Where the program's help text begins, or the number of lines if it printed none."""
    return next((index for index, line in enumerate(lines) if _USAGE.match(line)), len(lines))


def reasons(lines: Sequence[str]) -> list[int]:
    """The indexes of the lines that state an error, each with the next line, which often has the remedy."""
    usage = usage_start(lines)
    # A help text indents what it says about errors. Python's argparse puts a real one after it.
    found = [
        index
        for index, line in enumerate(lines)
        if _ERROR_LABEL.search(line) and (index < usage or not line[0].isspace())
    ] or [index for index, line in enumerate(lines[:usage]) if _COMPLAINT.search(line)]
    return sorted({*found, *(index + 1 for index in found if index + 1 not in (usage, len(lines)))})


def _without_library_frames(lines: Sequence[str]) -> list[str]:
    """In a long traceback, the frames of the server's own code are the ones that help."""
    marker, frame_indent = f"  {_GAP} library frames left out", None
    kept: list[str] = []
    for line in lines:
        indent = len(line) - len(line.lstrip())
        if _LIBRARY_FRAME.match(line):
            frame_indent = indent
            if kept[-1:] != [marker]:
                kept.append(marker)
        # Python indents a frame's source line further.
        elif frame_indent is None or indent <= frame_indent:
            frame_indent = None
            kept.append(line)
    return kept


def _select(lines: list[str], limit: int) -> list[str]:
    """At most `limit` lines: the first reasons, or else the first lines, and then the last ones."""
    if len(lines) <= limit:
        return lines
    usage, why = usage_start(lines), reasons(lines)
    if 0 < usage < len(lines) and all(index < usage for index in why):
        help_text = f"{_GAP} {count(len(lines) - usage, 'line')} of help left out"
        return [*_select(lines[:usage], limit - 1), help_text]
    last_ones = len(lines) - (limit - _EARLY_LINES - 1)
    early = [index for index in why or range(_EARLY_LINES // 2) if index < last_ones][:_EARLY_LINES]
    tail = lines[len(lines) - (limit - len(early) - 1) :]
    early = [index for index in early if index < len(lines) - len(tail)]
    return [*(lines[index] for index in early), f"{_GAP} lines left out", *tail]
