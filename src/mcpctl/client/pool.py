"""Many connections: made at once and closed again, or made on demand and kept."""

import asyncio
from collections.abc import Callable, Sequence

from mcpctl.client.connection import Connection, connect
from mcpctl.client.status import Status
from mcpctl.config.model import Config, Server
from mcpctl.errors import McpctlError

# Three pipes each, which leaves room under macOS's default of 256 open files.
MAX_AT_ONCE = 24


async def discover(config: Config, server: Server) -> Status:
    """Connect, list the tools and disconnect. A failure is part of the status."""
    for last_try in (False, True):
        try:
            async with connect(config, server) as connection:
                return connection.status
        except McpctlError as error:
            failure = error
        if failure.code != "session-expired" or last_try:
            break
    return Status.failed(server, failure)


async def discover_all(
    config: Config, servers: Sequence[Server], on_done: Callable[[Status], None] = lambda _status: None
) -> list[Status]:
    slots = asyncio.Semaphore(MAX_AT_ONCE)

    async def one(server: Server) -> Status:
        async with slots:
            status = await discover(config, server)
        on_done(status)
        return status

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(one(server)) for server in servers]
    return [task.result() for task in tasks]


class _Held:
    """A connection in a task of its own, because the SDK's must be closed by the task that opened it."""

    def __init__(self, config: Config, server: Server, for_calls: bool) -> None:
        self.ready: asyncio.Future[Connection | McpctlError] = asyncio.get_running_loop().create_future()
        self._release = asyncio.Event()
        self._task = asyncio.create_task(self._hold(config, server, for_calls))

    @property
    def is_usable(self) -> bool:
        if not self.ready.done():
            return True
        outcome = self.ready.result()
        return isinstance(outcome, Connection) and not self._task.done() and outcome.peer.is_open

    async def _hold(self, config: Config, server: Server, for_calls: bool) -> None:
        failure = McpctlError(
            "disconnected", "the connection was closed while it was being made", "try again"
        )
        try:
            async with connect(config, server, for_calls=for_calls) as connection:
                self.ready.set_result(connection)
                await self._release.wait()
        except McpctlError as error:
            failure = error
        finally:
            if not self.ready.done():
                self.ready.set_result(failure)

    async def close(self) -> None:
        self._release.set()
        if not self.ready.done():
            self._task.cancel()
        await asyncio.wait([self._task])


class Pool:
    """Connections that are made on first use and stay open. One that has broken is made again."""

    def __init__(self, config: Config, *, for_calls: bool = True) -> None:
        self.config = config
        self._for_calls = for_calls
        self._held: dict[str, _Held] = {}
        self._closing: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> "Pool":
        return self

    async def __aexit__(self, *_exception: object) -> None:
        for name in list(self._held):
            self.drop(name)
        await asyncio.gather(*self._closing)

    async def get(self, server: Server) -> Connection:
        if server.name in self._held and not self._held[server.name].is_usable:
            self.drop(server.name)
        if server.name not in self._held:
            self._held[server.name] = _Held(self.config, server, self._for_calls)
        outcome = await asyncio.shield(self._held[server.name].ready)
        if isinstance(outcome, McpctlError):
            raise outcome
        return outcome

    def drop(self, name: str) -> "asyncio.Task[None] | None":
        """Start closing the connection, if there is one."""
        if (held := self._held.pop(name, None)) is None:
            return None
        self._closing.add(task := asyncio.create_task(held.close()))
        task.add_done_callback(self._closing.discard)
        return task
