"""`serve --whalecode`: an MCP server that hands tasks to a running Codewhale."""

import sys
from functools import partial

from mcpctl import masking
from mcpctl.base.paths import Paths
from mcpctl.base.text import printable
from mcpctl.builtin_servers.whalecode import open_windows, transport
from mcpctl.builtin_servers.whalecode.definitions import DEFINITIONS, INSTRUCTIONS
from mcpctl.builtin_servers.whalecode.runtime_api import RuntimeApi
from mcpctl.builtin_servers.whalecode.tools import WhalecodeTools
from mcpctl.errors import McpctlError
from mcpctl.serving import static_server

NAME = "whalecode"


def serve(paths: Paths) -> None:
    """Block until the client leaves."""
    try:
        open_windows.load(paths)
    except McpctlError as error:
        # Each call reads the file again, so it can be repaired without a restart.
        print(f"warning: {printable(masking.mask(error.describe()))}", file=sys.stderr, flush=True)
    client = transport.new_client()
    tools = WhalecodeTools(paths, partial(RuntimeApi, client))
    static_server.serve(NAME, DEFINITIONS, tools.call, instructions=INSTRUCTIONS, lifespan=client)
