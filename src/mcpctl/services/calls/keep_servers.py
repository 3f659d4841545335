"""Keeping servers running between commands, and stopping them."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from mcpctl.base import hints
from mcpctl.base.paths import Paths, ServerId
from mcpctl.client.daemon import control, records
from mcpctl.client.daemon.records import Record
from mcpctl.config.load import load, main_file, read_file
from mcpctl.config.model import Config, Server
from mcpctl.config.transport_settings import Stdio
from mcpctl.errors import Code, McpctlError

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
    """Each server is stopped in every folder where it is kept."""
    meant = {_meant(paths, name) for name in names}
    return control.stop_where(paths, lambda record: record.label == records.label() and record.id in meant)


def kept_as(paths: Paths, name: str) -> list[Record]:
    """The running daemons of this name and the current label, from any file."""
    named = (each for each in records.every(paths) if (each.server, each.label) == (name, records.label()))
    return list(filter(control.is_running, named))


def _meant(paths: Paths, name: str) -> ServerId:
    """A kept server can be stopped even if its file is broken, untrusted, or another project's."""
    kept = {record.id for record in kept_as(paths, name)}
    try:
        return load(paths).server(name).id
    except McpctlError as error:
        own = ServerId.of(main_file(paths), name)
        projects = ServerId.of(paths.project_file, name)
        if paths.chosen_file:
            kept &= {own if paths.chosen_file == "user" else projects}
        elif error.code is Code.AMBIGUOUS_SERVER:
            kept &= set() if own in kept else {projects}
        elif projects in kept:
            return projects
        if not kept:
            raise
    if len(kept) > 1:
        message = (
            f'several files have a kept server "{name}": {", ".join(sorted(each.file for each in kept))}'
        )
        hint = f"run this in the project that you mean, or run {hints.command('stop', '--all')}"
        raise McpctlError(Code.AMBIGUOUS_SERVER, message, hint)
    return kept.pop()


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


def stop_dropped(paths: Paths, changed: Sequence[Path]) -> None:
    """Stop the servers that these files no longer have, or have disabled."""
    real = {os.path.realpath(file) for file in changed}

    def is_dropped(record: Record) -> bool:
        with suppress(McpctlError):
            if record.file in real:
                server = read_file(Path(record.file), "user", must_exist=False).servers.get(record.server)
                return not (server and server.enabled)
        return False

    control.stop_where(paths, is_dropped)
