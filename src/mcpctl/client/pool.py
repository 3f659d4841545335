"""Connecting to many servers at once."""

import asyncio
from collections.abc import Callable, Sequence

from mcpctl.client.connection import connect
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
