"""Edits of TOML that keep every other value and every comment, or else are refused."""

import copy
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from mcpctl.errors import Code, Location, McpctlError
from mcpctl.formats.encodable import require_encodable
from mcpctl.formats.jsonc import BOM, KeyPath
from mcpctl.formats.toml import TomlDocument, comments, parse_toml

_Table = dict[str, Any]
# The group is missing if a comment follows.
_REST_OF_LINE = re.compile(r"[ \t]*(\r?\n|\Z)?")


def edit_toml(text: str, path: Path, change: Callable[[_Table], None]) -> str:
    """`change` modifies the parsed data in place. Returns the text, edited to match."""
    import tomlkit

    old = parse_toml(text, path)
    change(wanted := copy.deepcopy(old))
    if wanted == old:
        return text
    require_encodable(wanted, path)
    if removed := set(_removed_keys(old, wanted)):
        text = _without(text, path, removed)
        kept = parse_toml(text, path)
        _drop_emptied_tables(old, kept, wanted)
        if (old := kept) == wanted:
            return text
    # tomlkit may insert a new table above another table's keys or comment, which then become its own.
    # So first try appending new tables at the end of the file.
    for in_place, appended in (_split(old, wanted), (wanted, {})):
        with suppress(McpctlError, ValueError):
            edited = text.removeprefix(BOM)
            if in_place != old:
                document = tomlkit.parse(_with_new_keys(edited, path, old, in_place))
                _merge(document, in_place)
                edited = tomlkit.dumps(document)
            if appended:
                if edited:
                    edited += "\n" if edited.endswith("\n") else "\n\n"
                edited += tomlkit.dumps(appended)
            if "\r\n" in text and not re.search(r"(?<!\r)\n", text):
                edited = re.sub(r"(?<!\r)\n", "\r\n", edited)
            if parse_toml(edited, path) == wanted and not Counter(comments(text)) - Counter(comments(edited)):
                return BOM + edited if text.startswith(BOM) else edited
    message = "the edit could not be made without losing a comment or moving a setting"
    raise McpctlError(Code.EDIT_FAILED, message, "edit it by hand", location=Location(path))


def _removed_keys(old: _Table, wanted: _Table, at: KeyPath = ()) -> Iterator[KeyPath]:
    for key, value in old.items():
        if key not in wanted:
            yield (*at, key)
        elif isinstance(value, dict) and isinstance(wanted[key], dict):
            yield from _removed_keys(value, wanted[key], (*at, key))


def _without(text: str, path: Path, removed: set[KeyPath]) -> str:
    """Cut the lines of these keys and tables. tomlkit would also drop the comments that follow them."""
    body, pieces, position = text.removeprefix(BOM), [], 0
    for at, start, end in TomlDocument(text, path).statements:
        if not any(at[:length] in removed for length in range(1, len(at) + 1)):
            continue
        before, inner_comments = body[position:start], comments(body[start:end])
        line_end = _REST_OF_LINE.match(body, end)
        assert line_end
        newline = "\r\n" if line_end[0].endswith("\r\n") else "\n"
        if line_end[1] is not None and not inner_comments:
            before = before.rstrip(" \t")
            # The blank line above a header goes with it.
            if body[start] == "[" and (before == newline or before.endswith(f"\n{newline}")):
                before = before.removesuffix(newline)
        pieces += [before, *(comment + newline for comment in inner_comments)]
        position = line_end.end()
    return text[: len(text) - len(body)] + "".join(pieces) + body[position:]


def _drop_emptied_tables(old: _Table, kept: _Table, wanted: _Table) -> None:
    """A table that had no header of its own is gone with its last member."""
    for key, value in list(wanted.items()):
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            _drop_emptied_tables(old[key], kept.get(key, {}), value)
            if not value and key not in kept:
                del wanted[key]


def _split(
    old: Mapping[str, Any], wanted: Mapping[str, Any], *, is_root: bool = True
) -> tuple[_Table, _Table]:
    """What has to be changed in place, and the new tables, which can be written at the end."""
    in_place: _Table = {}
    appended: _Table = {}
    for key, value in wanted.items():
        before = old.get(key)
        is_table_list = (
            is_root and isinstance(value, list) and value and all(isinstance(v, dict) for v in value)
        )
        if before is None and (isinstance(value, dict) or is_table_list):
            appended[key] = value
        elif isinstance(before, dict) and isinstance(value, dict):
            in_place[key], more = _split(before, value, is_root=False)
            if more:
                appended[key] = more
        elif is_table_list and isinstance(before, list) and value != before == value[: len(before)]:
            in_place[key], appended[key] = before, value[len(before) :]
        else:
            in_place[key] = value
    return in_place, appended


def _with_new_keys(text: str, path: Path, old: _Table, wanted: _Table) -> str:
    """Insert new keys after each table's last key. tomlkit would put them below the next table's comment."""
    import tomlkit

    document, insertions = TomlDocument(text, path), []
    pending: list[tuple[KeyPath, _Table, _Table]] = [((), old, wanted)]
    while pending:
        at, before, after = pending.pop()
        tables = [key for key in before if isinstance(before[key], dict) and isinstance(after.get(key), dict)]
        pending += [((*at, key), before[key], after[key]) for key in tables]
        new = {
            key: value for key, value in after.items() if key not in before and not isinstance(value, dict)
        }
        if new and (end := document.end_of_table(at)):
            insertions.append((end, ("" if text[end - 1] == "\n" else "\n") + tomlkit.dumps(new)))
    for end, lines in sorted(insertions, reverse=True):
        text = text[:end] + lines + text[end:]
    return text


def _merge(table: MutableMapping[str, Any], wanted: Mapping[str, Any]) -> None:
    for key in [key for key in table if key not in wanted]:
        del table[key]
    for key, value in wanted.items():
        if isinstance(value, dict) and isinstance(table.get(key), MutableMapping):
            _merge(table[key], value)
        elif table.get(key) != value:
            table[key] = value
