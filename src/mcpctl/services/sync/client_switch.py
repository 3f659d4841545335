"""Turning servers on or off in one linked client. The next sync changes its file."""

from collections.abc import Sequence
from dataclasses import replace

from mcpctl.base import hints
from mcpctl.base.paths import Paths
from mcpctl.config.model import Server
from mcpctl.errors import Code, Diagnostic, UsageError
from mcpctl.services.sync import links, source, sync_clients
from mcpctl.services.sync.audience import Audience


def switch(paths: Paths, servers: Sequence[Server], clients: Sequence[str], *, on: bool) -> list[Diagnostic]:
    """Returns a warning for each server that stays off all the same."""
    if paths.only_server_file:
        raise UsageError("clients follow only your own server file, or the project's", "leave out --config")
    with links.locked(paths):
        for project in sorted({server.origin.scope == "project" for server in servers}):
            chosen = [server for server in servers if (server.origin.scope == "project") == project]
            for dialect in sync_clients.named(clients, project=project):
                _switch(paths, chosen, dialect.name, on=on, project=project)
    return [
        Diagnostic(
            "warning",
            Code.DISABLED,
            f'server "{server.name}" is still disabled for every client',
            f"turn it on with {server.command('enable')}",
            server.name,
        )
        for server in servers
        if on and not server.enabled
    ]


def _switch(paths: Paths, servers: Sequence[Server], client: str, *, on: bool, project: bool) -> None:
    if client not in links.clients(paths, project=project):
        line = hints.command("sync", client, *hints.flags(project=project))
        raise UsageError(f"{client} is not linked{' to this project' * project}", f"link it with {line}")
    link = links.read(paths, client, project=project)
    file = source.read(paths, project=project)
    audience = Audience(paths, link, file.real_path, file.file.servers)
    link = audience.with_projects(link)
    for server in servers:
        choice = link.choices[server.name] = replace(link.choice(server.name), off=not on, on=False)
        if on and audience.withheld(server, replace(link, hashes={})):
            link.choices[server.name] = replace(choice, on=True)
    links.write(paths, link)
