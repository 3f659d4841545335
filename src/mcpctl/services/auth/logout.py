"""Deleting a login, and revoking it at the provider."""

import asyncio
import sqlite3
from contextlib import suppress
from pathlib import Path

from mcp.client.oauth import FileOAuthStore, OAuthError

from mcpctl.base.async_helpers import in_daemon_thread
from mcpctl.base.frozen import frozen
from mcpctl.client import cache
from mcpctl.client.auth import login_store
from mcpctl.client.auth.access_token import TokenFile
from mcpctl.client.auth.challenge import LoginNeededError
from mcpctl.client.auth.enterprise.company import CompanyAccount
from mcpctl.client.auth.oauth import errors, tokens
from mcpctl.client.auth.oauth.account import Account
from mcpctl.client.auth.oauth.steps import Steps, remember
from mcpctl.client.auth.token_source import key_of
from mcpctl.client.daemon import control
from mcpctl.config.model import Config, Server
from mcpctl.config.secrets import stored_secrets
from mcpctl.errors import McpctlError
from mcpctl.services.auth.access_token import oauth_endpoint, require_remote

REVOCATION_SECONDS = 10


@frozen
class Logout:
    deleted: bool
    # None if every deleted login was also revoked.
    not_revoked_because: str | None = None
    # The other servers that used this enterprise login.
    shared_with: tuple[str, ...] = ()


async def logout(config: Config, server: Server) -> Logout:
    require_remote(server)
    company = login_store.company_folder(config.paths, server)
    sharing = [
        each
        for each in config.servers.values()
        if company and each.id != server.id and login_store.company_folder(config.paths, each) == company
    ]
    servers = [server, *sharing]
    await in_daemon_thread(lambda: control.stop_servers(config.paths, servers, because="you logged out"))
    if url := login_store.url_of(config.paths, server):
        # Otherwise its next use would find an old login.
        login_store.claim(config.paths, server, url)
    others = login_store.folders_of_twins(config.paths, server)
    folders = [each for each in login_store.folders_of_server(config.paths, server) if each not in others]
    if company and company.exists():
        folders.append(company)
    reasons = []
    for folder in folders:
        try:
            exchanged = [_revoke_exchanged(config, each, folder) for each in servers if folder == company]
            reason, *_ = await asyncio.gather(_revoke(config, server, folder), *exchanged)
            reasons.append(reason)
        finally:
            login_store.delete(folder)
    for each in servers:
        cache.forget(config.paths, each)
    shared_with = tuple(each.name for each in sharing if company in folders)
    return Logout(bool(folders), next(filter(None, reasons), None), shared_with)


async def _revoke_exchanged(config: Config, server: Server, folder: Path) -> None:
    """A server's token from an enterprise login. It cannot be renewed, so a failure here is not reported."""
    from mcpctl.client.auth.enterprise.exchange import Exchanger

    with suppress(OAuthError, McpctlError, TimeoutError):
        async with asyncio.timeout(REVOCATION_SECONDS):
            if server.refusal or not (stored := login_store.read(folder)):
                return
            server, endpoint = await oauth_endpoint(config, server)
            file = TokenFile.of(config.paths, server, stored, await key_of(server.name, stored))
            if token := file.read():
                await Exchanger(Account(config, server, endpoint.url), file).revoke(token.value)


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
            if folder == login_store.company_folder(config.paths, server):
                account = CompanyAccount.of(account)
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
