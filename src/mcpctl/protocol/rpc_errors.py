"""JSON-RPC's error numbers, and the one translation between its errors and ours."""

from typing import Any

from mcpctl import masking
from mcpctl.base.text import Json
from mcpctl.errors import Code, McpctlError
from mcpctl.protocol.message_shapes import MAX_MESSAGE_BYTES, excerpt, field
from mcpctl.protocol.revisions import HANDSHAKE_VERSIONS, MODERN

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
RESOURCE_NOT_FOUND = -32002
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_VERSION = -32022
URL_NEEDED = -32042

MAY_HAVE_RUN = "the request may have run, so it was not sent again; see the server's own log"

# Failure codes for a server that was never reached.
UNREACHABLE = frozenset(
    {Code.TLS, Code.DNS, Code.PROXY, Code.CONNECTION_REFUSED, Code.UNREACHABLE, Code.NETWORK_DENIED}
)


class ServerError(McpctlError):
    """A refusal by the server: a JSON-RPC error, an HTTP status, or both."""

    def __init__(
        self,
        code: Code,
        message: str,
        hint: str | None,
        *,
        rpc_error: Any = None,
        status: int | None = None,
        said: str = "",
    ) -> None:
        super().__init__(code, message, hint)
        self.rpc_error = rpc_error
        self.rpc_code = field(rpc_error, "code")
        self.supported_versions = _supported_versions(rpc_error)
        self.status = status
        # The server's own words.
        self.said = said or str(field(rpc_error, "message") or "")
        # For a call that may have run: whether the refusal could also mean that the session is gone.
        self.may_mean_lost_session = False

    @property
    def is_modern(self) -> bool:
        """Whether only a 2026-07-28 server gives this error."""
        return self.rpc_code in (HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_VERSION)


class SessionExpiredError(McpctlError):
    """The server turned a request away, so it has not run and may be sent again in a new session."""

    def __init__(self, if_repeated: McpctlError | None = None) -> None:
        """`if_repeated` is the likelier cause if a new session gets the same response."""
        hint = "behind a load balancer, the server needs sticky sessions"
        super().__init__(Code.SESSION_EXPIRED, "the server has forgotten this session", hint)
        self.if_repeated = if_repeated or self


def is_transient(error: McpctlError) -> bool:
    """Whether the same request could work a moment later. Repeat only one that changes nothing."""
    if isinstance(error, ServerError):
        return error.status in (409, 429, 502, 503, 504)
    return error.code == Code.DISCONNECTED or error.code in UNREACHABLE


def _supported_versions(error: Any) -> list[Any]:
    listed = field(error, "data", "supported") or field(error, "data", "supportedVersions")
    return listed if isinstance(listed, list) else []


def rpc_error(method: str, error: Any) -> ServerError:
    error = error if isinstance(error, dict) else {"message": error}
    code = error.get("code")
    if code == UNSUPPORTED_VERSION:
        return unsupported_version(_supported_versions(error), error)
    message = f"the server refused {method}: {excerpt(error.get('message'))} (error {excerpt(code)})"
    hint = "see the server's own log or documentation"
    if code == URL_NEEDED and isinstance(asked := field(error, "data", "elicitations"), list):
        hint = f"open {' and '.join(str(field(each, 'url')) for each in asked)}, then try again"
    if code == MISSING_CAPABILITY and isinstance(
        needed := field(error, "data", "requiredCapabilities"), dict
    ):
        hint = (
            f"it needs a client that offers {excerpt(' and '.join(needed))}, which `mcpctl proxy` passes on"
        )
    return ServerError(Code.SERVER_ERROR, message, hint, rpc_error=error)


def as_rpc_error(error: McpctlError) -> Json:
    """For the other side of a relay. A refusal passes on as it came."""
    given = error.rpc_error if isinstance(error, ServerError) else None
    if isinstance(field(given, "code"), int) and isinstance(field(given, "message"), str):
        return masking.mask_data(
            {key: value for key, value in dict(given or {}).items() if value is not None}
        )
    return {"code": INTERNAL_ERROR, "message": masking.mask(error.describe()), "data": {"code": error.code}}


def is_mcpctls(error: ServerError) -> bool:
    """Whether `as_rpc_error` made it, in another mcpctl."""
    code = field(error.rpc_error, "data", "code")
    return code in list(Code) and f"[{code}]" in error.said


def refusal(rpc_code: int, message: str, **more: Any) -> ServerError:
    """A JSON-RPC error of mcpctl's own, for a client."""
    return ServerError(
        Code.PROTOCOL_ERROR, message, None, rpc_error={"code": rpc_code, "message": message, **more}
    )


def unsupported_version(offered: Any, error: Json | None = None) -> ServerError:
    message = f"the server speaks only protocol {excerpt(offered or 'versions unknown to mcpctl')}"
    hint = f"mcpctl speaks {HANDSHAKE_VERSIONS[0]} to {MODERN}; update one of the two"
    return ServerError(Code.UNSUPPORTED_PROTOCOL, message, hint, rpc_error=error)


def protocol_error(message: str) -> McpctlError:
    return McpctlError(
        Code.PROTOCOL_ERROR, message, "check that this is an MCP server; --verbose shows each step"
    )


def disconnected(method: str) -> McpctlError:
    return McpctlError(Code.DISCONNECTED, f"the connection ended before the answer to {method}", MAY_HAVE_RUN)


def too_large() -> McpctlError:
    message = f"the server sent a message larger than {MAX_MESSAGE_BYTES >> 20} MiB"
    return McpctlError(Code.TOO_LARGE, message, "ask it for less at once")
