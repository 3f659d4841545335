"""The linked clients, each with a record of the entries that sync wrote. It holds hashes, never settings."""

import json
import os
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from mcpctl.base import files, hints
from mcpctl.base.paths import Paths
from mcpctl.errors import Code
from mcpctl.formats.state_file import StateFormat

# Among a server's hashes: it is about to be added, so it may not be in the client's file.
ABSENT = ""


@dataclass
class Link:
    client: str
    is_project: bool
    # The client's file, and the server file that it follows. Both are empty before the first sync.
    file: str = ""
    source: str = ""
    # Options such as --ca-file, for its proxy entries.
    options: list[str] = field(default_factory=list)
    # For each server, the hash of its entry. During a write, that of both the old and the new one.
    hashes: dict[str, list[str]] = field(default_factory=dict)


class _Record(NamedTuple):
    file: str
    source: str
    options: list[str]
    servers: dict[str, list[str]]


_FORMAT = StateFormat("the record of what was synced", 1, _Record, Code.BAD_SYNC_RECORD)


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
    return Link(client, project, *(with_hint.read(path_of(paths, client, project=project)) or ()))


def write(paths: Paths, link: Link) -> None:
    path = path_of(paths, link.client, project=link.is_project)
    record = _Record(link.file, link.source, link.options, dict(sorted(link.hashes.items())))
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
        path_of(paths, client, project=project).unlink(missing_ok=True)
    return True


def accept(paths: Paths, client: str, file: Path, hashes: dict[str, str]) -> None:
    """The user has imported these entries, so their edits in the client are no conflict any more."""
    for project in (False, True):
        if client in clients(paths, project=project):
            with locked(paths):
                if (link := read(paths, client, project=project)).file == str(file):
                    link.hashes |= {name: [known] for name, known in hashes.items() if name in link.hashes}
                    write(paths, link)
