"""Recording where imported servers came from, so that a sync leaves each client what it had."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from mcpctl.base import files
from mcpctl.base.paths import Paths
from mcpctl.config import load, origins
from mcpctl.config.editing import restrictions
from mcpctl.config.model import Server
from mcpctl.config.origins import ANY_SOURCE, Origin, Spared
from mcpctl.services.sync import links
from mcpctl.services.sync.importing.converting import ImportedServer
from mcpctl.services.sync.links import Link


def note(
    paths: Paths,
    change: files.Change,
    taken: Iterable[tuple[str, ImportedServer]],
    forced: Collection[str] = (),
) -> None:
    """For the user's list. `taken` has our name for each entry. The filters of those in `forced` bind all."""
    members: dict[str, list[ImportedServer]] = defaultdict(list)
    for name, server in taken:
        members[name].append(server)
    if not members:
        return
    before, after = (
        load.parse_file(text, change.path, "user").servers if text else {}
        for text in (change.before, change.after)
    )
    linked = [links.read(paths, client, project=False) for client in links.clients(paths, project=False)]
    linked = [link for link in linked if link.source == os.path.realpath(change.path)]
    known = origins.read(paths, change.path)
    changed = {}
    for name in members.keys() & after.keys():
        old, origin = before.get(name), known.get(name, Origin())
        if name in forced:
            old, origin = after[name], replace(origin, spared={})
        if old or any(each.client for each in members[name]):
            changed[name] = _joined(origin, old, after[name], members[name], linked)
    origins.write(paths, change.path, {n: each for n, each in sorted(changed.items()) if each.clients})


def _joined(
    origin: Origin, old: Server | None, new: Server, members: list[ImportedServer], linked: list[Link]
) -> Origin:
    def until_now(client: str) -> dict[str, Any]:
        seen = old and origin.for_client(old, client)
        return {key: sorted(getattr(seen, key)) for key in restrictions.FILTERS} if seen else {}

    holders = [link.client for link in linked if old and link.key_of(new.name) in link.hashes]
    filters = {
        client: until_now(client) for client in (ANY_SOURCE, *origin.clients, *origin.spared, *holders)
    }
    sources = [each.client for each in members if each.client]
    filters |= dict.fromkeys(sources, filters[ANY_SOURCE])
    for member in members:
        own = member.converted.entry
        # An empty list means no tool to that client, and every tool to us.
        own = new.entry if own.get("enabled_tools") == [] else own
        for client in [member.client] if member.client else filters:
            filters[client] = restrictions.strictest_filters(filters[client], own, empty_is_all=True)
    spared = {
        client: Spared(
            sorted(new.disabled_tools - set(each.get("disabled_tools", ()))),
            sorted(each.get("enabled_tools", ())),
        )
        for client, each in sorted(filters.items())
    }
    is_one_projects = not old and all(each.folder and each.client for each in members)
    # A client's list of servers that are off stays in its file, and needs no record.
    on = {each.client for each in members if not each.is_off or each.converted.is_off_elsewhere}
    off = {*origin.off, *(origin.clients if old and not old.enabled else ()), *sources} - on
    return Origin(
        sorted({*origin.clients, *sources}),
        members[0].key if is_one_projects else origin.project_key,
        allowed := sorted(new.enabled_tools),
        {client: each for client, each in spared.items() if each != Spared([], allowed)},
        sorted(off) if new.enabled else origin.off,
        came_off=not new.enabled and (origin.came_off or not old),
        names=sorted({*origin.names, *(each.original_name for each in members if each.client)}),
    )
