"""Where a request's token comes from: a stored login, or a non-interactive grant (client_credentials)."""

import secrets
from collections.abc import Sequence
from pathlib import Path

from mcp.client.oauth import Challenge as SdkChallenge
from mcp.client.oauth import (
    FileOAuthStore,
    InMemoryOAuthStore,
    OAuthError,
    StoreKey,
    Tokens,
    UserAuth,
)

from mcpctl import masking
from mcpctl.client.auth import login_store
from mcpctl.client.auth.access_token import AccessToken, TokenFile
from mcpctl.client.auth.challenge import Challenge
from mcpctl.client.auth.login_store import Login
from mcpctl.client.auth.oauth import errors
from mcpctl.client.auth.oauth.account import Account
from mcpctl.client.auth.oauth.steps import Steps, remember
from mcpctl.errors import Code, McpctlError
from mcpctl.secrets import keyring_key

# Logout needs the server's URL to revoke the tokens. A URL may contain a secret, so it is kept in the
# token store and not in status.json.
URL_KEY = StoreKey(kind="mcpctl", id="server-url")
# The SDK refreshes a token this long before it expires, or half-way through a shorter life.
_EXPIRY_MARGIN_SECONDS = 30


class DraftStore(InMemoryOAuthStore):
    """The store for a login in progress. It starts empty, so an earlier login's state cannot interfere."""

    def __init__(self) -> None:
        super().__init__()
        # The entries without an expiry, which `save` writes to disk.
        self.persistent: dict[StoreKey, str | None] = {}

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        stored = await super().compare_and_set(key, expected, value, ttl)
        if stored and ttl is None:
            self.persistent[key] = value
        return stored


async def save(account: Account, draft: DraftStore, tokens: Tokens, key: str | None) -> Login:
    status = login_store.Status(
        id=secrets.token_hex(8),
        source=str(account.server.origin.path),
        issuer=tokens.authorization_server.issuer,
        scopes=list(tokens.scopes),
        key_id=key and keyring_key.key_id(key),
    )
    login = Login(login_store.claim(account.config.paths, account.server, account.url), status)
    with login_store.replacing(login) as folder:
        await _write_store(folder, key, {**draft.persistent, URL_KEY: account.url})
    account.pin(login.status.issuer)
    # The company's own access token is not for any server.
    if not account.remote.oauth.idp_issuer:
        TokenFile.of(account.config.paths, account.server, login, key).write(access_token_of(tokens))
    return login


async def _write_store(folder: Path, key: str | None, values: dict[StoreKey, str | None]) -> None:
    import sqlite3

    store = FileOAuthStore(folder, encryption_key=key)
    try:
        for name, value in values.items():
            await store.compare_and_set(name, None, value, None)
    except sqlite3.Error as error:
        raise McpctlError(
            Code.WRITE_FAILED, f"cannot save the login: {error}", "check the free space"
        ) from error


def access_token_of(tokens: Tokens) -> AccessToken:
    if tokens.expires_at is None:
        return AccessToken(tokens.access_token, None)
    margin = min(_EXPIRY_MARGIN_SECONDS, max(tokens.expires_at - tokens.issued_at, 0) / 2)
    return AccessToken(tokens.access_token, tokens.expires_at - margin)


class Renewer:
    """Gets access tokens from the SDK, which refreshes them under a lock. It never opens a browser."""

    def __init__(self, account: Account, auth: UserAuth, scopes: Sequence[str]) -> None:
        self._account = account
        self._auth = auth
        self._scopes = scopes

    @classmethod
    async def open(cls, account: Account, file: TokenFile | None) -> "Renewer":
        """For a stored login, or without one for the server's grant."""
        try:
            if file is None:
                return cls(account, await _grant_auth(account), ())
            return cls(account, await _login_auth(account, file), file.login.status.scopes)
        except OAuthError as error:
            raise errors.translate(account.server, error, is_refresh=file is not None) from error

    async def token(self, rejected: str | None, challenge: Challenge | None) -> AccessToken | None:
        """None if the login was made for other OAuth settings."""
        auth, url = self._auth, self._account.url
        try:
            if not await auth.get_tokens() and not (await auth.status()).failure:
                return None
            asked = SdkChallenge(server_url=url, params=dict(challenge.params)) if challenge else None
            value = await self._access_token(rejected, asked)
            tokens = await auth.get_tokens()
        except OAuthError as error:
            is_refresh = not self._account.remote.oauth.grant
            raise errors.translate(
                self._account.server, error, self._scopes, is_refresh=is_refresh
            ) from error
        masking.remember(value)
        return access_token_of(remember(tokens)) if tokens else AccessToken(value, 0)

    async def _access_token(self, rejected: str | None, asked: SdkChallenge | None) -> str:
        failure, stored = (await self._auth.status()).failure, await self._auth.get_tokens()
        is_unusable = stored is not None and (stored.expired or stored.access_token == rejected)
        if failure and failure.retry_at and is_unusable and not (asked and asked.insufficient_scope):
            # For up to a minute, the SDK would repeat the old failure without asking the provider.
            return (await self._auth.refresh()).access_token
        try:
            return await self._auth.get_access_token(rejected_token=rejected, challenge=asked)
        except OAuthError as error:
            if not rejected or error.reason not in ("token_rejected", "new_token_rejected"):
                raise
        # The SDK gives up after three young tokens were rejected, even if each had worked until then.
        # No loop can come of this: a request is sent again only once.
        return (await self._auth.refresh()).access_token


async def _login_auth(account: Account, file: TokenFile) -> UserAuth:
    issuer = (account.known_issuer() or file.login.status.issuer) if account.has_credentials else None
    store = FileOAuthStore(file.login.folder, encryption_key=file.key)
    auth = account.auth(account.settings(issuer), store, Steps(account))
    if stored := await auth.get_tokens():
        remember(stored)
    return auth


async def _grant_auth(account: Account) -> UserAuth:
    """A grant's tokens are kept only in memory, since getting a new one takes one request."""
    steps = Steps(account)
    auth = account.auth(account.settings(await account.issuer(steps)), InMemoryOAuthStore(), steps)
    remember(tokens := await auth.refresh())
    account.pin(tokens.authorization_server.issuer)
    return auth
