"""The device flow (RFC 8628), which the SDK lacks: the user types a code on any other device."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, cast

import httpx2
from authlib.integrations.httpx_client import AsyncOAuth2Client
from authlib.integrations.httpx_client import OAuthError as AuthlibError
from mcp.client.oauth import Discovery, OAuthError, RegisteredClient
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from mcpctl import masking
from mcpctl.base import hints, urls
from mcpctl.client.auth.oauth import authlib_client, errors, refusals
from mcpctl.client.auth.oauth.login_attempt import LoginAttempt
from mcpctl.client.transports import http_errors
from mcpctl.config.model import Server
from mcpctl.errors import Code, McpctlError
from mcpctl.protocol import message_shapes

GRANT = "urn:ietf:params:oauth:grant-type:device_code"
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
    endpoint = _device_endpoint(account.server, discovery)
    scopes = await steps.select_scopes(context, discovery)
    client = await steps.get_client(context, discovery, scopes)
    provider = _Provider(attempt, discovery)
    try:
        authorization = await refusals.with_each_authentication(
            client, lambda client: provider.request_device_code(client, endpoint, scopes)
        )
        masking.remember(authorization.device_code)
        attempt.ui.show_code(
            authorization.verification_uri_complete or authorization.verification_uri, authorization.user_code
        )
        token_response = await refusals.with_each_authentication(
            provider.client, lambda client: provider.poll(client, authorization)
        )
    except OAuthError as error:
        steps.explain_audience(discovery.authorization_server, error)
        steps.offer_to_drop_resource(discovery.authorization_server.issuer, error)
        message = f"the provider refused the login: {errors.provider_words(error)}"
        again = hints.command("login", account.server.name, "--device")
        hint = f"check that the client may use the device flow, then run {again} and approve the request"
        raise McpctlError(Code.OAUTH_FAILED, message, hint) from error
    auth = account.auth(settings, attempt.draft, steps)
    await auth.set_tokens(authlib_client.tokens_of(token_response, discovery, provider.client, scopes))
    await attempt.save(auth)


def _device_endpoint(mcp_server: Server, discovery: Discovery) -> str:
    server = discovery.authorization_server
    endpoint = (server.model_extra or {}).get("device_authorization_endpoint")
    if not isinstance(endpoint, str):
        hint = f"run {hints.command('login', mcp_server.name, '--no-browser')}, which also works over SSH"
        raise McpctlError(Code.NO_DEVICE_FLOW, f"{server.issuer} does not offer the device flow", hint)
    # This endpoint gets the same credentials as the token endpoint, which the SDK has checked.
    # So it must not be cleartext, and may be on loopback only if the token endpoint is.
    parts, token_parts = urls.parse(endpoint), urls.parse(server.token_endpoint)
    is_local = urls.is_loopback(parts.hostname or "")
    is_exposed = urls.is_cleartext(parts) and not mcp_server.remote.allows_cleartext(parts)
    if is_exposed or (is_local and not urls.is_loopback(token_parts.hostname or "")):
        message = f"the provider's device endpoint {message_shapes.excerpt(endpoint)} is unencrypted or on this machine"
        raise McpctlError(Code.OAUTH_FAILED, message, "tell whoever runs the provider")
    return endpoint


class _Provider:
    # The client of the last request, with the authentication method that was used.
    client: RegisteredClient

    def __init__(self, attempt: LoginAttempt, discovery: Discovery) -> None:
        self._account = attempt.account
        self._discovery = discovery
        self._server = discovery.authorization_server

    def _http(self, client: RegisteredClient) -> AsyncOAuth2Client:
        self.client = client
        return authlib_client.open_client(self._account, self._server, client)

    async def _form(self, fields: dict[str, str]) -> dict[str, Any]:
        if self._account.provider(self._server.issuer).send_resource:
            fields["resource"] = self._discovery.resource
        return await authlib_client.signed_form(self._server, self.client, fields)

    async def request_device_code(
        self, client: RegisteredClient, endpoint: str, scopes: list[str]
    ) -> _DeviceAuthorization:
        try:
            async with self._http(client) as http:
                form = await self._form({**self._account.own_authorize_params(), "scope": " ".join(scopes)})
                auth = cast(httpx2.Auth, http.client_auth(http.token_endpoint_auth_method))
                # Without this header, GitHub answers with a form.
                response = await http.post(
                    endpoint, data=form, auth=auth, headers={"accept": "application/json"}
                )
            return _DeviceAuthorization.model_validate_json(response.content)
        except httpx2.RequestError as error:
            raise http_errors.of_network(error, httpx2.URL(endpoint)) from error
        except ValidationError as error:
            with suppress(ValueError, TypeError, KeyError, RecursionError):
                raise authlib_client.refusal(
                    response.json()["error"], response.json().get("error_description")
                ) from error
            raise authlib_client.refusal(f"HTTP {response.status_code}", response.text) from error

    async def poll(self, client: RegisteredClient, authorization: _DeviceAuthorization) -> Mapping[str, Any]:
        interval, deadline = max(authorization.interval, 1), time.monotonic() + authorization.expires_in
        async with self._http(client) as http:
            while time.monotonic() < deadline:
                await asyncio.sleep(interval)
                try:
                    # Keep polling after a transient error, so that the user need not start again.
                    with suppress(httpx2.HTTPError, ValueError):
                        form = await self._form({"device_code": authorization.device_code})
                        return await http.fetch_token(self._server.token_endpoint, grant_type=GRANT, **form)
                except AuthlibError as error:
                    if error.error == "slow_down":
                        interval += _SLOW_DOWN_SECONDS
                    elif error.error == "expired_token":
                        break
                    elif error.error != "authorization_pending":
                        raise authlib_client.refusal(error.error, error.description) from error
        again = hints.command("login", self._account.server.name, "--device")
        raise McpctlError(Code.TIMEOUT, "the code expired before it was confirmed", f"run {again} again")
