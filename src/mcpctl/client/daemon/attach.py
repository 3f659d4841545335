"""Using a kept or shared server from a command, a proxy or a gateway."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from mcpctl import masking
from mcpctl.base.async_helpers import in_daemon_thread
from mcpctl.base.text import Json
from mcpctl.client import trace
from mcpctl.client.connect_attempt import ConnectAttempt, DownstreamClient
from mcpctl.client.connection import Connection, ConnectMode, KeepAliveOptions
from mcpctl.client.daemon import control, failed_starts, records, sameness, starting, wire
from mcpctl.client.daemon.control import Greeted
from mcpctl.client.daemon.transport import DaemonTransport
from mcpctl.client.rpc import subscriptions
from mcpctl.client.rpc.session import Session
from mcpctl.client.status import Status
from mcpctl.config.model import Config, Server
from mcpctl.config.secrets import stored_secrets
from mcpctl.errors import Code, Diagnostic, McpctlError
from mcpctl.protocol import revisions, rpc_errors
from mcpctl.protocol.revisions import Handshake

_ATTEMPTS = 3


async def join(
    config: Config,
    server: Server,
    connect_mode: ConnectMode,
    keep_alive: KeepAliveOptions,
    downstream: DownstreamClient | None,
) -> Connection | None:
    """None if the server is neither kept nor shared, and is not to be. The caller closes the session."""
    caller = _Caller(config, server, keep_alive, downstream)
    for _attempt in range(_ATTEMPTS):
        if greeted := await caller.greet() or await caller.start():
            # The daemon has then ended, which the next attempt finds and says.
            with suppress(rpc_errors.SessionExpiredError):
                return await _connect(server, greeted, connect_mode, downstream)
        elif not server.shared:
            break
    if server.shared:
        message = "its background process keeps ending"
        raise McpctlError(Code.DISCONNECTED, message, f"{server.command('validate')} shows why")
    return None


@dataclass
class _Caller:
    config: Config
    server: Server
    options: KeepAliveOptions
    downstream: DownstreamClient | None

    @property
    def _idle(self) -> float | None:
        return starting.IDLE_SECONDS if self.options.may_start and self.server.keep_alive else None

    async def start(self) -> Greeted | None:
        config, server = self.config, self.server
        if not self.options.only_shared:
            _refuse_if_kept_elsewhere(config, server)
        if server.shared:
            return await self._start_shared()
        if self._idle:
            await starting.start(config, server)
            return await self.greet()
        return None

    async def _start_shared(self) -> Greeted | None:
        """Those who wait for another's start share its outcome, or each would wait out all earlier timeouts."""
        config, server = self.config, self.server
        earlier = failed_starts.last(config, server)
        async with starting.in_turn(config, server):
            if greeted := await self.greet():
                return greeted
            if (failed := failed_starts.last(config, server)) and failed != earlier:
                raise wire.error_in(failed.error)
            await starting.make_way_for(config, server)
            unlocked = await stored_secrets.unlock(server)
            try:
                await starting.spawn(config, unlocked, self._idle)
            except McpctlError as error:
                failed_starts.note(config, server, error)
                raise
            return await self.greet()

    async def greet(self) -> Greeted | None:
        """The daemon that serves this caller. Only a typed command is refused for an outdated one."""
        config, server, outdated = self.config, self.server, None
        start, stop = server.command("start"), server.command("stop")
        restart = f"{start} starts it anew, and {stop} ends it; either loses its state"
        client_info = self.downstream.client_info if self.downstream else revisions.OWN_CLIENT_INFO
        offers = client_info.elicitation_modes + (
            ["sampling"] if "sampling" in client_info.capabilities else []
        )
        for record in sameness.daemons_for(config.paths, server):
            greeting: Json = {
                "use": True,
                "fingerprint": wire.fingerprint(config, server),
                "default_idle": self._idle,
                "is_relay": self.downstream is not None,
                "offers": offers,
            }
            try:
                # A gateway goes on serving its other servers meanwhile.
                greeted = await in_daemon_thread(partial(control.greet, record, **greeting))
            except OSError as error:
                raise McpctlError(
                    Code.TIMEOUT, f"its background process does not answer: {error}", restart
                ) from error
            if not greeted:
                await self._clear_away(record)
                continue
            why, is_held = (
                starting.why_outdated(config, server, greeted.response),
                control.is_held(greeted.response),
            )
            is_typed_and_held = is_held and not self.options.only_shared
            if not why and (is_typed_and_held or self._may_share(greeted.response)):
                return greeted
            greeted.socket.close()
            outdated = why if why and is_typed_and_held else outdated
        if outdated:
            raise McpctlError(Code.DEFINITION_CHANGED, f"it is kept running, but {outdated}", restart)
        return None

    def _may_share(self, facts: Json) -> bool:
        return self.server.shared and facts["program"] == wire.program(self.server)

    async def _clear_away(self, record: records.Record) -> None:
        # It may have ended in good order since its record was read.
        for gone in records.of(self.config.paths, self.server):
            if gone.path == record.path:
                await in_daemon_thread(partial(control.clear_away, gone))
                if gone.ended != records.UNUSED:
                    self.options.warn(state_lost(self.server, gone.ended or starting.KILLED))


def _refuse_if_kept_elsewhere(config: Config, server: Server) -> None:
    """That one would act on the wrong folder, and a new one would lack the state that the user expects."""
    if others := control.running(config.paths, [server]).elsewhere.get(server.name):
        hint = f"{server.command('start')} keeps another for this folder"
        if sameness.in_effect(server, sameness.of_caller(config.paths, server)).workspace:
            hint += "; its entry uses ${workspaceFolder}, so no two workspaces can share one"
        elif server.origin.scope != "project":
            hint += f"\nto share one, give it a full path as its cwd: {server.set_command('cwd=FOLDER')}"
        message = f"it is kept running in {sameness.where(others)}, and does not serve this folder"
        raise McpctlError(Code.KEPT_ELSEWHERE, message, hint)


def state_lost(server: Server, because: str) -> Diagnostic:
    hint = None if server.keep_alive or server.shared else f"{server.command('start')} keeps it running again"
    message = f'the kept server "{server.name}" has ended, and its state is lost: {because}'
    return Diagnostic("warning", Code.STATE_LOST, message, hint, server.name)


async def _connect(
    server: Server, greeted: Greeted, connect_mode: ConnectMode, downstream: DownstreamClient | None
) -> Connection:
    facts, started = greeted.response, time.monotonic()
    masking.remember(*facts["to_mask"])
    attempt = ConnectAttempt(server.name, facts["transport"], downstream, waiting_for=None)
    session = Session(trace.wrapped(DaemonTransport(greeted.socket, attempt), server.name), attempt)
    protocol, wanted = facts["protocol"], attempt.client_info.version
    if protocol != revisions.MODERN and wanted in revisions.HANDSHAKE_VERSIONS:
        # The daemon agreed on the newest, which an older client would refuse.
        protocol = min(protocol, wanted)
    handshake = Handshake.of(protocol, facts["handshake"])
    session.is_modern = handshake.protocol == revisions.MODERN
    status = Status(
        server,
        "connected",
        attempt.transport,
        handshake.protocol,
        note="kept running" if control.is_held(facts) else "shared",
        instructions=handshake.instructions,
    )
    # The daemon keeps the cache up to date.
    connection = Connection(session, handshake, status, remember=lambda _status: None)
    session.notification_handlers[subscriptions.TOOLS_CHANGED] = lambda _: connection.tools_changed.set()
    try:
        await session.transport.open(session)
        # The daemon sends nothing unasked before it has heard from a client.
        await session.notify("notifications/initialized")
        if connect_mode is not ConnectMode.READ:
            await _list_tools(connection, connect_mode)
    except BaseException:
        await session.close()
        raise
    connection.status = replace(connection.status, seconds=time.monotonic() - started)
    return connection


async def _list_tools(connection: Connection, connect_mode: ConnectMode) -> None:
    server = connection.status.server
    try:
        async with asyncio.timeout(server.timeouts.read):
            await connection.list_tools()
    except TimeoutError as error:
        message = f"no answer to tools/list within {server.timeouts.read:g} s"
        hint = f"it may be busy with another call; {server.command('stop')} ends it"
        raise McpctlError(Code.TIMEOUT, message, hint) from error
    except rpc_errors.ServerError as error:
        if connect_mode is ConnectMode.LIST:
            raise
        connection.status = Status.failed(server, error)
