"""A parser for JSON with comments and trailing commas, which records the position of every key and value."""

import json
import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from mcpctl.errors import Code, Location, McpctlError
from mcpctl.formats.json_nodes import Decimal, Member, Node, read_plain, skip_plain
from mcpctl.formats.tokens import JSONC

KeyPath = tuple[str | int, ...]

BOM = "\ufeff"
MAX_DEPTH = 100
# Python writes no longer integer.
MAX_DIGITS = 4300

_SPACE = re.compile(r"[ \t\r\n]*")
_COMMENT = re.compile(JSONC.comment)
_PLAIN_STRING = re.compile(r'"([^"\\\x00-\x1f]*)"')
_PLAIN_KEY = re.compile(_PLAIN_STRING.pattern + r": ?(?![\s/])")
_SCALAR = re.compile(r"(?:true|false|null|-?(?:0|[1-9][0-9]*+)(\.[0-9]+)?([eE][-+]?[0-9]++)?)(?![\w.])")
_KEYWORDS = {"true": True, "false": False, "null": None}
_DECODER = json.JSONDecoder()

_LIKELY_FIXES = [
    (r"\Z", "a closing } or ] is missing"),
    (r"'", "use double quotes, not single ones"),
    (r"[\u201c\u201d\u2018\u2019]", 'replace the curly quote with a straight one (")'),
    (r"[\uff0c\uff1a\uff5b\uff5d\uff3b\uff3d]", "replace the full-width punctuation with ASCII"),
    (r"[^\S \t\r\n]|[\u200b-\u200d\ufeff\x00-\x08]", "delete the invisible character here"),
    (r"```", "remove the Markdown fence"),
    (r"#", "a comment starts with //"),
    (r"/\*", "close the comment with */"),
    (r"<{7}|={7}|>{7}", "resolve the merge conflict"),
    (r"\.\.\.|\u2026", "remove the ellipsis"),
    (r"(True|False|None)\b", "write true, false or null"),
    (r",", "remove the extra comma"),
]


class Document:
    """A parsed JSONC text. If a key is repeated, its last value wins, as in `json`.

    With `only`, an object or array that is neither above nor below one of those paths may be left `Unread`.
    """

    def __init__(self, text: str, path: Path, *, only: Sequence[KeyPath] | None = None) -> None:
        self.text = text
        self.path = path
        self.only = only
        # Kept apart, so that an edit which takes out a comment does not change what is left `Unread`.
        self._may_skip = self._may_read_plain = True
        self.comments: list[tuple[int, int]] = []
        self.trailing_commas: list[int] = []
        self.duplicates: list[tuple[KeyPath, int]] = []
        self._after_bom = 1 if text.startswith(BOM) else 0
        start = self._skip_space_and_comments(self._after_bom)
        self.root = None if start == len(text) else self._value(start, ())
        if self.root and (rest := self._skip_space_and_comments(self.root.end)) < len(text):
            fix = "wrap the whole text in { }" if text[rest] == ":" else "check the braces before this point"
            self._fail(rest, "the end of the file", fix)

    @property
    def value(self) -> Any:
        return self.root.value if self.root else None

    def member(self, path: KeyPath) -> Member | None:
        chain = self._members_along(path)
        return chain[-1] if path and len(chain) == len(path) else None

    def locate(self, path: KeyPath) -> Location:
        """Where the path's key is, or else the nearest of its parents that exists."""
        chain = self._members_along(path)
        if chain:
            return self.location(chain[-1].start)
        return self.location(self.root.start if self.root else self._after_bom)

    def location(self, offset: int) -> Location:
        line = max(bisect_right(self._line_starts, offset), 1)
        return Location(self.path, line, max(offset - self._line_starts[line - 1], 0) + 1)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [self._after_bom, *(match.end() for match in re.finditer(r"\r\n?|\n", self.text))]

    def _members_along(self, path: KeyPath) -> list[Member]:
        chain, node = [], self.root
        for key in path:
            if node is None or (member := node.by_key.get(key)) is None:
                break
            chain.append(member)
            node = member.node
        return chain

    def _skip_space_and_comments(self, position: int) -> int:
        text = self.text
        while True:
            position = _SPACE.match(text, position).end()  # type: ignore[union-attr]
            if not text.startswith("/", position) or not (comment := _COMMENT.match(text, position)):
                return position
            self.comments.append(comment.span())
            position = comment.end()

    def _value(self, position: int, path: KeyPath) -> Node:
        first = self.text[position : position + 1]
        if first == '"':
            value, end = self._string(position)
            return Node(value, position, end)
        if first in ("{", "["):
            return self._plain(position, path) or self._container(position, path)
        if not (scalar := _SCALAR.match(self.text, position)):
            self._fail(position, "a value", "put text in double quotes")
        if scalar[0] not in _KEYWORDS and math.isinf(float(scalar[0])):
            return Node(self._beyond_floats(scalar), position, scalar.end())
        if scalar[1] or scalar[2]:
            return Node(Decimal.of(scalar[0]), position, scalar.end())
        return Node(
            _KEYWORDS[scalar[0]] if scalar[0] in _KEYWORDS else int(scalar[0]), position, scalar.end()
        )

    def _plain(self, start: int, path: KeyPath) -> Node | None:
        """None for an object or array that has to be read member by member."""
        # Each failure, at a comment or an error, costs a pass over the text. So the first ends the attempts.
        if self.only is None or any(path[: len(at)] == at for at in self.only):
            if self._may_read_plain:
                with suppress(ValueError, RecursionError):
                    return read_plain(self.text, start, MAX_DEPTH - len(path))
            self._may_read_plain = False
        elif self._may_skip and path and not any(at[: len(path)] == path for at in self.only):
            with suppress(ValueError, RecursionError):
                return skip_plain(self.text, start)
            self._may_skip = False
        return None

    def _beyond_floats(self, number: re.Match[str]) -> int:
        """A number such as 1e400, as an integer: JSON has no infinity."""
        import decimal

        if not (
            exact := decimal.Context(MAX_DIGITS, Emax=MAX_DIGITS - 1, traps=[]).create_decimal(number[0])
        ).is_finite():
            message = f"a number has more than {MAX_DIGITS:,} digits"
            raise McpctlError(
                Code.SYNTAX, message, "put it in double quotes", location=self.location(number.start())
            )
        return int(exact)

    def _string(self, position: int) -> tuple[str, int]:
        if plain := _PLAIN_STRING.match(self.text, position):
            return plain[1], plain.end()
        try:
            return _DECODER.raw_decode(self.text, position)
        except json.JSONDecodeError as error:
            if "\\" in self.text[max(error.pos - 1, position) : error.pos + 1]:
                message, fix = "a backslash starts no valid escape", r"double each backslash: C:\\Users"
            elif self.text[error.pos] in '"\r\n':
                message, fix = "a string is not closed", 'add the closing "'
            else:
                message, fix = "a string holds a tab or a control character", r"escape it: a tab is \t"
            raise McpctlError(Code.SYNTAX, message, fix, location=self.location(error.pos)) from None

    def _container(self, start: int, path: KeyPath) -> Node:
        if len(path) >= MAX_DEPTH:
            message = f"the file is nested more than {MAX_DEPTH} levels deep"
            raise McpctlError(
                Code.TOO_DEEP, message, "check that it is the right file", location=self.location(start)
            )
        text = self.text
        is_object = text[start] == "{"
        closer = "}" if is_object else "]"
        members: list[Member] = []
        keys: set[str | int] = set()
        position = self._skip_space_and_comments(start + 1)
        while not text.startswith(closer, position):
            if members and members[-1].comma is None:
                self._fail_between_members(position, closer, members[-1])
            key, key_end, value_start = (
                self._key(position) if is_object else (len(members), position, position)
            )
            if key in keys:
                self.duplicates.append(((*path, key), position))
            keys.add(key)
            member = Member(key, position, key_end, self._value(value_start, (*path, key)))
            members.append(member)
            position = self._skip_space_and_comments(member.node.end)
            if text.startswith(",", position):
                member.comma = position
                position = self._skip_space_and_comments(position + 1)
        if members and members[-1].comma is not None:
            self.trailing_commas.append(members[-1].comma)
        value = {m.key: m.node.value for m in members} if is_object else [m.node.value for m in members]
        return Node(value, start, position + 1, members.copy)

    def _key(self, position: int) -> tuple[str | int, int, int]:
        """The key, where it ends, and where its value starts."""
        if plain := _PLAIN_KEY.match(self.text, position):
            return plain[1], plain.end(1) + 1, plain.end()
        if not self.text.startswith('"', position):
            fix = (
                "remove the extra braces"
                if self.text.startswith("{", position)
                else "put the key in double quotes"
            )
            self._fail(position, "a key", fix)
        key, end = self._string(position)
        colon = self._skip_space_and_comments(end)
        if not self.text.startswith(":", colon):
            self._fail(colon, '":"', "put a colon between the key and its value", prefer_fix=True)
        return key, end, self._skip_space_and_comments(colon + 1)

    def _fail_between_members(self, position: int, closer: str, previous: Member) -> NoReturn:
        fix = f"add a comma after the value on line {self.location(previous.node.end).line}"
        if self.text[position : position + 1] in ("}", "]", ":"):
            fix = f"a closing {closer} is missing before this point"
        self._fail(position, f'"," or "{closer}"', fix)

    def _fail(self, position: int, expected: str, fix: str, *, prefer_fix: bool = False) -> NoReturn:
        # Only one character is quoted: the rest of the line may be a secret.
        rest = self.text[position : position + 8]
        found = repr(rest[0]) if rest else "the end of the file"
        if not (prefer_fix and rest.isascii()):
            fix = next((likely for pattern, likely in _LIKELY_FIXES if re.match(pattern, rest)), fix)
        raise McpctlError(
            Code.SYNTAX, f"expected {expected}, found {found}", fix, location=self.location(position)
        )
