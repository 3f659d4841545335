"""Saying that linked clients are behind. Without a link, this imports none of the dialects."""

from mcpctl.base import hints
from mcpctl.base.paths import Paths
from mcpctl.services.sync import links


def behind(paths: Paths, *, project: bool) -> list[str]:
    if paths.only_server_file or not links.clients(paths, project=project):
        return []
    from mcpctl.services.sync import sync_clients

    return sync_clients.behind(paths, project=project)


def sentence(paths: Paths, *, project: bool) -> str | None:
    if not (names := behind(paths, project=project)):
        return None
    who = ", ".join(names) if len(names) <= 3 else f"{len(names)} linked clients"
    line = hints.command("sync", *hints.flags(project=project))
    return f"{who} {'is' if len(names) == 1 else 'are'} behind: run {line}."
