"""The HTTP client under one MCP session, which keeps the reasons for failure that the SDK drops.

OAuth is imported only for a server that turns out to need it.
"""

import logging
import re
from typing import Any, cast
from urllib.parse import urljoin, urlsplit

import anyio
import httpx2

from mcpctl.base import redact
from mcpctl.client import protocol
from mcpctl.client.auth import credentials
from mcpctl.client.auth.credentials import Endpoint
from mcpctl.client.session import current_exchange
from mcpctl.client.transports import http_client, http_errors
from mcpctl.config.model import Config, Remote, Server
from mcpctl.errors import McpctlError

log = logging.getLogger(__name__)

_GOODBYE_SECONDS = 1
_ENDPOINT_EVENT = re.compile(rb"event: ?endpoint\r?\ndata: ?([^\r\n]*)[\r\n]")


class Link(http_client.Client):
    """Tells each request what became of it, since the SDK turns every HTTP failure into the same error."""

    def __init__(
        self, config: Config, server: Server, endpoint: Endpoint, auth: httpx2.Auth | None, *, sse: bool
    ) -> None:
        url = urlsplit(endpoint.url)
        # The SDK follows a redirect from http to https, but only between the default ports.
        needs_tls = url.scheme == "https" or url.port in (None, 80)
        super().__init__(config, endpoint.url, headers=endpoint.headers, auth=auth, needs_tls=needs_tls)
        self.broken: McpctlError | None = None
        self._name = server.name
        self._remote = cast(Remote, server.transport)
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
            self.note_failure(request, http_errors.of_network(error, request.url))
            raise
        except Exception as error:
            self._note_oauth_failure(request, error)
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

    def _note_oauth_failure(self, request: httpx2.Request, error: Exception) -> None:
        from mcp.client.oauth import OAuthError

        from mcpctl.client.auth.oauth.errors import translate

        if isinstance(error, OAuthError):
            held = self._endpoint.login.scopes if self._endpoint.login else ()
            self.note_failure(request, translate(self._name, error, held))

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
            return http_errors.of_redirect(response, response.next_request.url)
        if response.status_code in (401, 403):
            return self._unauthorized(response)
        if not response.is_success:
            return http_errors.of_status(response)
        if self._sse and response.request.method == "POST":
            return None
        expected = ("text/event-stream",) if self._sse else ("text/event-stream", "application/json")
        media_type = http_client.media_type(response)
        return None if media_type in expected else http_errors.of_content_type(media_type)

    def _unauthorized(self, response: httpx2.Response) -> McpctlError:
        from mcp.client.oauth import Challenge

        from mcpctl.client.auth.oauth.errors import login_needed

        if not (challenge := Challenge.from_response(response, self._endpoint.url)):
            return http_errors.of_status(response)
        if self._endpoint.auth == "oauth":
            why = (
                None
                if challenge.resource_metadata_url
                else "for a fixed token, see `mcpctl add --bearer-token-env-var`"
            )
            return login_needed(self._name, challenge, why=why)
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
