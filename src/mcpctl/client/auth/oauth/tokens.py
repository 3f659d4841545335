"""Where a request's token comes from: a stored login, or a non-interactive grant (client_credentials)."""

import secrets
from contextlib import suppress
from pathlib import Path

from mcp.client.oauth import (
    AuthorizationRequiredError,
    FileOAuthStore,
    InMemoryOAuthStore,
    OAuthError,
    StoreKey,
    Tokens,
    UserAuth,
)

from mcpctl.client.auth import login_store
from mcpctl.client.auth.login_store import Login
from mcpctl.client.auth.oauth import errors
from mcpctl.client.auth.oauth.account import Account, Steps, remember
from mcpctl.errors import McpctlError
from mcpctl.secrets import keyring_key

# Logout needs the server's URL to revoke the tokens. A URL may contain a secret, so it is kept in the
# token store and not in status.json.
URL_KEY = StoreKey(kind="mcpctl", id="server-url")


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
    login = Login(
        login_store.folder_of(account.config.paths, account.server.name, account.url),
        id=secrets.token_hex(8),
        source=str(account.server.origin.path),
        issuer=tokens.authorization_server.issuer,
        scopes=list(tokens.scopes),
        key_id=key and keyring_key.key_id(key),
    )
    with login_store.replacing(login) as folder:
        await _write_store(folder, key, {**draft.persistent, URL_KEY: account.url})
    account.pin(login.issuer)
    return login


async def _write_store(folder: Path, key: str | None, values: dict[StoreKey, str | None]) -> None:
    import sqlite3

    store = FileOAuthStore(folder, encryption_key=key)
    try:
        for name, value in values.items():
            await store.compare_and_set(name, None, value, None)
    except sqlite3.Error as error:
        raise McpctlError(
            "write-failed", f"cannot save the login: {error}", "check the free space"
        ) from error


async def open_store(name: str, login: Login) -> FileOAuthStore:
    key = None
    if login.key_id:
        try:
            key = await keyring_key.existing_key()
        except keyring_key.NoKeyringError as error:
            message = "the login is encrypted with a key in the OS keyring, which is out of reach here"
            hint = f"use a desktop session, or run `{errors.login_line(name)}` here to replace the login"
            raise McpctlError("keyring-unavailable", message, hint) from error
        if key is None or keyring_key.key_id(key) != login.key_id:
            raise errors.login_needed(name, why="the key of the stored login is no longer in the OS keyring")
    return FileOAuthStore(login.folder, encryption_key=key)


async def auth_for(account: Account, login: Login | None) -> UserAuth | None:
    """The auth for this server's requests, or None without a login or grant. Never opens a browser."""
    name, steps = account.server.name, Steps()
    try:
        if account.remote.oauth.get("grant"):
            return await _grant_auth(account, steps)
        if login is None:
            return None
        store = await open_store(name, login)
        issuer = (account.known_issuer() or login.issuer) if account.has_credentials else None
        auth = account.auth(account.settings(issuer), store, steps)
        stored = await auth.get_tokens()
        if stored and remember(stored).expired:
            await _refresh(auth)
    except OAuthError as error:
        raise errors.translate(name, error) from error
    return auth


async def _refresh(auth: UserAuth) -> None:
    """Refresh before the first request, so that a slow refresh is not mistaken for a slow server."""
    failure = (await auth.status()).failure
    if failure and failure.kind != "authorization_required":
        # Skip the SDK's back-off after a failed refresh: a new command should retry at once.
        await auth.refresh()
        return
    # If the login has ended, connect anyway: the server's 401 says what it needs.
    with suppress(AuthorizationRequiredError):
        await auth.get_access_token()


async def _grant_auth(account: Account, steps: Steps) -> UserAuth:
    """A grant's tokens are kept only in memory, since getting a new one takes one request."""
    issuer = await account.issuer(steps)
    auth = account.auth(account.settings(issuer), InMemoryOAuthStore(), steps)
    remember(tokens := await auth.refresh())
    account.pin(tokens.authorization_server.issuer)
    return auth
