"""The edits that commands make to a server file."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from functools import partial
from operator import methodcaller
from pathlib import Path
from typing import Any, Literal

from mcpctl.base import edits, files, hints
from mcpctl.base.git import git_exclude
from mcpctl.base.json_values.json_paths import value_at
from mcpctl.base.paths import Paths
from mcpctl.base.text import printable
from mcpctl.config import origins, schema, trust
from mcpctl.config.editing import own_removals, project_keys, restrictions
from mcpctl.config.entry import filter_aliases
from mcpctl.config.load import main_file, root_object
from mcpctl.config.model import DEFAULT_TIMEOUTS, Config, Server
from mcpctl.errors import Code, Location, McpctlError, UsageError
from mcpctl.formats.jsonc import KeyPath
from mcpctl.formats.jsonc_edit import Editor

Outcome = Literal["created", "replaced", "unchanged"]
Placed = Literal["added", "replaced", "unchanged", "conflict"]

CODEWHALE_MAX_BYTES = 1024 * 1024
MAX_NAME_LENGTH = 128

_EXAMPLE = {"command": "node", "args": ["./path/to/your-mcp-server.js"], "env": {}, "disabled": True}


def target_file(paths: Paths, *, project: bool = False) -> Path:
    if not project:
        return main_file(paths)
    if paths.only_server_file:
        raise UsageError("--project and --config name different files", "give only one")
    return paths.project_file


def edit_file(
    paths: Paths,
    path: Path,
    change: Callable[[Editor], None],
    *,
    dry_run: bool = False,
    only_compares: bool = False,
) -> files.Change:
    before: dict[str, bool] | None = None
    after: dict[str, bool] = {}
    is_project_file = path == paths.project_file and paths.is_in_project
    is_shared = (is_project_file or paths.only_server_file) and project_keys.is_shared(paths, path)

    def transform(text: str | None) -> str:
        nonlocal before, after
        editor = Editor(text or "", path)
        root = root_object(editor.document)
        before = own_removals.switches(root) if root else None
        old = deepcopy(root) if is_shared else root
        change(editor)
        if is_shared and not only_compares:
            project_keys.refuse_new(old, editor.value or {}, path)
        after = own_removals.switches(editor.value or {})
        if len((text or "").encode()) <= CODEWHALE_MAX_BYTES < len(editor.text.encode()):
            message = "the edit would make the file larger than 1 MiB, which Codewhale refuses to read"
            raise McpctlError(Code.TOO_LARGE, message, "remove some servers first", location=Location(path))
        return editor.text

    if is_project_file and not paths.only_server_file:
        refuse_link_out_of_workspace(paths, path)
    if not dry_run:
        hide_lock_from_git(paths, path)
    result = edits.edit(path, transform, backups=paths.backups, dry_run=dry_run)
    if not dry_run:
        trust.keep_after_edit(paths, result)
        own_removals.note(paths, path, before, after)
        origins.note_edit(paths, path, before or {}, after)
    return result


def hide_lock_from_git(paths: Paths, path: Path) -> None:
    """The lock file has to stay beside a server file, but is no part of the repository there."""
    if path.parent != paths.home:
        git_exclude.exclude(files.lock_file(path))


def refuse_link_out_of_workspace(paths: Paths, path: Path) -> None:
    """A symlink in a repository must not redirect an edit to another of the user's files."""
    if not path.resolve().is_relative_to(paths.project):
        message = "the project file is a link that leaves the workspace"
        raise McpctlError(Code.WRITE_FAILED, message, "name its target instead", location=Location(path))


def init(paths: Paths, *, force: bool) -> tuple[Outcome, Path, Path | None]:
    """Write a starter server file. Returns the outcome, its path, and the backup of any old file."""
    path = target_file(paths)
    if path.exists() and not force:
        return "unchanged", path, None
    starter = Editor("", path)
    starter.add((), {"timeouts": DEFAULT_TIMEOUTS, "servers": {"example": _EXAMPLE}})
    is_kept = False

    def transform(old: bytes | None) -> bytes | None:
        nonlocal is_kept
        is_kept = old is not None and not force
        return None if is_kept else starter.text.encode()

    hide_lock_from_git(paths, path)
    backup = edits.rewrite(path, transform, backups=paths.backups, lock=path)
    if is_kept:
        return "unchanged", path, None
    own_removals.note(paths, path, None, {})
    return "replaced" if backup else "created", path, backup


def check_name(name: str) -> None:
    if not name or name != printable(name).strip() or name.startswith("-") or len(name) > MAX_NAME_LENGTH:
        raise UsageError(
            f"{name[:MAX_NAME_LENGTH]!r} cannot be a server's name", "use letters, digits, - and _"
        )


def definition(entry: Any) -> Any:
    """The entry in normal form (no defaults, aliases or unknown keys), so that equivalent ones are equal."""
    if not isinstance(entry, dict):
        return entry
    known = {
        key: value for key, value in entry.items() if key in schema.SERVER_KEYS and key not in schema.LABELS
    }
    if known.pop("enabled", True) is False:
        known["disabled"] = True
    if str(known.pop("transport", None) or known.get("type")).strip().lower() == "sse":
        known["transport"] = "sse"
    known.pop("type", None)
    return {key: value for key, value in known.items() if value not in (None, False, [], {})}


def declarations(editor: Editor, name: str) -> list[KeyPath]:
    """The key paths that declare this server. The first one takes effect."""
    return [(root, name) for root in schema.ROOT_NAMES if editor.document.member((root, name))]


def root_for_new_servers(editor: Editor) -> str:
    root = next((root for root in schema.ROOT_NAMES if root in editor.value), "servers")
    if not isinstance(editor.value.get(root) or {}, dict) or editor.value.get(root) in ([], "", False):
        location = editor.document.locate((root,))
        raise McpctlError(
            Code.WRONG_TYPE, f'"{root}" must be an object', "correct it first", location=location
        )
    return root


def put_entries(editor: Editor, root: str | KeyPath, entries: Mapping[str, Any]) -> None:
    """Add or update these entries under the root key, in one batch rather than a parse for each."""
    at = (root,) if isinstance(root, str) else root
    present = value_at(editor.value, at)
    if present is None:
        return editor.set(at, dict(entries))
    known = {name: entry for name, entry in entries.items() if isinstance(present.get(name), dict)}
    editor.edit_each({(*at, name): methodcaller("merge", (), entry) for name, entry in known.items()})
    for name in entries.keys() & present.keys() - known.keys():
        editor.set((*at, name), entries[name])
    if new := {name: entry for name, entry in entries.items() if name not in present}:
        editor.add(at, new)
    return None


def put_all(editor: Editor, entries: Mapping[str, Mapping[str, Any]], *, force: bool) -> dict[str, Placed]:
    outcomes: dict[str, Placed] = {}
    by_root: dict[str, dict[str, Any]] = {}
    for name, given in entries.items():
        root = next((str(at[0]) for at in declarations(editor, name)), None)
        old = editor.value[root][name] if root else None
        entry = restrictions.carried_over(old, given) if force else dict(given)
        is_same = definition(old) == definition(entry)
        if not root:
            outcomes[name] = "added"
        elif is_same:
            outcomes[name] = "unchanged"
        else:
            outcomes[name] = "replaced" if force else "conflict"
        if outcomes[name] in ("added", "replaced"):
            # Keep the description, and keys that mcpctl does not know: another program may use them.
            others = old.items() if isinstance(old, dict) else ()
            kept = {
                key: value for key, value in others if key not in schema.SERVER_KEYS or key in schema.LABELS
            }
            if isinstance(old, dict) and restrictions.has_other_target(old, entry):
                kept = restrictions.without_approvals(kept)
            by_root.setdefault(root or root_for_new_servers(editor), {})[name] = {**kept, **entry}
    for root, changed in by_root.items():
        put_entries(editor, root, changed)
    return outcomes


def add(
    paths: Paths, path: Path, name: str, entry: Mapping[str, Any], *, force: bool, dry_run: bool
) -> tuple[Placed, files.Change]:
    check_name(name)
    outcomes: dict[str, Placed] = {}

    def change(editor: Editor) -> None:
        outcomes.update(put_all(editor, {name: entry}, force=force))
        if outcomes[name] == "conflict":
            message = f'a different server named "{name}" already exists'
            line = hints.command("set", name, "KEY=VALUE")
            hint = f"pass --force to replace it, choose another name, or change one setting with {line}"
            location = editor.document.locate(declarations(editor, name)[0])
            raise McpctlError(Code.SERVER_EXISTS, message, hint, location=location)

    result = edit_file(paths, path, change, dry_run=dry_run)
    return outcomes[name], result


def _edit_declaring_files(
    config: Config, servers: Sequence[Server], change: Callable[[list[str], Editor], None]
) -> list[files.Change]:
    names_by_file: dict[Path, list[str]] = {}
    for server in servers:
        names_by_file.setdefault(server.origin.path, []).append(server.name)
    return [edit_file(config.paths, path, partial(change, names)) for path, names in names_by_file.items()]


def remove(config: Config, servers: Sequence[Server]) -> list[files.Change]:
    def change(names: list[str], editor: Editor) -> None:
        for root in schema.ROOT_NAMES:
            if isinstance(editor.value.get(root), dict):
                editor.remove_all((root,), set(names))

    return _edit_declaring_files(config, servers, change)


def switch(
    config: Config, servers: Sequence[Server], *, on: bool, tools: Mapping[str, Sequence[str]]
) -> list[files.Change]:
    """Turn servers on or off, or only the tools listed under their names."""

    def change_entry(name: str, entry: Editor) -> None:
        if not isinstance(entry.value, dict):
            hint = f"remove it with {hints.command('remove', name)}, and add it again"
            raise McpctlError(Code.WRONG_TYPE, f'the entry of "{name}" is not an object', hint)
        for tool in tools[name]:
            _switch_tool(name, entry, tool, on)
        enabled, disabled = entry.value.get("enabled", True), entry.value.get("disabled", False)
        is_on = (enabled, disabled) == (True, False)
        is_off = enabled is False or disabled is True
        already_set = is_on if on else is_off
        if not tools[name] and not already_set:
            # Set both keys, as Codewhale does: other programs read one or the other.
            entry.merge(("enabled",), on)
            entry.merge(("disabled",), not on)

    def change(names: list[str], editor: Editor) -> None:
        editor.edit_each(
            {path: partial(change_entry, name) for name in names for path in declarations(editor, name)[:1]}
        )

    changes = _edit_declaring_files(config, servers, change)
    for server in (each for each in servers if tools[each.name]):
        origins.bind(config.paths, server.origin.path, server.name, tools[server.name])
    return changes


def _switch_tool(name: str, entry: Editor, tool: str, on: bool) -> None:
    def listed(key: str) -> list[Any]:
        names = entry.value.get(key)
        if not isinstance(names, list | None):
            hint = f"first remove it with {hints.command('set', name, '--unset', key)}"
            raise McpctlError(Code.WRONG_TYPE, f'"{key}" must be a list of strings', hint)
        return names or []

    def spellings(key: str) -> list[str]:
        return [key, *(alias for alias, ours in filter_aliases(entry.value).items() if ours == key)]

    for key in spellings("disabled_tools"):
        while on and tool in listed(key):
            entry.remove((key, listed(key).index(tool)))
    # An empty enabled_tools already means every tool.
    key = next(filter(listed, spellings("enabled_tools")), "enabled_tools") if on else "disabled_tools"
    if tool not in listed(key) and (listed(key) or not on):
        entry.set((key, len(listed(key))), tool)
