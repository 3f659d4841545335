"""Export servers in another client's format, as text or into that client's file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mcpctl import masking
from mcpctl.base import files, hints
from mcpctl.base.paths import Paths
from mcpctl.base.text import to_json
from mcpctl.config.dialects import known_clients
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.dialects.export_entry import write_entry
from mcpctl.config.dialects.import_entry import ImportedEntry, read_entry
from mcpctl.config.editing import client_file
from mcpctl.config.model import Server
from mcpctl.config.secrets import stored_secrets
from mcpctl.errors import Code, Diagnostic, Location
from mcpctl.services.sync import known_entries
from mcpctl.services.sync.proxy_entries import ProxyEntries

Entries = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Export:
    dialect: Dialect
    entries: Entries = field(default_factory=dict)
    warnings: list[Diagnostic] = field(default_factory=list)
    # The server file of each entry that sync may take over.
    sources: dict[str, str] = field(default_factory=dict)

    def document(self, *, show_secrets: bool) -> dict[str, Entries]:
        shown = {
            name: entry if show_secrets else masking.mask_setting(entry)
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
        if problem := server.refusal or server.problem:
            message = f"{problem.message}, so the server is left out"
            export.warnings.append(
                replace(problem, severity="warning", code=Code.NOT_EXPORTED, message=message)
            )
            continue
        exported = proxy.write(server, dialect) if proxy and use_proxy else write_entry(server, dialect)
        hint = None
        if proxy and use_proxy:
            lacking = proxy.lacking(server, dialect)
            hint = "\n".join(f"store it with {hints.command('secret', 'set', name)}" for name in lacking)
        elif proxy and dialect is not known_clients.CODEWHALE:
            exported.lost += [
                f"the stored secret {name}"
                for name in stored_secrets.usable_by(server, proxy.secrets, proxy.paths.workspace)
            ]
            line = hints.command("export", dialect.name, server.name, "--proxy")
            hint = f"{line} gives an entry that can" if exported.needs_proxy_for else None
        if exported.skipped:
            message = f'server "{server.name}" is left out: {dialect.name} cannot express {exported.skipped}'
            export.warnings.append(
                Diagnostic("warning", Code.NOT_EXPORTED, message, hint or None, server.name)
            )
            continue
        export.entries[server.name] = exported.entry
        # Sync would drop an option such as `--mode plan`.
        if not (proxy and use_proxy and proxy.options):
            export.sources[server.name] = server.id.file
        for lost in exported.lost:
            message = f'server "{server.name}": {dialect.name} cannot express {lost}'
            is_last = exported.needs_proxy_for[-1:] == [lost]
            export.warnings.append(
                Diagnostic(
                    "warning", Code.NOT_EXPRESSED, message, hint if hint and is_last else None, server.name
                )
            )
    return export


def write(
    export: Export, paths: Paths, path: Path, *, force: bool, dry_run: bool
) -> tuple[files.Change, dict[str, str]]:
    """Merge into the client's file. Returns the change, and each server's outcome."""
    dialect, outcomes = export.dialect, {}
    known = known_entries.read(paths, path)

    def decide(existing: Mapping[str, Any]) -> Entries:
        for name, entry in export.entries.items():
            outcomes[name] = _outcome(existing.get(name), entry, dialect, force)
        return {
            name: known[name].put_back(entry, dialect)
            if name in known and name not in existing
            else client_file.with_own_keys(entry, existing.get(name), dialect)
            for name, entry in export.entries.items()
            if outcomes[name] in ("added", "replaced")
        }

    if not export.entries:
        return files.Change(path, "", ""), outcomes
    change = client_file.change_entries(paths, dialect, path, decide, dry_run=dry_run)
    if not dry_run:
        written = {
            name: known_entries.Known(source, name, known_entries.hash_of(export.entries[name], dialect))
            for name, source in export.sources.items()
            if outcomes[name] != "conflict"
        }
        known_entries.note(paths, path, written)
    return change, outcomes


def _outcome(old: Any, new: Mapping[str, Any], dialect: Dialect, force: bool) -> str:
    if old is None:
        return "added"
    if client_file.normalize_entry(old, dialect) == client_file.normalize_entry(new, dialect):
        return "unchanged"
    return "replaced" if force else "conflict"


def still_active(export: Export, paths: Paths, path: Path) -> list[Diagnostic]:
    """A warning for each server that was left out, but that the client's file goes on starting."""
    dialect = export.dialect
    active: list[str] = []
    left_out = [warning.server for warning in export.warnings if warning.code == Code.NOT_EXPORTED]

    def look(existing: Mapping[str, Any]) -> Entries:
        imported_entries = (
            read_entry(name, (), existing[name], dialect) for name in existing if name in left_out
        )
        active[:] = [
            each.name
            for each in imported_entries
            if isinstance(each.entry, dict) and not _is_off(each, dialect)
        ]
        return {}

    if left_out:
        client_file.change_entries(paths, dialect, path, look, dry_run=True)
    hint = f"remove it there, or keep the file in step with {hints.command('sync', dialect.name)}"
    return [
        Diagnostic(
            "warning",
            Code.STILL_ACTIVE,
            f'server "{name}" is still active in {dialect.name}',
            hint,
            name,
            Location(path),
        )
        for name in active
    ]


def _is_off(imported: ImportedEntry, dialect: Dialect) -> bool:
    return "disabled" in dialect.keys and imported.entry.get("disabled") is True
