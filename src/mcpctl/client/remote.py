"""Connecting to a URL: `server/discover`, then `initialize`, then the old SSE transport."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from mcpctl.client import protocol
from mcpctl.client.auth.credentials import Endpoint
from mcpctl.client.link import Link
from mcpctl.client.protocol import ConnectAttempt, ServerError
from mcpctl.client.session import Session
from mcpctl.client.status import AUTH_CODES
from mcpctl.client.transports import http_errors
from mcpctl.config.model import Config, Remote, Server
from mcpctl.errors import McpctlError, find_cause

SSE_FALLBACK_STATUSES = (400, 404, 405, 406, 415, 501)
SSE_FALLBACK_SECONDS = 10
# Failures that say nothing about the server's era, so that another handshake would only repeat them.
_FINAL = (
    AUTH_CODES
    | http_errors.UNREACHABLE
    | {"too-large", "oauth-failed", "provider-unavailable", "login-store"}
)


async def _shake_hands(session: Session) -> None:
    try:
        return await session.discover()
    except McpctlError as error:
        if error.code in _FINAL:
            raise
        about_discover = error
    if isinstance(about_discover, ServerError) and about_discover.offers_modern:
        return await session.discover()
    try:
        await session.initialize()
    except ServerError as error:
        if _is_modern(about_discover):
            raise about_discover from error
        if not _is_modern(error):
            raise
        # A new server after all: the first answer was a passing fault.
        await session.discover()


def _is_modern(error: McpctlError) -> bool:
    return isinstance(error, ServerError) and error.rpc_code in protocol.MODERN_ERRORS


@asynccontextmanager
async def _streamable(name: str, link: Link, url: str) -> AsyncIterator[Session]:
    transport = streamable_http_client(
        url, http_client=link, max_sse_event_size=None, keep_open_on_network_error=True
    )
    async with link, transport as streams:
        session = Session(name, streams, over_http=True, broken=lambda: None)
        async with session.sdk:
            await _shake_hands(session)
            yield session


@asynccontextmanager
async def _sse(name: str, link: Link, url: str) -> AsyncIterator[Session]:
    opened = False
    try:
        transport = sse_client(url, httpx_client_factory=lambda *_, **__: link, max_sse_event_size=None)
        async with transport as streams:
            opened = True
            session = Session(name, streams, over_http=True, broken=lambda: link.broken)
            async with session.sdk:
                await session.initialize()
                yield session
    except Exception as error:
        if opened:
            raise
        raise link.broken or protocol.protocol_error(
            "the SSE stream ended without naming an endpoint"
        ) from error


async def _oauth(
    config: Config, server: Server, endpoint: Endpoint, trace: ConnectAttempt
) -> httpx2.Auth | None:
    from mcpctl.client.auth.oauth import tokens
    from mcpctl.client.auth.oauth.account import REFRESH_LOCK_SECONDS, Account

    hint = (
        "try again: the provider is slow, or a command was killed during a refresh, "
        f"which holds the others up for {REFRESH_LOCK_SECONDS} s"
    )
    trace.first_error = McpctlError("timeout", f"no OAuth token within {server.timeouts.connect:g} s", hint)
    auth = await tokens.auth_for(Account(config, server, endpoint.url), endpoint.login)
    trace.first_error = None
    return auth


@asynccontextmanager
async def open_remote(
    config: Config, server: Server, endpoint: Endpoint, trace: ConnectAttempt, *, anonymous: bool
) -> AsyncIterator[Session]:
    name, remote = server.name, server.transport
    assert isinstance(remote, Remote)
    has_tokens = endpoint.auth == "oauth" and (endpoint.login or remote.oauth.get("grant"))
    auth = await _oauth(config, server, endpoint, trace) if has_tokens and not anonymous else None

    def link(*, sse: bool) -> Link:
        return Link(config, server, endpoint, auth, sse=sse)

    async with AsyncExitStack() as stack:
        if remote.sse:
            yield await stack.enter_async_context(_sse(name, link(sse=True), endpoint.url))
            return
        try:
            session = await stack.enter_async_context(_streamable(name, link(sse=False), endpoint.url))
        except Exception as error:
            refusal = find_cause(error, McpctlError)
            if not isinstance(refusal, ServerError) or refusal.status not in SSE_FALLBACK_STATUSES:
                raise
            if _is_modern(refusal):
                raise
            trace.first_error = refusal
            try:
                async with asyncio.timeout(SSE_FALLBACK_SECONDS):
                    session = await stack.enter_async_context(_sse(name, link(sse=True), endpoint.url))
            except Exception as sse_error:
                # An SSE server that wants a login has answered; it has not failed.
                answer = find_cause(sse_error, McpctlError)
                raise (answer if answer and answer.code in AUTH_CODES else refusal) from None
            trace.first_error = None
            trace.transport, trace.note = "sse", f"fell back from Streamable HTTP: {refusal.status}"
        yield session
