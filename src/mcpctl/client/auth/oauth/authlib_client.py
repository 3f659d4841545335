"""Requests to a provider that the SDK cannot make: the device flow's, and the enterprise login's exchanges."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import httpx2
from authlib.integrations.httpx_client import AsyncOAuth2Client
from authlib.integrations.httpx_client import OAuthError as AuthlibError
from mcp.client.oauth import (
    AuthorizationServerMetadata,
    Discovery,
    OAuthError,
    OAuthUnavailableError,
    RegisteredClient,
    Tokens,
)
from pydantic import ValidationError

from mcpctl.client.auth.login_store import TOKEN_TIMEOUT_SECONDS
from mcpctl.client.auth.oauth import refusals
from mcpctl.client.auth.oauth.account import Account
from mcpctl.errors import Code, McpctlError

_ASSERTION_TYPE = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"


class _Transport(httpx2.AsyncBaseTransport):
    """Gives authlib's requests the same checks, limits and certificates as the SDK's."""

    def __init__(self, account: Account) -> None:
        self._account = account
        self.last_response: httpx2.Response | None = None

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        async with self._account.http_client() as http:
            request.headers["user-agent"] = http.headers["user-agent"]
            self.last_response = response = await http.send(request)
        return httpx2.Response(response.status_code, content=response.content)


def _client(
    transport: _Transport, server: AuthorizationServerMetadata, client: RegisteredClient
) -> AsyncOAuth2Client:
    method = "none"
    if client.client_secret and not client.assertion_provider:
        supported = server.token_endpoint_auth_methods_supported
        only_post = "client_secret_post" in supported and "client_secret_basic" not in supported
        default_method = "client_secret_post" if only_post else "client_secret_basic"
        method = client.token_endpoint_auth_method or default_method
    return AsyncOAuth2Client(
        client.client_id, client.client_secret, method, timeout=TOKEN_TIMEOUT_SECONDS, transport=transport
    )


def open_client(
    account: Account, server: AuthorizationServerMetadata, client: RegisteredClient
) -> AsyncOAuth2Client:
    return _client(_Transport(account), server, client)


async def signed_form(
    server: AuthorizationServerMetadata, client: RegisteredClient, fields: Mapping[str, str]
) -> dict[str, Any]:
    """The fields that have a value, and the client's assertion if it has a key."""
    form = {name: value for name, value in fields.items() if value}
    if sign := client.assertion_provider:
        form |= {"client_assertion_type": _ASSERTION_TYPE, "client_assertion": await sign(server.issuer)}
    return form


def refusal(code: object, description: object, response: httpx2.Response | None = None) -> OAuthError:
    """In the SDK's form, so that it is judged like a refusal in the other flows."""
    reasons = {"access_denied": "access_denied", "invalid_client": "client_rejected"}
    return OAuthError(
        f"The token request failed: {code}",
        reason=reasons.get(str(code), "token_request_refused"),
        error_code=str(code),
        description=str(description or ""),
        response=response,
    )


async def fetch_token(
    account: Account, server: AuthorizationServerMetadata, client: RegisteredClient, fields: Mapping[str, str]
) -> Mapping[str, Any]:
    """One grant at the token endpoint. Raises the SDK's errors."""

    async def request(client: RegisteredClient) -> Mapping[str, Any]:
        transport = _Transport(account)
        code = description = None
        try:
            async with _client(transport, server, client) as http:
                form = await signed_form(server, client, fields)
                # These come from an answer that is no JSON object, which its status then describes.
                with suppress(httpx2.HTTPStatusError, ValueError, TypeError, RecursionError):
                    answer = await http.fetch_token(server.token_endpoint, **form)
                    if isinstance(answer, Mapping) and isinstance(answer.get("access_token"), str):
                        return answer
        except httpx2.RequestError as error:
            raise OAuthUnavailableError("The token request failed", reason="network_error") from error
        except AuthlibError as error:
            code, description = error.error, error.description
        response = transport.last_response
        status = response.status_code if response else 0
        if status >= 500 or status in (408, 429):
            raise OAuthUnavailableError(f"The token request failed with HTTP {status}", response=response)
        raise refusal(code or f"HTTP {status} and no token", description, response)

    return await refusals.with_each_authentication(client, request)


def tokens_of(
    answer: Mapping[str, Any], discovery: Discovery, client: RegisteredClient, scopes: Sequence[str]
) -> Tokens:
    granted = answer.get("scope")
    try:
        return Tokens(
            access_token=answer.get("access_token", ""),
            refresh_token=answer.get("refresh_token"),
            token_type=answer.get("token_type", "Bearer"),
            expires_at=answer.get("expires_at"),
            scopes=tuple(granted.split() if isinstance(granted, str) else scopes),
            requested_scopes=tuple(scopes),
            authorization_server=discovery.authorization_server,
            resource=discovery.resource,
            client=client,
            extra={"id_token": answer["id_token"]} if "id_token" in answer else {},
        )
    except ValidationError as error:
        raise McpctlError(
            Code.OAUTH_FAILED, "the provider's answer holds no usable token", "tell the provider"
        ) from error
