"""Deleting a login, and revoking it at the provider."""

import asyncio
import sqlite3
from dataclasses import dataclass
from pathlib import Path

from mcp.client.oauth import FileOAuthStore, OAuthError

from mcpctl.base.async_helpers import in_daemon_thread
from mcpctl.client import cache
from mcpctl.client.auth import login_store
from mcpctl.client.auth.challenge import LoginNeededError
from mcpctl.client.auth.oauth import errors, tokens
from mcpctl.client.auth.oauth.account import Account
from mcpctl.client.auth.oauth.steps import Steps, remember
from mcpctl.client.auth.token_source import key_of
from mcpctl.client.daemon import control
from mcpctl.config.model import Config, Server
from mcpctl.config.secrets import stored_secrets
from mcpctl.errors import McpctlError
from mcpctl.services.auth.access_token import require_remote

REVOCATION_SECONDS = 10


@dataclass(frozen=True)
class Logout:
    deleted: bool
    # None if every deleted login was also revoked.
    not_revoked_because: str | None = None


async def logout(config: Config, server: Server) -> Logout:
    require_remote(server)
    await in_daemon_thread(lambda: control.stop_servers(config.paths, [server], because="you logged out"))
    if url := login_store.url_of(config.paths, server):
        # Otherwise its next use would find an old login.
        login_store.claim(config.paths, server, url)
    others = login_store.folders_of_twins(config.paths, server)
    folders = [each for each in login_store.folders_of_server(config.paths, server) if each not in others]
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
            account = Account(config, await stored_secrets.unlock(server), url)
            steps = Steps(account)
            settings = account.settings(stored.status.issuer if account.has_credentials else None)
            if not (stored_tokens := await account.auth(settings, store, steps).get_tokens()):
                return "the stored login was for other OAuth settings"
            revoked = await steps.revoke(account.context(settings), remember(stored_tokens))
    except OAuthError as error:
        return errors.translate(server, error).message
    except LoginNeededError as error:
        return error.hint
    except McpctlError as error:
        return error.message
    except TimeoutError:
        return f"the provider did not answer within {REVOCATION_SECONDS} s"
    except sqlite3.Error:
        return damaged
    return None if revoked else "the provider offers no revocation"
