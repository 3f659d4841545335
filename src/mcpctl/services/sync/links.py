"""The linked clients, each with a record of the entries that sync wrote. It holds hashes, never settings."""

import json
import os
from collections.abc import Collection
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from mcpctl.base import files, hints
from mcpctl.base.frozen import frozen
from mcpctl.base.paths import Paths
from mcpctl.base.text import Json
from mcpctl.config import origins
from mcpctl.config.dialects import known_clients
from mcpctl.config.editing import entry_keys
from mcpctl.errors import Code
from mcpctl.formats.state_file import StateFormat
from mcpctl.validate.lock import lock_format

# The hash of an entry that is not in the client's file.
ABSENT = ""
# The client whose file has a block for each project.
WITH_PROJECTS = "claude-code"


@frozen
class Choices:
    """How one client gets one server. Each field has a default, which is what a server without choices gets."""

    # What the client calls it, if not what we do. The client's own rules use that name.
    name: str | None = None
    # Whether `export --proxy` has given it a proxy entry, which sync then keeps.
    proxy: bool = False
    # The client does not get it.
    off: bool = False
    # The client gets it, though it lacks the link's tags or belongs to one project of Claude Code's.
    on: bool = False
    # Claude Code gets it only in this folder's block, spelt as in its file. Other clients need `on`.
    project: str | None = None


@dataclass
class Link:
    client: str
    is_project: bool
    # The client's file, and the server file that it follows. Both are empty before the first sync.
    file: str = ""
    source: str = ""
    # Options such as --ca-file, for its proxy entries.
    options: list[str] = field(default_factory=list)
    # By `entry_keys`, the hash of each entry. Any further one is of a form that sync may replace too.
    hashes: dict[str, list[str]] = field(default_factory=dict)
    # By our name.
    choices: dict[str, Choices] = field(default_factory=dict)
    # That of the server file at the last sync. See `own_removals`.
    generation: int = 0
    # If there are any, the client gets only the servers that have one of them.
    tags: list[str] = field(default_factory=list)
    # For a project: the lock's "tags", "off" and "on" as they were last seen, so that a pull's changes show.
    team: dict[str, list[str]] = field(default_factory=dict)

    @property
    def folders(self) -> list[str]:
        """The projects whose blocks in the client's file hold our entries, or are to."""
        return entry_keys.folders_in([*self.hashes, *map(self.key_of, self.choices)])

    def choice(self, ours: str) -> Choices:
        return self.choices.get(ours) or Choices()

    def key_of(self, ours: str) -> str:
        return entry_keys.of(self.their_name(ours), self.choice(ours).project)

    def their_name(self, ours: str) -> str:
        return self.choices.get(ours, Choices()).name or ours

    def our_name(self, theirs: str) -> str:
        """`theirs` is an entry's key."""
        name, folder = entry_keys.split(theirs)
        named = (ours for ours, each in self.choices.items() if each.name == name and each.project == folder)
        return next(named, name)

    def with_name(self, ours: str, theirs: str) -> "Link":
        chosen = replace(self.choices.get(ours, Choices()), name=None if theirs == ours else theirs)
        return replace(self, choices=self.choices | {ours: chosen})

    def with_names_for(self, servers: Collection[str], *, keep_all: bool) -> "Link":
        """Forgets the choices for other servers. One whose name the client uses for another gets a number."""
        link = replace(self, choices={n: c for n, c in self.choices.items() if keep_all or n in servers})
        for ours in servers:
            if link.their_name(ours) == ours != link.our_name(link.key_of(ours)):
                taken = {*servers, *link.hashes, *map(link.their_name, link.choices)}
                link = link.with_name(
                    ours, next(name for n in count(2) if (name := f"{ours}-{n}") not in taken)
                )
        return link


class _Record(NamedTuple):
    file: str
    source: str
    options: list[str]
    servers: dict[str, list[str]]
    choices: dict[str, Choices]
    generation: int = 0
    tags: list[str] = []  # noqa: RUF012
    team: dict[str, list[str]] = {}  # noqa: RUF012


def _without_choices(record: Json) -> Json:
    return record | {"choices": {}}


_FORMAT = StateFormat(
    "the record of what was synced",
    2,
    _Record,
    Code.BAD_SYNC_RECORD,
    migrations={1: _without_choices},
    is_undone=True,
)


def hash_of(normalized: Any) -> str:
    return files.digest(json.dumps(normalized, sort_keys=True, default=str))[:32]


def _folder(paths: Paths, *, project: bool) -> Path:
    return paths.state / "sync" / (files.digest(str(paths.project))[:32] if project else "user")


def path_of(paths: Paths, client: str, *, project: bool) -> Path:
    return _folder(paths, project=project) / f"{client}.json"


def clients(paths: Paths, *, project: bool) -> list[str]:
    with suppress(OSError):
        names = os.listdir(_folder(paths, project=project))
        return sorted(name.removesuffix(".json") for name in names if name.endswith(".json"))
    return []


def read(paths: Paths, client: str, *, project: bool) -> Link:
    # Losing the record is safe: sync removes only what it has a record of.
    forget = hints.command("sync", client, *hints.flags(project=project), "--forget")
    with_hint = replace(_FORMAT, hint_if_damaged=f"run {forget}, and sync that client again")
    record = with_hint.read(path_of(paths, client, project=project))
    link = Link(client, project, *(record or ()))
    if not project:
        return link
    locked = _repository_lock(paths).get("files", {})
    names = known_clients.DIALECTS[client].project_files if client in known_clients.DIALECTS else ()
    keys = (lock_format.place_of(paths.project / name)[1] for name in names)
    teams: Json = next((locked[key] for key in keys if key in locked), {})
    # A new clone starts with the team's names and choices.
    return _following(link, teams) if record else from_lock(client, teams)


def _following(link: Link, record: Json) -> Link:
    """With the choices that the team has changed in its lock. Those made only here stay."""
    if not record:
        return link
    team: dict[str, list[str]] = {key: record[key] for key in ("tags", "off", "on") if key in record}
    choices = dict(link.choices)
    for name in {*link.team.get("off", ())} ^ {*team.get("off", ())}:
        choices[name] = replace(choices.get(name, Choices()), off=name in team.get("off", ()))
    for name in {*link.team.get("on", ())} ^ {*team.get("on", ())}:
        choices[name] = replace(choices.get(name, Choices()), on=name in team.get("on", ()))
    tags = link.tags if team.get("tags") == link.team.get("tags") else team.get("tags", [])
    return replace(link, choices=choices, tags=tags, team=team)


def from_lock(client: str, record: Json) -> Link:
    """`record` is what the repository's lock holds for the client's file."""
    link = _following(Link(client, is_project=True), record)
    derived = record.get("derived", {})
    for theirs, entry in derived.items():
        if derived.get(entry["server"], {}).get("server") != entry["server"]:
            link = link.with_name(entry["server"], theirs)
    return link


def _repository_lock(paths: Paths) -> Json:
    return lock_format.FORMAT.read_or_none(lock_format.root_of(paths.project) / lock_format.NAME) or {}


def locked_clients(paths: Paths) -> list[str]:
    """The clients that the project's list feeds, as the repository's lock has them."""
    return lock_format.clients_in(_repository_lock(paths), paths.project)


def write(paths: Paths, link: Link) -> None:
    path = path_of(paths, link.client, project=link.is_project)
    choices = {name: each for name, each in sorted(link.choices.items()) if each != Choices()}
    record = _Record(
        link.file,
        link.source,
        link.options,
        dict(sorted(link.hashes.items())),
        choices,
        link.generation,
        link.tags,
        link.team,
    )
    if record != _FORMAT.read_or_none(path):
        files.remove_drafts(path)
        _FORMAT.write(path, record)


def locked(paths: Paths) -> AbstractContextManager[None]:
    """Hold this to change a record, or a client's file according to one."""
    return files.locked(paths.state / "sync")


def forget(paths: Paths, client: str, *, project: bool) -> bool:
    """Returns whether it was linked."""
    if client not in clients(paths, project=project):
        return False
    with locked(paths):
        path = path_of(paths, client, project=project)
        if record := _FORMAT.read_or_none(path):
            _keep_projects(paths, Link(client, project, *record))
        _FORMAT.delete(path)
    return True


def _keep_projects(paths: Paths, link: Link) -> None:
    """One project's server must stay out of the other clients once the link that says so is gone."""
    keys = {name: link.key_of(name) for name, each in link.choices.items() if each.project}
    if keys and link.source:
        known = origins.read(paths, link.source, if_sound=True)
        kept = {n: replace(known.get(n, origins.Origin()), project_key=key) for n, key in keys.items()}
        origins.write(paths, link.source, kept)


def note_export(
    paths: Paths, link: Link, entries: dict[str, tuple[str, str]], *, use_proxy: bool, kept: Collection[str]
) -> None:
    """By the client's name, our name and the hash of what `export` has written for servers that the link follows.

    Those in `kept` got the proxy unasked, which changes no choice.
    """
    with locked(paths):
        link = read(paths, link.client, project=link.is_project)
        for theirs, (ours, written) in entries.items():
            if not link.choice(ours).project:
                link = link.with_name(ours, theirs)
                if theirs not in kept:
                    link.choices[ours] = replace(link.choice(ours), proxy=use_proxy)
                link.hashes[theirs] = [written]
        write(paths, link)


def project_servers(paths: Paths, source: str) -> dict[str, str]:
    """The servers of that file that belong to one project of Claude Code's, each with its folder."""
    link = read(paths, WITH_PROJECTS, project=False)
    choices = link.choices if link.source in ("", source) else {}
    imported = {name: each.project_key or "" for name, each in origins.read(paths, source).items()}
    folders = {name: folder for name, key in imported.items() if (folder := entry_keys.split(key)[1])}
    return folders | {name: each.project for name, each in choices.items() if each.project}


def owners_of_files(paths: Paths, *, project: bool) -> dict[str, str]:
    """Each linked client, by the real path of its file."""
    records = {
        name: _FORMAT.read_or_none(path_of(paths, name, project=project))
        for name in clients(paths, project=project)
    }
    return {os.path.realpath(record.file): name for name, record in records.items() if record and record.file}


def of_file(paths: Paths, client: str, file: Path) -> Link | None:
    linked = (read(paths, client, project=p) for p in (False, True) if client in clients(paths, project=p))
    return next((link for link in linked if link.file == str(file)), None)
