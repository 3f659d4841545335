"""What mcpctl itself took out of each server file. Sync tells that from an accident by this record."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from mcpctl.base.paths import Paths
from mcpctl.config import schema
from mcpctl.errors import Code
from mcpctl.formats.state_file import StateFormat


@dataclass
class Removals:
    # How often mcpctl has made the file afresh.
    generation: int = 0
    servers: dict[str, Literal["removed", "disabled"]] = field(default_factory=dict)


@dataclass
class _Record:
    files: dict[str, Removals] = field(default_factory=dict)


_FORMAT = StateFormat("the record of removed servers", 1, _Record, Code.BAD_SYNC_RECORD, is_undone=True)


def _path(paths: Paths) -> Path:
    return paths.state / "removals.json"


def switches(root: Mapping[str, Any]) -> dict[str, bool]:
    """Whether each server of a file is on."""
    return {
        name: not isinstance(entry, dict) or not (entry.get("disabled") or entry.get("enabled") is False)
        for key in reversed(schema.ROOT_NAMES)
        if isinstance(root.get(key), dict)
        for name, entry in root[key].items()
    }


def read(paths: Paths, file: Path) -> Removals:
    return (_FORMAT.read(_path(paths)) or _Record()).files.get(os.path.realpath(file), Removals())


def note(paths: Paths, file: Path, before: Mapping[str, bool] | None, after: Mapping[str, bool]) -> None:
    """Takes the `switches` on both sides of an edit. `before` is None if the edit made the file afresh."""
    if before == after or not os.path.isdir(paths.state / "sync"):
        return
    with _FORMAT.editing(_path(paths), _Record()) as record:
        removals = record.files.setdefault(key := os.path.realpath(file), Removals())
        removals.generation += before is None
        for name, was_on in (before or {}).items():
            if name not in after:
                removals.servers[name] = "removed"
            elif was_on and not after[name]:
                removals.servers[name] = "disabled"
        removals.servers = {name: how for name, how in removals.servers.items() if not after.get(name)}
        if removals == Removals():
            del record.files[key]


def forget(paths: Paths, file: Path, names: Collection[str]) -> None:
    """These servers are back, perhaps by hand."""
    if back := read(paths, file).servers.keys() & names:
        note(paths, file, {}, dict.fromkeys(back, True))
