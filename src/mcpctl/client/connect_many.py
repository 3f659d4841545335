"""Visiting many servers at once, each for one short job."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from mcpctl.client.connect import connect
from mcpctl.client.connection import ConnectMode, KeepAliveOptions
from mcpctl.client.list_keeper import keeping_lists
from mcpctl.client.status import Status
from mcpctl.config.model import Config, Server
from mcpctl.errors import McpctlError

T = TypeVar("T")

# Three pipes each, which leaves room under macOS's default of 256 open files.
MAX_AT_ONCE = 24
LINGER_SECONDS = 1.5


async def for_each(servers: Sequence[Server], job: Callable[[Server], Awaitable[T]]) -> list[T]:
    slots = asyncio.Semaphore(MAX_AT_ONCE)

    async def in_turn(server: Server) -> T:
        async with slots:
            return await job(server)

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(in_turn(server)) for server in servers]
    return [task.result() for task in tasks]


async def discover(config: Config, server: Server, keep_alive: KeepAliveOptions | None = None) -> Status:
    """Connect, list the tools and disconnect. A failure is part of the status."""
    try:
        async with connect(config, server, keep_alive=keep_alive) as connection:
            return connection.status
    except McpctlError as error:
        return Status.failed(server, error)


async def discover_and_linger(
    config: Config, server: Server, report: Callable[[Status], None], keep_alive: KeepAliveOptions | None
) -> None:
    """Like `discover`, but report again if the server changes its tools within its first moments."""
    try:
        opening = connect(config, server, ConnectMode.FOLLOW, keep_alive=keep_alive)
        async with keeping_lists(opening, config, server) as connection:
            report(connection.status)
            if connection.handshake.announces_tool_changes:
                following = connection.session.in_background(connection.follow_changes(report))
                await asyncio.wait([following], timeout=LINGER_SECONDS)
    except McpctlError as error:
        report(Status.failed(server, error))


async def discover_all(
    config: Config,
    servers: Sequence[Server],
    on_done: Callable[[Status], None],
    keep_alive: KeepAliveOptions | None = None,
) -> list[Status]:
    async def discover_and_report(server: Server) -> Status:
        on_done(status := await discover(config, server, keep_alive))
        return status

    return await for_each(servers, discover_and_report)
