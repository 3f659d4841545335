"""Connecting to a URL: `server/discover`, then `initialize`, then the old SSE transport."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any
from urllib.parse import urljoin, urlsplit

import anyio
import httpx2
from mcp.client.oauth import Challenge, OAuthError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from mcpctl import credentials, redact
from mcpctl.client import failures, http, protocol
from mcpctl.client.oauth import errors as oauth_errors
from mcpctl.client.oauth import tokens
from mcpctl.client.oauth.account import Account
from mcpctl.client.protocol import ServerError, Trace
from mcpctl.client.session import Session, current_exchange
from mcpctl.client.status import AUTH_CODES
from mcpctl.config.model import Config, Server
from mcpctl.credentials import Endpoint
from mcpctl.errors import McpctlError, causes

log = logging.getLogger(__name__)

SSE_FALLBACK_STATUSES = (400, 404, 405, 406, 415, 501)
SSE_FALLBACK_SECONDS = 10
_GOODBYE_SECONDS = 1
# Failures that say nothing about the server's era, so that another handshake would only repeat them.
_FINAL = (
    AUTH_CODES | failures.UNREACHABLE | {"too-large", "oauth-failed", "provider-unavailable", "login-store"}
)
_ENDPOINT_EVENT = re.compile(rb"event: ?endpoint\r?\ndata: ?([^\r\n]*)[\r\n]")


class _Link(http.Client):
    """Tells each request what became of it, since the SDK turns every HTTP failure into the same error."""

    def __init__(self, account: Account, endpoint: Endpoint, auth: httpx2.Auth | None, *, sse: bool) -> None:
        super().__init__(account.config, endpoint.url, headers=endpoint.headers, auth=auth)
        self.broken: McpctlError | None = None
        self._name = account.server.name
        self._remote = account.remote
        self._endpoint = endpoint
        self._sse = sse
        self._opening = b""

    async def send(self, request: httpx2.Request, *, stream: bool = False, **options: Any) -> httpx2.Response:
        # A request that follows a redirect has a stream and no `content`.
        is_cancellation = b'"notifications/cancelled"' in (await request.aread())[:200]
        try:
            with anyio.fail_after(_GOODBYE_SECONDS if request.method == "DELETE" else None):
                response = await super().send(request, stream=stream, **options)
        except httpx2.RequestError as error:
            self.note_failure(request, failures.of_network(error, request.url))
            raise
        except OAuthError as error:
            held = self._endpoint.login.scopes if self._endpoint.login else ()
            self.note_failure(request, oauth_errors.translate(self._name, error, held))
            raise
        finally:
            if is_cancellation and (exchange := current_exchange.get()):
                exchange.cancellation_sent.set()
        # Another process may have refreshed the token, so this is the one place that sees them all.
        redact.remember(*redact.find(response.request.headers.get("authorization", ""), "authorization"))
        log.info("%s: %s %s: %s", self._name, request.method, request.url.path, response.status_code)
        # A redirect that the SDK goes on to follow is overwritten by the next answer.
        self._record(request, self._fault(response), final=response.status_code not in (307, 308))
        return response

    def note_failure(self, request: httpx2.Request, error: McpctlError) -> None:
        self._record(request, error, final=True)

    def _record(self, request: httpx2.Request, error: McpctlError | None, *, final: bool) -> None:
        exchange = current_exchange.get()
        if self._sse and (error or request.method == "GET"):
            self.broken = error if final or request.method == "GET" else None
        if exchange and request.method == "POST":
            exchange.failure = error
            if self._sse and error and final:
                # On this transport the SDK logs a failed POST and leaves the request waiting.
                exchange.scope.cancel()

    def _fault(self, response: httpx2.Response) -> McpctlError | None:
        if response.next_request:
            return failures.of_redirect(response, response.next_request.url)
        if challenge := Challenge.from_response(response, self._endpoint.url):
            return self._unauthorized(challenge)
        if not response.is_success:
            return failures.of_status(response)
        if self._sse and response.request.method == "POST":
            return None
        expected = ("text/event-stream",) if self._sse else ("text/event-stream", "application/json")
        media_type = http.media_type(response)
        return None if media_type in expected else failures.of_content_type(media_type)

    def _unauthorized(self, challenge: Challenge) -> McpctlError:
        if self._endpoint.auth == "oauth":
            why = (
                None
                if challenge.resource_metadata_url
                else "for a fixed token, see `mcpctl add --bearer-token-env-var`"
            )
            return oauth_errors.login_needed(self._name, challenge, why=why)
        what = credentials.describe(self._remote, self._endpoint.auth)
        if challenge.insufficient_scope:
            hint = f"get one with the scopes {protocol.excerpt(' '.join(challenge.scopes)) or 'that the server needs'}"
            return McpctlError("insufficient-scope", f"HTTP 403: {what} lacks a scope", hint)
        hint = "check that it is current and meant for this server"
        return McpctlError("credentials-rejected", f"HTTP 401: the server rejected {what}", hint)

    def inspect(self, response: httpx2.Response, chunk: bytes) -> None:
        """The SDK refuses an SSE endpoint on another origin too, but then waits for ever."""
        if not self._sse or response.request.method != "GET" or len(self._opening) > 8192:
            return
        self._opening += chunk[:8193]
        if event := _ENDPOINT_EVENT.search(self._opening):
            own = urlsplit(self._endpoint.url)
            named = urlsplit(urljoin(self._endpoint.url, event[1].decode(errors="replace")))
            if named[:2] != own[:2]:
                message = f"the server wants messages sent to another origin, {named.scheme}://{named.netloc}"
                raise McpctlError("cross-origin", message, "if that is the same service, use it in the URL")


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
async def _streamable(name: str, link: _Link, url: str) -> AsyncIterator[Session]:
    transport = streamable_http_client(
        url, http_client=link, max_sse_event_size=None, keep_open_on_network_error=True
    )
    async with link, transport as streams:
        session = Session(name, streams, over_http=True, broken=lambda: None)
        async with session.sdk:
            await _shake_hands(session)
            yield session


@asynccontextmanager
async def _sse(name: str, link: _Link, url: str) -> AsyncIterator[Session]:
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


def _own_error(error: BaseException) -> McpctlError | None:
    return next((cause for cause in causes(error) if isinstance(cause, McpctlError)), None)


@asynccontextmanager
async def open_remote(
    config: Config, server: Server, endpoint: Endpoint, trace: Trace, *, anonymous: bool
) -> AsyncIterator[Session]:
    name, account = server.name, Account(config, server, endpoint.url)
    auth = (
        await tokens.auth_for(account, endpoint.login) if endpoint.auth == "oauth" and not anonymous else None
    )

    def link(*, sse: bool) -> _Link:
        return _Link(account, endpoint, auth, sse=sse)

    async with AsyncExitStack() as stack:
        if account.remote.sse:
            yield await stack.enter_async_context(_sse(name, link(sse=True), endpoint.url))
            return
        try:
            session = await stack.enter_async_context(_streamable(name, link(sse=False), endpoint.url))
        except Exception as error:
            refusal = _own_error(error)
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
                answer = _own_error(sse_error)
                raise (answer if answer and answer.code in AUTH_CODES else refusal) from None
            trace.first_error = None
            trace.transport, trace.note = "sse", f"fell back from Streamable HTTP: {refusal.status}"
        yield session
