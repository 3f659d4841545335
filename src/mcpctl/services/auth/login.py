"""Logging in to a server."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from mcp.client.oauth import Challenge, OAuthError, UserAuth

from mcpctl.base import files, hints, processes
from mcpctl.base.frozen import frozen
from mcpctl.client import connect_many
from mcpctl.client.auth import challenge as auth_challenge
from mcpctl.client.auth import credentials, login_store, seen_challenges
from mcpctl.client.auth.access_token import TokenFile
from mcpctl.client.auth.challenge import LoginNeededError, TokenNeededError, token_needed
from mcpctl.client.auth.enterprise.company import CompanyAccount, CompanySteps
from mcpctl.client.auth.login_store import Login
from mcpctl.client.auth.oauth import code_flow, errors, tokens
from mcpctl.client.auth.oauth.account import Account
from mcpctl.client.auth.oauth.login_attempt import LoginAttempt, LoginUI
from mcpctl.client.auth.oauth.steps import Steps, remember
from mcpctl.client.auth.token_source import key_of
from mcpctl.client.connect import connect
from mcpctl.client.status import Status
from mcpctl.config.model import Config, Server
from mcpctl.config.transport_settings import Remote
from mcpctl.errors import Code, McpctlError, UsageError
from mcpctl.protocol import rpc_errors
from mcpctl.services.auth.access_token import oauth_endpoint
from mcpctl.services.secrets import store_key

# Windows cannot format a later time.
_YEAR_3000 = 32_503_680_000
_LOGIN_IS_UNUSABLE = (Code.AUTH_REQUIRED, Code.LOGIN_STORE, Code.KEYRING_UNAVAILABLE)


@frozen
class NewLogin:
    login: Login
    # When the access token ends, as a Unix time, if the provider said.
    expires_at: float | None
    can_refresh: bool


async def _challenge(config: Config, server: Server, url: str) -> tuple[Challenge | None, McpctlError | None]:
    """What the server answers a connection without a token, or else what it last answered a call.

    The second result is any other failure of that connection, such as HTTP 404.
    """
    challenge = failure = None
    try:
        async with connect(config, replace(server, enabled=True), anonymous=True):
            pass
    except LoginNeededError as error:
        challenge = error.challenge
    except TokenNeededError:
        # The oldest OAuth servers publish no metadata either, so `login` still tries their fixed paths.
        challenge = auth_challenge.Challenge({})
    except McpctlError as error:
        if error.code in rpc_errors.UNREACHABLE or error.code == Code.TIMEOUT:
            raise
        failure = error
    if challenge is None:
        challenge = seen_challenges.read(config.paths, server, url)
    if challenge is None:
        return None, failure
    return Challenge(server_url=url, params=dict(challenge.params)), None


async def login(
    config: Config,
    server: Server,
    ui: LoginUI,
    *,
    scopes: Sequence[str] = (),
    device: bool = False,
    callback_port: int | None = None,
    timeout: float,
) -> NewLogin:
    server, endpoint = await oauth_endpoint(config, server)
    account = Account(config, server, endpoint.url)
    if grant := account.remote.oauth.grant:
        message = f'"{server.name}" gets its tokens by the {grant} grant, so it has no login step'
        raise McpctlError(Code.AUTH_SHADOWED, message, f"just run {hints.command('connect', server.name)}")
    login_store.refuse_later_version(login_store.folder_of(config.paths, server, account.url))
    # Get the encryption key first, so that a locked keyring fails before the user logs in.
    key = await store_key.for_writing(config.paths)
    run_flow = partial(_run_flow, ui=ui, key=key, device=device, callback_port=callback_port, timeout=timeout)
    if not account.remote.oauth.idp_issuer:
        challenge, connect_failure = await _challenge(config, server, account.url)
        steps = Steps(account, challenge, uses_pkce=not device, tell=ui.warn)
        return await run_flow(account, steps, scopes, connect_failure)
    if scopes:
        line = server.set_command(f"scopes={','.join(scopes)}")
        raise UsageError("an enterprise login takes each server's scopes from its settings", f"run {line}")
    company = CompanyAccount.of(account)
    if stored := login_store.find(config.paths, server, account.url):
        try:
            return await _exchange(account, stored)
        except McpctlError as error:
            if error.code not in _LOGIN_IS_UNUSABLE:
                raise
    new = await run_flow(company, CompanySteps(company, uses_pkce=not device, tell=ui.warn), (), None)
    try:
        return await _exchange(account, new.login)
    except LoginNeededError as error:
        # Yet another login would not help.
        hint = "ask your administrator to allow this server for you"
        raise McpctlError(Code.OAUTH_FAILED, error.hint or error.message, hint) from error


async def _exchange(account: Account, company_login: Login) -> NewLogin:
    """Gets this server's token with the company's login, which also shows that this login still works."""
    from mcpctl.client.auth.enterprise.exchange import Exchanger

    key = await key_of(account.server.name, company_login)
    file = TokenFile.of(account.config.paths, account.server, company_login, key)
    exchanger = Exchanger(account, file)
    granted = await processes.ending_first(exchanger.exchange())
    file.write(tokens.access_token_of(granted))
    status = company_login.status._replace(scopes=list(granted.scopes))
    return NewLogin(company_login._replace(status=status), granted.expires_at, exchanger.has_refresh_token)


async def _run_flow(
    account: Account,
    steps: Steps,
    scopes: Sequence[str],
    connect_failure: McpctlError | None,
    *,
    ui: LoginUI,
    key: str | None,
    device: bool,
    callback_port: int | None,
    timeout: float,
) -> NewLogin:
    config, server = account.config, account.server
    draft, saved = tokens.DraftStore(), []

    async def save(auth: UserAuth) -> None:
        if granted := await auth.get_tokens():
            stored = await tokens.save(account, draft, remember(granted), key)
            saved.append(NewLogin(stored, granted.expires_at, granted.refresh_token is not None))

    try:
        attempt = LoginAttempt(account, steps, await account.issuer(steps), scopes, ui, draft, save)
        async with asyncio.timeout(timeout):
            if device:
                from mcpctl.client.auth.oauth.device_flow import on_another_device

                await on_another_device(attempt)
            else:
                await code_flow.in_browser(attempt, callback_port)
    except OAuthError as error:
        if connect_failure and error.reason == "metadata_not_found":
            # The URL is probably wrong, and that failure says so.
            raise connect_failure from error
        # Without metadata, the SDK has only guessed where a provider might be.
        is_unregistered = error.reason in ("registration_refused", "registration_not_supported")
        if is_unregistered and steps.published.issuer is None:
            raise token_needed(server) from error
        raise errors.translate(server, error) from error
    except TimeoutError as error:
        raise _not_finished(account, timeout, device=device) from error
    if key is None:
        _warn_of_no_keyring_once(config, ui)
    if not saved[0].can_refresh:
        ui.warn(_no_refresh_token_warning(account, saved[0], steps))
    return saved[0]


def _not_finished(account: Account, seconds: float, *, device: bool) -> McpctlError:
    server = account.server
    hint = f"run {hints.command('login', server.name, '--device')} again, and confirm the code"
    if not device:
        hint = (
            f"if the browser is on another machine, run {hints.command('login', server.name, '--no-browser')}"
        )
    if not device and account.has_credentials:
        line = server.set_command("oauth.redirect_uri=URI")
        hint = f"if the provider refused the redirect URI, name the registered one with {line}\n{hint}"
    return McpctlError(Code.TIMEOUT, f"the login was not finished within {seconds:g} s", hint)


def _warn_of_no_keyring_once(config: Config, ui: LoginUI) -> None:
    if not (marker := login_store.root(config.paths) / "no-keyring").exists():
        ui.warn(f"No OS keyring here: logins are kept unencrypted in {marker.parent}, readable only by you.")
        with suppress(OSError):
            files.replace(marker, b"")


def _no_refresh_token_warning(account: Account, new: NewLogin, steps: Steps) -> str:
    end = "when the provider ends it"
    if new.expires_at:
        end = f"at {time.strftime('%Y-%m-%d %H:%M %Z', time.localtime(min(new.expires_at, _YEAR_3000)))}"
    warning = f"The provider gave no refresh token, so this login ends {end}."
    if steps.unused_offline_scope:
        return f"{warning} To get one, run {account.server.set_command('scopes=offline_access')} and log in again."
    if not account.authorize_params(new.login.status.issuer):
        line = account.server.set_command("oauth.authorize_params.access_type=offline")
        return f"{warning} Some providers give one after {line} and a new login."
    return warning


async def servers_that_need_one(config: Config) -> tuple[list[Server], list[Status]]:
    """The enabled servers that ask for a login now, and the remote ones that failed for another reason."""
    candidates = [
        server
        for server in config.servers.values()
        if server.enabled
        and isinstance(server.transport, Remote)
        and credentials.auth_source(server) == "oauth"
    ]
    needing, failed = [], []
    for status in await connect_many.discover_all(config, candidates, lambda _status: None):
        server = status.server
        if isinstance(status.error, LoginNeededError) or (
            not status.error and _asked_on_a_call(config, server)
        ):
            needing.append(server)
        elif status.error:
            failed.append(status)
    return needing, failed


def _asked_on_a_call(config: Config, server: Server) -> bool:
    url = login_store.url_of(config.paths, server) or ""
    has_token = server.remote.oauth.grant or credentials.stored_login(server, config.paths)
    is_set_up = server.remote.oauth.client_id or server.remote.scopes
    return not has_token and bool(is_set_up or seen_challenges.read(config.paths, server, url))
