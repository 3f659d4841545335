"""A server that is given on the command line, and is in no file."""

import json
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from mcpctl.base import programs, urls
from mcpctl.base.hints import UNSAVED
from mcpctl.config.entry import read_server
from mcpctl.config.model import Config, Origin, Server
from mcpctl.config.secrets import for_masking
from mcpctl.config.transport_settings import Stdio
from mcpctl.config.variables.expand import Expander
from mcpctl.errors import McpctlError
from mcpctl.formats.jsonc import Document


def in_place_of_all(config: Config, entry: dict[str, Any]) -> Config:
    """The configuration with this as its only server. The secret store is not asked about it."""
    origin = Origin(Document(json.dumps(entry), Path("the command line")), (), "unsaved")
    server, _ = read_server(UNSAVED, entry, origin, config.files[0].timeouts)
    for_masking.remember([server])
    return replace(
        config,
        servers={UNSAVED: with_same_target_servers(server, config)},
        notices=(),
        files=tuple(replace(file, diagnostics=()) for file in config.files),
    )


def with_same_target_servers(server: Server, config: Config) -> Server:
    configured = (each for file in config.files for each in file.servers.values())
    target = _target(server, config)
    return replace(
        server, same_target_servers=tuple(each for each in configured if _target(each, config) == target)
    )


def _target(server: Server, config: Config) -> object:
    """Equal for two spellings of one URL or command line. A query often holds only a key, and does not count."""
    expander, transport = Expander(config.paths.workspace), server.transport
    if isinstance(transport, Stdio):
        command, *args = expander.arguments((transport.command, *transport.args), ())
        program = programs.find(os.path.expanduser(command))
        return [os.path.realpath(program) if program else command, *map(_resolved, args)]
    with suppress(McpctlError):
        parts = urls.parse(expander.arguments((transport.url,), ())[0])
        port = parts.port or {"http": 80, "https": 443}[parts.scheme]
        host = "localhost" if urls.is_loopback(parts.hostname or "") else (parts.hostname or "").rstrip(".")
        return host, port, parts.path.rstrip("/")
    return transport.url


def _resolved(word: str) -> str:
    return os.path.realpath(word) if os.path.exists(word) else word
