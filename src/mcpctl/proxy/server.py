"""`proxy`: one configured server on stdio."""

import os

from mcpctl.config.model import Config, Server
from mcpctl.errors import Code, McpctlError
from mcpctl.policy import modes
from mcpctl.proxy.relayed_calls import RelayedCalls
from mcpctl.serving import downstream, recursion_check, stdio_server


def forget_unfilled_variables() -> None:
    """Some clients pass "${KEY}" on as text if KEY is not set. That must not win over the secret store."""
    for name, value in list(os.environ.items()):
        if value in (f"${{{name}}}", f"${{{name}:-}}", f"${{env:{name}}}", f"{{env:{name}}}", f"${name}"):
            del os.environ[name]


async def serve(config: Config, server: Server, mode: modes.Name | None) -> None:
    """Raises McpctlError at the end if the server could never be reached, or has gone."""
    if recursion_check.is_own_ancestor(f"{server.origin.path}\0{server.name}"):
        message = f'the proxy for "{server.name}" has started itself'
        raise McpctlError(Code.GATEWAY_LOOP, message, "that entry must start the server, not `mcpctl proxy`")
    with downstream.on_stdio() as client:
        async with RelayedCalls(config, server, mode, client) as calls:
            failure = await stdio_server.serve(server.name, client, calls)
    if failure:
        raise failure.with_prefix(server.name)
