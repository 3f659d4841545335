"""Bringing clients' files into step with the server file."""

import errno
import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mcpctl.base import files
from mcpctl.base.frozen import frozen
from mcpctl.base.paths import Paths
from mcpctl.config.dialects import known_clients
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.editing import client_file, entry_keys, own_removals
from mcpctl.config.launch import shell_record
from mcpctl.config.model import Server, tagged
from mcpctl.errors import Code, Diagnostic, Location, McpctlError, UsageError, did_you_mean, find_cause
from mcpctl.secrets import store
from mcpctl.services.secrets import written_out
from mcpctl.services.sync import client_verdict, known_entries, links, refusals, source, their_names
from mcpctl.services.sync.audience import Audience
from mcpctl.services.sync.entries import desired_entries
from mcpctl.services.sync.entries.desired_entries import DesiredEntry
from mcpctl.services.sync.entries.proxy_entries import ProxyEntries
from mcpctl.services.sync.links import Link
from mcpctl.services.sync.own_entries import gateway_overlaps
from mcpctl.services.sync.plan import Plan, Planner, State
from mcpctl.services.sync.source import Source

_DISK_IS_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
TARGETS = {name: dialect for name, dialect in sorted(known_clients.DIALECTS.items()) if name != "codewhale"}


@frozen
class Options:
    project: bool = False
    force: bool = False
    dry_run: bool = False
    # Such as --ca-file, for the proxy entries. A link keeps them until it is given others.
    for_proxy: Sequence[str] = ()
    # The servers that `force` is for. Without any, it is for all.
    servers: Sequence[str] = ()
    # A file that its client rejects fails a check. It does not fail a sync, which has done its part.
    is_check: bool = False
    # The tags that the links take. None leaves them as they are.
    tags: Sequence[str] | None = None
    # The conflicts that were settled for our side: each a client, and an entry's key.
    overruled: Sequence[tuple[str, str]] = ()

    def forces(self, server: str) -> bool:
        return self.force and (not self.servers or server in self.servers)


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
    # The entries that a list of the client's turns off.
    off: Sequence[str] = ()
    # Whether the client refuses to load its file.
    is_rejected: bool = False
    tags: Sequence[str] = ()

    def label(self, theirs: str) -> str:
        """Our name for an entry. One that is left over may have the name of another of our servers."""
        if theirs in self.our_names:
            return self.our_names[theirs]
        name, folder = entry_keys.split(theirs)
        return f"{name} in {folder or self.name}" if folder or name in self.our_names.values() else name

    @property
    def states(self) -> dict[str, State]:
        return {self.label(name): state for name, state in self.plan.states.items()}


@frozen
class Synced:
    clients: list[SyncedClient]
    problems: list[Diagnostic]
    # True if a client would have been emptied, so that none is written.
    is_stopped: bool = False
    # The servers of the file that was synced.
    servers: Sequence[Server] = ()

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


def locked(paths: Paths) -> list[Dialect]:
    """Those that the repository's lock names, for a clone without links."""
    known = (TARGETS[name] for name in links.locked_clients(paths) if name in TARGETS)
    return [dialect for dialect in known if dialect.project_files]


def found_here(paths: Paths, *, project: bool) -> dict[str, Path]:
    """The clients that have a file or a folder of their own here, each with its file."""
    found = {name: client_file.in_use(dialect, paths, project=project) for name, dialect in TARGETS.items()}
    return {name: file for name, file in found.items() if file}


def run(paths: Paths, dialects: Sequence[Dialect], options: Options, *, relink: bool) -> Synced:
    """With `relink`, each client's file is looked for again, in place of the one that its link names."""
    with nullcontext() if options.dry_run else links.locked(paths):
        servers = source.read(paths, project=options.project, needs_trust=not options.dry_run)
        proxy = ProxyEntries(paths, store.read(paths), is_portable=options.project)
        if not options.dry_run:
            proxy.enforced.remember()
        clients = [SyncedClient(dialect.name) for dialect in dialects]
        _check_named_servers(paths, dialects, servers, options)
        tagged(servers.file.servers.values(), options.tags or ())
        stops = [
            stop for dialect in dialects if (stop := _emptying(dialect, servers, proxy, options, relink))
        ]
        if stops and not options.dry_run:
            return Synced(clients, [*servers.problems, *stops], is_stopped=True)
        owners = links.owners_of_files(paths, project=options.project) if relink else None
        for client in clients:
            try:
                _sync_client(client, servers, proxy, options, relink, owners)
            except McpctlError as error:
                # A full disk, or a file written without its record, rolls the whole change back.
                if client.change or ((cause := find_cause(error, OSError)) and cause.errno in _DISK_IS_FULL):
                    raise
                client.plan = Plan()
                message = f"{client.name} was not synced: {error.message}"
                client.diagnostics.append(replace(error.as_diagnostic(), message=message))
        warnings = [] if options.dry_run else shell_record.save(paths, project=options.project)
        warnings += proxy.refused_calls(
            {
                client.label(name)
                for client in clients
                for name, each in client.desired.items()
                if each.proxy_reason
            }
        )
        if not options.dry_run:
            running = {name for name, server in servers.file.servers.items() if server.enabled}
            own_removals.forget(paths, servers.file.path, running)
    return Synced(
        clients,
        [*servers.problems, *stops, *warnings],
        is_stopped=bool(stops),
        servers=list(servers.file.servers.values()),
    )


def _check_named_servers(
    paths: Paths, dialects: Sequence[Dialect], servers: Source, options: Options
) -> None:
    if unknown := set(options.servers) - servers.file.servers.keys():
        for dialect in dialects:
            link = links.read(paths, dialect.name, project=options.project)
            unknown -= {*link.hashes, *link.choices}
    for name in sorted(unknown):
        hint = did_you_mean(name, servers.file.servers)
        raise McpctlError(Code.UNKNOWN_SERVER, f'there is no server named "{name}"', hint)


def _emptying(
    dialect: Dialect, servers: Source, proxy: ProxyEntries, options: Options, relink: bool
) -> Diagnostic | None:
    """An error if the client would lose servers by what looks like an accident."""
    removals = own_removals.read(proxy.paths, servers.file.path)

    def is_unasked(name: str) -> bool:
        server = servers.file.servers.get(name)
        if options.forces(name) or (server and server.enabled):
            return False
        return removals.servers.get(name) != ("disabled" if server else "removed")

    # A client that cannot be read is reported when its turn comes.
    with suppress(McpctlError):
        link = links.read(proxy.paths, dialect.name, project=options.project)
        if unasked := [name for name in link.hashes if is_unasked(link.our_name(name))]:
            trial = SyncedClient(dialect.name)
            _sync_client(trial, servers, proxy, replace(options, dry_run=True), relink)
            states = trial.plan.states
            lost = [link.our_name(name) for name in unasked if states.get(name) == "removed"]
            is_afresh = link.generation != removals.generation
            if lost and (is_afresh or len(lost) > max(2, len(trial.plan.present) / 2)):
                return refusals.emptying(lost, servers, link, is_afresh=is_afresh)
    return None


def _sync_client(
    client: SyncedClient,
    servers: Source,
    proxy: ProxyEntries,
    options: Options,
    relink: bool,
    owners: dict[str, str] | None = None,
) -> None:
    """`owners` has the client that each file is written for, and gains this one."""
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
    client.tags = link.tags = link.tags if options.tags is None else list(dict.fromkeys(options.tags))
    new_link = link if relink and client.name not in links.clients(paths, project=options.project) else None
    if new_link and owners is not None:
        owner = owners.setdefault(os.path.realpath(path), client.name)
        if owner != client.name:
            raise refusals.shared_file(path, owner)

    may_remove = servers.is_whole and (
        link.source == servers.real_path or (options.force and not options.servers)
    )
    forced = {name for name in link.hashes if options.forces(name) or options.forces(link.our_name(name))}
    overruled = [key for name, key in options.overruled if name == client.name]
    known = {
        name: each
        for name, each in known_entries.read(paths, path).items()
        if each.source == servers.real_path
    }
    audience = Audience(paths, link, servers.real_path, servers.file.servers)
    link = audience.with_projects(link).with_names_for(servers.file.servers, keep_all=not may_remove)
    had: Mapping[str, Any] = {}

    def decide(existing: Mapping[str, Any]) -> Mapping[str, dict[str, Any] | None]:
        nonlocal link, had
        had = existing
        link = their_names.with_known(link, known, existing, servers)
        if twice := their_names.duplicates(link, known, existing, dialect) if may_remove else {}:
            link = replace(their_names.without(link, twice, servers), hashes=link.hashes | twice)
        client.desired = _desired(servers, dialect, proxy, link, audience)
        if link.is_project and (found := their_names.by_content(client.desired, existing, link)) != link:
            link, client.desired = found, _desired(servers, dialect, proxy, found, audience)
        client.our_names = {link.key_of(name): name for name in servers.file.servers}
        client.off = client_verdict.turned_off(dialect, path, paths.project, client.desired)
        seen = {name: each for name, each in known.items() if each.server == link.our_name(name)}
        adopted = [
            key
            for key, name in client.our_names.items()
            if key not in link.hashes and key not in seen and client.desired[key].proxy_reason
            if written_out.is_same_server(
                paths, proxy.secrets, servers.file.servers[name], existing.get(key), dialect
            )
        ]
        client.plan = Planner(
            dialect, link, client.desired, forced, may_remove, seen, client.off, {*overruled, *adopted}
        ).plan(existing, servers.real_path)
        client.off = list(dict.fromkeys([*client.off, *client.plan.kept_off]))
        return client.plan.edits

    try:
        client.change = client_file.change_entries(
            paths, dialect, path, decide, dry_run=options.dry_run, folders=link.folders
        )
    except McpctlError:
        # It is linked even if its file turns out to be broken.
        if new_link and not options.dry_run:
            links.write(paths, new_link)
        raise
    plan = client.plan
    if not options.dry_run:
        if not plan.spared:
            generation = own_removals.read(paths, servers.file.path).generation
            link = replace(link, source=servers.real_path, generation=generation)
        links.write(paths, replace(link, hashes=plan.hashes))
        gone = [
            name for name, each in known.items() if may_remove and each.server not in servers.file.servers
        ]
        gone += [
            name for name, state in plan.states.items() if state == "removed" and name not in client.desired
        ]
        known_entries.note(paths, path, {**dict.fromkeys(gone), **plan.now_known})
    if client.change.after:
        rejections = client_verdict.rejections(client.change.after, path, plan.hashes)
        client.is_rejected = any(found.code == Code.CLIENT_REJECTS_FILE for found in rejections)
        client.diagnostics += [
            found if options.is_check else replace(found, severity="warning") for found in rejections
        ]
    client.diagnostics += [warning for each in client.desired.values() for warning in each.warnings]
    client.diagnostics += [refusals.conflict_in(conflict, link) for conflict in plan.conflicts]
    client.diagnostics += [refusals.spared(plan.spared, servers, link)] if plan.spared else []
    client.diagnostics += gateway_overlaps(
        had, dialect, replace(link, hashes=plan.hashes), servers.file.servers
    )


def _desired(
    servers: Source, dialect: Dialect, proxy: ProxyEntries, link: Link, audience: Audience
) -> dict[str, DesiredEntry]:
    proxy = proxy.with_options(link.options)
    desired = {}
    for name, server in servers.file.servers.items():
        choice = link.choice(name)
        desired[link.key_of(name)] = (
            desired_entries.absent(audience.seen(server, link), dialect, why)
            if (why := audience.withheld(server, link))
            else desired_entries.of(
                audience.seen(server, link),
                dialect,
                proxy,
                link.their_name(name),
                was_asked=choice.proxy,
                folder=choice.project,
            )
        )
    return desired


def behind(paths: Paths, *, project: bool) -> list[str]:
    """The linked clients that the server file is ahead of. Their files are read only for stale approvals."""
    names = []
    with suppress(McpctlError):
        servers = source.read(paths, project=project)
        proxy = ProxyEntries(paths, store.read(paths), is_portable=project)
        for dialect in linked(paths, project=project):
            link = links.read(paths, dialect.name, project=project)
            audience = Audience(paths, link, servers.real_path, servers.file.servers)
            link = audience.with_projects(link).with_names_for(
                servers.file.servers, keep_all=not servers.is_whole
            )
            entries = _desired(servers, dialect, proxy, link, audience)
            is_behind = any(_is_behind(link.hashes.get(n), e) for n, e in entries.items())
            known = known_entries.read(paths, Path(link.file))
            if not is_behind and any(known[n].has_moved(e.target) for n, e in entries.items() if n in known):
                trial = SyncedClient(dialect.name)
                _sync_client(trial, servers, proxy, Options(project=project, dry_run=True), relink=False)
                is_behind = bool(trial.plan.edits)
            if is_behind or link.hashes.keys() - entries.keys():
                names.append(dialect.name)
    return names


def _is_behind(known: list[str] | None, entry: DesiredEntry) -> bool:
    if entry.entry is None:
        return known is not None and not entry.is_left_alone
    if entry.other_form and not entry.proxy_reason:
        other_hash = links.hash_of(client_file.normalize_entry(entry.other_form, entry.dialect))
        return known not in ([entry.hash], [other_hash])
    return entry.hash not in (known or ())
