"""Choosing a server's transport, and trying the other ways in when the first fails."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from mcpctl.base import processes
from mcpctl.client import trace
from mcpctl.client.auth.credentials import Endpoint
from mcpctl.client.connect_attempt import ConnectAttempt
from mcpctl.client.rpc.handshake import handshake
from mcpctl.client.rpc.session import Session
from mcpctl.client.status import AUTH_CODES
from mcpctl.client.transports.base import Transport
from mcpctl.client.transports.stdio import StdioTransport
from mcpctl.config.launch.launch import Launch
from mcpctl.config.model import Config, Server
from mcpctl.errors import Code, McpctlError
from mcpctl.protocol import revisions, rpc_errors
from mcpctl.protocol.revisions import Handshake

if TYPE_CHECKING:
    from mcpctl.client.auth.token_source import TokenSource
    from mcpctl.client.transports.server_http import ServerHttp

log = logging.getLogger(__name__)

SSE_FALLBACK_STATUSES = (400, 404, 405, 406, 415, 501)
SSE_FALLBACK_SECONDS = 10
_PROBE_SECONDS = 2


async def open_session(
    config: Config,
    server: Server,
    target: Launch | Endpoint,
    attempt: ConnectAttempt,
    tokens: "TokenSource | None",
) -> tuple[Session, Handshake]:
    """A session after its handshake, which the caller closes."""
    if isinstance(target, Launch):
        return await _open_local(target, attempt)
    # A local server needs no HTTP library.
    from mcpctl.client.transports.server_http import ServerHttp

    if tokens:
        await tokens.prepare(attempt)
    new_http = partial(ServerHttp, config, server, target, tokens, attempt)
    if attempt.transport == "sse":
        try:
            return await _open_sse(new_http(), attempt)
        except rpc_errors.ServerError as refusal:
            if refusal.status in (400, 405):
                refusal.hint = server.advise("it may have moved on to Streamable HTTP", "transport=http")
            raise
    from mcpctl.client.transports.streamable_http import StreamableHttpTransport

    http = new_http()
    is_named_sse = http.url.path.rstrip("/").endswith("/sse")
    try:
        opened = await _open(StreamableHttpTransport(http, attempt), attempt)
    except McpctlError as failure:
        if not (seconds := _seconds_to_try_sse(failure, is_named_sse)):
            raise
        return await _fall_back_to_sse(new_http(), attempt, failure, seconds)
    return await _unless_only_sse_works(opened, new_http) if is_named_sse else opened


def _seconds_to_try_sse(failure: McpctlError, is_named_sse: bool) -> float:
    """An SSE server has no rule for a POST to its stream. A vague sign of one earns a short try."""
    if not isinstance(failure, rpc_errors.ServerError):
        is_no_answer = failure.code in (Code.PROTOCOL_ERROR, Code.HTML_PAGE, Code.NOT_MCP)
        return _PROBE_SECONDS if is_no_answer or (is_named_sse and failure.code is Code.DISCONNECTED) else 0
    if failure.is_modern or rpc_errors.is_transient(failure):
        return 0
    if failure.status in SSE_FALLBACK_STATUSES or (is_named_sse and failure.status in (None, 500)):
        return SSE_FALLBACK_SECONDS
    return _PROBE_SECONDS if is_named_sse or failure.status in (411, 422) else 0


async def _unless_only_sse_works(
    opened: tuple[Session, Handshake], new_http: "Callable[[], ServerHttp]"
) -> tuple[Session, Handshake]:
    """Google's toolbox takes a POST to /mcp/sse for a toolset "sse": it shakes hands, and refuses the rest."""
    session, attempt, is_kept = opened[0], opened[0].attempt, False
    try:
        if not session.is_modern and (refusal := await _refusal_of_list(session)):
            try:
                return await _fall_back_to_sse(new_http(), attempt, refusal)
            except McpctlError:
                attempt.transport, attempt.timeout_cause = "http", None
        is_kept = True
        return opened
    finally:
        if not is_kept:
            await session.close()


async def _refusal_of_list(session: Session) -> rpc_errors.ServerError | None:
    try:
        async with asyncio.timeout(_PROBE_SECONDS):
            await session.request("tools/list", {})
    except rpc_errors.ServerError as refusal:
        has_no_tools = refusal.rpc_code == rpc_errors.METHOD_NOT_FOUND
        return None if has_no_tools or refusal.code in AUTH_CODES else refusal
    except (McpctlError, TimeoutError) as error:
        log.info("%s: no list of tools yet: %s", session.attempt.server_name, error)
    return None


async def _open(transport: Transport, attempt: ConnectAttempt) -> tuple[Session, Handshake]:
    session = Session(trace.wrapped(transport, attempt.server_name), attempt)
    try:
        await session.transport.open(session)
        return session, await handshake(session)
    except BaseException:
        await session.close()
        raise


async def _open_local(launch: Launch, attempt: ConnectAttempt) -> tuple[Session, Handshake]:
    try:
        return await _open(StdioTransport(launch, attempt), attempt)
    except McpctlError as error:
        if attempt.avoids_discover or error.code not in (Code.EXITED, Code.SERVER_ERROR, Code.PROTOCOL_ERROR):
            raise
        # Some old servers exit on `server/discover`, and some bridges take it for the handshake.
        log.info("%s: %s; starting again without %s", attempt.server_name, error.message, revisions.DISCOVER)
    attempt.avoids_discover = True
    await processes.make_way_for(attempt.server_name)
    return await _open(StdioTransport(launch, attempt), attempt)


async def _open_sse(http: "ServerHttp", attempt: ConnectAttempt) -> tuple[Session, Handshake]:
    from mcpctl.client.transports.sse import SseTransport

    return await _open(SseTransport(http, attempt), attempt)


async def _fall_back_to_sse(
    http: "ServerHttp", attempt: ConnectAttempt, refusal: McpctlError, seconds: float = SSE_FALLBACK_SECONDS
) -> tuple[Session, Handshake]:
    attempt.transport, attempt.timeout_cause = "sse", refusal
    try:
        async with asyncio.timeout(seconds):
            opened = await _open_sse(http, attempt)
    except TimeoutError:
        raise refusal from None
    except McpctlError as error:
        # These come from an SSE server. Any other failure only shows that there is none.
        is_sse_server = error.code in (
            *AUTH_CODES,
            Code.CROSS_ORIGIN,
            Code.SERVER_ERROR,
            Code.UNSUPPORTED_PROTOCOL,
        )
        raise (error if is_sse_server else refusal) from None
    number = isinstance(refusal, rpc_errors.ServerError) and (refusal.status or refusal.rpc_code)
    attempt.timeout_cause, attempt.note = None, f"fell back from Streamable HTTP: {number or refusal.code}"
    return opened
