"""The Qoder tools on stdio."""

from mcp import MCPError, types
from mcp.server import Server

from mcpctl import __version__
from mcpctl.errors import did_you_mean
from mcpctl.paths import Places
from mcpctl.servers.hosting import host
from mcpctl.servers.qoder import settings
from mcpctl.servers.qoder.definitions import DEFINITIONS, INSTRUCTIONS
from mcpctl.servers.qoder.tools import QoderTools
from mcpctl.text import printable

NAME = "qodercli-mcp"


def serve(places: Places) -> None:
    tools = QoderTools(settings.load(), places.workspace)
    listed = [types.Tool.model_validate({"name": name, **tool}) for name, tool in DEFINITIONS.items()]

    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listed)

    async def call_tool(_context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name not in DEFINITIONS:
            hint = did_you_mean(params.name, DEFINITIONS) or f"there are {', '.join(DEFINITIONS)}"
            raise MCPError(types.INVALID_PARAMS, printable(f'there is no tool "{params.name}"; {hint}'))
        return types.CallToolResult.model_validate(await tools.call(params.name, params.arguments or {}))

    host(
        Server(
            NAME,
            version=__version__,
            instructions=INSTRUCTIONS,
            on_list_tools=list_tools,
            on_call_tool=call_tool,
        )
    )
