"""`serve --whalecode`: an MCP server that hands tasks to a running Codewhale."""

import itertools
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext

from mcpctl import __version__, redact
from mcpctl.errors import McpctlError, did_you_mean
from mcpctl.paths import Places
from mcpctl.servers.hosting import host
from mcpctl.servers.whalecode import transport, windows
from mcpctl.servers.whalecode.definitions import DEFINITIONS, INSTRUCTIONS
from mcpctl.servers.whalecode.runtime import RuntimeApi
from mcpctl.servers.whalecode.tools import WhalecodeTools
from mcpctl.text import printable

NAME = "whalecode"


def serve(places: Places) -> None:
    """Block until the client leaves."""
    try:
        windows.load(places)
    except McpctlError as error:
        # Each call reads the file again, so it can be mended without a restart.
        print(f"warning: {printable(redact.mask(error.describe()))}", file=sys.stderr, flush=True)

    host(_build(places))


def _build(places: Places) -> Server[WhalecodeTools]:
    @asynccontextmanager
    async def lifespan(_server: object) -> AsyncIterator[WhalecodeTools]:
        async with transport.new_client() as client:
            yield WhalecodeTools(places, partial(RuntimeApi, client))

    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[types.Tool.model_validate(d) for d in DEFINITIONS.values()])

    async def call_tool(
        context: ServerRequestContext[WhalecodeTools], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in DEFINITIONS:
            hint = did_you_mean(params.name, DEFINITIONS) or f"the tools are {', '.join(DEFINITIONS)}"
            raise MCPError(types.INVALID_PARAMS, printable(f'there is no tool "{params.name}"; {hint}'))
        steps = itertools.count(1)

        async def progress(message: str) -> None:
            await context.session.report_progress(next(steps), None, message)

        result = await context.lifespan_context.call(params.name, params.arguments or {}, progress)
        return types.CallToolResult.model_validate(result)

    return Server(
        NAME,
        version=__version__,
        instructions=INSTRUCTIONS,
        lifespan=lifespan,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
