"""Taking one edit back out of a JSONC or TOML text that others have saved since."""

import json
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from operator import methodcaller
from pathlib import Path
from typing import Any, NamedTuple

from mcpctl.errors import McpctlError
from mcpctl.formats.jsonc import BOM, Document, KeyPath
from mcpctl.formats.jsonc_edit import Editor
from mcpctl.formats.toml import parse_toml
from mcpctl.formats.toml_edit import edit_toml

ABSENT: Any = object()
# An object with one of these keys is reverted whole or not at all: half of a server or a secret is neither.
_WHOLE = ("command", "url", "serverUrl", "httpUrl", "grants", "sha256", "mcp_sha256")
# Comparing lines takes quadratic time at worst.
_MAX_LINES_TO_COMPARE = 2000


class Revert(NamedTuple):
    at: KeyPath
    # Either may be ABSENT.
    earlier: Any
    now: Any
    # True if someone else has changed it too, so that it stays.
    is_conflict: bool = False
    # Set if the edit only renamed the key. Its value then goes back to this one, with any later changes.
    earlier_key: str | None = None


def present_or(side: Any, empty: Any) -> Any:
    return empty if side is ABSENT else side


def between(before: Any, after: Any, now: Any, at: KeyPath = ()) -> Iterator[Revert]:
    """What takes the edit from `before` to `after` out of `now`."""
    if before in (after, now):
        return
    sides = [side for side in (before, after, now) if side is not ABSENT]
    is_object = all(
        isinstance(side, dict) and not (at and any(key in side for key in _WHOLE)) for side in sides
    )
    if is_object and now is not ABSENT and (now != after or (at == () or before is not ABSENT)):
        old, new = present_or(before, {}), present_or(after, {})
        renamed = _renamed_key(old, new, now)
        if renamed:
            yield Revert((*at, renamed[1]), now[renamed[1]], now[renamed[1]], earlier_key=renamed[0])
        for key in (key for key in old | new if key not in renamed):
            yield from between(old.get(key, ABSENT), new.get(key, ABSENT), now.get(key, ABSENT), (*at, key))
    elif now == after:
        yield Revert(at, before, now)
    elif now is not ABSENT and all(isinstance(side, list) for side in sides):
        old_items, new_items = present_or(before, []), present_or(after, [])
        kept = [item for item in now if item in old_items or item not in new_items]
        for position, item in enumerate(old_items):
            if item not in new_items and item not in now:
                kept.insert(position, item)
        yield Revert(at, kept, now)
    else:
        yield Revert(at, before, now, is_conflict=True)


def _renamed_key(old: dict[str, Any], new: dict[str, Any], now: dict[str, Any]) -> tuple[str, ...]:
    """Its earlier and its present spelling, if the edit renamed one object's key."""
    match [*old.keys() - new.keys()], [*new.keys() - old.keys()]:
        case [gone], [came] if isinstance(old[gone], dict) and old[gone] == new[came]:
            return (gone, came) if came in now and gone not in now else ()
    return ()


def in_text(before: str, after: str, now: str, path: Path) -> tuple[str, list[Revert]]:
    """The text without the edit, and the conflicts, which stay as they are."""
    found = list(between(*(parse(text, path) for text in (before, after, now))))
    reverts = [each for each in found if not each.is_conflict]
    conflicts = [each for each in found if each.is_conflict]
    if not reverts:
        return now, conflicts
    # Whole lines bring back comments and order too, but only parsing shows that they mean the right thing.
    if (text := _by_lines(before, after, now)) is not None:
        apply(reverts, wanted := parse(now, path))
        with suppress(McpctlError):
            if parse(text, path) == wanted and (
                path.suffix == ".toml" or not Document(text, path).duplicates
            ):
                return text, conflicts
    if path.suffix == ".toml":
        return edit_toml(now, path, lambda table: apply(reverts, table)), conflicts
    return _edit_jsonc(Editor(now, path), reverts), conflicts


def parse(text: str, path: Path) -> Any:
    if path.suffix == ".toml":
        return parse_toml(text, path)
    # Many times faster, and the large files are plain JSON.
    with suppress(ValueError, RecursionError):
        return json.loads(text.removeprefix(BOM), parse_constant=str)
    return Document(text, path).value or {}


def _by_lines(before: str, after: str, now: str) -> str | None:
    """None unless each run of lines that the edit wrote is still there."""
    if max(text.count("\n") for text in (before, after, now)) > _MAX_LINES_TO_COMPARE:
        return None
    ending = "\r\n" if "\r\n" in now else "\n"
    old, new, present = (
        text.removeprefix(BOM).replace("\r\n", "\n").split("\n") for text in (before, after, now)
    )
    if (mark := BOM * now.startswith(BOM)) + ending.join(present) != now:
        return None
    kept = SequenceMatcher(None, new, present, autojunk=False).get_matching_blocks()
    for tag, start, end, first, last in reversed(
        SequenceMatcher(None, new, old, autojunk=False).get_opcodes()
    ):
        if tag != "equal":
            shifts = [run.b - run.a for run in kept if run.a <= start and end <= run.a + run.size]
            if not shifts:
                return None
            present[start + shifts[0] : end + shifts[0]] = old[first:last]
    return mark + ending.join(present)


def apply(reverts: list[Revert], root: Any) -> None:
    for at, earlier, _, _, earlier_key in reverts:
        parent = root
        for key in at[:-1]:
            parent = parent[key]
        if earlier_key is not None:
            parent[earlier_key] = parent.pop(at[-1])
        elif earlier is ABSENT:
            del parent[at[-1]]
        else:
            parent[at[-1]] = earlier


def _edit_jsonc(editor: Editor, reverts: list[Revert]) -> str:
    """In batches, as each edit parses the whole text again."""
    removed: dict[KeyPath, set[str]] = {}
    added: dict[KeyPath, dict[Any, Any]] = {}
    changed = {}
    for at, earlier, now, _, earlier_key in reverts:
        if earlier_key is not None:
            editor.rename(at, earlier_key)
        elif earlier is ABSENT:
            removed.setdefault(at[:-1], set()).add(str(at[-1]))
        elif now is ABSENT:
            added.setdefault(at[:-1], {})[at[-1]] = earlier
        elif isinstance(now, dict) and isinstance(earlier, dict):
            changed[at] = methodcaller("merge", (), earlier)
        else:
            editor.merge(at, earlier)
    editor.edit_each(changed)
    for parent, keys in removed.items():
        editor.remove_all(parent, keys)
    for parent, members in added.items():
        editor.add(parent, members)
    return editor.text
