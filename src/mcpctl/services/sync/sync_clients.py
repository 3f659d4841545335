"""Bringing clients' files into step with the server file."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mcpctl.base import files, hints
from mcpctl.base.paths import Paths, display_path
from mcpctl.config.dialects import known_clients
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.editing import client_file, differences
from mcpctl.errors import Code, Diagnostic, Location, McpctlError, UsageError
from mcpctl.secrets import store
from mcpctl.services.sync import desired_entries, links, source
from mcpctl.services.sync.desired_entries import DesiredEntry
from mcpctl.services.sync.links import Link
from mcpctl.services.sync.plan import Conflict, Plan, Planner, State
from mcpctl.services.sync.proxy_entries import ProxyEntries
from mcpctl.services.sync.source import Source

TARGETS = {name: dialect for name, dialect in sorted(known_clients.DIALECTS.items()) if name != "codewhale"}


@dataclass(frozen=True)
class Options:
    project: bool = False
    force: bool = False
    dry_run: bool = False
    # Such as --ca-file, for the proxy entries. A link keeps them until it is given others.
    for_proxy: Sequence[str] = ()


@dataclass
class SyncedClient:
    name: str
    file: Path | None = None
    desired: Mapping[str, DesiredEntry] = field(default_factory=dict)
    plan: Plan = field(default_factory=Plan)
    # None if the file could not be read or written.
    change: files.Change | None = None
    diagnostics: list[Diagnostic] = field(default_factory=list)
    # By the client's name, which `desired` and `plan` go by.
    our_names: Mapping[str, str] = field(default_factory=dict)

    def label(self, theirs: str) -> str:
        """Our name for an entry. One that is left over may have the name of another of our servers."""
        is_taken = theirs in self.our_names.values()
        return self.our_names.get(theirs, f"{theirs} in {self.name}" if is_taken else theirs)

    @property
    def states(self) -> dict[str, State]:
        return {self.label(name): state for name, state in self.plan.states.items()}


@dataclass(frozen=True)
class Synced:
    clients: list[SyncedClient]
    problems: list[Diagnostic]

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return [*self.problems, *(found for client in self.clients for found in client.diagnostics)]

    @property
    def ok(self) -> bool:
        return not any(found.severity == "error" for found in self.diagnostics)

    @property
    def has_edits(self) -> bool:
        return any(client.plan.edits for client in self.clients)


def named(names: Sequence[str], *, project: bool) -> list[Dialect]:
    dialects = [known_clients.named(name) for name in dict.fromkeys(names)]
    for dialect in dialects:
        if dialect.name not in TARGETS:
            raise UsageError("codewhale reads mcpctl's own server file, so there is nothing to sync")
        if project and not dialect.project_files:
            raise UsageError(f"{dialect.name} has no project file", "leave it out, or leave out --project")
    return dialects


def linked(paths: Paths, *, project: bool) -> list[Dialect]:
    return [TARGETS[name] for name in links.clients(paths, project=project) if name in TARGETS]


def found_here(paths: Paths, *, project: bool) -> dict[str, Path]:
    """The clients that have a file or a folder of their own here, each with its file."""
    found = {}
    for name, dialect in TARGETS.items():
        candidates = (
            [paths.project / file for file in dialect.project_files] if project else dialect.user_files()
        )
        shared_folders = (Path.home(), paths.project, paths.project / ".github")
        in_own_folder = [
            file for file in candidates if file.parent not in shared_folders and os.path.isdir(file.parent)
        ]
        if present := [*filter(os.path.exists, candidates), *in_own_folder]:
            found[name] = present[0]
    return found


def run(paths: Paths, dialects: Sequence[Dialect], options: Options, *, relink: bool) -> Synced:
    """With `relink`, each client's file is looked for again, in place of the one that its link names."""
    with nullcontext() if options.dry_run else links.locked(paths):
        servers = source.read(paths, project=options.project, needs_trust=not options.dry_run)
        proxy = ProxyEntries(paths, store.read(paths), is_portable=options.project)
        clients = [SyncedClient(dialect.name) for dialect in dialects]
        for client in clients:
            try:
                _sync_client(client, servers, proxy, options, relink)
            except McpctlError as error:
                client.plan = Plan()
                message = f"{client.name} was not synced: {error.message}"
                client.diagnostics.append(replace(error.as_diagnostic(), message=message))
    return Synced(clients, servers.problems)


def _sync_client(
    client: SyncedClient, servers: Source, proxy: ProxyEntries, options: Options, relink: bool
) -> None:
    paths, dialect = proxy.paths, TARGETS[client.name]
    link = links.read(paths, client.name, project=options.project)
    is_pinned = not relink and not options.project and os.path.exists(link.file)
    path = client.file = (
        Path(link.file) if is_pinned else client_file.find(dialect, paths, project=options.project)
    )
    if os.path.realpath(path) == servers.real_path:
        message, hint = "its file is the server file itself", "give it a file of its own"
        raise McpctlError(Code.WRITE_FAILED, message, hint, location=Location(path))
    if link.file != str(path):
        link = replace(link, file=str(path), source=servers.real_path, hashes={})
    if options.for_proxy and not options.project:
        link.options = list(options.for_proxy)
    if relink and not options.dry_run and client.name not in links.clients(paths, project=options.project):
        # So that it stays linked if its file turns out to be broken.
        links.write(paths, link)

    may_remove = servers.is_whole and (link.source == servers.real_path or options.force)
    link = link.with_names_for(servers.file.servers, keep_all=not may_remove)

    def decide(existing: Mapping[str, Any]) -> Mapping[str, dict[str, Any] | None]:
        nonlocal link
        client.desired = _desired(servers, dialect, proxy, link)
        if link.is_project and (found := _under_other_names(client.desired, existing, link)) != link:
            link, client.desired = found, _desired(servers, dialect, proxy, found)
        client.our_names = {link.their_name(name): name for name in servers.file.servers}
        client.plan = Planner(dialect, link, client.desired, options.force, may_remove).plan(existing)
        if client.plan.edits and not options.dry_run:
            links.write(paths, replace(link, hashes=client.plan.hashes_during_write(link)))
        return client.plan.edits

    client.change = client_file.change_entries(paths, dialect, path, decide, dry_run=options.dry_run)
    plan = client.plan
    if not options.dry_run:
        links.write(
            paths, replace(link, hashes=plan.hashes, source=link.source if plan.spared else servers.real_path)
        )
    client.diagnostics += [warning for each in client.desired.values() for warning in each.warnings]
    client.diagnostics += [_explain(conflict, link) for conflict in plan.conflicts]
    client.diagnostics += [_spared(plan.spared, servers, link)] if plan.spared else []


def _desired(servers: Source, dialect: Dialect, proxy: ProxyEntries, link: Link) -> dict[str, DesiredEntry]:
    proxy = replace(proxy, options=link.options)
    by_their_name = {link.their_name(name): server for name, server in servers.file.servers.items()}
    return {name: desired_entries.of(server, dialect, proxy, name) for name, server in by_their_name.items()}


def _under_other_names(desired: Mapping[str, DesiredEntry], existing: Mapping[str, Any], link: Link) -> Link:
    """A colleague or a CI job has no record of a rename, so knows the entry by its content."""
    spare = {name: entry for name, entry in existing.items() if name not in desired}
    for name, wanted in desired.items():
        if wanted.entry is None or name in existing or name in link.hashes:
            continue
        for theirs, entry in spare.items():
            normalized = client_file.normalize_entry(entry, wanted.dialect)
            if normalized == wanted.normalized or wanted.is_other_form(normalized):
                link = link.with_name(link.our_name(name), theirs)
                del spare[theirs]
                break
    return link


def _explain(conflict: Conflict, link: Link) -> Diagnostic:
    name, client = link.our_name(conflict.name), link.client
    called = "" if name == conflict.name else f' (as "{conflict.name}")'
    ours = conflict.desired and conflict.desired.normalized
    message = {
        "edited": f'server "{name}" was edited in {client}{called}',
        "deleted": f'server "{name}" was deleted in {client}{called}',
        "foreign": f'{client} has another server named "{conflict.name}", which sync did not write',
    }[conflict.kind]
    if ours is None:
        message += f", and is {'disabled' if conflict.desired else 'removed'} in mcpctl"
    if conflict.kind == "foreign" and (each := conflict.desired) and each.proxy_reason and each.other_form:
        # Beside a proxy entry every field would differ, so compare the server that is behind it.
        ours = client_file.normalize_entry(each.other_form, each.dialect)
    fields = differences.between(ours, conflict.theirs) if ours and conflict.kind != "deleted" else []
    hint = "\n".join(_ways_out(conflict, link, [difference.field for difference in fields]))
    detail = "\n".join(difference.describe(client) for difference in fields)
    return Diagnostic(
        "error", Code.SYNC_CONFLICT, message, hint, name, Location(Path(link.file)), detail or None
    )


def _ways_out(conflict: Conflict, link: Link, fields: Sequence[str]) -> Iterator[str]:
    name, client, project = link.our_name(conflict.name), link.client, hints.flags(project=link.is_project)
    is_proxied = bool(conflict.desired and conflict.desired.proxy_reason)
    is_disabled = conflict.desired is not None and conflict.desired.entry is None
    if conflict.kind != "foreign":
        yield f"to keep mcpctl's: {hints.command('sync', client, *project, '--force')}"
    elif is_disabled or name != conflict.name:
        yield f"to keep mcpctl's: remove it in {client}"
    else:
        # Sync never touches an entry that it did not write, even with --force.
        flags = hints.flags(proxy=is_proxied, write=True, force=True)
        yield f"to keep mcpctl's: {hints.command('export', client, name, *project, *flags)}"

    origin = display_path(Path(link.file)) if link.is_project else client
    take_theirs = hints.command("import", origin, conflict.name, *project, "--force")
    if conflict.kind == "deleted":
        yield f"to drop it everywhere: {hints.command('remove', name)}"
    elif is_disabled:
        yield f"to keep {client}'s: {take_theirs}, then {hints.command('enable', name)}"
    elif conflict.kind == "foreign" or not is_proxied:
        yield f"to keep {client}'s: {take_theirs}"
    elif fields == ["disabled"]:
        verb = "disable" if conflict.theirs.get("disabled") else "enable"
        yield f"to keep {client}'s: {hints.command(verb, name)}"


def _spared(names: Sequence[str], servers: Source, link: Link) -> Diagnostic:
    if servers.is_whole:
        why = f"they came from {display_path(Path(link.source))}"
        hint = f"{hints.command('sync', link.client, '--force')} removes them"
    else:
        why, hint = (
            "a fault in this file may only hide them",
            f"{hints.command('validate', '--offline')} shows it",
        )
    message = f"{', '.join(names)}: not removed from {link.client}, as {why}"
    return Diagnostic("error", Code.NOT_REMOVED, message, hint, location=Location(servers.file.path))


def behind(paths: Paths, *, project: bool) -> list[str]:
    """The linked clients that the server file has moved ahead of. Their own files are not read."""
    names = []
    with suppress(McpctlError):
        servers = source.read(paths, project=project)
        proxy = ProxyEntries(paths, store.read(paths), is_portable=project)
        for dialect in linked(paths, project=project):
            link = links.read(paths, dialect.name, project=project)
            link = link.with_names_for(servers.file.servers, keep_all=not servers.is_whole)
            entries = _desired(servers, dialect, proxy, link)
            if link.hashes.keys() - entries.keys() or any(
                _is_behind(link.hashes.get(n), e) for n, e in entries.items()
            ):
                names.append(dialect.name)
    return names


def _is_behind(known: list[str] | None, entry: DesiredEntry) -> bool:
    if entry.entry is None:
        return known is not None and not entry.is_left_alone
    if entry.other_form and not entry.proxy_reason:
        other_hash = links.hash_of(client_file.normalize_entry(entry.other_form, entry.dialect))
        return known not in ([entry.hash], [other_hash])
    return known != [entry.hash]
