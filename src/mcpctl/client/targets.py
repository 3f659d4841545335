"""What a server's entry comes to on this machine, known without starting or contacting it."""

import json

from mcpctl.base import files, redact, urls
from mcpctl.client import cache
from mcpctl.client.auth import credentials
from mcpctl.client.auth.credentials import Endpoint
from mcpctl.client.catalog import Tool, tool_fault
from mcpctl.client.status import Status, disabled_error
from mcpctl.config import launch
from mcpctl.config.launch import Launch
from mcpctl.config.model import Config, Remote, Server, Stdio
from mcpctl.errors import McpctlError


def resolve(config: Config, server: Server) -> Launch | Endpoint:
    if not server.enabled:
        raise disabled_error(server)
    server.require_sound()
    if isinstance(server.transport, Stdio):
        return launch.prepare(server, server.transport, config.paths.workspace)
    from mcpctl.policy import network

    endpoint = credentials.endpoint(server, config.paths)
    network.check(config.settings, urls.parse(endpoint.url).hostname or "")
    return endpoint


def fingerprint(server: Server, target: Launch | Endpoint) -> str:
    """Changes with the definition and with the credentials, either of which can change the tools."""
    if isinstance(target, Endpoint):
        assert isinstance(server.transport, Remote)
        oauth = [target.login and target.login.id, server.transport.oauth, server.transport.scopes]
        return files.digest(json.dumps([target.url, target.headers, server.transport_name, oauth]))
    assert isinstance(server.transport, Stdio)
    own_env = {name: target.env[name] for name in server.transport.env}
    return files.digest(json.dumps([target.argv, own_env, server.transport.cwd and str(target.cwd)]))


def remembered(config: Config, server: Server) -> Status:
    """The tools of the last connection, if the server is still defined as it was then."""
    try:
        key = fingerprint(server, resolve(config, server))
    except McpctlError as error:
        return Status.failed(server, error)
    entry = cache.read(config.paths, server)
    if entry is None or entry.fingerprint != key:
        absent = McpctlError("not-cached", "no tools are cached for it as it is now", "connect to it once")
        return Status(server, "not-started", server.transport_name, error=absent)
    tools = tuple(
        Tool(server.name, tool)
        for tool in entry.tools
        if tool_fault(tool, entry.protocol) is None and redact.MASK not in tool["name"]
    )
    return Status(server, "not-started", entry.transport, entry.protocol, tools, note="from the cache")
