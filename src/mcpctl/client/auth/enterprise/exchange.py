"""MCP's extension `enterprise-managed-authorization`: a server's token from the company's login.

The identity provider exchanges the ID token for a grant, the ID-JAG (RFC 8693). The server's own provider
exchanges that for an access token (RFC 7523).
"""

import json
import time
from collections.abc import Sequence
from contextlib import suppress

from joserfc import jws
from joserfc.errors import JoseError
from mcp.client.oauth import (
    AuthorizationRequiredError,
    Discovery,
    FileOAuthStore,
    OAuthError,
    OAuthUnavailableError,
    RegisteredClient,
    StepContext,
    Tokens,
)
from mcp.client.oauth import Challenge as SdkChallenge

from mcpctl import masking
from mcpctl.client.auth import seen_challenges
from mcpctl.client.auth.access_token import AccessToken, TokenFile
from mcpctl.client.auth.challenge import Challenge, login_needed
from mcpctl.client.auth.enterprise.company import CompanyAccount, CompanySteps
from mcpctl.client.auth.oauth import authlib_client, errors, tokens
from mcpctl.client.auth.oauth.account import Account
from mcpctl.client.auth.oauth.steps import Steps, remember
from mcpctl.errors import Code, McpctlError

_GRANT_TYPE = "urn:ietf:params:oauth:grant-type:"
_TOKEN_TYPE = "urn:ietf:params:oauth:token-type:"
_EXPIRY_MARGIN_SECONDS = 30


class Exchanger:
    """Gets one server's access tokens. It never opens a browser."""

    def __init__(self, account: Account, file: TokenFile | None) -> None:
        """Without a `file`, the ID token is in the variable that oauth.assertion_env_var names."""
        self._account = account
        self._company = CompanyAccount.of(account)
        self._file = file
        # Those that the server has asked for since, beyond the usual ones.
        self._more_scopes: list[str] = []
        # Whether the company's login has one. It is known after an exchange.
        self.has_refresh_token = False

    async def token(self, rejected: str | None, challenge: Challenge | None) -> AccessToken:
        return tokens.access_token_of(await self.exchange(challenge))

    async def exchange(self, challenge: Challenge | None = None) -> Tokens:
        account = self._account
        if challenge and challenge.wants_more_scopes:
            self._more_scopes += challenge.scopes
            challenge = None
        try:
            steps, context, discovery, client = await self._discover(challenge)
            server = discovery.authorization_server
            usual = await steps.select_scopes(context, discovery)
            # A new exchange takes the place of a refresh token.
            scopes = [
                each for each in dict.fromkeys([*usual, *self._more_scopes]) if each != "offline_access"
            ]
            grant = await self._id_jag(discovery, scopes)
            fields = {"grant_type": f"{_GRANT_TYPE}jwt-bearer", "assertion": grant}
            try:
                answer = await authlib_client.fetch_token(account, server, client, fields)
            except OAuthError as error:
                steps.explain_audience(server, error)
                if isinstance(error, OAuthUnavailableError):
                    raise
                if error.reason == "client_rejected":
                    message = f"the server's provider refused the client: {errors.provider_words(error)}"
                    hint = "check oauth.client_id and oauth.client_secret_env_var"
                    raise McpctlError(Code.OAUTH_FAILED, message, hint) from error
                message = f"the server's provider refused the company's grant: {errors.provider_words(error)}"
                hint = f"ask its administrator to trust {self._company.url}, and check oauth.client_id"
                raise McpctlError(Code.OAUTH_FAILED, message, hint) from error
        except OAuthError as error:
            raise errors.translate(account.server, error) from error
        account.pin(server.issuer)
        return remember(authlib_client.tokens_of(answer, discovery, client, scopes))

    async def revoke(self, access_token: str) -> None:
        steps, context, discovery, client = await self._discover(None)
        await steps.revoke(
            context, authlib_client.tokens_of({"access_token": access_token}, discovery, client, ())
        )

    async def _discover(
        self, challenge: Challenge | None
    ) -> tuple[Steps, StepContext, Discovery, RegisteredClient]:
        """The server's own provider, and the client that it knows."""
        account = self._account
        challenge = challenge or seen_challenges.read(account.config.paths, account.server, account.url)
        asked = SdkChallenge(server_url=account.url, params=dict(challenge.params)) if challenge else None
        steps = Steps(account, asked)
        context = account.context(account.settings(await account.issuer(steps)))
        discovery = await steps.discover(context)
        client = context.settings.client or RegisteredClient(
            issuer=discovery.authorization_server.issuer,
            client_id=account.option("client_metadata_url") or "",
        )
        return steps, context, discovery, client

    async def _id_jag(self, discovery: Discovery, scopes: Sequence[str]) -> str:
        company, audience = self._company, discovery.authorization_server.issuer
        settings = company.settings(company.url)
        assert settings.client
        provider = (await CompanySteps(company).discover(company.context(settings))).authorization_server
        fields = {
            "grant_type": f"{_GRANT_TYPE}token-exchange",
            "requested_token_type": f"{_TOKEN_TYPE}id-jag",
            "audience": audience,
            "resource": discovery.resource if self._account.provider(audience).send_resource else "",
            "scope": " ".join(scopes),
        }
        must_refresh = False
        while True:
            kind, subject, can_refresh = await self._subject(must_refresh=must_refresh)
            fields |= {"subject_token": subject, "subject_token_type": _TOKEN_TYPE + kind}
            try:
                answer = await authlib_client.fetch_token(company, provider, settings.client, fields)
                break
            except OAuthUnavailableError:
                raise
            except OAuthError as error:
                # RFC 8693 gives the second code for a bad subject token, and the ID-JAG draft the first.
                may_be_stale = error.error_code in ("invalid_grant", "invalid_request")
                if not (may_be_stale and can_refresh):
                    raise self._refused(error, needs_login=may_be_stale and not must_refresh) from error
                must_refresh = True
        masking.remember(answer["access_token"])
        if answer.get("issued_token_type") != fields["requested_token_type"]:
            # Any other token might open the company's own services, so it must not go to another party.
            message = "the identity provider answered the exchange with a token that is no ID-JAG"
            raise McpctlError(Code.OAUTH_FAILED, message, "ask your administrator whether it can issue those")
        return str(answer["access_token"])

    async def _subject(self, *, must_refresh: bool) -> tuple[str, str, bool]:
        """The type and value of the token that names the user, and whether a refresh might give a better one."""
        if not self._file:
            return "id_token", self._account.assertion(), False
        company = self._company
        store = FileOAuthStore(self._file.login.folder, encryption_key=self._file.key)
        auth = company.auth(company.settings(company.url), store, CompanySteps(company))
        if not (stored := await auth.get_tokens()):
            raise AuthorizationRequiredError("There is no login at the identity provider")
        self.has_refresh_token = stored.refresh_token is not None
        if not must_refresh and (id_token := _live_id_token(remember(stored))):
            return "id_token", id_token, self.has_refresh_token
        stored = remember(await auth.refresh())
        if id_token := _live_id_token(stored):
            return "id_token", id_token, False
        # OpenID Connect lets a refresh bring no ID token. The extension then takes the refresh token.
        return "refresh_token", stored.refresh_token or "", False

    def _refused(self, error: OAuthError, *, needs_login: bool) -> McpctlError:
        server = self._account.server
        message = f"the identity provider refused access to this server: {errors.provider_words(error)}"
        if needs_login and self._file:
            return login_needed(server.name, why=message)
        hint = "ask your administrator to allow this server and its scopes for you"
        if error.reason == "client_rejected":
            hint = "check oauth.idp_client_id and oauth.idp_client_secret_env_var"
        elif needs_login:
            hint = (
                f"check that {self._account.option('assertion_env_var')} holds a current ID token, or {hint}"
            )
        return McpctlError(Code.OAUTH_FAILED, message, hint)


def _live_id_token(stored: Tokens) -> str | None:
    """Its signature is not checked: it came straight from the provider, and goes only back there."""
    if not isinstance(token := stored.extra.get("id_token"), str):
        return None
    with suppress(JoseError, ValueError, TypeError, KeyError, RecursionError):
        ends = json.loads(jws.extract_compact(token.encode()).payload)["exp"]
        return token if time.time() + _EXPIRY_MARGIN_SECONDS < ends else None
    return token
