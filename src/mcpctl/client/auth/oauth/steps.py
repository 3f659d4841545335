"""mcpctl's changes to the SDK's OAuth steps, for providers that differ from the specification."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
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
    ServerSettings,
    StepContext,
    Tokens,
)

from mcpctl import masking
from mcpctl.base import hints, urls
from mcpctl.client.auth import setting_fixes
from mcpctl.client.auth.oauth import errors, known_providers, refusals
from mcpctl.client.auth.oauth.account import Account
from mcpctl.client.auth.oauth.provider_http import Published
from mcpctl.client.auth.setting_fixes import Fix, SettingNeededError
from mcpctl.errors import Code, McpctlError


def remember(tokens: Tokens) -> Tokens:
    """Register the tokens and the client secret with `redact`, so that they are masked in all output."""
    secret = tokens.client.client_secret if tokens.client else None
    masking.remember(*filter(None, [tokens.access_token, tokens.refresh_token, secret]))
    if isinstance(id_token := tokens.extra.get("id_token"), str):
        masking.remember(id_token)
    return tokens


class Steps(OAuthSteps):
    def __init__(
        self,
        account: Account,
        challenge: Challenge | None = None,
        *,
        uses_pkce: bool = False,
        tell: Callable[[str], None] | None = None,
    ) -> None:
        """`challenge` is the WWW-Authenticate header from a real connection. The SDK's probe may not get one.

        `tell` is called once if the provider is a known one, with what mcpctl does for it.
        """
        self._account = account
        self._challenge = challenge
        self._uses_pkce = uses_pkce
        self._tell = tell
        self.published = Published()
        # Whether the provider offers the scope offline_access, and it was not asked for.
        self.unused_offline_scope = False

    async def discover(self, ctx: StepContext, /) -> Discovery:
        """Everything that is in the way is reported together, so that one command fixes it."""
        needed: list[Fix] = []
        discovery = await self._discover(ctx, needed)
        provider = self._account.provider(discovery.authorization_server.issuer)
        if self._tell and (description := provider.describe()):
            self._tell(description)
            self._tell = None
        if needed := needed + self._fixes_for(discovery.authorization_server):
            raise self._needs(*needed)
        return discovery

    async def _discover(self, ctx: StepContext, needed: list[Fix]) -> Discovery:
        # The SDK would refuse another issuer without saying which, so `_fixes_for` does that instead.
        settings = replace(ctx.settings, skip_issuer_metadata_validation=True)
        while True:
            self.published = Published()
            factory = partial(self._account.http_client, self.published)
            challenge = ctx.challenge or self._challenge
            try:
                return await super().discover(
                    replace(ctx, challenge=challenge, settings=settings, http_client_factory=factory)
                )
            except OAuthError as error:
                if next_settings := self._settings_to_go_on_with(settings, error, needed):
                    settings = next_settings
                elif needed:
                    raise self._needs(*needed) from error
                elif self._account.remote.oauth.grant and self.published == Published(refusals={403}):
                    # A login has connected first, and reports that failure instead.
                    raise self._perhaps_gated(error) from error
                else:
                    raise

    def _perhaps_gated(self, error: OAuthError) -> McpctlError:
        server = self._account.server
        failure = errors.translate(server, error)
        gate = server.advise("if an access gate wants a header, send it", "env_headers.HEADER=VAR")
        message = "the host answers HTTP 403 to each request for OAuth metadata"
        return McpctlError(failure.code, message, f"{gate}\n{failure.hint}")

    def _settings_to_go_on_with(
        self, settings: ServerSettings, error: OAuthError, needed: list[Fix]
    ) -> ServerSettings | None:
        """Adds to `needed` where only the user may allow what the SDK refused."""
        resource, issuer = self.published.resource, self.published.listed_issuer
        # ServerSettings and `urls.parse` raise for a value that is no URL.
        with suppress(ValueError, McpctlError):
            if error.reason == "resource_mismatch" and resource and not settings.resource:
                needed.append(setting_fixes.other_resource(resource))
                return replace(settings, resource=resource)
            if error.reason == "issuer_not_listed" and issuer:
                needed.append(setting_fixes.new_provider(issuer))
            if error.reason == "unsafe_url" and issuer and not (settings.issuer or settings.client):
                # A provider on another port of the one host that may use plain HTTP.
                parts = urls.parse(issuer)
                if urls.is_cleartext(parts) and self._account.remote.allows_cleartext(parts):
                    return replace(settings, issuer=issuer)
        return None

    def _fixes_for(self, server: AuthorizationServerMetadata) -> list[Fix]:
        needed = []
        # The SDK keeps the published issuer where it matches, and otherwise the expected one.
        published = self.published.issuer
        if published not in (None, server.issuer) and not self._accepts_issuer(str(published), server.issuer):
            needed.append(
                setting_fixes.other_issuer("the provider's metadata", str(published), server.issuer)
            )
        lists_pkce = bool(server.code_challenge_methods_supported)
        if self._uses_pkce and not lists_pkce and not self._account.provider(server.issuer).assume_pkce:
            needed.append(setting_fixes.no_pkce())
        return needed

    def _needs(self, *needed: Fix) -> SettingNeededError:
        return SettingNeededError(Code.OAUTH_FAILED, self._account.server, needed)

    def _accepts_issuer(self, received: str, expected: str) -> bool:
        origin = f"https://{urlsplit(expected).netloc}"
        is_same_host = received == origin or received.startswith(f"{origin}/")
        if is_same_host and self._account.provider(expected).issuer_path_varies:
            return True
        accepted = self._account.option("accept_issuer")
        return accepted is not None and _is_issuer(received, accepted)

    def _resource_params(self, issuer: str) -> dict[str, str | None]:
        """To the SDK, None means to leave a parameter out."""
        return {} if self._account.provider(issuer).send_resource else {"resource": None}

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
        settings = replace(ctx.settings, assume_pkce_support=self._account.provider(issuer).assume_pkce)
        extra = {name: value or None for name, value in self._account.authorize_params(issuer).items()}
        if known_providers.is_entra(issuer, discovery.authorization_server.authorization_endpoint or ""):
            # The SDK adds prompt=consent to offline_access. Entra then stops each user who may not consent,
            # even after an administrator has.
            extra.setdefault("prompt", None)
        params = {**extra, **self._resource_params(issuer), **params}
        return await super().start_authorization(
            replace(ctx, settings=settings), discovery, client, scopes, **params
        )

    async def finish_authorization(
        self, ctx: StepContext, pending: PendingAuthorization, callback_url: str, /, **params: str | None
    ) -> Tokens:
        issuer = pending.discovery.authorization_server.issuer
        callback_url = self._with_expected_issuer(callback_url, issuer)
        params |= self._resource_params(issuer)
        finish = super().finish_authorization
        try:
            return await refusals.with_each_authentication(
                pending.client,
                lambda client: finish(
                    ctx, pending.model_copy(update={"client": client}), callback_url, **params
                ),
                ctx.settings.client,
            )
        except OAuthError as error:
            self.explain_audience(pending.discovery.authorization_server, error)
            self.offer_to_drop_resource(issuer, error)
            raise

    def _with_expected_issuer(self, callback_url: str, expected: str) -> str:
        parts = urlsplit(callback_url)
        query = parse_qsl(parts.query, keep_blank_values=True)
        others = [value for name, value in query if name == "iss" and value != expected]
        for received in others:
            if not self._accepts_issuer(received, expected):
                fix = setting_fixes.other_issuer("the provider's redirect", received, expected)
                # The setting holds one issuer, and the metadata may already need it for another.
                is_taken = self.published.issuer not in (None, expected, received)
                raise self._needs(fix._replace(assignment=None) if is_taken else fix)
        if not others:
            return callback_url
        query = [(name, expected if name == "iss" else value) for name, value in query]
        return parts._replace(query=urlencode(query)).geturl()

    def offer_to_drop_resource(self, issuer: str, error: OAuthError) -> None:
        if self._account.provider(issuer).send_resource and refusals.is_about_resource(error):
            raise self._needs(setting_fixes.resource_refused(errors.provider_words(error))) from error

    def explain_audience(self, server: AuthorizationServerMetadata, error: OAuthError) -> None:
        """mcpctl does not try another "aud" by itself: a provider could name another's token endpoint."""
        oauth = self._account.remote.oauth
        is_named = re.search(r"\baud(ience)?\b|assertion", error.description or "", re.I)
        is_rejected = error.reason == "client_rejected" or refusals.is_turned_away(error) or is_named
        if oauth.private_key_file and not oauth.assertion_audience and is_rejected:
            endpoint = server.token_endpoint
            is_own = urlsplit(endpoint)[:2] == urlsplit(server.issuer)[:2] and hints.is_plain_word(endpoint)
            line = self._account.server.set_command(
                f"oauth.assertion_audience={endpoint if is_own else 'URL'}"
            )
            said = errors.provider_words(error) or "no reason given"
            hint = f'check the client id and its key; if the provider wants its token endpoint as "aud", run {line}'
            raise McpctlError(Code.OAUTH_FAILED, f"the provider refused the client ({said})", hint) from error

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
        request_tokens = super().request_tokens

        async def request_as(client: RegisteredClient | None) -> Tokens:
            return await request_tokens(
                ctx, discovery, client, scopes, **params | self._resource_params(issuer)
            )

        try:
            if client is None:
                return await request_as(None)
            return await refusals.with_each_authentication(client, request_as, ctx.settings.client)
        except OAuthError as error:
            self.explain_audience(discovery.authorization_server, error)
            self.offer_to_drop_resource(issuer, error)
            raise

    async def refresh(self, ctx: StepContext, tokens: Tokens, /, **params: str | None) -> Tokens:
        params |= self._resource_params(tokens.authorization_server.issuer)
        remember(tokens)
        refresh = super().refresh

        async def refresh_as(client: RegisteredClient | None) -> Tokens:
            stored = tokens.model_copy(update={"client": client})
            try:
                return remember(await refresh(ctx, stored, **params))
            except OAuthError as error:
                if "resource" in params or not refusals.is_about_resource(error):
                    raise
            # Nothing is given up: the login has already bound the refresh token to this server.
            params["resource"] = None
            return await refresh_as(client)

        try:
            if tokens.client is None:
                return await refresh_as(None)
            return await refusals.with_each_authentication(tokens.client, refresh_as, ctx.settings.client)
        except OAuthError as error:
            if isinstance(error, OAuthUnavailableError) or not refusals.is_web_page(error):
                raise
            # The SDK would take it for the end of the login.
            raise OAuthUnavailableError(
                str(error), reason="server_unavailable", response=error.response
            ) from error


def _is_issuer(received: str, accepted: str) -> bool:
    """A provider for many tenants has `{tenantid}` in its metadata, and the real tenant in its redirect."""
    before, placeholder, after = accepted.partition("/{tenantid}")
    if not placeholder or not re.match(r"https?://[^/]", before):
        return received == accepted
    return (
        re.fullmatch(rf"{re.escape(before)}/(\{{tenantid\}}|[\w-]+){re.escape(after)}", received) is not None
    )
