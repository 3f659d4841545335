"""The checks of a server that start nothing and contact nobody."""

from collections.abc import Iterator
from pathlib import Path

from mcpctl import redact
from mcpctl.config import launch
from mcpctl.config.edit import is_plain_name
from mcpctl.config.model import Server, Stdio
from mcpctl.errors import Diagnostic, McpctlError


def check_server(server: Server, workspace: Path) -> Iterator[Diagnostic]:
    if not is_plain_name(server.name):
        message = f'model APIs refuse tool names that hold "{server.name}"'
        hint = "use only letters, digits, - and _"
        yield Diagnostic("warning", "server-name", message, hint, server.name, server.origin.locate())
    for path in dict(redact.find_in_setting(server.entry)):
        message = f'a secret is written out in "{path[0]}" of server "{server.name}"'
        hint = "keep it in a variable and refer to that"
        yield Diagnostic("warning", "literal-secret", message, hint, server.name, server.origin.locate(*path))
    if isinstance(server.transport, Stdio) and server.enabled and not server.problem:
        try:
            launch.prepare(server, server.transport, workspace)
        except McpctlError as error:
            yield Diagnostic(
                "warning", error.code, error.message, error.hint, server.name, server.origin.locate()
            )
