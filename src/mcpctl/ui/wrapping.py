"""Where to break a message so that it fits a terminal."""

import re
from collections.abc import Iterator

from mcpctl.base.text import width

# Text in backticks counts as one word, so that a command stays pasteable. Its quotes may hold a backtick.
# A word that starts with "::" stays with the one before: at a line's start, CI runners read it as a command.
_WORD = re.compile(r"(?:`mcpctl (?:'[^']*'|[^`'])*`|`[^`]*`| +(?=::)|[^ ])+")


def lines(text: str, columns: int, indent: int) -> Iterator[tuple[int, int, int]]:
    """Each line's indent, and its start and end in the text. A word wider than the terminal is left whole."""
    indent = min(indent, columns // 2)
    margin = start = end = used = 0
    for word in _WORD.finditer(text):
        used += width(text[end : word.end()])
        if used > columns:
            if end:
                yield margin, start, end
            # A word that is too wide to follow the indent gets the whole line.
            size = width(word[0])
            margin = indent if indent + size <= columns else 0
            start, used = word.start(), margin + size
        end = word.end()
    yield margin, start, end
