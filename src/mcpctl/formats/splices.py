"""Replacing parts of a text by their offsets."""

from collections.abc import Iterable

# Start offset, end offset, and the text to put between them.
Splice = tuple[int, int, str]


def spliced(text: str, splices: Iterable[Splice]) -> str:
    """The splices must not overlap. Insertions at one offset keep their order."""
    pieces, position = [], 0
    for start, end, replacement in sorted(splices, key=lambda splice: splice[:2]):
        pieces += [text[position:start], replacement]
        position = end
    return "".join([*pieces, text[position:]])
