"""What a relay's client has been told and has asked for. Each new connection is brought in line with it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from mcpctl.base.text import Json
from mcpctl.client import catalog
from mcpctl.client.connection import Connection
from mcpctl.errors import McpctlError
from mcpctl.protocol.revisions import LIST_KEYS
from mcpctl.proxy.subscriptions import Subscriptions
from mcpctl.proxy.told import Told, ToldList, digests_of

# A server that ignores what is replayed holds up the client's request for this long.
_REPLAY_SECONDS = 1


class ClientView:
    def __init__(self, notify: Callable[[str, Json], None], is_modern: Callable[[], bool]) -> None:
        self.subscriptions = Subscriptions(notify, is_modern)
        self.told = Told()

    async def replay(self, connection: Connection) -> None:
        """Give a new connection the log level and the subscriptions, and begin to compare its lists."""
        session = connection.session
        session.attempt.on_gap = lambda: session.in_background(self._compare_lists(connection))
        await asyncio.gather(
            self.send_log_level(connection), self.subscriptions.restore(connection, _REPLAY_SECONDS)
        )
        session.attempt.on_gap()

    async def send_log_level(self, connection: Connection) -> None:
        """A 2026-07-28 server is told with each request instead."""
        session = connection.session
        if self.told.log_level and not session.is_modern and "logging" in connection.handshake.capabilities:
            setting = session.in_background(
                session.request("logging/setLevel", {"level": self.told.log_level})
            )
            await asyncio.wait([setting], timeout=_REPLAY_SECONDS)

    async def _compare_lists(self, connection: Connection) -> None:
        changed: set[str] = set()
        for method, told in list(self.told.lists.items()):
            kind = method.partition("/")[0]
            with suppress(McpctlError, TimeoutError):
                async with asyncio.timeout(connection.status.server.timeouts.read):
                    items, _ = await catalog.list_all(
                        connection.session, connection.handshake, method, LIST_KEYS[method]
                    )
                if told.differs_from(items):
                    if self.told.lists.get(method) is told:
                        self.told.lists[method] = ToldList(digests_of(items), is_whole=True)
                    if kind not in changed:
                        changed.add(kind)
                        self.subscriptions.announce(f"notifications/{kind}/list_changed")
