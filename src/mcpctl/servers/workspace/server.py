"""`serve --mcp`: the workspace tools as an MCP server."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mcpctl import __version__
from mcpctl.client import sdk
from mcpctl.errors import did_you_mean
from mcpctl.paths import Places
from mcpctl.servers.workspace import settings
from mcpctl.servers.workspace.definitions import DEFINITIONS
from mcpctl.servers.workspace.tools import WorkspaceTools
from mcpctl.text import printable

if TYPE_CHECKING:
    from mcp.server import Server

NAME = "codewhale-mcp-server"
APPROVAL_REQUIRED = -32001


def serve(places: Places, protected: Sequence[Path]) -> None:
    """Block until the client leaves. `protected` names the server file and the settings file in use."""
    chosen = settings.load()
    tools = WorkspaceTools(places, [*protected, chosen.path], search_timeout=chosen.search_timeout)
    for notice in filter(None, [*chosen.notices, tools.refusal]):
        print(f"warning: {printable(notice)}", file=sys.stderr, flush=True)

    # The SDK takes a second to import, which a mistake in the settings should not have to wait for.
    sdk.load()
    from mcpctl.servers.hosting import host

    host(_build(chosen, tools))


def _build(chosen: settings.Settings, tools: WorkspaceTools) -> "Server[Any]":
    from mcp import MCPError, types
    from mcp.server import Server

    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[types.Tool.model_validate(DEFINITIONS[n]) for n in chosen.exposed]
        )

    async def call_tool(_context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name in chosen.withheld:
            raise MCPError(APPROVAL_REQUIRED, settings.why_withheld(params.name, chosen.path))
        if params.name not in chosen.exposed:
            hint = did_you_mean(params.name, chosen.exposed) if params.name not in DEFINITIONS else None
            hint = hint or f"expose_tools in {chosen.path} chooses the tools"
            raise MCPError(types.INVALID_PARAMS, printable(f'tool "{params.name}" is not exposed; {hint}'))
        return types.CallToolResult.model_validate(await tools.call(params.name, params.arguments or {}))

    return Server(NAME, version=__version__, on_list_tools=list_tools, on_call_tool=call_tool)
