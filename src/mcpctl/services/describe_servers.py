"""A server as `list` and `get` describe it: from files alone, and with secrets masked unless asked for."""

from typing import Any

from mcpctl import masking
from mcpctl.base.frozen import frozen
from mcpctl.base.paths import Paths
from mcpctl.base.text import command_line
from mcpctl.config.model import Server
from mcpctl.config.transport_settings import Remote, Stdio


@frozen
class Summary:
    server: Server
    target: str
    auth: str | None
    shows_secrets: bool

    @property
    def entry(self) -> Any:
        return self.server.entry if self.shows_secrets else masking.mask_setting(self.server.entry)


def summarise(server: Server, paths: Paths, *, show_secrets: bool = False) -> Summary:
    def masked(setting: Any) -> Any:
        return setting if show_secrets or not server.secrets else masking.mask_setting(setting)

    transport = server.transport
    if isinstance(transport, Stdio):
        target = command_line(masked([transport.command, *transport.args])) if transport.command else ""
        return Summary(server, target, None, show_secrets)
    return Summary(server, masked(transport.url), _auth(server, transport, paths), show_secrets)


def _auth(server: Server, remote: Remote, paths: Paths) -> str | None:
    from mcpctl.client.auth import credentials

    if (source := credentials.auth_source(server)) != "oauth":
        return source
    if grant := remote.oauth.grant:
        return grant.replace("_", "-")
    if credentials.stored_login(server, paths):
        return "oauth"
    # With no OAuth settings, only connecting would show whether the server needs a login.
    return "not-logged-in" if remote.oauth or remote.scopes or remote.oauth_resource else None
