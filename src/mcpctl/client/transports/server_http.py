"""HTTP requests to one MCP server, with its credentials. Both HTTP transports send through this."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import nullcontext, suppress

import httpx2

from mcpctl.base import async_helpers
from mcpctl.base.text import Json, to_json_bytes
from mcpctl.client.auth import credentials, seen_challenges
from mcpctl.client.auth.challenge import (
    Challenge,
    LoginNeededError,
    gate_login_needed,
    rejection,
    token_needed,
)
from mcpctl.client.auth.credentials import Endpoint
from mcpctl.client.auth.token_source import TokenSource, with_new_secrets
from mcpctl.client.connect_attempt import ConnectAttempt, FailedRequest
from mcpctl.client.transports import http_client, http_errors, tls
from mcpctl.client.transports.http_client import is_same_service
from mcpctl.config.model import Config, Server
from mcpctl.errors import Code, McpctlError
from mcpctl.protocol import revisions, rpc_errors

log = logging.getLogger(__name__)

MAX_REDIRECTS = 5
_METADATA_SECONDS = 2


class ServerHttp:
    def __init__(
        self,
        config: Config,
        server: Server,
        endpoint: Endpoint,
        tokens: TokenSource | None,
        attempt: ConnectAttempt,
    ) -> None:
        self.url = _parse_url(endpoint.url)
        self._paths = config.paths
        self._server = server
        self._endpoint = endpoint
        self._tokens = tokens
        self._attempt = attempt
        # The tokens with which `server/discover` was rejected. None stands for no token.
        self._rejected_for_discover: set[str | None] = set()
        self._last_token: str | None = None
        attempt.renew_token_for = self._renew_token_for
        self._client = http_client.Client(config, server, headers=endpoint.headers)

    async def aclose(self) -> None:
        await self._client.aclose()

    async def request(
        self, verb: str, url: httpx2.URL, headers: Mapping[str, str], message: Json | None = None
    ) -> httpx2.Response:
        """A 2xx response, whose body the caller reads and closes. Any other outcome raises McpctlError."""
        method = str(message.get("method", "an answer")) if message else verb
        body = to_json_bytes(message) if message else None
        headers = {**headers, "content-type": "application/json"} if message else headers
        token = await self._tokens.current() if self._tokens else None
        sent_as = self._server
        response = await self._send(verb, url, headers, body, token)
        challenge = None if http_errors.says_session_is_lost(response) else Challenge.of(response)
        if challenge and method == revisions.DISCOVER:
            # Some servers respond with 401 to any method that they do not know, so this says nothing about the token.
            self._rejected_for_discover.add(token)
        elif _may_have_run(message, response):
            # Only for the next call. Whatever goes wrong here must not hide the server's words.
            with suppress(McpctlError):
                if challenge:
                    await self._renew_secrets(sent_as)
                await self._new_token(token, response, challenge)
        elif verb != "DELETE":
            is_essential = verb == "POST" or self._attempt.transport == "sse"
            old_url = self.url
            # Access gates refuse an old key with a bare 403.
            is_refused = challenge is not None or response.status_code == 403
            has_new_secret = is_refused and is_essential and await self._renew_secrets(sent_as)
            new_token = await self._new_token(token, response, challenge)
            if new_token or has_new_secret:
                token = new_token or token
                response = await self._send(verb, self.url if url == old_url else url, headers, body, token)
        self._last_token = token
        if method == "tools/list" and response.is_success and token in self._rejected_for_discover:
            self._attempt.tolerate(f"refuses {revisions.DISCOVER} as if the credentials were wrong")
        if response.is_success:
            return response
        if _may_have_run(message, response):
            raise self._failure_of_call(response)
        raise await self._failure(response, method)

    async def _renew_secrets(self, sent_as: Server) -> bool:
        """Returns whether a secret of the rejected request has a new value, which is now in place."""
        with async_helpers.paused(self._attempt.deadline) if self._attempt.deadline else nullcontext():
            if not (renewed := await with_new_secrets(sent_as)):
                return False
        endpoint = credentials.endpoint(renewed, self._paths)
        # Any login stays with the address that it was sent to so far.
        if not is_same_service(self.url, url := _parse_url(endpoint.url)):
            return False
        self._server, self.url = renewed, url
        self._client.headers.update(endpoint.headers)
        return True

    async def _new_token(
        self, sent: str | None, response: httpx2.Response, challenge: Challenge | None
    ) -> str | None:
        if not self._tokens:
            return None
        if challenge:
            return await self._replace_token(self._tokens, sent, challenge)
        # A bare 403 may mean that the token has expired. If no new one can be had, the 403 is the failure.
        if (
            response.status_code == 403
            and response.request.method == "POST"
            and self._tokens.may_have_expired
        ):
            with suppress(McpctlError):
                return await self._tokens.replace(sent, Challenge({}))
        return None

    async def _replace_token(self, tokens: TokenSource, sent: str | None, challenge: Challenge) -> str | None:
        try:
            return await tokens.replace(sent, challenge)
        except LoginNeededError:
            self._keep_for_login(challenge)
            raise

    async def _renew_token_for(self, failed: FailedRequest) -> bool:
        answer, tokens = failed.answer, None if failed.is_second_try else self._tokens
        challenge = (
            Challenge.in_result(answer) if isinstance(answer, dict) else Challenge.in_error(answer.rpc_error)
        )
        if not challenge:
            return False
        if failed.method == "tools/call" and (failed.may_have_started or challenge.is_guess):
            # The call may have run, so a new token is only for the next one.
            with suppress(McpctlError):
                if tokens:
                    await self._replace_token(tokens, self._last_token, challenge)
                elif challenge.params:
                    self._keep_for_login(challenge)
            if not isinstance(answer, dict):
                answer.hint = rpc_errors.MAY_HAVE_RUN
            return False
        if tokens and await self._replace_token(tokens, self._last_token, challenge):
            return True
        self._keep_for_login(challenge)
        raise rejection(self._server, self._endpoint, challenge)

    def _keep_for_login(self, challenge: Challenge) -> None:
        """`login` sees for itself what happens while connecting."""
        is_saved = self._server.origin.scope != "unsaved"
        if self._endpoint.auth == "oauth" and not self._attempt.waiting_for and is_saved:
            seen_challenges.keep(self._paths, self._server, self._endpoint.url, challenge)

    async def _publishes_oauth_metadata(self) -> bool:
        """True also where that cannot be told, since `login` then says more."""
        root = self.url.copy_with(query=None, path="/").join(".well-known/")
        resource = "oauth-protected-resource"
        names = {resource + self.url.path.rstrip("/"), resource, "oauth-authorization-server"}

        async def is_there(name: str) -> bool:
            response = await self._client.get(root.join(name), headers={"accept": "application/json"})
            is_metadata = (
                b"authorization_servers" in response.content or b"token_endpoint" in response.content
            )
            return (response.is_redirect and not Challenge.of(response)) or (
                response.is_success and is_metadata
            )

        with suppress(TimeoutError):
            async with asyncio.timeout(_METADATA_SECONDS):
                return any(await asyncio.gather(*map(is_there, names), return_exceptions=True))
        return True

    async def _send(
        self, verb: str, url: httpx2.URL, headers: Mapping[str, str], body: bytes | None, token: str | None
    ) -> httpx2.Response:
        headers = {**headers, "authorization": f"Bearer {token}"} if token else headers
        for _ in range(MAX_REDIRECTS + 1):
            try:
                response = await self._client.open(verb, url, headers, body)
            except httpx2.RequestError as error:
                raise http_errors.of_network(error, url) from error
            log.info("%s: %s %s: %s", self._server.name, verb, url.path, response.status_code)
            redirect = response.next_request
            if (
                not redirect
                or Challenge.of(response)
                or redirect.method != verb
                or not is_same_service(url, redirect.url)
            ):
                break
            url = redirect.url
        return response

    def _failure_of_call(self, response: httpx2.Response) -> McpctlError:
        """For a call that may have run. It is never a SessionExpiredError, after which a call is sent again."""
        error = http_errors.of_status(response, "tools/call")
        is_unknown_endpoint = self._attempt.transport == "sse" and response.status_code == 404
        error.may_mean_lost_session = is_unknown_endpoint or http_errors.says_session_is_lost(response)
        if error.may_mean_lost_session or Challenge.of(response):
            error.hint = rpc_errors.MAY_HAVE_RUN
        return error

    async def _failure(self, response: httpx2.Response, method: str) -> McpctlError:
        if http_errors.says_certificate_is_wanted(response):
            return tls.certificate_wanted(response.request.url.netloc.decode(), self._server)
        if response.next_request and not Challenge.of(response):
            return http_errors.of_redirect(response, response.next_request.url, self._server)
        if http_errors.says_session_is_lost(response):
            if (status := response.status_code) != 404:
                self._attempt.tolerate(f"answers HTTP {status} for a session that it has forgotten, not 404")
            return rpc_errors.SessionExpiredError()
        if not (challenge := Challenge.of(response)):
            return http_errors.of_status(response, method)
        rejected = rejection(self._server, self._endpoint, challenge)
        names_oauth = challenge.params or "bearer" in response.headers.get("www-authenticate", "").lower()
        is_anonymous = self._endpoint.auth == "oauth" and not self._tokens and not self._endpoint.login
        is_mcp_request = method not in (revisions.DISCOVER, "DELETE") and (
            method != "GET" or self._attempt.transport == "sse"
        )
        if is_anonymous and is_mcp_request and not names_oauth and not await self._publishes_oauth_metadata():
            page = response.next_request
            rejected = gate_login_needed(self._server, page.url.host) if page else token_needed(self._server)
        elif is_mcp_request:
            self._keep_for_login(challenge)
        if "mcp-session-id" in response.request.headers and "www-authenticate" not in response.headers:
            # These credentials opened the session, so it may be the session that the server rejects.
            return rpc_errors.SessionExpiredError(if_repeated=rejected)
        return rejected


def _may_have_run(message: Json | None, response: httpx2.Response) -> bool:
    if response.is_success or not message or message.get("method") != "tools/call":
        return False
    return http_errors.may_have_run(response, message["id"])


def _parse_url(url: str) -> httpx2.URL:
    try:
        return httpx2.URL(url)
    except httpx2.InvalidURL as error:
        raise McpctlError(
            Code.BAD_URL, "the URL is not valid", "write it like https://example.com/mcp"
        ) from error
