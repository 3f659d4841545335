"""The little of MCP that both the probe and the SDK session need. Nothing here imports the SDK."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from mcpctl import __version__
from mcpctl.base import redact
from mcpctl.base.text import Json, shorten
from mcpctl.errors import McpctlError

MODERN = "2026-07-28"
HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
MAX_MESSAGE_BYTES = 64 * 1024 * 1024

METHOD_NOT_FOUND = -32601
HEADER_MISMATCH = -32020
UNSUPPORTED_VERSION = -32022
URL_NEEDED = -32042
MODERN_ERRORS = (HEADER_MISMATCH, -32021, UNSUPPORTED_VERSION)

CLIENT_INFO = {"name": "mcpctl", "version": __version__}
# The same for listing and for calling, because some servers list tools by what the client can do.
CAPABILITIES: Json = {"elicitation": {"form": {}, "url": {}}}
INITIALIZE_PARAMS = {
    "protocolVersion": HANDSHAKE_VERSIONS[-1],
    "capabilities": CAPABILITIES,
    "clientInfo": CLIENT_INFO,
}
MODERN_META = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientInfo": CLIENT_INFO,
    "io.modelcontextprotocol/clientCapabilities": CAPABILITIES,
}


class ServerError(McpctlError):
    """A refusal by the server: a JSON-RPC error, an HTTP status, or both."""

    offers_modern = False

    def __init__(
        self, code: str, message: str, hint: str | None, *, rpc_code: Any = None, status: int | None = None
    ) -> None:
        super().__init__(code, message, hint)
        self.rpc_code = rpc_code
        self.status = status


def excerpt(text: Any) -> str:
    """A server's words, fit to be quoted in one line. Masked first, as cutting could split a secret."""
    return shorten(" ".join(redact.mask_log(str(text)[:100_000]).split()), 300)


def rpc_error(method: str, error: Any) -> ServerError:
    error = error if isinstance(error, dict) else {"message": error}
    code, data = error.get("code"), error.get("data")
    if code == UNSUPPORTED_VERSION:
        return unsupported_version(data.get("supported") if isinstance(data, dict) else None)
    message = f"the server refused {method}: {excerpt(error.get('message'))} (error {excerpt(code)})"
    hint = "see the server's own log or documentation"
    if code == URL_NEEDED and isinstance(data, dict) and isinstance(data.get("elicitations"), list):
        pages = [str(asked.get("url")) for asked in data["elicitations"] if isinstance(asked, dict)]
        hint = f"open {' and '.join(pages)}, then try again"
    return ServerError("server-error", message, hint, rpc_code=code)


def unsupported_version(offered: Any) -> ServerError:
    message = f"the server speaks only protocol {excerpt(offered or 'versions unknown to mcpctl')}"
    hint = f"mcpctl speaks {HANDSHAKE_VERSIONS[0]} to {MODERN}; update one of the two"
    error = ServerError("unsupported-protocol", message, hint, rpc_code=UNSUPPORTED_VERSION)
    error.offers_modern = isinstance(offered, list) and MODERN in offered
    return error


def protocol_error(message: str) -> McpctlError:
    return McpctlError(
        "protocol-error", message, "check that this is an MCP server; --verbose shows each step"
    )


def too_large() -> McpctlError:
    message = f"the server sent a message larger than {MAX_MESSAGE_BYTES >> 20} MiB"
    return McpctlError("too-large", message, "ask it for less at once")


class Handshake(NamedTuple):
    protocol: str
    capabilities: Mapping[str, Any]

    @classmethod
    def from_discover(cls, result: Json) -> "Handshake":
        versions = result.get("supportedVersions")
        if not isinstance(versions, list) or MODERN not in versions:
            raise unsupported_version(versions)
        return cls(MODERN, _capabilities(result))

    @classmethod
    def from_initialize(cls, result: Json) -> "Handshake":
        version = result.get("protocolVersion")
        if version is None:
            raise protocol_error("the answer to initialize names no protocol version")
        if version not in HANDSHAKE_VERSIONS:
            raise unsupported_version(version)
        return cls(version, _capabilities(result))


def _capabilities(result: Json) -> Json:
    capabilities = result.get("capabilities")
    return capabilities if isinstance(capabilities, dict) else {}


# Progress, total and message.
OnProgress = Callable[[float, float | None, str | None], Awaitable[None]]
# Takes the parameters of an elicitation, and gives its result.
OnInput = Callable[[Json], Awaitable[Json]]


async def decline(_params: Json) -> Json:
    return {"action": "decline"}


class Listener(NamedTuple):
    on_progress: OnProgress | None = None
    on_input: OnInput = decline


class Peer(Protocol):
    """A server after the handshake."""

    handshake: Handshake
    # Only a session that stays open for calls ever calls this.
    on_tools_changed: Callable[[], None]

    @property
    def failure(self) -> McpctlError | None:
        """Why the whole connection has ended, if it has."""

    async def request(self, method: str, params: Json) -> Json:
        """The result as the server sent it. Raises McpctlError."""

    def tool_fault(self, tool: Json) -> str | None:
        """Why this transport cannot call an otherwise sound tool."""


@dataclass
class ConnectAttempt:
    """What one attempt to connect has learnt so far. It outlives a timeout, and explains it."""

    transport: str
    waiting_for: str = "the handshake"
    # How the connection came about, where that was not the plain way.
    note: str | None = None
    # The error to report if time runs out, where that says more than `waiting_for`.
    first_error: McpctlError | None = None
    ignores_discover: bool = False
    stderr: Callable[[], str] = str
    stray_stdout: Callable[[], str] = str
