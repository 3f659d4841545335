"""Import servers from other clients' files. No server is started."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from mcpctl.base import files
from mcpctl.base.frozen import frozen
from mcpctl.base.paths import Paths
from mcpctl.config import load
from mcpctl.config.editing import differences, edit, entry_keys, import_merge, restrictions
from mcpctl.config.entry import read_server
from mcpctl.config.model import Origin
from mcpctl.errors import Diagnostic, McpctlError
from mcpctl.formats.jsonc_edit import Editor
from mcpctl.secrets import store
from mcpctl.services.edit import edit_servers
from mcpctl.services.secrets import grants
from mcpctl.services.sync import known_entries, links
from mcpctl.services.sync.importing import groups, merging, noting
from mcpctl.services.sync.importing.converting import ImportedServer, convert, unique_name
from mcpctl.services.sync.importing.sources import ImportSource


@frozen
class ImportResult:
    servers: list[ImportedServer]
    change: files.Change
    warnings: list[Diagnostic]

    @property
    def ok(self) -> bool:
        return not any(server.is_lost or server.outcome in ("conflict", "invalid") for server in self.servers)


def run(
    paths: Paths,
    sources: Sequence[ImportSource],
    *,
    project: bool,
    force: bool,
    dry_run: bool,
    only_compares: bool = False,
    merges: bool = True,
) -> ImportResult:
    """Without `merges`, each server is created under its own name, even if the file has it under another."""
    servers = convert(sources, project=project)
    wanted = [server for server in servers if server.entry]
    path = edit.target_file(paths, project=project)
    _use_our_names(paths, sources, wanted, path)
    joined: dict[str, dict[str, Any]] = {}
    present = (
        load.read_file(path, "project" if project else "user", must_exist=False).servers if wanted else {}
    )
    folders = (
        None if project or paths.only_server_file else links.project_servers(paths, os.path.realpath(path))
    )
    for server in wanted if folders is not None else ():
        # One that the list has for all folders is compared with that.
        if server.name not in present or server.name in (folders or ()):
            server.start_in_its_project()
    # The notice about servers in config.toml lasts until the server file has their names.
    if merges and wanted and all(source.path != paths.settings_file for source in sources):
        joined = merging.merge(paths, path, present, wanted, force=force, folders=folders)
    _make_names_unique([server for server in wanted if not (server.is_merged and server.name in joined)])

    def change(editor: Editor) -> None:
        entries: dict[str, dict[str, Any]] = {}
        for server in wanted:
            if not (server.is_merged and server.name in joined):
                entries.setdefault(server.name, _against_present(server, editor))
        outcomes = edit.put_all(editor, entries, force=force)
        # A server that another entry joins keeps what each client has, so that needs no --force.
        for name in (name for name in joined if outcomes.get(name, "unchanged") == "unchanged"):
            present = editor.value[edit.declarations(editor, name)[0][0]][name]
            narrowed = present | restrictions.strictest_filters(joined[name], present, empty_is_all=True)
            outcomes[name] = edit.put_all(editor, {name: narrowed}, force=True)[name]
            if groups.turn_on(editor, name, joined[name]):
                outcomes[name] = "replaced"
        seen = set()
        for server in sorted(wanted, key=lambda server: server.is_merged):
            is_repeat = server.name in seen and outcomes[server.name] != "conflict"
            server.outcome = "unchanged" if is_repeat else outcomes[server.name]
            seen.add(server.name)
            if server.name in joined and server.outcome == "replaced" and not force:
                server.notes.append(
                    "the list gains its tool filters and switch; the other clients keep theirs"
                )

    file_change = (
        edit.edit_file(paths, path, change, dry_run=dry_run, only_compares=only_compares)
        if wanted
        else files.Change(path, "", "")
    )
    written = [server.name for server in wanted if server.outcome in ("added", "replaced")]
    if not dry_run:
        _note_entries(paths, sources, wanted, path)
    if not dry_run and folders is not None:
        taken = [(server.name, server) for server in wanted if server.outcome != "conflict"]
        forced = [name for name in written if force and name in present and name not in joined]
        noting.note(paths, file_change, taken, forced)
    warnings: list[Diagnostic] = []
    if written:
        warnings += revoke_secrets(paths, file_change, written, project=project, dry_run=dry_run)
        warnings += edit_servers.check_written(paths, file_change, written, project=project)
    return ImportResult(servers, file_change, warnings)


def compare(paths: Paths, sources: Sequence[ImportSource], *, project: bool) -> list[ImportedServer]:
    """What importing each source by itself would do. Empty if the server file cannot be read."""
    with suppress(McpctlError):
        results = [
            run(paths, [source], project=project, force=False, dry_run=True, only_compares=True)
            for source in sources
        ]
        return [server for result in results for server in result.servers]
    return []


def _use_our_names(
    paths: Paths, sources: Sequence[ImportSource], servers: Sequence[ImportedServer], target: Path
) -> None:
    for source in sources:
        link = links.of_file(paths, source.dialect.name, source.path)
        if not link or link.source != os.path.realpath(target):
            continue
        for server in servers:
            theirs, key = server.original_name, server.key
            if server.source is source and key and entry_keys.name_in(key) == theirs != link.our_name(key):
                server.name = server.linked_name = link.our_name(key)


def _against_present(server: ImportedServer, editor: Editor) -> dict[str, Any]:
    """The entry to write. Notes how it differs from the one that is there."""
    if not (declared := edit.declarations(editor, server.name)):
        return server.entry
    present = editor.value[declared[0][0]][server.name]
    if edit.definition(present) == edit.definition(server.entry):
        return server.entry
    old, _ = read_server(server.name, present, Origin(editor.document, declared[0], "user"), {})
    entry = import_merge.merged(old, server.entry, server.source.dialect)
    server.differences = differences.between(edit.definition(present), edit.definition(entry))
    return entry


def _note_entries(
    paths: Paths, sources: Sequence[ImportSource], servers: Sequence[ImportedServer], target: Path
) -> None:
    refused = {server.name for server in servers if server.outcome == "conflict"}
    for source in sources:
        taken = {
            key: known_entries.Known(
                os.path.realpath(target),
                server.name,
                known_entries.hash_of(server.converted.raw, source.dialect),
            )
            for server in servers
            if server.source is source and server.name not in refused
            if (key := server.key) and entry_keys.name_in(key) == server.original_name
        }
        if os.path.isfile(source.path):
            known_entries.note(paths, source.path, taken)


def revoke_secrets(
    paths: Paths, change: files.Change, names: Sequence[str], *, project: bool, dry_run: bool
) -> list[Diagnostic]:
    if not os.path.exists(store.path_of(paths)):
        return []
    new = edit_servers.written_file(paths, change, project=project)
    old = load.parse_file(change.before or "", change.path, new.scope).servers
    pairs = [(old.get(name), new.servers[name]) for name in names]
    changed = [(was, now) for was, now in pairs if not was or was.transport != now.transport]
    return grants.after_import(paths, changed, dry_run=dry_run)


def _make_names_unique(servers: Sequence[ImportedServer]) -> None:
    """Give different servers different names. A server that kept its original name has priority."""
    taken: dict[str, Any] = {}
    for server in sorted(
        servers, key=lambda server: server.name != (server.linked_name or server.original_name)
    ):
        server.name = unique_name(server.name, "-", edit.definition(server.entry), taken)
