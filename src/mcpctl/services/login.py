"""`login` and `logout`, which need the SDK."""

import asyncio
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from mcp.client.oauth import Challenge, FileOAuthStore, OAuthError, UserAuth

from mcpctl.base import files
from mcpctl.client import cache, protocol
from mcpctl.client.auth import credentials, login_store
from mcpctl.client.auth.challenge import LoginNeededError
from mcpctl.client.auth.login_store import Login
from mcpctl.client.auth.oauth import code_flow, errors, tokens
from mcpctl.client.auth.oauth.account import Account, Steps, remember
from mcpctl.client.auth.oauth.code_flow import LoginAttempt, LoginUI
from mcpctl.client.auth.token_source import key_of
from mcpctl.client.connection import connect
from mcpctl.config.model import Config, Server
from mcpctl.errors import McpctlError
from mcpctl.secrets import keyring_key
from mcpctl.services.access_token import oauth_endpoint, require_remote

REVOCATION_SECONDS = 10


@dataclass(frozen=True)
class Logout:
    deleted: bool
    # None if every deleted login was also revoked.
    not_revoked_because: str | None = None


async def _challenge(config: Config, server: Server, url: str) -> Challenge | None:
    """Connect without a token to get the server's WWW-Authenticate challenge, if it sends one."""
    try:
        async with connect(config, replace(server, enabled=True), anonymous=True):
            return None
    except LoginNeededError as error:
        return error.challenge and Challenge(server_url=url, params=dict(error.challenge.params))
    except McpctlError as error:
        if error.code in protocol.UNREACHABLE or error.code == "timeout":
            raise
        return None


async def login(
    config: Config,
    server: Server,
    person: LoginUI,
    *,
    scopes: Sequence[str] = (),
    device: bool = False,
    callback_port: int | None = None,
    timeout: float,
) -> Login:
    account = Account(config, server, oauth_endpoint(config, server).url)
    if grant := account.remote.oauth.get("grant"):
        message = f'"{server.name}" gets its tokens by the {grant} grant, so it has no login step'
        raise McpctlError("auth-shadowed", message, "just connect to it")
    # Get the encryption key first, so that a locked keyring fails before the user logs in.
    key = await keyring_key.key_for_new_login(config.paths)
    steps, draft, saved = Steps(await _challenge(config, server, account.url)), tokens.DraftStore(), []

    async def save(auth: UserAuth) -> None:
        if granted := await auth.get_tokens():
            saved.append(await tokens.save(account, draft, remember(granted), key))

    try:
        attempt = LoginAttempt(account, steps, await account.issuer(steps), scopes, person, draft, save)
        async with asyncio.timeout(timeout):
            if device:
                from mcpctl.client.auth.oauth.device_flow import on_another_device

                await on_another_device(attempt)
            else:
                await code_flow.in_browser(attempt, callback_port)
    except OAuthError as error:
        raise errors.translate(server.name, error) from error
    except TimeoutError as error:
        hint = "if the browser is on another machine, use --no-browser or --device"
        raise McpctlError("timeout", f"the login was not finished within {timeout:g} s", hint) from error
    if key is None and not (warned_marker := login_store.root(config.paths) / "no-keyring").exists():
        person.warn(
            f"No OS keyring here: logins are kept unencrypted in {warned_marker.parent}, readable only by you."
        )
        with suppress(OSError):
            files.replace(warned_marker, b"")
    return saved[0]


async def logout(config: Config, server: Server) -> Logout:
    require_remote(server)
    url = credentials.login_url(server, config.paths)
    folders = login_store.folders_of_server(config.paths, server.name, url, server.origin.path)
    reasons = []
    for folder in folders:
        try:
            reasons.append(await _revoke(config, server, folder))
        finally:
            login_store.delete(folder)
    cache.forget(config.paths, server)
    return Logout(bool(folders), next(filter(None, reasons), None))


async def _revoke(config: Config, server: Server, folder: Path) -> str | None:
    """Returns why the login could not be revoked, or None on success."""
    damaged = "the stored login was damaged"
    if (stored := login_store.read(folder)) is None:
        return damaged
    try:
        async with asyncio.timeout(REVOCATION_SECONDS):
            store = FileOAuthStore(folder, encryption_key=await key_of(server.name, stored))
            if not (url := await store.get(tokens.URL_KEY)):
                return damaged
            account, steps = Account(config, server, url), Steps()
            settings = account.settings(stored.issuer if account.has_credentials else None)
            if not (stored_tokens := await account.auth(settings, store, steps).get_tokens()):
                return "the stored login was for other OAuth settings"
            revoked = await steps.revoke(account.context(settings), remember(stored_tokens))
    except OAuthError as error:
        return errors.translate(server.name, error).message
    except LoginNeededError as error:
        return error.hint
    except McpctlError as error:
        return error.message
    except TimeoutError:
        return f"the provider did not answer within {REVOCATION_SECONDS} s"
    except sqlite3.Error:
        return damaged
    return None if revoked else "the provider offers no revocation"
