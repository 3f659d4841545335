"""The OAuth token for a server's requests. The SDK is loaded only to get a new one."""

import asyncio
from typing import TYPE_CHECKING

from mcpctl.base import hints, processes
from mcpctl.client import sdk_import
from mcpctl.client.auth import login_store
from mcpctl.client.auth.access_token import AccessToken, TokenFile
from mcpctl.client.auth.challenge import Challenge, login_needed
from mcpctl.client.auth.credentials import Endpoint
from mcpctl.client.auth.login_store import REFRESH_LOCK_SECONDS, Login
from mcpctl.client.connect_attempt import ConnectAttempt
from mcpctl.config.model import Config, Server
from mcpctl.config.secrets import stored_secrets
from mcpctl.config.variables import references
from mcpctl.errors import Code, McpctlError
from mcpctl.secrets import keyring_key

if TYPE_CHECKING:
    from mcpctl.client.auth.enterprise.exchange import Exchanger
    from mcpctl.client.auth.oauth.tokens import Renewer


class TokenSource:
    def __init__(self, config: Config, server: Server, url: str, file: TokenFile | None) -> None:
        """Without a `file`, the tokens come from a grant and stay in memory."""
        self._config = config
        self._server = server
        self._url = url
        self._file = file
        self._token = file.read() if file else None
        self._renewer: Renewer | Exchanger | None = None
        self._one_at_a_time = asyncio.Lock()

    @classmethod
    async def of(cls, config: Config, server: Server, endpoint: Endpoint) -> "TokenSource | None":
        """None for a server with neither a login nor a grant."""
        if endpoint.auth == "oauth" and server.remote.oauth.grant:
            return cls(config, server, endpoint.url, None)
        if endpoint.auth != "oauth" or server.origin.scope == "unsaved":
            return None
        folder = login_store.claim(config.paths, server, endpoint.url)
        if not (login := login_store.read(folder)):
            login_store.require_readable(folder, server.command("login"))
            return None
        file = TokenFile.of(config.paths, server, login, await key_of(server.name, login))
        return cls(config, server, endpoint.url, file)

    async def prepare(self, attempt: ConnectAttempt) -> None:
        """Get the first token, so that a slow refresh is not mistaken for a slow server."""
        hint = (
            "try again: the provider is slow, or a command was killed during a refresh, "
            f"which holds the others up for {REFRESH_LOCK_SECONDS} s"
        )
        message = f"no OAuth token within {self._server.timeouts.connect:g} s"
        attempt.timeout_cause = McpctlError(Code.TIMEOUT, message, hint)
        await self.current()
        attempt.timeout_cause = None

    @property
    def may_have_expired(self) -> bool:
        """Whether the provider did not say when the token ends."""
        return self._token is not None and self._token.renew_at is None

    async def current(self) -> str | None:
        """None if the stored login was made for other OAuth settings."""
        async with self._one_at_a_time:
            if not (self._token and self._token.is_fresh):
                await self._renew()
            return self._token.value if self._token else None

    async def replace(self, rejected: str | None, challenge: Challenge) -> str | None:
        """A token in place of one that the server rejected. Raises McpctlError if a new login is needed."""
        async with self._one_at_a_time:
            if not self._token or self._token.value == rejected:
                await self._renew(rejected, challenge)
            return self._token.value if self._token else None

    async def _renew(self, rejected: str | None = None, challenge: Challenge | None = None) -> None:
        try:
            await processes.ending_first(self._ask_provider(rejected, challenge))
        except McpctlError as error:
            from mcpctl.client.auth.oauth import refusals

            # An access gate in front of the provider may have refused a key that has been replaced since.
            if not refusals.may_be_from_gate(error) or not (renewed := await with_new_secrets(self._server)):
                raise
            self._server, self._renewer = renewed, None
            await processes.ending_first(self._ask_provider(rejected, challenge))

    async def _ask_provider(self, rejected: str | None, challenge: Challenge | None) -> None:
        await asyncio.to_thread(sdk_import.load)
        from mcpctl.client.auth.oauth.account import Account
        from mcpctl.client.auth.oauth.tokens import Renewer

        account = Account(self._config, self._server, self._url)
        if not self._renewer and account.remote.oauth.idp_issuer:
            from mcpctl.client.auth.enterprise import exchange

            self._renewer = exchange.Exchanger(account, self._file)
        self._renewer = self._renewer or await Renewer.open(account, self._file)
        if self._file and challenge and not challenge.wants_more_scopes:
            self._file.delete()  # no other command should send the rejected token
        self._keep(await self._renewer.token(rejected, challenge))

    def _keep(self, token: AccessToken | None) -> None:
        self._token = token
        if self._file and token:
            self._file.write(token)


async def with_new_secrets(server: Server) -> Server | None:
    """Run the commands behind a rejected request's secrets again. None unless a value has changed."""
    records, sent = server.stored.records, server.stored.values or {}
    names = references.in_requests(server.remote)
    rejected = {name: sent[name] for name in names if name in sent and records[name].kind == "command"}
    if not rejected:
        return None
    renewed = await stored_secrets.unlock(server, rejected)
    return None if renewed.stored.values == sent else renewed


async def key_of(name: str, login: Login) -> str | None:
    """The key that the login is encrypted with, or None if it is not encrypted."""
    if not login.status.key_id:
        return None
    try:
        key = await keyring_key.key_with_id(login.status.key_id)
    except keyring_key.NoKeyringError as error:
        message = "the login is encrypted with a key in the OS keyring, which is out of reach here"
        hint = f"use a desktop session, or run {hints.command('login', name)} here to replace the login"
        raise McpctlError(Code.KEYRING_UNAVAILABLE, message, hint) from error
    if key is None:
        raise login_needed(name, why="the key of the stored login is no longer in the OS keyring")
    return key
