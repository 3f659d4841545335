"""The entries in a client's file that run mcpctl, and what a gateway among them does to a link."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from mcpctl.base import hints
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.dialects.import_entry import read_entry
from mcpctl.config.editing import client_file
from mcpctl.config.launch import runs_mcpctl
from mcpctl.config.model import Server
from mcpctl.config.transport_settings import Stdio
from mcpctl.errors import Code, Diagnostic, Location
from mcpctl.services.sync.links import Link


def mcpctl_words(entry: Any, dialect: Dialect) -> list[str]:
    """The arguments with which the entry runs mcpctl, if it does."""
    ours = read_entry("", (), entry, dialect).entry
    if not isinstance(ours, dict) or not isinstance(ours.get("command"), str):
        return []
    args = ours.get("args")
    return runs_mcpctl.arguments(
        Stdio(ours["command"], tuple(map(str, args)) if isinstance(args, list) else ())
    )


def gateway_overlaps(
    entries: Mapping[str, Any], dialect: Dialect, link: Link, servers: Mapping[str, Server]
) -> Iterator[Diagnostic]:
    for key, entry in entries.items():
        # The first test spares a sync the reading of every entry.
        if "--gateway" not in str(entry) or client_file.off_switch(entry, dialect):
            continue
        words = [part for word in mcpctl_words(entry, dialect) for part in word.split("=", 1)]
        if "--gateway" not in words or "--config" in words:
            continue
        tags = [value for option, value in pairwise(words) if option == "--tag"]
        yield from overlap(key, link, (each for each in servers.values() if each.matches(tags)))


def overlap(key: str, link: Link, servers: Iterable[Server]) -> Iterator[Diagnostic]:
    """A gateway knows nothing of the link, so it repeats its servers and serves those that are off in it."""
    served = [server.name for server in servers if server.enabled]
    off = [name for name in served if link.choice(name).off]
    twice = [name for name in served if link.key_of(name) in link.hashes and name not in off]
    effects = [f"gets each tool of {_some(twice)} twice"] if twice else []
    effects += [f"still gets {_some(off)}, though turned off for it"] if off else []
    if effects:
        forget = hints.command("sync", link.client, "--forget", *hints.flags(project=link.is_project))
        message = f'with the gateway "{key}", {link.client} {", and ".join(effects)}'
        hint = f'remove "{key}" there; or run {forget}, and remove the synced entries'
        yield Diagnostic("warning", Code.STILL_ACTIVE, message, hint, key, Location(Path(link.file)))


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:10]) + (", …" if len(names) > 10 else "")
