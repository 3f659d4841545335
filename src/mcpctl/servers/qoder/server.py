"""`serve --qoder`: the Qoder CLI as an MCP server."""

from mcpctl.base.paths import Paths
from mcpctl.servers import static_server
from mcpctl.servers.qoder import settings
from mcpctl.servers.qoder.definitions import DEFINITIONS, INSTRUCTIONS
from mcpctl.servers.qoder.tools import QoderTools

NAME = "qodercli-mcp"


def serve(paths: Paths) -> None:
    tools = QoderTools(settings.load(), paths.workspace)
    static_server.serve(
        NAME, DEFINITIONS, lambda name, given, _: tools.call(name, given), instructions=INSTRUCTIONS
    )
