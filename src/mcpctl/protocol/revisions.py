"""MCP's revisions, and how a client presents itself in each."""

from typing import NamedTuple

from mcpctl import __version__
from mcpctl.base.text import Json

# This revision has no `initialize`: each request says who sends it.
MODERN = "2026-07-28"
HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")

DISCOVER, INITIALIZE, LISTEN = "server/discover", "initialize", "subscriptions/listen"

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
CLIENT_INFO_KEY = "io.modelcontextprotocol/clientInfo"
CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
SERVER_INFO_KEY = "io.modelcontextprotocol/serverInfo"
LOG_LEVEL_KEY = "io.modelcontextprotocol/logLevel"
SUBSCRIPTION_KEY = "io.modelcontextprotocol/subscriptionId"
TASKS_EXTENSION = "io.modelcontextprotocol/tasks"


class ClientInfo(NamedTuple):
    """How a client presents itself to a server."""

    # The revision to try first.
    version: str
    capabilities: Json
    info: Json

    @property
    def modern_meta(self) -> Json:
        """mcpctl waits for a task itself, also on behalf of an older client."""
        capabilities = {key: value for key, value in self.capabilities.items() if key != "tasks"}
        declared = capabilities.get("extensions")
        capabilities["extensions"] = {TASKS_EXTENSION: {}} | (declared if isinstance(declared, dict) else {})
        return {VERSION_KEY: MODERN, CLIENT_INFO_KEY: self.info, CAPABILITIES_KEY: capabilities}


# The same for listing and for calling, because some servers list tools by what the client can do.
OWN_CLIENT_INFO = ClientInfo(
    MODERN, {"elicitation": {"form": {}, "url": {}}}, {"name": "mcpctl", "version": __version__}
)
