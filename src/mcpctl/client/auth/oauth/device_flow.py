"""The device flow (RFC 8628), which the SDK lacks: the user types a code on any other device."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, cast

import httpx2
from authlib.integrations.httpx_client import AsyncOAuth2Client, OAuthError
from mcp.client.oauth import Discovery, RegisteredClient, Tokens
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from mcpctl.base import redact, urls
from mcpctl.client import protocol
from mcpctl.client.auth.oauth.code_flow import LoginAttempt
from mcpctl.client.auth.oauth.provider_http import in_standard_form
from mcpctl.client.transports import http_client, http_errors
from mcpctl.errors import McpctlError

GRANT = "urn:ietf:params:oauth:grant-type:device_code"
_ASSERTION_TYPE = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
_REGISTRATION = {"grant_types": [GRANT, "refresh_token"], "response_types": [], "redirect_uris": []}
_SLOW_DOWN_SECONDS = 5


class _DeviceAuthorization(BaseModel):
    device_code: str
    user_code: str
    # Google calls it verification_url.
    verification_uri: str = Field(validation_alias=AliasChoices("verification_uri", "verification_url"))
    verification_uri_complete: str | None = None
    expires_in: float
    interval: float = Field(default=5, allow_inf_nan=False)


async def on_another_device(attempt: LoginAttempt) -> None:
    account, steps = attempt.account, attempt.steps
    settings = account.settings(
        attempt.issuer,
        scopes=attempt.scopes,
        registration_params=_REGISTRATION,
        # The SDK requires a redirect URI to register a client, but this one is never sent.
        redirect_uri="http://127.0.0.1/callback",
        allow_fixed_redirect_uri=True,
    )
    context = account.context(settings)
    discovery = await steps.discover(context)
    endpoint = _device_endpoint(discovery)
    scopes = await steps.select_scopes(context, discovery)
    client = await steps.get_client(context, discovery, scopes)
    provider = _Provider(attempt, discovery, client)
    async with provider.http:
        authorization = await provider.request_device_code(endpoint, scopes)
        redact.remember(authorization.device_code)
        attempt.ui.show_code(
            authorization.verification_uri_complete or authorization.verification_uri, authorization.user_code
        )
        token_response = await provider.poll(authorization)
    auth = account.auth(settings, attempt.draft, steps)
    await auth.set_tokens(_tokens(token_response, discovery, client, scopes))
    await attempt.save(auth)


def _device_endpoint(discovery: Discovery) -> str:
    server = discovery.authorization_server
    endpoint = (server.model_extra or {}).get("device_authorization_endpoint")
    if not isinstance(endpoint, str):
        hint = "use --no-browser, which also works over SSH"
        raise McpctlError("no-device-flow", f"{server.issuer} does not offer the device flow", hint)
    # This endpoint gets the same credentials as the token endpoint, which the SDK has checked.
    # So it must not be cleartext, and may be on loopback only if the token endpoint is.
    parts, token_parts = urls.parse(endpoint), urls.parse(server.token_endpoint)
    is_local = urls.is_loopback(parts.hostname or "")
    if urls.is_cleartext(parts) or (is_local and not urls.is_loopback(token_parts.hostname or "")):
        raise McpctlError("oauth-failed", f"refusing the device endpoint {endpoint}", "tell the provider")
    return endpoint


class _Provider:
    def __init__(self, attempt: LoginAttempt, discovery: Discovery, client: RegisteredClient) -> None:
        self._discovery = discovery
        self._client = client
        self._sends_resource = attempt.account.sends_resource(discovery.authorization_server.issuer)
        self._method = "none"
        if client.client_secret and not client.assertion_provider:
            supported = discovery.authorization_server.token_endpoint_auth_methods_supported
            only_post = "client_secret_post" in supported and "client_secret_basic" not in supported
            default_method = "client_secret_post" if only_post else "client_secret_basic"
            self._method = client.token_endpoint_auth_method or default_method
        options = http_client.options(attempt.account.config, discovery.authorization_server.token_endpoint)
        self.http = AsyncOAuth2Client(
            client.client_id, client.client_secret, self._method, timeout=30, **options
        )
        self.http.register_compliance_hook("access_token_response", in_standard_form)

    async def _form(self, **fields: str) -> dict[str, Any]:
        if sign := self._client.assertion_provider:
            assertion = await sign(self._discovery.authorization_server.issuer)
            fields |= {"client_assertion_type": _ASSERTION_TYPE, "client_assertion": assertion}
        fields["resource"] = self._discovery.resource if self._sends_resource else ""
        return {name: value for name, value in fields.items() if value}

    async def request_device_code(self, endpoint: str, scopes: list[str]) -> _DeviceAuthorization:
        form = await self._form(scope=" ".join(scopes))
        try:
            auth = cast(httpx2.Auth, self.http.client_auth(self._method))
            response = await self.http.post(endpoint, data=form, auth=auth)
            return _DeviceAuthorization.model_validate_json(response.content)
        except httpx2.RequestError as error:
            raise http_errors.of_network(error, httpx2.URL(endpoint)) from error
        except ValidationError as error:
            message = f"the provider gave no device code: HTTP {response.status_code} {protocol.excerpt(response.text)}"
            raise McpctlError(
                "oauth-failed", message, "check that the client may use the device flow"
            ) from error

    async def poll(self, authorization: _DeviceAuthorization) -> Mapping[str, Any]:
        interval, deadline = max(authorization.interval, 1), time.monotonic() + authorization.expires_in
        endpoint = self._discovery.authorization_server.token_endpoint
        while time.monotonic() < deadline:
            await asyncio.sleep(interval)
            try:
                # Keep polling after a transient error, so that the user need not start again.
                with suppress(httpx2.HTTPError, ValueError):
                    form = await self._form(device_code=authorization.device_code)
                    return await self.http.fetch_token(endpoint, grant_type=GRANT, **form)
            except OAuthError as error:
                if error.error == "slow_down":
                    interval += _SLOW_DOWN_SECONDS
                elif error.error == "expired_token":
                    break
                elif error.error != "authorization_pending":
                    message = f"the provider refused the login: {protocol.excerpt(error)}"
                    raise McpctlError(
                        "oauth-failed", message, "log in again, and approve the request"
                    ) from error
        raise McpctlError("timeout", "the code expired before it was confirmed", "log in again")


def _tokens(
    token_response: Mapping[str, Any], discovery: Discovery, client: RegisteredClient, scopes: list[str]
) -> Tokens:
    granted = token_response.get("scope")
    try:
        return Tokens(
            access_token=token_response.get("access_token", ""),
            refresh_token=token_response.get("refresh_token"),
            token_type=token_response.get("token_type", "Bearer"),
            expires_at=token_response.get("expires_at"),
            scopes=tuple(granted.split() if isinstance(granted, str) else scopes),
            requested_scopes=tuple(scopes),
            authorization_server=discovery.authorization_server,
            resource=discovery.resource,
            client=client,
        )
    except ValidationError as error:
        raise McpctlError(
            "oauth-failed", "the provider's answer holds no usable token", "tell the provider"
        ) from error
