"""Connecting to a configured server and listing its tools, under one deadline."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from mcpctl.base import processes
from mcpctl.client import cache, targets
from mcpctl.client.auth.credentials import Endpoint
from mcpctl.client.connect_attempt import ConnectAttempt, DownstreamClient
from mcpctl.client.cpu_fair_timeout import fair_deadline
from mcpctl.client.daemon import records
from mcpctl.client.diagnose import empty_server
from mcpctl.client.rpc import subscriptions
from mcpctl.client.status import Status
from mcpctl.config.launch import shell_record
from mcpctl.config.launch.launch import Launch
from mcpctl.config.model import Config, Server
from mcpctl.config.secrets import stored_secrets
from mcpctl.config.transport_settings import Stdio
from mcpctl.errors import Code, McpctlError
from mcpctl.masking import bugs
from mcpctl.protocol import rpc_errors
from mcpctl.protocol.revisions import OWN_CLIENT_INFO, ClientInfo

if TYPE_CHECKING:
    from mcpctl.client.auth.token_source import TokenSource

from mcpctl.client.connection import Connection, ConnectMode, KeepAliveOptions, with_server_output

log = logging.getLogger(__name__)


@asynccontextmanager
async def connect(
    config: Config,
    server: Server,
    connect_mode: ConnectMode = ConnectMode.LIST,
    *,
    anonymous: bool = False,
    downstream: DownstreamClient | None = None,
    keep_alive: KeepAliveOptions | None = None,
    own_info: ClientInfo = OWN_CLIENT_INFO,
) -> AsyncIterator[Connection]:
    """Raises McpctlError, whatever went wrong. `anonymous` leaves any login out."""
    shell_record.unseal()
    targets.require_usable(server)
    if keep_alive and (
        server.shared
        or (not keep_alive.only_shared and (server.keep_alive or records.of(config.paths, server)))
    ):
        from mcpctl.client.daemon import attach

        if kept := await attach.join(config, server, connect_mode, keep_alive, downstream):
            try:
                yield kept
            finally:
                await kept.session.close()
            return
    if keep_alive and records.of(config.paths, server):
        from mcpctl.client.daemon import starting

        # It may have been shared until an edit.
        await starting.make_way_for(config, server)
    # Outside the deadline, as a keyring or a vault may wait for the user.
    server = await stored_secrets.unlock(server)
    target = targets.resolve(config, server)
    tokens = None
    if isinstance(target, Endpoint) and not anonymous:
        from mcpctl.client.auth import token_source

        tokens = await token_source.TokenSource.of(config, server, target)
    if isinstance(target, Launch):
        await processes.make_way_for(server.name)
    connector = _Connector(config, server, target, connect_mode, tokens, anonymous, downstream)
    attempt, started = connector.attempt, time.monotonic()
    attempt.own_info = own_info
    deadline = attempt.deadline = asyncio.timeout(server.timeouts.connect)
    is_local = isinstance(target, Launch)
    try:
        async with deadline:
            with fair_deadline(deadline, attempt, server.timeouts.connect) if is_local else nullcontext():
                connection = await connector.connect()
    except TimeoutError as error:
        raise with_server_output(_timeout(server, attempt), server, attempt) from error
    except McpctlError as error:
        raise with_server_output(error, server, attempt) from error.__cause__
    except Exception as error:
        # A bug must cost only this server.
        raise bugs.as_error(error) from error
    attempt.waiting_for = attempt.deadline = None
    connection.status = replace(connection.status, seconds=time.monotonic() - started)
    try:
        if connect_mode is ConnectMode.LIST:
            note = await empty_server.note(connection.session, connection.handshake, connection.status)
            connection.status = replace(connection.status, note=note)
        yield connection
    finally:
        await connection.session.close()


@dataclass
class _Connector:
    config: Config
    server: Server
    target: Launch | Endpoint
    connect_mode: ConnectMode
    tokens: "TokenSource | None"
    anonymous: bool
    downstream: DownstreamClient | None

    def __post_init__(self) -> None:
        if self.server.stored.records:
            self._fingerprint = targets.fingerprint(self.config, self.server)
        else:
            self._fingerprint = targets.fingerprint_of(self.server, self.target)
        self._cached = cache.read(self.config.paths, self.server)
        self._avoided_since = None
        if self._cached and self._cached.fingerprint == self._fingerprint and self._cached.ignores_discover:
            self._avoided_since = self._cached.ignored_discover_at
        self.attempt = ConnectAttempt(
            self.server.name,
            self.server.transport_name,
            self.downstream,
            avoids_discover=self._avoided_since is not None,
        )

    async def connect(self) -> Connection:
        try:
            return await self._connect_once()
        except rpc_errors.SessionExpiredError as error:
            log.info("%s: %s, so a new one is opened", self.server.name, error.message)
        try:
            return await self._connect_once()
        except rpc_errors.SessionExpiredError as error:
            raise error.if_repeated from None

    async def _connect_once(self) -> Connection:
        # A client of a shared server needs no transport.
        from mcpctl.client.open_session import open_session

        attempt = self.attempt
        attempt.waiting_for = "the handshake"
        session, handshake = await open_session(self.config, self.server, self.target, attempt, self.tokens)
        status = Status(
            self.server,
            "connected",
            attempt.transport,
            handshake.protocol,
            note=attempt.note,
            instructions=handshake.instructions,
        )
        connection = Connection(session, handshake, status, self._remember)
        session.notification_handlers[subscriptions.TOOLS_CHANGED] = lambda _: connection.tools_changed.set()
        try:
            if self.connect_mode is ConnectMode.FOLLOW:
                await subscriptions.subscribe(session, handshake, connection.tools_changed.set)
            elif self.connect_mode is not ConnectMode.LIST:
                connection.starting_to_listen = session.in_background(session.transport.listen())
            if self.connect_mode is not ConnectMode.READ:
                attempt.waiting_for = "the list of tools"
                await self._list_tools(connection)
        except BaseException:
            await session.close()
            raise
        return connection

    async def _list_tools(self, connection: Connection) -> None:
        try:
            await connection.list_tools()
            await subscriptions.catch_up(connection.session, connection.handshake)
            # Some servers add their tools just after they start.
            if connection.tools_changed.is_set():
                await connection.list_tools_again(self.server.timeouts.connect / 2)
        except McpctlError as error:
            is_usable = not connection.session.failure and not isinstance(
                error, rpc_errors.SessionExpiredError
            )
            if self.connect_mode is ConnectMode.LIST or not is_usable:
                raise
            connection.status = Status.failed(self.server, connection.explain(error))

    def _remember(self, status: Status) -> None:
        entry = cache.Entry(
            self._fingerprint,
            status.protocol or "",
            status.transport,
            (self._avoided_since or time.time()) if self.attempt.avoids_discover else None,
            [tool.definition for tool in status.listed],
            status.instructions,
        )
        # Another client's capabilities may give it other tools.
        if self.anonymous or self.downstream:
            return
        if self.server.lazy:
            key = targets.lazy_key(self.config, self.server, self._fingerprint)
            cache.write(self.config.paths, self.server, entry, variant=key)
        if entry != self._cached:
            cache.write(self.config.paths, self.server, entry)
            self._cached = entry


def _timeout(server: Server, attempt: ConnectAttempt) -> McpctlError:
    message = f"no answer within {server.timeouts.connect:g} s, waiting for {attempt.waiting_for}"
    hint = f"if it is only slow, {server.advise_more_time('connect')}"
    if isinstance(server.transport, Stdio):
        hint += "\notherwise check that it serves MCP on stdio and is not waiting for input"
    return attempt.timeout_cause or McpctlError(Code.TIMEOUT, message, hint)
