"""Where a secret is in a text, and how sure that is."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

MASK = "***"


class Grade(IntEnum):
    # A random value with no secret's name, such as a part of a URL's path. It may be only an id.
    UNNAMED = 0
    # A name or a shape suggests a secret, but the same text could turn up by chance, as "postgres" does.
    GUESS = 1
    # A credential that no other text holds by chance. Only these are masked in data.
    CERTAIN = 2


class Span(NamedTuple):
    start: int
    end: int
    grade: Grade = Grade.GUESS


def shifted(spans: Iterable[Span], offset: int) -> Iterator[Span]:
    return (Span(start + offset, end + offset, grade) for start, end, grade in spans)


def cover(text: str, spans: Iterable[Span], *, keep_lines: bool = False) -> str:
    """The text with a mask for each span, or for each of its lines. Spans that overlap share one."""
    pieces, position = [], 0
    for start, end, _ in sorted(spans):
        if start >= position:
            pieces += [text[position:start], MASK]
        if keep_lines:
            pieces.append(f"\n{MASK}" * text.count("\n", max(start, position), end))
        position = max(position, end)
    return "".join([*pieces, text[position:]])
