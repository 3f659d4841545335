"""Keeping a name from coming to mean another server while a client is connected."""

from dataclasses import replace
from pathlib import Path

from mcpctl.base import hints
from mcpctl.base.paths import display_path
from mcpctl.config.model import Config, Server
from mcpctl.errors import Code, McpctlError
from mcpctl.services.calls.config_changes import connection_key


class FilePins:
    """For the gateway. A pull or another branch can make the project's server hide the user's, or uncover it."""

    def __init__(self) -> None:
        self._files: dict[str, Path] = {}

    def held(self, server: Server) -> Server:
        """The server, refused if its name was served from another file."""
        if server.refusal or not server.enabled:
            return server
        if (first := self._files.setdefault(server.name, server.origin.path)) == server.origin.path:
            return server
        cause = f"it was the server in {display_path(first)}, and would now be that in "
        cause += display_path(server.origin.path)
        hint = "to use that one, restart the gateway in the client"
        return replace(server, refusal=server.finding("error", Code.AMBIGUOUS_SERVER, cause, hint))


class RenameWatch:
    """For the proxy. Its client keeps its name for a renamed server, while another may take the one in the list."""

    def __init__(self, name: str) -> None:
        self._name = name
        # The new name, and the server's `connection_key` from before.
        self._renamed: tuple[str, object] | None = None
        self._key: object = None
        self._servers: dict[str, Server] = {}

    def note(self, config: Config) -> None:
        """Call this after each load."""
        was, now = self._servers.get(self._name), config.servers.get(self._name)
        key = now and connection_key(config, now)
        if self._renamed:
            self._renamed = None if key == self._renamed[1] else self._renamed
        elif was and key != self._key:
            had = {name for name, each in self._servers.items() if each.transport == was.transport}
            for name, each in config.servers.items():
                if name not in had and each.transport == was.transport:
                    self._renamed = name, self._key
        self._servers, self._key = dict(config.servers), key

    def require_unrenamed(self) -> None:
        if self._renamed:
            new = self._renamed[0]
            hint = f"restart it in the client, whose entry must run {hints.command('proxy', new)}"
            raise McpctlError(Code.UNKNOWN_SERVER, f'it has been renamed to "{new}"', hint)
