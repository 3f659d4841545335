"""TOML parsing with the line and column of each key. `tomllib` reads the values; a scan finds positions."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from mcpctl.errors import Code, Location, McpctlError
from mcpctl.formats.jsonc import BOM, KeyPath
from mcpctl.formats.tokens import TOML

# Compiled on first use: every command imports this module, and few need a position.
_PART = rf"(?:[\w-]+|{TOML.string})"
_KEY = rf"{_PART}(?:[ \t]*\.[ \t]*{_PART})*"
_GAP = rf"(?:[\s,=]+|{TOML.comment})*+"
_SCALAR = rf"{TOML.string}|[^,\]}}\n#]+"


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text.removeprefix(BOM))
    except (ValueError, RecursionError) as error:
        # Before Python 3.14 the position is only in the message.
        at = re.search(r" \(at line (\d+), column (\d+)\)", str(error))
        location = Location(path, int(at[1]), int(at[2])) if at else Location(path, text.count("\n") + 1, 1)
        reason = str(error)[: at.start()] if at else str(error)
        hint = r"check the quotes and brackets there; write a Windows path as 'C:\folder'"
        raise McpctlError(Code.SYNTAX, f"invalid TOML: {reason}", hint, location=location) from None


def comments(text: str) -> list[str]:
    return [comment for comment in re.findall(rf"{TOML.string}|({TOML.comment})", text) if comment]


class Statement(NamedTuple):
    """A table's header, or a key with its value. The offsets do not count a BOM."""

    path: KeyPath
    start: int
    end: int


class TomlDocument:
    def __init__(self, text: str, path: Path) -> None:
        self.text = text
        self.path = path
        self.value = parse_toml(text, path)
        self._body = text.removeprefix(BOM)
        self._found: dict[KeyPath, int] = {}
        self._table_ends: dict[KeyPath, int] = {}
        self._statements: list[Statement] = []

    def locate(self, path: KeyPath) -> Location:
        """Where the path's key is, or else the nearest of its parents that exists."""
        offset = next(
            (self._offsets[path[:n]] for n in range(len(path), 0, -1) if path[:n] in self._offsets), 0
        )
        return Location(
            self.path, self._body.count("\n", 0, offset) + 1, offset - self._body.rfind("\n", 0, offset)
        )

    def end_of_table(self, path: KeyPath) -> int | None:
        """The offset of the line after this table's last key, not counting a BOM."""
        return self._table_ends.get(path) if path in self._offsets else None

    @property
    def statements(self) -> list[Statement]:
        return self._statements if self._offsets else []

    @cached_property
    def _offsets(self) -> dict[KeyPath, int]:
        """The offset of every key. `tomllib` has accepted the text, so the scan checks nothing."""
        table: KeyPath = ()
        position = self._skip(0)
        while position < len(self._body):
            start = position
            if self._body[position] == "[":
                table, position = self._key(
                    (), position, position + len(self._match_at(r"\[+[ \t]*", position))
                )
                position += len(self._match_at(r"[ \t]*\]+", position))
                path = table
            else:
                path, position = self._key(table, position, position)
                position = self._value(path, position)
            self._statements.append(Statement(path, start, start + len(self._body[start:position].rstrip())))
            self._table_ends[table] = position + len(self._match_at(r"[^\n]*\n?", position))
            position = self._skip(position)
        return self._found

    def _match_at(self, pattern: str, position: int) -> str:
        match = re.compile(pattern).match(self._body, position)
        return match[0] if match else ""

    def _skip(self, position: int) -> int:
        return position + len(self._match_at(_GAP, position))

    def _key(self, path: KeyPath, key_offset: int, position: int) -> tuple[KeyPath, int]:
        dotted = self._match_at(_KEY, position)
        nested: Any = parse_toml(f"{dotted} = 0", self.path)
        while isinstance(nested, dict):
            ((name, nested),) = nested.items()
            path = (*path, name)
            self._found.setdefault(path, key_offset)
        return path, position + len(dotted)

    def _value(self, path: KeyPath, position: int) -> int:
        position = self._skip(position)
        opener = self._body[position]
        if opener not in "[{":
            return position + len(self._match_at(_SCALAR, position))
        position, index = self._skip(position + 1), 0
        while self._body[position] not in "]}":
            if opener == "{":
                position = self._value(*self._key(path, position, position))
            else:
                self._found[*path, index] = position
                position = self._value((*path, index), position)
            position, index = self._skip(position), index + 1
        return position + 1
