"""Using a kept server from a command."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

from mcpctl import masking
from mcpctl.client import trace
from mcpctl.client.connect_attempt import ConnectAttempt
from mcpctl.client.connection import Connection, ConnectMode, KeepAliveOptions
from mcpctl.client.daemon import control, sameness, starting
from mcpctl.client.daemon.control import Greeted
from mcpctl.client.daemon.transport import DaemonTransport
from mcpctl.client.rpc import subscriptions
from mcpctl.client.rpc.handshake import Handshake
from mcpctl.client.rpc.session import Session
from mcpctl.client.status import Status
from mcpctl.config.model import Config, Server
from mcpctl.errors import Code, Diagnostic, McpctlError
from mcpctl.protocol import revisions, rpc_errors


async def join(
    config: Config, server: Server, connect_mode: ConnectMode, keep_alive: KeepAliveOptions
) -> Connection | None:
    """None if the server is not kept, and is not to be. The caller closes the session."""
    for _attempt in range(2):
        greeted = _greet(config, server, keep_alive)
        if not greeted:
            _refuse_if_kept_elsewhere(config, server)
        if not greeted and keep_alive.may_start and server.keep_alive:
            await starting.start(config, server)
            greeted = _greet(config, server, keep_alive)
        if not greeted:
            break
        # The daemon has then ended, which the second attempt finds and says.
        with suppress(rpc_errors.SessionExpiredError):
            return await _connect(server, greeted, connect_mode)
    return None


def _greet(config: Config, server: Server, keep_alive: KeepAliveOptions) -> Greeted | None:
    restart = f"{server.command('start')} starts it anew, and {server.command('stop')} ends it; either loses its state"
    for record in sameness.daemons_for(config.paths, server):
        try:
            greeted = control.greet(record, use=True)
        except OSError as error:
            raise McpctlError(
                Code.TIMEOUT, f"its background process does not answer: {error}", restart
            ) from error
        if not greeted:
            control.clear_away(record)
            keep_alive.warn(state_lost(server, record.ended or starting.KILLED))
        elif why := starting.why_outdated(config, server, greeted.response):
            greeted.socket.close()
            raise McpctlError(Code.DEFINITION_CHANGED, f"it is kept running, but {why}", restart)
        else:
            return greeted
    return None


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
    hint = None if server.keep_alive else f"{server.command('start')} keeps it running again"
    message = f'the kept server "{server.name}" has ended, and its state is lost: {because}'
    return Diagnostic("warning", Code.STATE_LOST, message, hint, server.name)


async def _connect(server: Server, greeted: Greeted, connect_mode: ConnectMode) -> Connection:
    facts, started = greeted.response, time.monotonic()
    masking.remember(*facts["to_mask"])
    attempt = ConnectAttempt(server.name, facts["transport"], waiting_for=None)
    session = Session(trace.wrapped(DaemonTransport(greeted.socket, attempt), server.name), attempt)
    handshake = Handshake.of(facts["protocol"], facts["handshake"])
    session.is_modern = handshake.protocol == revisions.MODERN
    status = Status(
        server,
        "connected",
        attempt.transport,
        handshake.protocol,
        note="kept running",
        instructions=handshake.instructions,
    )
    # The daemon keeps the cache up to date.
    connection = Connection(session, handshake, status, remember=lambda _status: None)
    session.notification_handlers[subscriptions.TOOLS_CHANGED] = lambda _: connection.tools_changed.set()
    try:
        await session.transport.open(session)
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
