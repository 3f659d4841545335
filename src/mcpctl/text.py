"""Turning other people's text into something that a terminal shows and does not obey."""

import json
import os
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

# Controls, line and paragraph separators, bidirectional overrides, and lone surrogates.
_UNSAFE = "\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_UNSAFE_IN_A_LINE = re.compile(f"[\x00-\x1f{_UNSAFE}]")
_UNSAFE_IN_A_BLOCK = re.compile(f"\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f{_UNSAFE}]")
_UNSAFE_IN_JSON = re.compile(f"[{_UNSAFE}]")


def printable(text: str, *, multiline: bool = False) -> str:
    pattern = _UNSAFE_IN_A_BLOCK if multiline else _UNSAFE_IN_A_LINE
    return pattern.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def to_json(value: Any, *, indent: int | str | None = 2, sort_keys: bool = False) -> str:
    """JSON that keeps other scripts readable and is safe to print and to encode."""
    text = json.dumps(value, indent=indent, ensure_ascii=False, sort_keys=sort_keys)
    return _UNSAFE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def width(text: str) -> int:
    """The number of terminal cells that the text fills."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))


def shorten(text: str, cells: int) -> str:
    if len(text) <= cells and width(text) <= cells:
        return text
    text = text[:cells]
    while text and width(text) >= cells:
        text = text[:-1]
    return text + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def command_line(words: Sequence[str]) -> str:
    """The words as one would type them in this system's shell."""
    if os.name == "nt":
        import subprocess

        return subprocess.list2cmdline(words)
    import shlex

    return " ".join(word if re.fullmatch(r"[\w@%+=:,./*-]+", word) else shlex.quote(word) for word in words)
