"""Which servers a linked client gets, and with which filters."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from mcpctl.base.paths import Paths, display_path
from mcpctl.config import origins
from mcpctl.config.editing import entry_keys, same_server
from mcpctl.config.model import Server
from mcpctl.config.origins import Origin
from mcpctl.services.sync import links
from mcpctl.services.sync.links import Link


class Audience:
    def __init__(self, paths: Paths, link: Link, source: str, servers: Mapping[str, Server]) -> None:
        """`source` is the real path of the file that has `servers`."""
        known = {} if link.is_project else origins.read(paths, source)
        self._origins = {name: each for name, each in known.items() if name in servers}
        self._folders = {} if link.is_project else links.project_servers(paths, source)
        # By program and by name, the servers that came from this client.
        self._own: dict[tuple[str, str], list[str]] = defaultdict(list)
        for name, origin in self._origins.items():
            if link.client in origin.clients and name not in self._folders and not servers[name].problem:
                for mark in _marks(servers[name], origin):
                    self._own[mark].append(name)

    def with_projects(self, link: Link) -> Link:
        """An entry that was imported from one project's block goes back there."""
        choices = dict(link.choices)
        for ours, origin in self._origins.items():
            if origin.project_key and link.client == links.WITH_PROJECTS and not link.choice(ours).project:
                theirs, folder = entry_keys.split(origin.project_key)
                name = None if theirs == ours else theirs
                choices[ours] = replace(link.choice(ours), name=name, project=folder)
        return replace(link, choices=choices)

    def seen(self, server: Server, link: Link) -> Server:
        origin = self._origins.get(server.name)
        return origin.for_client(server, link.client) if origin else server

    def withheld(self, server: Server, link: Link) -> str | None:
        """Why the client does not get it: a phrase that follows "as"."""
        choice, origin = link.choice(server.name), self._origins.get(server.name, Origin())
        if link.client in origin.off and not choice.on:
            return f"it is off in {link.client}"
        why = switched_off(server, link)
        if why or choice.on or choice.project or link.client in origin.clients:
            return why
        if folder := self._folders.get(server.name):
            return f"it belongs to {links.WITH_PROJECTS}'s project {display_path(Path(folder))}"
        is_new_here = origin.clients and not server.problem and link.key_of(server.name) not in link.hashes
        for mark in _marks(server, origin) if is_new_here else ():
            if own := self._own.get(mark):
                return f'{link.client} has "{own[0]}" in its place'
        return None


def _marks(server: Server, origin: Origin) -> list[tuple[str, str]]:
    return [("software", same_server.software(server.entry)), *(("name", name) for name in origin.names)]


def switched_off(server: Server, link: Link) -> str | None:
    """As `Audience.withheld`, by the link's switches and tags alone."""
    choice = link.choice(server.name)
    if choice.off:
        return f"it is off in {link.client}"
    # A fault may hide its tags.
    if not choice.on and not server.problem and not server.matches(link.tags):
        return f"it lacks the tag {' or '.join(link.tags)}"
    return None
