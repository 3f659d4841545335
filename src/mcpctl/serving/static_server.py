"""An MCP server whose tools never change."""

import itertools
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext

from mcpctl import __version__
from mcpctl.base.text import Json, printable
from mcpctl.errors import did_you_mean
from mcpctl.serving.sdk_host import host
from mcpctl.tools.tool_json import Progress


def serve(
    name: str,
    definitions: Mapping[str, Json],
    call: Callable[[str, Json, Progress], Awaitable[Json]],
    *,
    instructions: str | None = None,
    lifespan: AbstractAsyncContextManager[Any] | None = None,
    refusals: Mapping[str, tuple[int, str]] | None = None,
) -> None:
    """Block until the client disconnects. `refusals` has the JSON-RPC error for each disabled tool."""
    listed = [types.Tool.model_validate({"name": key, **tool}) for key, tool in definitions.items()]

    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listed)

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if refusals and params.name in refusals:
            raise MCPError(*refusals[params.name])
        if params.name not in definitions:
            hint = did_you_mean(params.name, definitions) or f"the tools are {', '.join(definitions)}"
            raise MCPError(types.INVALID_PARAMS, printable(f'there is no tool "{params.name}"; {hint}'))
        steps = itertools.count(1)

        async def progress(message: str) -> None:
            await context.session.report_progress(next(steps), None, message)

        return types.CallToolResult.model_validate(await call(params.name, params.arguments or {}, progress))

    host(
        Server(
            name,
            version=__version__,
            instructions=instructions,
            lifespan=lambda _server: lifespan or nullcontext(),
            on_list_tools=list_tools,
            on_call_tool=call_tool,
        )
    )
