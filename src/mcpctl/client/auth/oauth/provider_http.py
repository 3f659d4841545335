"""The HTTP client that the SDK's OAuth steps use."""

import json
import logging
from base64 import b64decode, b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote_to_bytes

import httpx2

from mcpctl import masking
from mcpctl.base import urls
from mcpctl.base.text import Json
from mcpctl.client.auth.oauth import token_responses
from mcpctl.client.transports import http_client
from mcpctl.config.model import Config, Server
from mcpctl.errors import Code, McpctlError

log = logging.getLogger(__name__)

# RFC 6749's code, and those of OpenID Connect.
_LOGIN_HAS_ENDED = ("invalid_grant", "login_required", "interaction_required", "consent_required")


@dataclass
class Published:
    """What the metadata of one discovery said. The SDK checks these values, but does not tell them."""

    # From the MCP server's metadata.
    resource: str | None = None
    listed_issuer: str | None = None
    # From the provider's metadata. None if there is none.
    issuer: str | None = None
    # The status of each request for metadata that failed.
    refusals: set[int] = field(default_factory=set)

    def note(self, document: Json) -> None:
        if isinstance(listed := document.get("authorization_servers"), list) and listed:
            self.resource, self.listed_issuer = str(document.get("resource")), str(listed[0])
        if document.get("token_endpoint") not in (None, ""):
            self.issuer = str(document.get("issuer"))


class ProviderHttp(http_client.Client):
    """It puts token answers into the standard shape, and notes in `published` what metadata says."""

    def __init__(self, config: Config, server: Server, published: Published | None) -> None:
        super().__init__(config, server, for_oauth=True)
        self._name, self._remote = server.name, server.remote
        self._published = published

    async def send(self, request: httpx2.Request, *, stream: bool = False, **options: Any) -> httpx2.Response:
        # The SDK's `allow_insecure_http` would allow every host, not just the one that the user named.
        parts = urls.parse(str(request.url))
        if urls.is_cleartext(parts) and not self._remote.allows_cleartext(parts):
            message = f"the provider {parts.hostname} uses plain HTTP"
            refusal = McpctlError(
                Code.INSECURE_CREDENTIALS, message, "ask whoever runs it for an https:// URL"
            )
            raise httpx2.ConnectError(message, request=request) from refusal
        if request.method == "POST" and b"grant_type=" in await request.aread():
            response = in_standard_form(await self._logged(request, **options))
            return _as_ended_login(response) if b"grant_type=refresh_token" in request.content else response
        if request.method != "GET" or not self._published:
            return await self._logged(request, stream=stream, **options)
        if not (response := await self._logged(request, **options)).is_success:
            self._published.refusals.add(response.status_code)
            return response
        # The SDK gets only what was read here. A document that only it could read would escape our checks.
        self._published.note(document := _json_object(response.content))
        return _with_body(response, document)

    async def _logged(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await super().send(request, **options)
        if _refuses_client(response) and (plain := _with_unescaped_secret(request)):
            again = await super().send(plain, **options)
            response = response if _refuses_client(again) else again
        # Without the query and the user, which may hold a secret.
        place = request.url.netloc.decode() + request.url.path
        log.info("%s: %s %s: %s", self._name, request.method, place, response.status_code)
        return response


def _refuses_client(response: httpx2.Response) -> bool:
    if response.status_code not in (400, 401, 403):
        return False
    error = _json_object(response.content).get("error")
    return error in ("invalid_client", "unauthorized_client") or (not error and response.status_code != 400)


def _with_unescaped_secret(request: httpx2.Request) -> httpx2.Request | None:
    """RFC 6749 escapes a "+" or "/" in the Basic header. Many providers, such as glewlwyd, never undo that."""
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme != "Basic" or b"%" not in (pair := b64decode(value)):
        return None
    masking.remember(value := b64encode(unquote_to_bytes(pair)).decode())
    headers = request.headers.copy()
    headers["authorization"] = f"Basic {value}"
    return httpx2.Request(
        request.method, request.url, headers=headers, content=request.read(), extensions=request.extensions
    )


def in_standard_form(response: httpx2.Response) -> httpx2.Response:
    answer = token_responses.standard_form(response.content) if response.is_success else None
    return _with_body(response, answer) if answer else response


def _as_ended_login(response: httpx2.Response) -> httpx2.Response:
    """A refused refresh as RFC 6749 has it, in whatever status the provider said that a login is needed."""
    answer = _json_object(response.content)
    if answer.get("error") not in _LOGIN_HAS_ENDED:
        return response
    return httpx2.Response(400, json=answer | {"error": "invalid_grant"}, request=response.request)


def _json_object(body: bytes) -> Json:
    with suppress(ValueError, RecursionError):
        if isinstance(document := json.loads(body.decode("utf-8-sig", "replace")), dict):
            return document
    return {}


def _with_body(response: httpx2.Response, document: Json) -> httpx2.Response:
    return httpx2.Response(response.status_code, content=json.dumps(document), request=response.request)
