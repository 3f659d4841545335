"""Which entries of a client's file are what sync makes of the project's list, judged alike on every machine."""

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from mcpctl.base import hints
from mcpctl.base.json_values.json_paths import value_at
from mcpctl.base.paths import Paths, display_path
from mcpctl.config import load
from mcpctl.config.dialects import known_clients
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.editing import client_file
from mcpctl.config.model import Server, ServerFile
from mcpctl.errors import Code, Diagnostic, Location, McpctlError
from mcpctl.secrets.store import Store
from mcpctl.services.sync import audience, links
from mcpctl.services.sync.entries import desired_entries
from mcpctl.services.sync.entries.enforced_restrictions import Enforced
from mcpctl.services.sync.entries.proxy_entries import ProxyEntries
from mcpctl.validate.lock import lock_format, locked_definitions, lockfile
from mcpctl.validate.lock.lock_check import Derived
from mcpctl.validate.lock.lockfile import Locks


class _NothingEnforced(Enforced):
    def reason(self, server: Server) -> None:
        return None


class _OnAnyMachine(ProxyEntries):
    """Without rules, logins or stored secrets, only the list itself can demand the proxy."""

    @cached_property
    def enforced(self) -> Enforced:
        return _NothingEnforced(self.paths, is_for_project=True)

    def has_login(self, server: Server) -> bool:
        return False


def client_of(file: Path) -> Dialect | None:
    """The other client whose project file this is."""
    name = file.relative_to(lock_format.project_of(file)).as_posix()
    others = (each for each in known_clients.DIALECTS.values() if each is not known_clients.CODEWHALE)
    return next((each for each in others if name in each.project_files), None)


def file_of(dialect: Dialect, project: Path) -> Path | None:
    """The one that sync writes, if it exists."""
    return next(filter(os.path.exists, (project / name for name in dialect.project_files)), None)


@dataclass
class Deriver:
    paths: Paths
    locks: Locks
    # For `lock`: each project's clients, whose links then count. Otherwise only the lock does.
    clients: dict[Path, list[str]] | None = None
    _lists: dict[Path, ServerFile] = field(default_factory=dict)

    def of(self, file: ServerFile) -> Derived:
        dialect, project = client_of(file.path), lock_format.project_of(file.path)
        if not (dialect and file.document and os.path.exists(lock_format.list_of(project))):
            return Derived()
        # The check of the list, or of the lock, reports one that cannot be read.
        with suppress(McpctlError):
            if project not in self._lists:
                self._lists[project] = load.read_file(
                    lock_format.list_of(project), "project", must_exist=True
                )
            paths = replace(self.paths, workspace=project, project=project)
            return self._compare(file, self._written_for(file, dialect, project), paths)
        return Derived()

    def _clients(self, file: ServerFile, project: Path) -> list[str]:
        if self.clients is not None:
            return self.clients.get(project, [])
        return lock_format.clients_in(self.locks.usable(lockfile.place_of(file)[0]), project)

    def _written_for(self, file: ServerFile, own: Dialect, project: Path) -> Dialect:
        """A file that two clients share through a link is in the spelling of the one that is synced."""
        names = self._clients(file, project)
        for dialect in filter(None, map(known_clients.DIALECTS.get, () if own.name in names else names)):
            if (synced := file_of(dialect, project)) and synced.samefile(file.path):
                return dialect
        return own

    def _compare(self, file: ServerFile, dialect: Dialect, paths: Paths) -> Derived:
        servers, record = self._lists[paths.project].servers, self.locks.record(file)
        if self.clients is None:
            link = links.from_lock(dialect.name, record)
        else:
            link = links.read(paths, dialect.name, project=True)
        link = link.with_names_for(servers, keep_all=False)
        proxy = _OnAnyMachine(paths, Store(), is_portable=True)
        forms = {
            name: _forms(server, dialect, proxy, link.their_name(name)) for name, server in servers.items()
        }
        owners: dict[str, list[str]] = {}
        for name, each in forms.items():
            for digest in each:
                owners.setdefault(digest, []).append(name)

        entries: dict[str, dict[str, Any]] = {}
        for theirs, server in file.servers.items():
            entry = value_at(server.origin.document.value, server.origin.key_path)
            if server.origin.key_path[:-1] == (dialect.root,) and (
                names := owners.get(digest := _hash(entry, dialect))
            ):
                ours = link.our_name(theirs) if link.our_name(theirs) in names else names[0]
                written = {**dialect.defaults, **forms[ours][digest]}
                own = {
                    key: value for key, value in entry.items() if key not in written or written[key] != value
                }
                entries[theirs] = {"server": ours} | ({"own": locked_definitions.of_keys(own)} if own else {})

        is_synced = dialect.name in self._clients(file, paths.project)
        if not is_synced or file.path != file_of(dialect, paths.project):
            return Derived(entries)
        off = [name for name, server in servers.items() if audience.switched_off(server, link)]
        choices = {
            "off": sorted(name for name in servers if link.choice(name).off),
            "on": sorted(name for name in servers if link.choice(name).on and link.tags),
            "tags": link.tags,
        }
        settled = {*off, *(entry["server"] for entry in entries.values())}
        behind = {link.their_name(name) for name in servers if forms[name] and name not in settled}
        # A server has left the list, or is off there, but the client still has it.
        behind |= (record.get("derived", {}).keys() & file.servers.keys()) - entries.keys()
        return Derived(
            entries, choices, [self._behind(file, name, dialect, paths.project) for name in sorted(behind)]
        )

    def _behind(self, file: ServerFile, name: str, dialect: Dialect, project: Path) -> Diagnostic:
        where = [] if project == self.paths.project else ["--workspace", str(project)]
        hint = f"run {hints.command('sync', dialect.name, '--project', *where)}"
        source = display_path(lock_format.list_of(project))
        if name in file.servers:
            hint += ", with --force to undo an edit of this entry"
            return file.servers[name].finding("error", Code.SERVER_DRIFT, f"it does not match {source}", hint)
        message = f'server "{name}" of {source} is missing here'
        return Diagnostic("error", Code.SERVER_DRIFT, message, hint, name, Location(file.path))


def _hash(entry: Any, dialect: Dialect) -> str:
    return links.hash_of(client_file.normalize_entry(entry, dialect))


def _forms(
    server: Server, dialect: Dialect, proxy: ProxyEntries, their_name: str
) -> dict[str, dict[str, Any]]:
    """By its hash, each entry that sync may have written on some machine."""
    try:
        desired = desired_entries.of(server, dialect, proxy, their_name, was_asked=False)
    except McpctlError:
        return {}
    forms = (desired.entry, None if desired.proxy_reason else desired.other_form)
    return {_hash(form, dialect): form for form in forms if form}
