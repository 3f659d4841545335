"""Choosing a server's transport, and trying the other ways in when the first fails."""

import asyncio
import logging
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
        return await _open_sse(new_http(), attempt)
    from mcpctl.client.transports.streamable_http import StreamableHttpTransport

    try:
        return await _open(StreamableHttpTransport(new_http(), attempt), attempt)
    except rpc_errors.ServerError as refusal:
        if refusal.status not in SSE_FALLBACK_STATUSES or refusal.is_modern:
            raise
        return await _fall_back_to_sse(new_http(), attempt, refusal)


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
    http: "ServerHttp", attempt: ConnectAttempt, refusal: rpc_errors.ServerError
) -> tuple[Session, Handshake]:
    attempt.transport, attempt.timeout_cause = "sse", refusal
    try:
        async with asyncio.timeout(SSE_FALLBACK_SECONDS):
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
    attempt.timeout_cause, attempt.note = None, f"fell back from Streamable HTTP: {refusal.status}"
    return opened
