"""JSON values with their places in a text, and the quick way to read those that have no comment in them."""

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from mcpctl.base.json_values.json_paths import value_at

_DECODER = json.JSONDecoder()
# It keeps no object. `int` refuses NaN and Infinity.
_CHECKER = json.JSONDecoder(object_pairs_hook=len, parse_constant=int)
_SEPARATOR = re.compile(r"[ \t\r\n]*(?:(,)|:)?[ \t\r\n]*")
_COMPARED_AT_ONCE = 1 << 16


class Decimal(float):
    """A number with a fraction or an exponent. `str()` gives it as written: 1.10, not 1.1."""

    text: str

    @classmethod
    def of(cls, text: str) -> "Decimal":
        if math.isinf(number := cls(text)):
            raise ValueError("too large for a float")
        number.text = text
        return number

    def __str__(self) -> str:
        return self.text


@dataclass(slots=True, eq=False, repr=False)
class Unread:
    """Stands for an object or array that was checked but not read. Two are equal if their texts are."""

    text: str
    start: int
    end: int

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Unread) or other.end - other.start != self.end - self.start:
            return False
        # In pieces, since a slice is a copy.
        return all(
            other.text.startswith(
                self.text[at : min(at + _COMPARED_AT_ONCE, self.end)], other.start + at - self.start
            )
            for at in range(self.start, self.end, _COMPARED_AT_ONCE)
        )


@dataclass(eq=False, repr=False)
class Node:
    value: Any
    start: int
    end: int
    # Most commands need only the value, so the members' places are found when first asked for.
    find_members: "Callable[[], list[Member]]" = list

    @cached_property
    def members(self) -> "list[Member]":
        return self.find_members()

    @cached_property
    def by_key(self) -> "dict[str | int, Member]":
        return {member.key: member for member in self.members}


@dataclass(slots=True, eq=False, repr=False)
class Member:
    """A key and its value, or an array's item under its index."""

    key: str | int
    start: int
    key_end: int
    node: Node
    comma: int | None = None


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(value := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return value


_READER = json.JSONDecoder(object_pairs_hook=_without_duplicates, parse_float=Decimal.of, parse_constant=int)


def skip_plain(text: str, start: int) -> Node:
    """Checks the value at the speed of C. Raises ValueError or RecursionError unless it is plain JSON."""
    end = _CHECKER.raw_decode(text, start)[1]
    return Node(Unread(text, start, end), start, end)


def read_plain(text: str, start: int, max_depth: int) -> Node:
    """Like `skip_plain`, but it keeps the value, and also refuses a repeated key."""
    value, end = _READER.raw_decode(text, start)
    level = [value]
    for _ in range(max_depth):
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        if not (level := [item for items in inside for item in items if isinstance(item, dict | list)]):
            return Node(value, start, end, partial(_plain_members, text, start, value))
    raise RecursionError


def _plain_members(text: str, start: int, value: Any) -> list[Member]:
    """Their nodes share `value`, so an edit of one shows in the whole."""
    if text[start] not in "{[":
        return []
    members: list[Member] = []
    position = _separator(text, start + 1).end()
    while text[position] not in "}]":
        key, key_end = _DECODER.raw_decode(text, position) if text[start] == "{" else (len(members), position)
        first = _separator(text, key_end).end()
        end = _CHECKER.raw_decode(text, first)[1]
        after = _separator(text, end)
        item = value_at(value, [key])
        node = Node(item, first, end, partial(_plain_members, text, first, item))
        members.append(Member(key, position, key_end, node, after.start(1) if after[1] else None))
        position = after.end()
    return members


def _separator(text: str, position: int) -> re.Match[str]:
    return _SEPARATOR.match(text, position)  # type: ignore[return-value]
