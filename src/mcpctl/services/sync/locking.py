"""Locking server files. What sync has derived from a project's list is compared with it, and not started."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from mcpctl.base.files import Change
from mcpctl.base.paths import Paths
from mcpctl.base.text import Json
from mcpctl.client.status import Status
from mcpctl.config.dialects import known_clients
from mcpctl.config.load import load
from mcpctl.config.model import Config
from mcpctl.errors import Code, Diagnostic, McpctlError, did_you_mean
from mcpctl.services.sync import links
from mcpctl.services.sync.entries import derived_entries
from mcpctl.validate.lock import create_lock, lock_format, lockfile, repository_files
from mcpctl.validate.lock.create_lock import Connect, Draft, Started
from mcpctl.validate.lock.lock_check import Derived
from mcpctl.validate.lock.lockfile import Locks


@dataclass
class Locking:
    draft: Draft = field(default_factory=Draft)
    started: list[Started] = field(default_factory=list)
    # Clients' entries that do not match the project's list.
    problems: list[Diagnostic] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problems and all(each.connected.ok for each in self.started)

    @property
    def statuses(self) -> list[Status]:
        return [status for each in self.started for status in each.connected.statuses]

    @property
    def diagnostics(self) -> list[Diagnostic]:
        found = (one for each in self.started for one in (*each.diagnostics, *each.connected.diagnostics))
        return [*self.problems, *found]

    def write(self) -> None:
        """Nothing is written unless every server has connected."""
        self.changes = self.draft.write() if self.ok else []


def drop_clients(paths: Paths, names: Sequence[str]) -> bool:
    """The project's list no longer feeds them, for the whole team. Returns whether the lock has changed."""
    path, key = lock_format.place_of(lock_format.list_of(paths.project))
    if not set(fed := links.locked_clients(paths)) & set(names):
        return False

    def content() -> Json:
        lock, left = Locks().usable(path), {"clients": [name for name in fed if name not in names]}
        if key == lock_format.list_of(Path()).as_posix():
            return lock | left
        return lock | {"files": lock["files"] | {key: lock["files"][key] | left}}

    lockfile.rewrite(path, content)
    return True


def prepare(
    paths: Paths,
    connect: Connect,
    files: Sequence[Path] = (),
    *,
    repo: bool = False,
    servers: Sequence[str] = (),
    clients: Sequence[str] | None = None,
) -> Locking:
    """Starts the servers, and writes nothing yet. Without files, it is for the user's own and the project's."""
    locking = Locking()
    draft, locks = locking.draft, locking.draft.locks
    found = repository_files.find(paths, locks, for_lock=True) if repo else []
    gone = repository_files.gone(paths, locks) if repo else {}
    if repo and not (files or found or gone):
        raise McpctlError(Code.MISSING_FILE, "the workspace has no client's server file", "name the file")
    named = dict.fromkeys([*files, *found])
    fed = {
        project: _clients(paths, project, locks, clients if project == paths.project else None, repo)
        for project in dict.fromkeys(map(lock_format.project_of, named))
        if _is_list_locked(project, named, locks)
    }
    deriver = derived_entries.Deriver(paths, locks, fed)
    # Read them all first, so that a mistyped name starts nothing.
    subjects: list[tuple[Config, Derived]] = [] if named or repo else [(load(paths), Derived())]
    for path in named:
        with repository_files.working_on(paths, path) if repo else nullcontext(paths) as here:
            config = load(here, path)
        subjects.append(
            (config, deriver.of(config.files[0]) if lock_format.project_of(path) in fed else Derived())
        )
    _require_known(servers, subjects)
    locking.problems = [] if servers else [each for _, derived in subjects for each in derived.problems]
    if locking.problems:
        return locking

    for config, derived in subjects:
        own = [name for name in config.servers if name not in derived.entries]
        chosen = config.select(names) if (names := [name for name in own if name in servers]) else []
        path = config.files[0].path
        with repository_files.working_on(paths, path) if repo else nullcontext():
            started = create_lock.start(
                config, chosen if servers else [config.servers[n] for n in own], connect
            )
        locking.started.append(started)
        for file in config.files:
            only = [server.name for server in chosen if server.origin.path == file.path] if servers else None
            more = {"derived": derived.entries, **derived.choices}
            project = lock_format.project_of(file.path)
            if repo and only is None and file.path == lock_format.list_of(project):
                if project == lock_format.root_of(project):
                    draft.headers[lockfile.place_of(file)[0]] = {"clients": fed[project]}
                else:
                    more["clients"] = fed[project]
            if only != []:
                draft.add(file, config.paths.workspace, started.connected.statuses, only=only, more=more)
    if repo and not servers:
        lock = repository_files.lock_path(paths)
        header = draft.headers.setdefault(lock, {})
        # With --workspace, the other folders may still have their older locks.
        if not paths.workspace_given or paths.project == lock.parent:
            header["repository"] = True
        for key, path in gone.items():
            draft.remove(lock, key)
            if path == lock_format.list_of(lock.parent):
                header["clients"] = []
    return locking


def _is_list_locked(project: Path, named: dict[Path, None], locks: Locks) -> bool:
    """Otherwise nothing would answer for the entries that are derived from it."""
    lock, key = lock_format.place_of(source := lock_format.list_of(project))
    return source in named or (os.path.exists(source) and key in locks.usable(lock).get("files", ()))


def _clients(paths: Paths, project: Path, locks: Locks, given: Sequence[str] | None, repo: bool) -> list[str]:
    if given is not None:
        return sorted(set(given))
    names = {*lock_format.clients_in(locks.usable(lock_format.root_of(project) / lock_format.NAME), project)}
    names |= {*links.clients(replace(paths, project=project), project=True)} if repo else set()
    # Deleting its file is how a client is dropped.
    return sorted(
        name
        for name in names
        if name not in known_clients.DIALECTS
        or derived_entries.file_of(known_clients.DIALECTS[name], project)
    )


def _require_known(servers: Sequence[str], subjects: Sequence[tuple[Config, Derived]]) -> None:
    known = {name for config, derived in subjects for name in config.servers if name not in derived.entries}
    for name in sorted(set(servers) - known):
        if len(subjects) == 1:
            subjects[0][0].server(name)
        hint = did_you_mean(name, known) or "name it as the project's list does, and give no FILE"
        raise McpctlError(Code.UNKNOWN_SERVER, f'there is no server named "{name}" to lock', hint)
