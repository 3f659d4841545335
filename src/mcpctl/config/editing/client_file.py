"""Finding and editing the server entries in another client's file."""

import copy
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from mcpctl.base import edits, files
from mcpctl.base.paths import Paths
from mcpctl.config import load, trust
from mcpctl.config.dialects import foreign_file, known_clients
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.dialects.import_entry import TYPE_KEYS, read_entry
from mcpctl.config.editing import edit, entry_keys, restrictions
from mcpctl.config.launch import desktop_app
from mcpctl.errors import Code, Location, McpctlError, UsageError
from mcpctl.formats.jsonc import KeyPath
from mcpctl.formats.jsonc_edit import Editor
from mcpctl.formats.toml_edit import edit_toml

# From the file's entries to those that change. None removes an entry.
Decide = Callable[[Mapping[str, Any]], Mapping[str, dict[str, Any] | None]]


def _candidates(dialect: Dialect, paths: Paths, project: bool) -> list[Path]:
    return [paths.project / name for name in dialect.project_files] if project else dialect.user_files()


def in_use(dialect: Dialect, paths: Paths, *, project: bool) -> Path | None:
    """The first of the client's files that exists, or else the first in a folder of its own that does."""
    candidates = _candidates(dialect, paths, project)
    shared_folders = (Path.home(), paths.project, paths.project / ".github")
    in_own_folder = (
        file for file in candidates if file.parent not in shared_folders and os.path.isdir(file.parent)
    )
    return next(filter(os.path.exists, candidates), None) or next(in_own_folder, None)


def find(dialect: Dialect, paths: Paths, *, project: bool) -> Path:
    """The file to write, which may not exist yet."""
    if project and not dialect.project_files:
        raise UsageError(f"{dialect.name} has no project file", "leave out --project")
    path = in_use(dialect, paths, project=project) or _candidates(dialect, paths, project)[0]
    if project:
        edit.refuse_link_out_of_workspace(paths, path)
    return path


def change_entries(
    paths: Paths, dialect: Dialect, path: Path, decide: Decide, *, dry_run: bool, folders: Sequence[str] = ()
) -> files.Change:
    """`decide` runs again if another program saves the file meanwhile.

    It also gets the entries in the blocks of the projects in `folders`. See `entry_keys`.
    """
    roots = [(dialect.root,), ("mcpServers",), *map(entry_keys.block_of, folders)]

    def transform(old_text: str | None) -> str:
        text = old_text or ""
        root = load.root_object(foreign_file.parse(text, path, dialect, only=roots))
        uses_other_root = (
            dialect is known_clients.CODEWHALE and "servers" not in root and "mcpServers" in root
        )
        key = "mcpServers" if uses_other_root else dialect.root
        blocks: dict[str | None, KeyPath] = {None: (key,)}
        blocks |= {folder: entry_keys.block_of(folder) for folder in folders}
        existing = {
            entry_keys.of(name, folder): entry
            for folder, at in blocks.items()
            for name, entry in _object_at(root, at, path).items()
        }
        if not (changed := decide(existing)):
            return text
        written = {name: entry for name, entry in changed.items() if entry is not None}
        removed = changed.keys() - written.keys()

        def change_toml(table: dict[str, Any]) -> None:
            table[key] = {name: entry for name, entry in existing.items() if name not in removed} | written

        if dialect.is_toml:
            return edit_toml(text, path, change_toml)
        editor = Editor(text, path, only=roots)
        by_block: dict[KeyPath, dict[str, Any]] = {}
        for each, entry in changed.items():
            name, folder = entry_keys.split(each)
            by_block.setdefault(blocks[folder], {})[name] = entry
        for at, entries in by_block.items():
            if put := {name: entry for name, entry in entries.items() if entry is not None}:
                edit.put_entries(editor, at, put)
            if gone := entries.keys() - put.keys():
                editor.remove_all(at, gone)
        return editor.text

    # Keep our lock away from other clients' files: Claude Code uses "FILE.lock" as a lock folder.
    lock = (
        path if dialect is known_clients.CODEWHALE else paths.state / "locks" / files.digest(str(path))[:32]
    )
    if lock == path and not dry_run:
        edit.hide_lock_from_git(paths, path)
    change = edits.edit(path, transform, backups=paths.backups, dry_run=dry_run, lock=lock)
    if not dry_run:
        trust.keep_after_edit(paths, change)
    return change


def _object_at(root: dict[str, Any], at: KeyPath, path: Path) -> dict[str, Any]:
    for key in map(str, at):
        if not isinstance(inner := {} if root.get(key) is None else root[key], dict):
            message = f'"{key}" must be an object'
            raise McpctlError(Code.WRONG_TYPE, message, "correct it first", location=Location(path))
        root = inner
    return root


def normalize_entry(entry: Any, dialect: Dialect) -> Any:
    """The entry's settings that mcpctl can write for this client, in one form for all their spellings."""
    if not isinstance(entry, dict):
        return entry
    entry = desktop_app.unlocated(entry)
    given = {key: value for key, value in entry.items() if (key, value) not in dialect.defaults.items()}
    settings = read_entry("", (), given, dialect, translate=False).entry
    if isinstance(path := settings.get("env_file"), str):
        settings["env_file"] = path.removeprefix("${workspaceFolder}/")
    oauth = settings.pop("oauth", None)
    settings |= {f"oauth.{key}": value for key, value in oauth.items()} if isinstance(oauth, dict) else {}
    return {
        key: sorted(value, key=str) if key.endswith("_tools") and isinstance(value, list) else value
        for key, value in settings.items()
        if (key in dialect.keys or key == "transport") and value not in (None, False, {})
        # For some clients, an empty list of allowed tools turns all of them off.
        if value != [] or key == "enabled_tools"
    }


def with_own_keys(new: Mapping[str, Any], old: Any, dialect: Dialect) -> dict[str, Any]:
    """The new entry, plus what only the client knows of the old one, such as its list of approved tools."""
    if not isinstance(old, dict):
        return dict(new)
    kept = own_keys(old, dialect)
    if restrictions.has_other_target(normalize_entry(old, dialect), normalize_entry(dict(new), dialect)):
        kept = restrictions.without_approvals(kept)
    for key, value in new.items():
        kept[key] = (
            kept[key] | value if isinstance(kept.get(key), dict) and isinstance(value, dict) else value
        )
    return kept


def own_keys(old: dict[str, Any], dialect: Dialect) -> dict[str, Any]:
    """What only the client knows of an entry."""
    kept = {key: copy.deepcopy(value) for key, value in old.items() if key not in TYPE_KEYS}
    source_keys = read_entry("", (), old, dialect).source_keys
    replaced = [theirs for ours, theirs in source_keys.items() if ".".join(map(str, ours)) in dialect.keys]
    own_spellings = [key.path for key in dialect.keys.values() if key.form != "starred"]
    for path in (*replaced, *own_spellings):
        _remove(kept, path)
    return kept


def with_own_filters(new: Mapping[str, Any], old: Any, dialect: Dialect) -> dict[str, Any]:
    """The new entry, offering no tool that the old one hides. For an old one that mcpctl did not write."""
    if not isinstance(old, dict):
        return dict(new)
    filters = restrictions.strictest_filters(
        normalize_entry(old, dialect),
        normalize_entry(dict(new), dialect),
        empty_is_all=dialect is known_clients.CODEWHALE,
    )
    return {**new, **{dialect.keys[key].name: tools for key, tools in filters.items()}}


def off_switch(entry: Any, dialect: Dialect) -> dict[str, Any]:
    """The key and value that turn this entry off. Empty if it is on."""
    key = dialect.keys.get("disabled")
    is_off = key and isinstance(entry, dict) and normalize_entry(entry, dialect).get("disabled")
    return {key.name: key.form != "negated"} if key and is_off else {}


def _remove(entry: dict[str, Any], path: KeyPath) -> None:
    key = str(path[0])
    if len(path) == 1:
        entry.pop(key, None)
    elif isinstance(inner := entry.get(key), dict) and path[1] in inner:
        del inner[path[1]]
        if not inner:
            del entry[key]
