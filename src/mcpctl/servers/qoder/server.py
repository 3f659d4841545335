"""`serve --qoder`: the Qoder CLI as an MCP server."""

from mcpctl.base.paths import Places
from mcpctl.servers import static_server
from mcpctl.servers.qoder import settings
from mcpctl.servers.qoder.definitions import DEFINITIONS, INSTRUCTIONS
from mcpctl.servers.qoder.tools import QoderTools

NAME = "qodercli-mcp"


def serve(places: Places) -> None:
    tools = QoderTools(settings.load(), places.workspace)
    static_server.serve(
        NAME, DEFINITIONS, lambda name, given, _: tools.call(name, given), instructions=INSTRUCTIONS
    )
