"""A unified diff of a configuration file, with secrets masked.

The lines are compared as they are and masked afterwards, so a changed secret shows as a changed line.
"""

from collections.abc import Iterator
from difflib import SequenceMatcher

from mcpctl.config.secrets import masked_source

_SHOWN_CONTEXT = 3
# What says that a value is a secret, such as its key or flag, is looked for this many lines around it.
_READ_CONTEXT = 200


class _Version:
    """The lines of one version that may differ from the other, with those around them."""

    def __init__(self, text: str, same_start: int, same_end: int, *, is_toml: bool) -> None:
        start = _lines_before(text, same_start, _SHOWN_CONTEXT)
        end = _lines_after(text, len(text) - same_end, _SHOWN_CONTEXT)
        self.first_line = text.count("\n", 0, start)
        self.lines = _split(text[start:end])
        context = _lines_before(text, start, _READ_CONTEXT)
        read_end = _lines_after(text, end, _READ_CONTEXT)
        self.masked = _split(masked_source.masked(text, context, start, read_end, is_toml=is_toml))

    def position(self, start: int, end: int) -> str:
        first = self.first_line + start + (end > start)
        return str(first) if end - start == 1 else f"{first},{end - start}"


def _split(text: str) -> list[str]:
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")] if text else []


def _lines_before(text: str, offset: int, count: int) -> int:
    """Where the line `count` above the offset's own starts."""
    for _ in range(count + 1):
        if (offset := text.rfind("\n", 0, offset)) < 0:
            break
    return offset + 1


def _lines_after(text: str, offset: int, count: int) -> int:
    for _ in range(count + 1):
        if not (offset := text.find("\n", offset) + 1):
            return len(text)
    return offset


def _common_length(before: str, after: str, limit: int, *, at_end: bool) -> int:
    """Compares in blocks, as a loop over the characters or lines of a large file is slow."""

    def block(text: str, offset: int, size: int) -> str:
        return (
            text[len(text) - offset - size : len(text) - offset] if at_end else text[offset : offset + size]
        )

    length = 0
    for size in (65536, 256, 1):
        while length + size <= limit and block(before, length, size) == block(after, length, size):
            length += size
    return length


def lines(before: str, after: str, name: str, *, is_toml: bool) -> Iterator[str]:
    if before == after:
        return
    shorter = min(len(before), len(after))
    same_start = _common_length(before, after, shorter, at_end=False)
    same_end = _common_length(before, after, shorter - same_start, at_end=True)
    old, new = (_Version(text, same_start, same_end, is_toml=is_toml) for text in (before, after))
    hunks = list(SequenceMatcher(None, old.lines, new.lines).get_grouped_opcodes(_SHOWN_CONTEXT))
    if hunks:
        yield from (f"--- {name}", f"+++ {name}")
    for hunk in hunks:
        yield f"@@ -{old.position(hunk[0][1], hunk[-1][2])} +{new.position(hunk[0][3], hunk[-1][4])} @@"
        for kind, old_start, old_end, new_start, new_end in hunk:
            removed, added = old.masked[old_start:old_end], new.masked[new_start:new_end]
            if kind == "equal":
                # An edit of the flag before it can make a line a secret in only one version.
                pairs = zip(removed, added, old.lines[old_start:old_end], strict=True)
                yield from (f" {was if now == raw else now}" for was, now, raw in pairs)
            else:
                yield from (f"-{line}" for line in removed)
                yield from (f"+{line}" for line in added)
