"""An import's merge: the same servers get one name, and another client's namesake gets one of its own."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mcpctl.base.paths import Paths
from mcpctl.config import origins
from mcpctl.config.editing import import_merge, restrictions
from mcpctl.config.model import Server
from mcpctl.services.sync import known_entries, links
from mcpctl.services.sync.importing import groups, variants
from mcpctl.services.sync.importing.converting import ImportedServer
from mcpctl.services.sync.importing.groups import Group


def merge(
    paths: Paths,
    file: Path,
    present: Mapping[str, Server],
    servers: Sequence[ImportedServer],
    *,
    force: bool,
    folders: Mapping[str, str] | None,
) -> dict[str, dict[str, Any]]:
    """Gives the same servers one name and one entry. Returns the file's servers that others have joined."""
    known = {} if folders is None else origins.read(paths, file)
    dialects = {server.source.path: server.source.dialect.name for server in servers if server.client}
    linked = {path: links.of_file(paths, client, path) for path, client in dialects.items()}
    seen = {path: known_entries.read(paths, path) for path in dialects}

    def is_anothers(server: ImportedServer) -> bool:
        """Whether the list's server of that name came from elsewhere, so that this entry is no edit of it."""
        origin, folder = known.get(server.name), (folders or {}).get(server.name)
        link = linked.get(server.source.path)
        if not origin or not server.client or (link and server.key in link.hashes):
            return False
        return server.client not in origin.clients or folder not in (None, server.folder)

    for server in filter(is_anothers, servers):
        earlier = seen[server.source.path].get(server.key or "")
        if earlier and earlier.source == os.path.realpath(file) and earlier.server in present:
            server.name = earlier.server
    found = groups.find(
        paths, present, [each for each in servers if not each.linked_name], folders=folders, origins=known
    )
    apart = {id(server) for server in servers if not force and is_anothers(server)}
    if folders is not None:
        variants.name_apart(found, present, only=_named_for_their_clients(found, apart))
    joined: dict[str, dict[str, Any]] = {}
    for each in found:
        entry = each.entry if each.members else {}
        for server in each.members:
            if each.present and server.name == each.name:
                is_unlinked = bool(server.client) and not linked[server.source.path]
                if not force and _join_namesake(server, each, is_unlinked):
                    joined[each.name] = entry
            elif not each.present or server.name not in present or id(server) in apart:
                server.is_merged = server.name != each.name and bool(each.present or len(each.members) > 1)
                server.name, server.entry = each.name, entry
                joined |= {each.name: entry} if each.present else {}
    return joined


def _named_for_their_clients(found: Sequence[Group], apart: set[int]) -> list[Group]:
    """The new servers whose name another client's has. Any other clash is a conflict, or gets a number."""
    new = [each for each in found if not each.present and all(member.client for member in each.members)]
    present = {each.name for each in found if each.present}
    clients: dict[str, set[str | None]] = {}
    for each in new:
        clients.setdefault(each.name, set()).add(each.members[0].client)
    return [
        each
        for each in new
        if (
            all(id(member) in apart for member in each.members if member.name == each.name)
            if each.name in present
            else len(clients[each.name]) > 1
        )
    ]


def _join_namesake(server: ImportedServer, group: Group, is_unlinked: bool) -> bool:
    """Its other settings are compared as usual. Returns whether it brings its client's filters or switch."""
    assert group.present
    ours, theirs = group.present.entry, server.entry
    taken, is_joined = [*import_merge.TARGET_KEYS], False
    # In a linked client, another filter or switch is an edit, and so a conflict. In any other it is its own.
    if is_unlinked:
        if any(set(theirs.get(key, ())) != getattr(group.present, key) for key in restrictions.FILTERS):
            taken, is_joined = [*taken, *restrictions.FILTERS], True
        if server.is_off == group.present.enabled and {*group.origin.clients} - {server.client}:
            taken, is_joined = [*taken, "disabled"], True
    server.entry = {key: theirs[key] for key in theirs if key not in taken}
    server.entry |= {key: ours[key] for key in taken if key in ours}
    return is_joined
