"""`serve --qoder`: the Qoder CLI as an MCP server."""

from mcpctl.base.paths import Paths
from mcpctl.builtin_servers.qoder import settings
from mcpctl.builtin_servers.qoder.definitions import DEFINITIONS, INSTRUCTIONS
from mcpctl.builtin_servers.qoder.tools import QoderTools
from mcpctl.serving import static_server

NAME = "qodercli-mcp"


def serve(paths: Paths) -> None:
    tools = QoderTools(settings.load(), paths.workspace)
    static_server.serve(
        NAME, DEFINITIONS, lambda name, given, _: tools.call(name, given), instructions=INSTRUCTIONS
    )
