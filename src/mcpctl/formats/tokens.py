"""What a string and a comment look like in JSONC and in TOML, and a scan for text that may not parse."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

_QUOTED = r'"(?:[^"\\\n]++|\\.)*+"'


class Syntax(NamedTuple):
    # Patterns are compiled on first use, as most commands need none of them.
    string: str
    comment: str
    # The characters that can start either.
    openers: str

    def scan(self, text: str, start: int, end: int) -> Iterator[re.Match[str]]:
        """The tokens that start in this range, without commas. `lastgroup` is "comments", "string" or None."""
        pattern = (
            rf"(?P<comments>(?:(?:{self.comment})\s*+)++)|(?P<string>{self.string})"
            r"""|[\[\]{}:=]|[^\s"'#/,\[\]{}:=]++"""
        )
        return takewhile(lambda token: token.start() < end, re.compile(pattern).finditer(text, start))

    def token_start(self, text: str, offset: int) -> int:
        """The offset, or the start of the string or comment that it is in. One pattern skips all before it."""
        match = re.compile(rf"(?:[^{self.openers}]++|{self.string}|{self.comment})*+").match(text, 0, offset)
        return match.end() if match else 0

    def first_character(self, text: str) -> str:
        """The first one outside white space and comments, or "" if there is none."""
        match = re.match(rf"(?:\s|{self.comment})*+(.)", text)
        return match[1] if match else ""


JSONC = Syntax(_QUOTED, r"//[^\r\n]*+|/\*(?:[^*]++|\*(?!/))*+\*/", '"/')
TOML = Syntax(
    "|".join(
        [
            r'"{3}(?:[^"\\]++|\\[\s\S]|"(?!""))*+"{3,5}',
            r"'{3}(?:[^']++|'(?!''))*+'{3,5}",
            r'(?!"{3})' + _QUOTED,
            r"(?!'{3})'[^'\n]*+'",
        ]
    ),
    r"#[^\r\n]*+",
    "\"'#",
)
