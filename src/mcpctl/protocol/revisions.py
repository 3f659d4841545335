"""MCP's revisions, and how a client presents itself in each."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from mcpctl import __version__
from mcpctl.base.text import Json
from mcpctl.protocol import message_shapes

# This revision has no `initialize`: each request says who sends it.
MODERN = "2026-07-28"
HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")

DISCOVER, INITIALIZE, LISTEN = "server/discover", "initialize", "subscriptions/listen"
# For each method that lists: the key of its items.
LIST_KEYS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
CLIENT_INFO_KEY = "io.modelcontextprotocol/clientInfo"
CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
SERVER_INFO_KEY = "io.modelcontextprotocol/serverInfo"
LOG_LEVEL_KEY = "io.modelcontextprotocol/logLevel"
NOTICE_KEY = "mcpctl/notice"
SUBSCRIPTION_KEY = "io.modelcontextprotocol/subscriptionId"
TASKS_EXTENSION = "io.modelcontextprotocol/tasks"


class ClientInfo(NamedTuple):
    """How a client presents itself to a server."""

    # The revision to try first.
    version: str
    capabilities: Json
    info: Json

    @property
    def elicitation_modes(self) -> list[str]:
        if not isinstance(declared := self.capabilities.get("elicitation"), dict):
            return []
        # A capability that names no mode means forms only.
        return [mode for mode in ("form", "url") if mode in declared] or ["form"]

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


def client_info_in(request: Json) -> ClientInfo:
    """How the client presents itself in its first request."""
    params, meta = request["params"], request["params"].get("_meta", {})
    if VERSION_KEY in meta and request["method"] != INITIALIZE:
        version, capabilities, info = (
            MODERN,
            meta.get(CAPABILITIES_KEY),
            meta.get(CLIENT_INFO_KEY),
        )
    else:
        offered, capabilities, info = map(params.get, ("protocolVersion", "capabilities", "clientInfo"))
        version = offered if offered in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[-1]
    return ClientInfo(
        version,
        capabilities if isinstance(capabilities, dict) else {},
        info if isinstance(info, dict) else OWN_CLIENT_INFO.info,
    )


class Handshake(NamedTuple):
    protocol: str
    capabilities: Mapping[str, Any]
    # The server's advice to a model on how to use it.
    instructions: str | None
    # As the server sent it.
    result: Json

    @property
    def announces_tool_changes(self) -> bool:
        return bool(message_shapes.field(self.capabilities, "tools", "listChanged"))

    @classmethod
    def of(cls, version: str, result: Json) -> "Handshake":
        capabilities, instructions = result.get("capabilities"), result.get("instructions")
        return cls(
            version,
            capabilities if isinstance(capabilities, dict) else {},
            instructions if isinstance(instructions, str) else None,
            result,
        )
