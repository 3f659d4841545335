"""mcpctl's changes to the SDK's OAuth steps, for providers that differ from the specification."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlencode, urlsplit

from mcp.client.oauth import (
    AuthorizationServerMetadata,
    Challenge,
    Discovery,
    OAuthError,
    OAuthSteps,
    OAuthUnavailableError,
    PendingAuthorization,
    RegisteredClient,
    StepContext,
    Tokens,
)

from mcpctl.base import redact
from mcpctl.client.auth import fixes
from mcpctl.client.auth.fixes import SettingNeededError
from mcpctl.client.auth.oauth import errors, known_providers

if TYPE_CHECKING:
    from mcpctl.client.auth.oauth.account import Account


def remember(tokens: Tokens) -> Tokens:
    """Register the tokens and the client secret with `redact`, so that they are masked in all output."""
    secret = tokens.client.client_secret if tokens.client else None
    redact.remember(*filter(None, [tokens.access_token, tokens.refresh_token, secret]))
    return tokens


class Steps(OAuthSteps):
    def __init__(
        self, account: "Account", challenge: Challenge | None = None, *, uses_pkce: bool = False
    ) -> None:
        """`challenge` is the WWW-Authenticate header from a real connection. The SDK's probe may not get one."""
        self._account = account
        self._challenge = challenge
        self._uses_pkce = uses_pkce
        # The issuer that each metadata document named. Empty for a server that publishes none.
        self.published_issuers: list[str] = []
        # Whether the provider offers the scope offline_access, and it was not asked for.
        self.unused_offline_scope = False

    async def discover(self, ctx: StepContext, /) -> Discovery:
        # The SDK would refuse another issuer without saying which, so `_check` does that instead.
        discovery = await super().discover(
            replace(
                ctx,
                challenge=ctx.challenge or self._challenge,
                settings=replace(ctx.settings, skip_issuer_metadata_validation=True),
                http_client_factory=partial(self._account.http_client, self.published_issuers),
            )
        )
        self._check(discovery.authorization_server)
        return discovery

    def _check(self, server: AuthorizationServerMetadata) -> None:
        """Everything that is in the way is reported together, so that one command mends it."""
        needed = []
        published = self.published_issuers[-1] if self.published_issuers else server.issuer
        # The SDK keeps the published issuer where it matches, and otherwise the expected one.
        if published != server.issuer and not self._accepts_issuer(published, server.issuer):
            needed.append(fixes.other_issuer("the provider's metadata", published, server.issuer))
        lists_pkce = bool(server.code_challenge_methods_supported)
        if self._uses_pkce and not lists_pkce and not self._account.assumes_pkce(server.issuer):
            needed.append(fixes.no_pkce())
        if needed:
            raise SettingNeededError("oauth-failed", self._account.server, needed)

    def _accepts_issuer(self, received: str, expected: str) -> bool:
        origin = f"https://{urlsplit(expected).netloc}"
        is_same_host = received == origin or received.startswith(f"{origin}/")
        is_known = is_same_host and known_providers.find(expected).issuer_path_varies
        return is_known or received == self._account.option("accept_issuer")

    def _resource_params(self, issuer: str) -> dict[str, str | None]:
        """To the SDK, None means to leave a parameter out."""
        return {} if self._account.sends_resource(issuer) else {"resource": None}

    async def select_scopes(self, ctx: StepContext, discovery: Discovery, /) -> list[str]:
        challenge_scopes = self._challenge.scopes if self._challenge else ()
        scopes = list(ctx.settings.scopes or challenge_scopes or discovery.scopes)
        # Without this scope, many providers issue no refresh token.
        supports_offline = "offline_access" in discovery.authorization_server.scopes_supported
        self.unused_offline_scope = supports_offline and not scopes
        if scopes and supports_offline and not ctx.settings.grant:
            return list(dict.fromkeys([*scopes, "offline_access"]))
        return scopes

    async def start_authorization(
        self,
        ctx: StepContext,
        discovery: Discovery,
        client: RegisteredClient,
        scopes: Sequence[str],
        /,
        **params: str | None,
    ) -> PendingAuthorization:
        issuer = discovery.authorization_server.issuer
        settings = replace(ctx.settings, assume_pkce_support=self._account.assumes_pkce(issuer))
        params = {**self._account.authorize_params(issuer), **self._resource_params(issuer), **params}
        return await super().start_authorization(
            replace(ctx, settings=settings), discovery, client, scopes, **params
        )

    async def finish_authorization(
        self, ctx: StepContext, pending: PendingAuthorization, callback_url: str, /, **params: str | None
    ) -> Tokens:
        issuer = pending.discovery.authorization_server.issuer
        callback_url, params = (
            self._with_expected_issuer(callback_url, issuer),
            params | self._resource_params(issuer),
        )
        try:
            try:
                return await super().finish_authorization(ctx, pending, callback_url, **params)
            except OAuthError as error:
                if not (client := _with_other_authentication(pending.client, error)):
                    raise
            pending = pending.model_copy(update={"client": client})
            return await super().finish_authorization(ctx, pending, callback_url, **params)
        except OAuthError as error:
            self._offer_to_drop_resource(issuer, error)
            raise

    def _with_expected_issuer(self, callback_url: str, expected: str) -> str:
        parts = urlsplit(callback_url)
        query = parse_qsl(parts.query, keep_blank_values=True)
        others = [value for name, value in query if name == "iss" and value != expected]
        for received in others:
            if not self._accepts_issuer(received, expected):
                fix = fixes.other_issuer("the provider's redirect", received, expected)
                raise SettingNeededError("oauth-failed", self._account.server, [fix])
        if not others:
            return callback_url
        query = [(name, expected if name == "iss" else value) for name, value in query]
        return parts._replace(query=urlencode(query)).geturl()

    def _offer_to_drop_resource(self, issuer: str, error: OAuthError) -> None:
        if self._account.sends_resource(issuer) and _is_about_resource(error):
            fix = fixes.resource_refused(errors.provider_words(error))
            raise SettingNeededError("oauth-failed", self._account.server, [fix]) from error

    async def request_tokens(
        self,
        ctx: StepContext,
        discovery: Discovery,
        client: RegisteredClient | None,
        scopes: Sequence[str],
        /,
        **params: str | None,
    ) -> Tokens:
        issuer = discovery.authorization_server.issuer
        try:
            return await super().request_tokens(
                ctx, discovery, client, scopes, **params | self._resource_params(issuer)
            )
        except OAuthError as error:
            self._offer_to_drop_resource(issuer, error)
            raise

    async def refresh(self, ctx: StepContext, tokens: Tokens, /, **params: str | None) -> Tokens:
        params |= self._resource_params(tokens.authorization_server.issuer)
        try:
            return remember(await super().refresh(ctx, remember(tokens), **params))
        except OAuthError as error:
            if "resource" not in params and _is_about_resource(error):
                # Nothing is given up: the login has already bound the refresh token to this server.
                params["resource"] = None
            elif client := _with_other_authentication(tokens.client, error):
                tokens = tokens.model_copy(update={"client": client})
            else:
                raise
        return await self.refresh(ctx, tokens, **params)


def _is_about_resource(error: OAuthError) -> bool:
    # Only invalid_target is meant for this. Others use a general code, and name the parameter in words.
    is_named = error.error_code == "invalid_request" and "resource" in (error.description or "").lower()
    return error.error_code == "invalid_target" or is_named


def _with_other_authentication(client: RegisteredClient | None, error: OAuthError) -> RegisteredClient | None:
    """Some providers issue a secret and want it, though they register the client for "none" or another method.

    With no method named, the SDK tries the secret in the header and in the form.
    """
    if not client or not client.client_secret or client.token_endpoint_auth_method is None:
        return None
    is_refusal = error.reason == "client_rejected" or (
        error.reason == "token_request_refused" and error.error_code != "invalid_grant"
    )
    if isinstance(error, OAuthUnavailableError) or not is_refusal or _is_about_resource(error):
        return None
    return client.model_copy(update={"token_endpoint_auth_method": None})
