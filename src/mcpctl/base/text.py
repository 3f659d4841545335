"""Text for display: escaped for terminals and CI logs, measured and shortened."""

import json
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Any

Json = dict[str, Any]

# Characters that draw nothing or reorder the text. Joiners are left out, as emoji and many scripts need them.
INVISIBLE = (
    "\xad\u034f\u115f\u1160\u180e\u200b\u2028-\u202e\u2060-\u206f\u3164\ufeff\uffa0\ufff9-\ufffb"
    "\U000e0000-\U000e01ef"
)
_UNSAFE = f"\x7f-\x9f\ud800-\udfff\ufffe\uffff{INVISIBLE}"
# Slow to compile, so that is left to their first use.
_UNSAFE_IN_A_LINE = f"[\x00-\x1f{_UNSAFE}]"
_UNSAFE_IN_A_BLOCK = f"\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f{_UNSAFE}]"
_UNSAFE_IN_JSON = f"[{_UNSAFE}]"


def printable(text: str, *, multiline: bool = False) -> str:
    pattern = _UNSAFE_IN_A_BLOCK if multiline else _UNSAFE_IN_A_LINE
    if not (text.isascii() and text.isprintable()):
        text = re.sub(pattern, lambda match: match[0].encode("unicode_escape").decode(), text)
    # CI runners read "##[" and "##vso[" anywhere in a line, and "::" at its start, as commands.
    text = text.replace("##[", "##\\[").replace("##vso[", "##vso\\[")
    return text.replace("::", "\\::", 1) if text.lstrip().startswith("::") else text


@cache
def _encoder(indent: int | str | None, sort_keys: bool) -> json.JSONEncoder:
    return json.JSONEncoder(indent=indent, ensure_ascii=False, sort_keys=sort_keys, allow_nan=False)


def to_json(value: Any, *, indent: int | str | None = 2, sort_keys: bool = False) -> str:
    """JSON that is safe to print: control and invisible characters are escaped, other Unicode is kept."""
    dump = _encoder(indent, sort_keys).encode
    try:
        text = dump(value)
    except ValueError:  # JSON has no NaN or Infinity
        text = dump(json.loads(json.dumps(value), parse_constant=lambda _: None))
    text = text.replace("##[", "##\\u005b").replace("##vso[", "##vso\\u005b")
    if text.isascii() and "\x7f" not in text:
        return text
    return re.sub(_UNSAFE_IN_JSON, lambda match: json.dumps(match[0])[1:-1], text)


_encode_finite = json.JSONEncoder(allow_nan=False).encode


def to_json_bytes(value: Any) -> bytes:
    """For another program. Python reads a number such as 1e999 as infinity, and would write `Infinity`."""
    try:
        return _encode_finite(value).encode()
    except ValueError:
        numbers = {"Infinity": "1e999", "NaN": "null"}
        string_or_constant = r'"(?:[^"\\]++|\\.)*+"|Infinity|NaN'
        text = re.sub(string_or_constant, lambda found: numbers.get(found[0], found[0]), json.dumps(value))
        return text.encode()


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
    from mcpctl.base import programs

    return programs.join(words)
