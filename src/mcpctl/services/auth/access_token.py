"""`token`, and the check that a server would use a login at all."""

from mcpctl.base import urls
from mcpctl.client.auth import credentials
from mcpctl.client.auth.challenge import login_needed
from mcpctl.client.auth.credentials import Endpoint
from mcpctl.client.auth.token_source import TokenSource
from mcpctl.config.model import Config, Server
from mcpctl.config.schema import BEARER_KEY
from mcpctl.config.secrets import stored_secrets
from mcpctl.config.transport_settings import Remote
from mcpctl.errors import Code, McpctlError


def require_remote(server: Server) -> Remote:
    if not isinstance(server.transport, Remote):
        message = f'"{server.name}" is a local server, which has no login'
        raise McpctlError(Code.NOT_REMOTE, message, 'give it its credentials through "env"')
    return server.transport


async def oauth_endpoint(config: Config, server: Server) -> tuple[Server, Endpoint]:
    """The server with its stored secrets unlocked, and its endpoint."""
    remote = require_remote(server)
    server.require_valid()
    if (source := credentials.auth_source(server)) != "oauth":
        what = credentials.describe(remote, source)
        message = f'"{server.name}" is set to send {what}, which wins over any login'
        raise McpctlError(Code.AUTH_SHADOWED, message, f"to use OAuth, run {_unset_command(server, source)}")
    server = await stored_secrets.unlock(server)
    endpoint = credentials.endpoint(server, config.paths)
    credentials.require_encryption(server, urls.parse(endpoint.url))
    return server, endpoint


def _unset_command(server: Server, source: credentials.AuthSource) -> str:
    if source == "url":
        return f"{server.set_command('url=URL')} with no user or password in the URL"
    keys = [
        f"{key}.{name}"
        for key in ("headers", "env_headers", "env_http_headers")
        for name in server.entry.get(key) or ()
        if name.lower() == "authorization"
    ]
    keys += [BEARER_KEY] if server.remote.bearer else []
    return server.set_command(*(word for key in keys for word in ("--unset", key)))


async def fresh_token(config: Config, server: Server) -> str:
    source = await TokenSource.of(config, *await oauth_endpoint(config, server))
    if not source or not (token := await source.current()):
        raise login_needed(server.name)
    return token
