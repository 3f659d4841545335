"""The way out: replacing a client's proxy entries with ones that work without mcpctl, and unlinking it."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mcpctl.base import files, hints
from mcpctl.base.frozen import frozen
from mcpctl.base.paths import Paths
from mcpctl.config import origins
from mcpctl.config.dialects import foreign_file
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.editing import client_file, entry_keys, restrictions
from mcpctl.config.launch import runs_mcpctl
from mcpctl.config.model import Server
from mcpctl.config.transport_settings import Stdio
from mcpctl.config.variables import references
from mcpctl.errors import Code, Diagnostic, Location, McpctlError, UsageError
from mcpctl.secrets import store
from mcpctl.services.sync import known_entries, links, source, sync_clients
from mcpctl.services.sync.entries.proxy_entries import ProxyEntries
from mcpctl.services.sync.exporting.standalone_entries import Standalone, StandaloneEntries, Variable
from mcpctl.services.sync.own_entries import mcpctl_words

_OPTIONS_WITH_A_VALUE = ("--workspace", "--config", "--ca-file", "--mode", "--disable", "--trace", "--client")
# What the user may have set on the proxy entry, in the client.
_CLIENTS_SETTINGS = ("disabled", "required", "connect_timeout", "execute_timeout")


@dataclass
class EjectedClient:
    name: str
    file: Path
    was_linked: bool
    # By the entries' keys in the client's file.
    servers: dict[str, Standalone] = field(default_factory=dict)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    change: files.Change | None = None


@frozen
class Ejected:
    clients: list[EjectedClient]
    variables: dict[str, Variable]

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return [found for client in self.clients for found in client.diagnostics]

    @property
    def ok(self) -> bool:
        return not any(found.severity == "error" for found in self.diagnostics)

    @property
    def loses_restrictions(self) -> bool:
        return any(each.lost_restrictions for client in self.clients for each in client.servers.values())

    @property
    def has_changes(self) -> bool:
        return any(client.change and (client.was_linked or client.servers) for client in self.clients)


def _file_of(paths: Paths, dialect: Dialect, *, project: bool) -> Path:
    # A damaged record must not block the way out.
    with suppress(McpctlError):
        if not project and os.path.exists(file := links.read(paths, dialect.name, project=False).file):
            return Path(file)
    return client_file.find(dialect, paths, project=project)


def _change(
    paths: Paths, dialect: Dialect, file: Path, decide: client_file.Decide, *, dry_run: bool
) -> files.Change:
    blocks = (
        foreign_file.project_blocks(files.read_text(file) or "") if file.name == dialect.state_file else []
    )
    folders = [str(at[1]) for at in blocks]
    return client_file.change_entries(paths, dialect, file, decide, dry_run=dry_run, folders=folders)


def _parse(words: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The command with its arguments, and the options."""
    plain, options, rest = [], {}, iter(words)
    for word in rest:
        if word == "--":
            plain += list(rest)
        elif word.startswith("-"):
            option, has_value, value = word.partition("=")
            options[option] = next(rest, "") if option in _OPTIONS_WITH_A_VALUE and not has_value else value
        else:
            plain.append(word)
    return plain, options


def dependents(paths: Paths, dialect: Dialect, *, project: bool) -> list[str]:
    """The names of the client's entries that run mcpctl. None, if its file cannot be read."""
    names: list[str] = []

    def look(existing: Mapping[str, Any]) -> dict[str, None]:
        names[:] = [entry_keys.name_in(key) for key, each in existing.items() if mcpctl_words(each, dialect)]
        return {}

    with suppress(McpctlError):
        _change(paths, dialect, _file_of(paths, dialect, project=project), look, dry_run=True)
    return list(dict.fromkeys(names))


def left_behind(paths: Paths, client: str, *, project: bool) -> list[Diagnostic]:
    """A warning for `sync --forget`, if the client's file would be dead without mcpctl."""
    if not (names := dependents(paths, sync_clients.TARGETS[client], project=project)):
        return []
    message = f"{client} still runs {', '.join(names)} through mcpctl, as a proxy or a server"
    line = hints.command("sync", "--eject", client, *hints.flags(project=project))
    return [Diagnostic("warning", Code.STILL_ACTIVE, message, f"before you uninstall mcpctl, run {line}")]


def default_clients(paths: Paths, *, project: bool) -> list[Dialect]:
    """The linked ones, and those that `export` or an earlier link has left with entries that need mcpctl."""
    linked = links.clients(paths, project=project)
    return [
        dialect
        for name, dialect in sync_clients.TARGETS.items()
        if name in linked
        or ((dialect.project_files or not project) and dependents(paths, dialect, project=project))
    ]


def run(
    paths: Paths,
    dialects: Sequence[Dialect],
    read_secret: Callable[[str], str] | None,
    *,
    project: bool,
    dry_run: bool,
) -> Ejected:
    """Keys are written out only if `read_secret` is given, which returns a stored secret's value."""
    if project and read_secret:
        raise UsageError("a key is never written into a project's file", "leave out --with-secrets")
    if paths.only_server_file:
        raise UsageError("sync follows only your own server file, or the project's", "leave out --config")
    with nullcontext() if dry_run else links.locked(paths):
        ejector = _Ejector(ProxyEntries(paths, store.read(paths), is_portable=project), read_secret, dry_run)
        clients = [ejector.eject(dialect) for dialect in dialects]
    for client in clients:
        if client.change and not dry_run:
            links.forget(paths, client.name, project=project)
    return Ejected(clients, ejector.variables)


@dataclass
class _Ejector:
    proxy: ProxyEntries
    read_secret: Callable[[str], str] | None
    dry_run: bool
    variables: dict[str, Variable] = field(default_factory=dict)
    # By the project's folder, or None for the user's file: its servers, and the variables that they name.
    _sources: dict[Path | None, tuple[Mapping[str, Server], frozenset[str]]] = field(default_factory=dict)

    def eject(self, dialect: Dialect) -> EjectedClient:
        paths, project = self.proxy.paths, self.proxy.is_portable
        was_linked = dialect.name in links.clients(paths, project=project)
        client = EjectedClient(dialect.name, _file_of(paths, dialect, project=project), was_linked)
        known: dict[str, known_entries.Known] = {}

        def decide(existing: Mapping[str, Any]) -> dict[str, dict[str, Any] | None]:
            client.servers, client.diagnostics = {}, []
            edits: dict[str, dict[str, Any] | None] = {}
            seen = known_entries.read(paths, client.file)
            for key, old in existing.items():
                if found := self._replacement(client, dialect, key, mcpctl_words(old, dialect)):
                    server, client.servers[key] = found
                    new = client.servers[key].entry
                    if key in seen and seen[key].has_moved(known_entries.target_of(server)):
                        old = restrictions.without_approvals(old)
                    edits[key] = new and _with_clients_choices(new, old, dialect)
                    if new:
                        known[key] = known_entries.Known(
                            *server.id, known_entries.hash_of(edits[key], dialect)
                        )
            return edits

        try:
            client.change = _change(paths, dialect, client.file, decide, dry_run=self.dry_run)
        except McpctlError as error:
            message = f"{dialect.name} was not ejected: {error.message}"
            client.servers, client.diagnostics = {}, [replace(error.as_diagnostic(), message=message)]
            return client
        if not self.dry_run:
            # So that linking it again is no conflict.
            known_entries.note(paths, client.file, known)
        return client

    def _replacement(
        self, client: EjectedClient, dialect: Dialect, key: str, words: list[str]
    ) -> tuple[Server, Standalone] | None:
        if not words:
            return None
        (name, folder), (plain, options) = entry_keys.split(key), _parse(words)
        stays = f'"{name}" in {dialect.name} still needs mcpctl'
        at, by_hand = Location(client.file), "remove that entry before you uninstall mcpctl"
        if plain[:1] != ["proxy"]:
            what = "is its gateway" if "--gateway" in options else "is one of its own servers"
            if "--gateway" in options:
                by_hand += (
                    f"\nto get each server instead, run {hints.command('sync', dialect.name)} and eject again"
                )
            client.diagnostics.append(
                Diagnostic("warning", Code.NOT_EXPORTED, f"{stays}, as it {what}", by_hand, name, at)
            )
            return None
        try:
            server, taken = self._server(plain[1:], options)
            writer = StandaloneEntries(self.proxy, dialect, self.read_secret, self.variables, taken)
            written = writer.write(server, name, folder)
        except McpctlError as error:
            client.diagnostics.append(
                Diagnostic("error", error.code, f"{stays}: {error.message}", error.hint or by_hand, name, at)
            )
            return None
        if written.obstacle:
            line = hints.command("sync", "--eject", dialect.name, "--with-secrets")
            hint = f"{line} writes the values into its file" if written.needs_secrets else by_hand
            client.diagnostics.append(
                Diagnostic("error", Code.NOT_EXPRESSED, f"{stays}: {written.obstacle}", hint, name, at)
            )
            return None
        if options.get("--mode", "full-access") != "full-access":
            written.lost_restrictions.append(f"--mode {options['--mode']}")
        if "--ca-file" in options:
            written.notes.append(f"{dialect.name} itself has to trust {options['--ca-file']}")
        if isinstance(server.transport, Stdio) and runs_mcpctl.arguments(server.transport):
            written.notes.append("is one of mcpctl's own servers, and still needs it")
        return server, written

    def _server(self, names: list[str], options: dict[str, str]) -> tuple[Server, frozenset[str]]:
        """The server that the proxy entry runs, and the names of variables that are in use."""
        if "--config" in options or len(names) != 1:
            raise McpctlError(Code.UNKNOWN_SERVER, "it names no server of your own file or a project's")
        paths = self.proxy.paths
        project = "--project" in options or (self.proxy.is_portable and "--user" not in options)
        if project and "--workspace" in options:
            paths = Paths.find(workspace=Path(options["--workspace"]))
        if (key := paths.project if project else None) not in self._sources:
            found = source.read(paths, project=project, needs_trust=True).file.servers
            named = (name for each in found.values() for name in references.all_of(each))
            self._sources[key] = found, frozenset([*named, *self.proxy.secrets.secrets])
        servers, taken = self._sources[key]
        if names[0] not in servers:
            raise McpctlError(Code.UNKNOWN_SERVER, f'there is no server named "{names[0]}"')
        servers[names[0]].require_valid()
        server = servers[names[0]]
        if "--user" in options and (client := options.get("--client")):
            [server] = origins.for_client(paths, server.origin.path, {server.name: server}, client).values()
        return server, taken


def _with_clients_choices(new: dict[str, Any], old: dict[str, Any], dialect: Dialect) -> dict[str, Any]:
    """It is the same server as before, so the client's approvals stay too."""
    entry = client_file.with_own_filters(new, old, dialect)
    for ours in _CLIENTS_SETTINGS:
        key = dialect.keys.get(ours)
        if key and key.name in old and client_file.normalize_entry(old, dialect).get(ours):
            entry[key.name] = old[key.name]
    own = client_file.own_keys(old, dialect)
    merged = {
        key: own[key] | value
        for key, value in entry.items()
        if isinstance(own.get(key), dict) and isinstance(value, dict)
    }
    return own | entry | merged
