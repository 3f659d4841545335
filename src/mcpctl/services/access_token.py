"""`token`, and the check that a server would use a login at all."""

from mcpctl.client.auth import credentials
from mcpctl.client.auth.challenge import login_needed
from mcpctl.client.auth.credentials import Endpoint
from mcpctl.client.auth.token_source import TokenSource
from mcpctl.config.model import Config, Remote, Server
from mcpctl.errors import McpctlError


def require_remote(server: Server) -> Remote:
    if not isinstance(server.transport, Remote):
        message = f'"{server.name}" is a local server, which has no login'
        raise McpctlError("not-remote", message, 'give it its credentials through "env"')
    return server.transport


def oauth_endpoint(config: Config, server: Server) -> Endpoint:
    remote = require_remote(server)
    server.require_valid()
    if (source := credentials.auth_source(remote)) != "oauth":
        what = credentials.describe(remote, source)
        message = f'"{server.name}" is set to send {what}, which wins over any login'
        raise McpctlError("auth-shadowed", message, "remove that setting to use OAuth")
    return credentials.endpoint(server, config.paths)


async def fresh_token(config: Config, server: Server) -> str:
    source = await TokenSource.of(config, server, oauth_endpoint(config, server))
    if not source or not (token := await source.current()):
        raise login_needed(server.name)
    return token
