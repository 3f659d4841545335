"""Which clients each server was imported from, and what those clients keep.

The list has the filters of all of a server's sources, so whatever reads only the list is on the safe side.
This record says which of those filters a client never had, and is therefore spared.
"""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from mcpctl.base.frozen import frozen
from mcpctl.base.paths import Paths
from mcpctl.config.editing.restrictions import FILTERS
from mcpctl.config.model import Server
from mcpctl.errors import Code
from mcpctl.formats.state_file import StateFormat

# In place of a client's name: what a source that is yet to come may be spared at most.
ANY_SOURCE = ""


@frozen
class Spared:
    # Those in `disabled_tools` that only other clients hid.
    tools: list[str]
    # Its own `enabled_tools`. Empty for every tool.
    allowed: list[str]


@frozen
class Origin:
    clients: list[str] = field(default_factory=list)
    # Its key in Claude Code's file, if it came from one project's block. See `entry_keys`.
    project_key: str | None = None
    # `enabled_tools` as the merge left it. Once the user takes a tool out, the list binds every client.
    allowed: list[str] = field(default_factory=list)
    spared: dict[str, Spared] = field(default_factory=dict)
    # The clients that had it turned off, while the list has it on.
    off: list[str] = field(default_factory=list)
    # The list has it off only because all its clients had, so a client that has it on may turn it on.
    came_off: bool = False
    # What its clients call it.
    names: list[str] = field(default_factory=list)

    def for_client(self, server: Server, client: str) -> Server:
        if server.problem or not (spared := self.spared.get(client)):
            return server
        allowed = server.enabled_tools
        if self.allowed and allowed.issuperset(self.allowed):
            allowed = allowed.union(spared.allowed) if spared.allowed else frozenset()
        hidden = server.disabled_tools - set(spared.tools)
        if (allowed, hidden) == (server.enabled_tools, server.disabled_tools):
            return server
        entry = {key: value for key, value in server.entry.items() if key not in FILTERS}
        entry |= {key: sorted(tools) for key, tools in zip(FILTERS, (allowed, hidden), strict=True) if tools}
        return replace(server, entry=entry, enabled_tools=allowed, disabled_tools=hidden, seen_by=client)


@dataclass
class _Record:
    # By the real path of the server file, then by the server's name.
    files: dict[str, dict[str, Origin]] = field(default_factory=dict)


_FORMAT = StateFormat("the record of imported servers", 1, _Record, Code.BAD_SYNC_RECORD, is_undone=True)


def path_of(paths: Paths) -> Path:
    return paths.state / "origins.json"


def read(paths: Paths, file: Path | str, *, if_sound: bool = False) -> dict[str, Origin]:
    """With `if_sound`, a damaged record counts as empty, which spares no client anything."""
    record = (_FORMAT.read_or_none if if_sound else _FORMAT.read)(path_of(paths))
    return (record or _Record()).files.get(os.path.realpath(file), {})


def write(paths: Paths, file: Path | str, changed: Mapping[str, Origin | None]) -> None:
    """None forgets a server."""
    known = read(paths, file, if_sound=True)
    if all(known.get(name) == origin for name, origin in changed.items()):
        return
    with _FORMAT.editing(path_of(paths), _Record()) as record:
        merged = {**record.files.get(key := os.path.realpath(file), {}), **changed}
        record.files[key] = {name: origin for name, origin in merged.items() if origin}


def note_edit(paths: Paths, file: Path, before: Mapping[str, bool], after: Mapping[str, bool]) -> None:
    """Takes whether each server is on. A new server of an old name has no origin, and a switch is the user's."""
    changed: dict[str, Origin | None] = {
        name: replace(origin, came_off=False) if name in before and name in after else None
        for name, origin in read(paths, file, if_sound=True).items()
        if before.get(name) != after.get(name)
    }
    write(paths, file, changed)


def for_client(paths: Paths, file: Path, servers: Mapping[str, Server], client: str) -> dict[str, Server]:
    known = read(paths, file, if_sound=True)
    return {name: known[name].for_client(s, client) if name in known else s for name, s in servers.items()}


def _for_any_client(server: Server, origin: Origin) -> Server:
    views = [server, *(origin.for_client(server, client) for client in origin.clients)]
    allowed = [view.enabled_tools for view in views]
    return replace(
        server,
        enabled_tools=frozenset().union(*allowed) if all(allowed) else frozenset(),
        disabled_tools=server.disabled_tools.intersection(*(view.disabled_tools for view in views)),
    )


def widest(paths: Paths, servers: Iterable[Server]) -> list[Server]:
    """Each with every tool that some client is spared, which a lock therefore has to cover."""
    known = cache(partial(read, paths, if_sound=True))
    return [
        _for_any_client(each, origin) if (origin := known(each.origin.path).get(each.name)) else each
        for each in servers
    ]


def bind(paths: Paths, file: Path, name: str, tools: Collection[str] | None = None) -> None:
    """The user has switched these tools, or set the filters. That holds everywhere, even if the list is as before."""
    if origin := read(paths, file, if_sound=True).get(name):
        spared = {
            client: replace(each, tools=[tool for tool in each.tools if tool not in tools])
            for client, each in origin.spared.items()
            if tools is not None
        }
        write(paths, file, {name: replace(origin, spared=spared)})
