"""The clients that a set-up covers, and the entries that each brings."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mcpctl.base import files, hints
from mcpctl.base.json_values.json_paths import value_at
from mcpctl.base.paths import Paths, display_path
from mcpctl.config import load
from mcpctl.config.dialects import foreign_file
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.editing import client_file, entry_keys
from mcpctl.errors import Code, Diagnostic, Location, McpctlError
from mcpctl.formats.jsonc import KeyPath
from mcpctl.services.sync import links, refusals, sync_clients
from mcpctl.services.sync.importing import sources
from mcpctl.services.sync.importing.sources import ImportSource
from mcpctl.services.sync.links import Link
from mcpctl.validate.other_clients import client_files


@dataclass
class Client:
    dialect: Dialect
    link: Link
    # Only the entries that its link does not follow yet.
    source: ImportSource
    # All that its file has, by `entry_keys`.
    entries: dict[str, Any] = field(default_factory=dict)
    was_linked: bool = False
    # The keys of the entries that go, as it has the same server under another name.
    duplicates: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.dialect.name


def find(
    paths: Paths, names: Sequence[str], target: Path, *, project: bool
) -> tuple[list[Client], list[Diagnostic]]:
    """The named clients, or those that are here, and an error for each that cannot be read."""
    linked = links.clients(paths, project=project)
    here = {*sync_clients.found_here(paths, project=project), *linked} & sync_clients.TARGETS.keys()
    clients: list[Client] = []
    errors: list[Diagnostic] = []
    for dialect in sync_clients.named(names or sorted(here), project=project):
        try:
            clients.append(_read(paths, dialect, target, project=project))
            clients[-1].was_linked = dialect.name in linked
            errors += () if project else _files_left(clients[-1])
        except McpctlError as error:
            again = hints.command("setup", *hints.flags(project=project))
            found = error.as_diagnostic()
            message = f"{dialect.name} is left alone: {error.message}"
            errors.append(replace(found, message=message, hint=found.hint or f"correct it, and run {again}"))
    taken = links.owners_of_files(paths, project=project)
    # Of two that share a file, the one whose own it is goes first.
    for client in sorted(clients, key=lambda each: os.path.realpath(each.link.file) != each.link.file):
        owner = taken.setdefault(os.path.realpath(client.link.file), client.name)
        if owner != client.name and not client.was_linked:
            clients.remove(client)
            shared = refusals.shared_file(client.source.path, owner)
            errors.append(shared.with_prefix(f"{client.name} is left alone").as_diagnostic("warning"))
    return clients, errors


def _files_left(client: Client) -> Iterator[Diagnostic]:
    """A link is to one file, and some clients read several."""
    for file in client.dialect.user_files():
        is_other = os.path.realpath(file) != os.path.realpath(client.source.path)
        if is_other and client_files.has_servers(file, client.dialect):
            message = f"{client.name} has servers in this file too, which stay as they are, with any keys"
            hint = (
                f"bring them in with {hints.command('import', display_path(file))}, then take them out there"
            )
            yield Diagnostic("warning", Code.NOT_EXPORTED, message, hint, location=Location(file))


def _read(paths: Paths, dialect: Dialect, target: Path, *, project: bool) -> Client:
    link = links.read(paths, dialect.name, project=project)
    is_pinned = not project and os.path.exists(link.file)
    path = Path(link.file) if is_pinned else client_file.find(dialect, paths, project=project)
    if (link.file, link.source) != (str(path), os.path.realpath(target)):
        link = replace(link, file=str(path), source=os.path.realpath(target), hashes={})
    # What sync could not edit is found here, before anything is written.
    client_file.change_entries(paths, dialect, path, lambda _entries: {}, dry_run=True)
    if not (text := files.read_text(path) or "").strip():
        return Client(dialect, link, ImportSource(dialect, path))
    source = sources.from_text(text, path, paths, _with_all_projects(dialect, text, path))
    assert source.document
    root = source.document.value
    keyed = {
        key: each
        for each in source.imported_entries
        if (key := entry_keys.at(each.key_path, dialect.root)) is not None
    }
    return Client(
        dialect,
        link,
        replace(source, imported_entries=[each for key, each in keyed.items() if key not in link.hashes]),
        {key: value_at(root, each.key_path) for key, each in keyed.items()},
    )


def _with_all_projects(dialect: Dialect, text: str, path: Path) -> Dialect:
    """Import reads the current project's block. One project's off-list says nothing of the other projects."""
    if path.name != dialect.state_file:
        return dialect
    projects = load.root_object(foreign_file.parse(text, path, dialect, only=[("projects",)])).get("projects")
    roots: list[KeyPath] = [
        ("projects", folder, dialect.root)
        for folder, block in (projects.items() if isinstance(projects, dict) else ())
        if isinstance(block, dict) and block.get(dialect.root)
    ]
    return replace(dialect, more_roots=lambda _workspace: roots, is_excluded=lambda *_entry: False)
