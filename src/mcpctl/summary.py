"""A server as `list` and `get` describe it: from files alone, and with secrets masked unless asked for."""

from dataclasses import dataclass
from typing import Any

from mcpctl import credentials, redact
from mcpctl.config.model import Server, Stdio
from mcpctl.text import command_line


@dataclass(frozen=True)
class Summary:
    server: Server
    target: str
    auth: str | None
    entry: Any


def summarise(server: Server, *, show_secrets: bool = False) -> Summary:
    def shown(setting: Any) -> Any:
        return setting if show_secrets else redact.mask_setting(setting)

    transport = server.transport
    if isinstance(transport, Stdio):
        target = command_line(shown([transport.command, *transport.args])) if transport.command else ""
        return Summary(server, target, None, shown(server.entry))
    source = credentials.auth_source(transport)
    return Summary(server, shown(transport.url), None if source == "oauth" else source, shown(server.entry))
