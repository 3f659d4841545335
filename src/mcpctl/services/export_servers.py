"""Export servers in another client's format, as text or into that client's file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mcpctl.base import edits, files, hints, redact
from mcpctl.base.paths import Paths
from mcpctl.base.text import to_json
from mcpctl.config import edit, foreign, load, stored_secrets
from mcpctl.config.dialects import registry
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.dialects.reading import read_entry
from mcpctl.config.dialects.writing import write_entry
from mcpctl.config.model import Server
from mcpctl.errors import Diagnostic, Location, McpctlError, UsageError
from mcpctl.formats.jsonc_edit import Editor
from mcpctl.formats.toml_edit import edit_toml
from mcpctl.services.proxy_entries import ProxyEntries

Entries = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Export:
    dialect: Dialect
    entries: Entries = field(default_factory=dict)
    warnings: list[Diagnostic] = field(default_factory=list)

    def document(self, *, show_secrets: bool) -> dict[str, Entries]:
        shown = {
            name: entry if show_secrets else redact.mask_setting(entry)
            for name, entry in self.entries.items()
        }
        return {self.dialect.root: shown}

    def text(self, *, show_secrets: bool) -> str:
        document = self.document(show_secrets=show_secrets)
        if not self.dialect.is_toml:
            return to_json(document)
        import tomlkit

        return tomlkit.dumps(document).rstrip("\n")


def translate(
    servers: Sequence[Server], dialect: Dialect, proxy: ProxyEntries | None = None, *, use_proxy: bool = False
) -> Export:
    """Without `use_proxy`, a warning names the proxy wherever it would help."""
    export = Export(dialect)
    for server in servers:
        if server.problem:
            message = f"{server.problem.message}, so the server is left out"
            export.warnings.append(
                replace(server.problem, severity="warning", code="not-exported", message=message)
            )
            continue
        writing = proxy.write(server, dialect) if proxy and use_proxy else write_entry(server, dialect)
        hint = None
        if proxy and use_proxy:
            lacking = proxy.lacking(server, dialect)
            hint = "\n".join(f"store it with {hints.command('secret', 'set', name)}" for name in lacking)
        elif proxy and dialect is not registry.CODEWHALE:
            writing.lost += [
                f"the stored secret {name}" for name in stored_secrets.usable_by(server, proxy.secrets)
            ]
            line = hints.command("export", dialect.name, server.name, "--proxy")
            hint = f"{line} gives an entry that can" if writing.needs_proxy_for else None
        if writing.skipped:
            message = f'server "{server.name}" is left out: {dialect.name} cannot express {writing.skipped}'
            export.warnings.append(Diagnostic("warning", "not-exported", message, hint or None, server.name))
            continue
        export.entries[server.name] = writing.entry
        for lost in writing.lost:
            message = f'server "{server.name}": {dialect.name} cannot express {lost}'
            is_last = writing.needs_proxy_for[-1:] == [lost]
            export.warnings.append(
                Diagnostic(
                    "warning", "not-expressed", message, hint if hint and is_last else None, server.name
                )
            )
    return export


def client_file(dialect: Dialect, paths: Paths, *, project: bool) -> Path:
    if project and not dialect.project_files:
        raise UsageError(f"{dialect.name} has no project file", "leave out --project")
    candidates = (
        [paths.workspace / name for name in dialect.project_files] if project else dialect.user_files()
    )
    path = next(filter(os.path.exists, candidates), candidates[0])
    if project:
        edit.refuse_link_out_of_workspace(paths, path)
    return path


def write(
    export: Export, paths: Paths, path: Path, *, force: bool, dry_run: bool
) -> tuple[files.Change, dict[str, str]]:
    """Merge into the client's file. Returns the change, and each server's outcome."""
    dialect, outcomes = export.dialect, {}
    roots = [(dialect.root,), ("mcpServers",)]

    def transform(text: str | None) -> str:
        document = foreign.parse(text or "", path, dialect, only=roots)
        root = load.root_object(document)
        name = (
            "mcpServers"
            if dialect is registry.CODEWHALE and "servers" not in root and "mcpServers" in root
            else dialect.root
        )
        existing = {} if root.get(name) is None else root[name]
        if not isinstance(existing, dict):
            raise McpctlError(
                "wrong-type", f'"{name}" must be an object', "correct it first", location=Location(path)
            )
        changed = {}
        for server, entry in export.entries.items():
            outcomes[server] = _outcome(existing.get(server), entry, dialect, force)
            if outcomes[server] in ("added", "replaced"):
                changed[server] = _merge_entry(existing.get(server), entry, dialect)
        if not changed:
            return text or ""
        if dialect.is_toml:
            return edit_toml(text or "", path, lambda table: table.setdefault(name, {}).update(changed))
        editor = Editor(text or "", path, only=roots)
        edit.put_entries(editor, name, changed)
        return editor.text

    if not export.entries:
        return files.Change(path, "", ""), outcomes
    # Keep our lock away from other clients' files: Claude Code uses "FILE.lock" as a lock folder.
    lock = path if dialect is registry.CODEWHALE else paths.state / "locks" / files.digest(str(path))[:32]
    if lock == path and not dry_run:
        edit.hide_lock_from_git(paths, path)
    return edits.edit(path, transform, backups=paths.backups, dry_run=dry_run, lock=lock), outcomes


def _outcome(old: Any, new: Mapping[str, Any], dialect: Dialect, force: bool) -> str:
    if old is None:
        return "added"
    before, after = (edit.definition(read_entry("", (), entry, dialect).entry) for entry in (old, new))
    if before == after:
        return "unchanged"
    return "replaced" if force else "conflict"


def _merge_entry(old: Any, new: Mapping[str, Any], dialect: Dialect) -> dict[str, Any]:
    """The new entry, plus the old one's client-specific keys, such as its list of approved tools."""
    if not isinstance(old, dict):
        return dict(new)
    reading = read_entry("", (), old, dialect)
    replaced = {path[0] for path in reading.source_keys.values()} - {"description"} | {
        "type",
        "transport",
        "transportType",
    }
    return {key: value for key, value in old.items() if key not in replaced} | dict(new)
