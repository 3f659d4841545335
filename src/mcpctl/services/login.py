"""`login`, `logout` and `token`."""

import asyncio
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from mcp.client.oauth import Challenge, OAuthError, UserAuth

from mcpctl.base import files
from mcpctl.client import cache
from mcpctl.client.auth import credentials, login_store
from mcpctl.client.auth.login_store import Login
from mcpctl.client.auth.oauth import code_flow, errors, tokens
from mcpctl.client.auth.oauth.account import Account, Steps, remember
from mcpctl.client.auth.oauth.code_flow import LoginAttempt, LoginUI
from mcpctl.client.connection import connect
from mcpctl.client.transports import http_errors
from mcpctl.config.model import Config, Remote, Server
from mcpctl.errors import McpctlError
from mcpctl.secrets import keyring_key

REVOCATION_SECONDS = 10


@dataclass(frozen=True)
class Logout:
    deleted: bool
    # None if every deleted login was also revoked.
    not_revoked_because: str | None = None


def _require_remote(server: Server) -> Remote:
    if not isinstance(server.transport, Remote):
        message = f'"{server.name}" is a local server, which has no login'
        raise McpctlError("not-remote", message, 'give it its credentials through "env"')
    return server.transport


def _account(config: Config, server: Server) -> Account:
    remote = _require_remote(server)
    server.require_sound()
    if (source := credentials.auth_source(remote)) != "oauth":
        what = credentials.describe(remote, source)
        message = f'"{server.name}" is set to send {what}, which wins over any login'
        raise McpctlError("auth-shadowed", message, "remove that setting to use OAuth")
    return Account(config, server, credentials.endpoint(server, config.paths).url)


async def _challenge(config: Config, server: Server) -> Challenge | None:
    """Connect without a token to get the server's WWW-Authenticate challenge, if it sends one."""
    try:
        async with connect(config, replace(server, enabled=True), anonymous=True):
            return None
    except errors.LoginNeededError as error:
        return error.challenge
    except McpctlError as error:
        if error.code in http_errors.UNREACHABLE or error.code == "timeout":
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
    account = _account(config, server)
    if grant := account.remote.oauth.get("grant"):
        message = f'"{server.name}" gets its tokens by the {grant} grant, so it has no login step'
        raise McpctlError("auth-shadowed", message, "just connect to it")
    # Get the encryption key first, so that a locked keyring fails before the user logs in.
    key = await keyring_key.key_for_new_login(config.paths)
    steps, draft, saved = Steps(await _challenge(config, server)), tokens.DraftStore(), []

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


async def token(config: Config, server: Server) -> str:
    account = _account(config, server)
    auth = await tokens.auth_for(account, credentials.endpoint(server, config.paths).login)
    if auth is None:
        raise errors.login_needed(server.name)
    try:
        return await auth.get_access_token()
    except OAuthError as error:
        raise errors.translate(server.name, error) from error


async def logout(config: Config, server: Server) -> Logout:
    _require_remote(server)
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
            store = await tokens.open_store(server.name, stored)
            if not (url := await store.get(tokens.URL_KEY)):
                return damaged
            account, steps = Account(config, server, url), Steps()
            settings = account.settings(stored.issuer if account.has_credentials else None)
            if not (stored_tokens := await account.auth(settings, store, steps).get_tokens()):
                return "the stored login was for other OAuth settings"
            revoked = await steps.revoke(account.context(settings), remember(stored_tokens))
    except OAuthError as error:
        return errors.translate(server.name, error).message
    except errors.LoginNeededError as error:
        return error.hint
    except McpctlError as error:
        return error.message
    except TimeoutError:
        return f"the provider did not answer within {REVOCATION_SECONDS} s"
    except sqlite3.Error:
        return damaged
    return None if revoked else "the provider offers no revocation"
