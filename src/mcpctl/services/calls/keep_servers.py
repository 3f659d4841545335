"""Keeping servers running between commands, and stopping them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from mcpctl.base.paths import Paths
from mcpctl.client.daemon import control, records
from mcpctl.client.daemon.records import Record
from mcpctl.config.load import load
from mcpctl.config.model import Config, Server, Stdio
from mcpctl.errors import McpctlError

if TYPE_CHECKING:
    from mcpctl.client.daemon.starting import Started

_BROWSER_PACKAGE = r"playwright|puppeteer|chrome-devtools|browsermcp|browser-use|browserbase|selenium"


async def start(
    config: Config, servers: Sequence[Server], idle: float | None
) -> "list[Started | McpctlError]":
    from mcpctl.client import connect_many
    from mcpctl.client.daemon import starting

    async def start_one(server: Server) -> "Started | McpctlError":
        try:
            return await starting.start(config, server, idle)
        except McpctlError as error:
            return error

    return await connect_many.for_each(servers, start_one)


def stop_all(paths: Paths) -> list[Record]:
    """With a label, only the servers of that label, so that one agent cannot stop another's."""
    return control.stop_where(paths, lambda record: records.label() in ("", record.label))


def stop(paths: Paths, names: Sequence[str]) -> list[Record]:
    """A name that is not configured here still stops a kept server, such as one of another project."""
    kept = [record for record in records.every(paths) if record.label == records.label()]
    for name in set(names) - {record.server for record in kept}:
        load(paths).server(name)
    meant = []
    for name in names:
        named = [record for record in kept if record.server == name]
        with suppress(McpctlError):
            server = load(paths).server(name)
            meant += [record for record in named if record.is_for(server)]
            continue
        meant += named
    return control.stop_where(paths, meant.__contains__)


def is_browser(server: Server) -> bool:
    """Such a server is of little use unless it keeps its page from one call to the next."""
    stdio = server.transport
    if not isinstance(stdio, Stdio):
        return False
    # Only the end of a path names the program. Its start may be any project's folder.
    names = (
        word.rpartition("node_modules")[2] if "node_modules" in word else _last_part(word)
        for word in (stdio.command, *stdio.args)
    )
    return any(re.search(_BROWSER_PACKAGE, name) for name in names)


def _last_part(word: str) -> str:
    return word if word.startswith("@") else re.split(r"[/\\]", word)[-1]
