"""Connections that are made on first use and kept open."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial

from mcpctl.base import processes
from mcpctl.client import targets
from mcpctl.client.connect import connect
from mcpctl.client.connect_attempt import DownstreamClient
from mcpctl.client.connection import Connection, ConnectMode, KeepAliveOptions
from mcpctl.client.list_keeper import keeping_lists
from mcpctl.client.rpc import heartbeat
from mcpctl.client.status import Status
from mcpctl.config.model import Config, Server
from mcpctl.errors import Code, McpctlError
from mcpctl.masking import bugs

MAX_DELAY_SECONDS = 30
_FIRST_DELAY_SECONDS = 0.5
_WORTH_WAITING_SECONDS = 2
# Closing a connection that has no calls takes less than this.
_CLOSE_SECONDS = 4


class _Held:
    """One connection, in a task that keeps it open and lists its tools again when they change."""

    def __init__(
        self,
        opening: AbstractAsyncContextManager[Connection],
        server: Server,
        report: Callable[[Status], None],
    ) -> None:
        self.ready: asyncio.Future[Connection | McpctlError] = asyncio.get_running_loop().create_future()
        self.server = server
        self.users = 0
        self.since = time.monotonic()
        self._report = report
        self._wake = asyncio.Event()
        self._released = False
        self._task = asyncio.create_task(self._hold(opening, server))

    @property
    def connection(self) -> Connection | None:
        outcome = self.ready.result() if self.ready.done() else None
        return outcome if isinstance(outcome, Connection) else None

    @property
    def is_open(self) -> bool:
        return self.connection is not None and not self._task.done() and not self.connection.breakage

    async def _hold(self, opening: AbstractAsyncContextManager[Connection], server: Server) -> None:
        failure = McpctlError(
            Code.DISCONNECTED, "the connection was closed while it was being made", "try again"
        )
        try:
            async with opening as connection:
                self._report(connection.status)
                self.ready.set_result(connection)
                connection.session.in_background(connection.follow_changes(self._report))
                if connection.session.attempt.transport == "sse":
                    connection.session.in_background(
                        heartbeat.watch(connection.session, server.timeouts.read)
                    )
                while self.users or not self._released:
                    await self._wake.wait()
                    self._wake.clear()
        except Exception as error:
            failure = bugs.as_error(error)
            if not self.ready.done():
                self._report(Status.failed(server, failure))
        finally:
            if not self.ready.done():
                self.ready.set_result(failure)

    def leave(self) -> None:
        self.users -= 1
        if self._released:
            self._wake.set()

    async def close(self) -> None:
        """Calls in flight finish first."""
        self._released = True
        self._wake.set()
        if not self.ready.done() and not self.users:
            self._task.cancel()
        await asyncio.wait([self._task])


class Pool:
    """Connections that are made on first use and stay open. One that has broken is made again, with backoff."""

    def __init__(
        self,
        config: Config,
        connect_mode: ConnectMode,
        *,
        on_status: Callable[[Status], None] | None = None,
        downstream: DownstreamClient | None = None,
        keep_alive: KeepAliveOptions | None = None,
        keeps_lists: bool = False,
    ) -> None:
        """With `keeps_lists`, a connection to a lazy server fills the cache of its lists."""
        self.config = config
        self._keeps_lists, self._downstream = keeps_lists, downstream
        self._connect = partial(
            connect, connect_mode=connect_mode, downstream=downstream, keep_alive=keep_alive
        )
        self._on_status = on_status
        self._held: dict[str, _Held] = {}
        self._closing: set[asyncio.Task[None]] = set()
        # By name, the task that closes a local server which still runs.
        self._outgoing: dict[str, tuple[Server, asyncio.Task[None]]] = {}
        # How often each server has failed in a row, and when it may be started again.
        self._failures: dict[str, tuple[int, float]] = {}
        # By server, the `Connection.loss` of one that broke.
        self._losses: dict[str, str] = {}

    async def __aenter__(self) -> "Pool":
        return self

    async def __aexit__(self, *_exception: object) -> None:
        for name in list(self._held):
            self.drop(name)
        await asyncio.gather(*self._closing)

    def is_open(self, name: str) -> bool:
        return name in self._held and self._held[name].is_open

    def breakage(self, name: str) -> McpctlError | None:
        connection = self._held[name].connection if name in self._held else None
        return connection.breakage if connection else None

    def take_losses(self) -> list[str]:
        """Of the servers that broke and are back, each once."""
        return [self._losses.pop(name) for name in list(self._losses) if self.is_open(name)]

    def may_start(self, name: str) -> bool:
        return time.monotonic() >= self._failures.get(name, (0, 0))[1]

    def note_outcome(self, status: Status) -> None:
        if status.error:
            self._count_failure(status.server.name)

    def _count_failure(self, name: str, at: float | None = None) -> None:
        earlier = self._failures.get(name, (0, 0))[0]
        delay = min(_FIRST_DELAY_SECONDS * 2 ** min(earlier - 1, 10), MAX_DELAY_SECONDS) if earlier else 0
        self._failures[name] = earlier + 1, (at or time.monotonic()) + delay

    def _report(self, status: Status) -> None:
        self.note_outcome(status)
        if self._on_status:
            self._on_status(status)

    async def _current(self, server: Server) -> _Held:
        name = server.name
        if (held := self._held.get(name)) and held.ready.done() and not held.is_open:
            self.drop(name)
            if held.connection:
                if time.monotonic() - held.since > MAX_DELAY_SECONDS:
                    self._failures.pop(name, None)
                self._count_failure(name, held.connection.session.ended_at)
        if name not in self._held and not self.may_start(name):
            if (wait := self._failures[name][1] - time.monotonic()) > _WORTH_WAITING_SECONDS:
                message = f"it keeps failing, and will not be started again for {wait:.0f} s"
                raise McpctlError(Code.BACKING_OFF, message, f"{server.command('connect')} shows why")
            await asyncio.sleep(wait)
        if name not in self._held:
            await self.make_way_for(server)
        if name not in self._held:
            server = self.config.server(name)
            opening = self._connect(self.config, server)
            if self._keeps_lists:
                opening = keeping_lists(opening, self.config, server, self._downstream)
            self._held[name] = _Held(opening, server, self._report)
        return self._held[name]

    async def make_way_for(self, server: Server) -> None:
        """Wait for the calls on its dropped process, which has yet to save its data and release its locks."""
        while outgoing := self._outgoing_of(server):
            closing = [task for _, task in outgoing.values()]
            _, waiting = await asyncio.wait(closing, timeout=max(server.timeouts.connect, _CLOSE_SECONDS))
            if waiting:
                raise targets.still_busy_error()
            for name in outgoing.keys() - {server.name}:
                await processes.make_way_for(name)
            self._outgoing = {name: each for name, each in self._outgoing.items() if not each[1].done()}

    def _outgoing_of(self, server: Server) -> dict[str, tuple[Server, "asyncio.Task[None]"]]:
        """Under its own name, or under the one that it had before a `rename`."""
        return {
            name: (earlier, task)
            for name, (earlier, task) in self._outgoing.items()
            if name == server.name
            or (name not in self.config.servers and earlier.transport == server.transport)
        }

    def is_restarting(self, name: str) -> bool:
        return name in self._outgoing and not self._outgoing[name][1].done()

    async def get(self, server: Server) -> Connection:
        """A connection with its tools. `using` also gives one whose list of tools failed."""
        connection = await _when_ready(await self._current(server))
        if error := connection.status.error:
            self.drop_if_current(connection)
            raise error
        return connection

    @asynccontextmanager
    async def using(self, name: str) -> AsyncIterator[Connection]:
        """The connection stays open for this block, even if it is dropped meanwhile."""
        held = await self._current(self.config.server(name))
        held.users += 1
        try:
            yield await _when_ready(held)
        finally:
            held.leave()

    def drop(self, name: str) -> "asyncio.Task[None] | None":
        """Start closing the connection, if there is one."""
        if (held := self._held.pop(name, None)) is None:
            return None
        if held.connection and held.connection.breakage and held.connection.loss:
            self._losses[name] = held.connection.loss
        self._closing.add(task := asyncio.create_task(held.close()))
        task.add_done_callback(self._closing.discard)
        if held.server.transport_name == "stdio" and (held.is_open or not held.ready.done()):
            self._outgoing[name] = held.server, task
        return task

    def drop_if_current(self, connection: Connection) -> None:
        """Another caller may already have replaced it."""
        name = connection.status.server.name
        if name in self._held and self._held[name].connection is connection:
            self.drop(name)

    def forget(self, name: str) -> None:
        """For a server that is now defined differently, whose old failures no longer count."""
        self.drop(name)
        self._failures.pop(name, None)


async def _when_ready(held: _Held) -> Connection:
    outcome = await asyncio.shield(held.ready)
    if isinstance(outcome, McpctlError):
        raise outcome
    return outcome
