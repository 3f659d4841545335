"""`serve --whalecode`: an MCP server that hands tasks to a running Codewhale."""

import sys
from functools import partial

from mcpctl.base import redact
from mcpctl.base.paths import Paths
from mcpctl.base.text import printable
from mcpctl.errors import McpctlError
from mcpctl.servers import static_server
from mcpctl.servers.whalecode import transport, windows
from mcpctl.servers.whalecode.definitions import DEFINITIONS, INSTRUCTIONS
from mcpctl.servers.whalecode.runtime_api import RuntimeApi
from mcpctl.servers.whalecode.tools import WhalecodeTools

NAME = "whalecode"


def serve(paths: Paths) -> None:
    """Block until the client leaves."""
    try:
        windows.load(paths)
    except McpctlError as error:
        # Each call reads the file again, so it can be mended without a restart.
        print(f"warning: {printable(redact.mask(error.describe()))}", file=sys.stderr, flush=True)
    client = transport.new_client()
    tools = WhalecodeTools(paths, partial(RuntimeApi, client))
    static_server.serve(NAME, DEFINITIONS, tools.call, instructions=INSTRUCTIONS, lifespan=client)
