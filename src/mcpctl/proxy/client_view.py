"""What a relay's client has been told and has asked for. Each new connection is brought in line with it."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from mcpctl.base.text import Json
from mcpctl.client import catalog
from mcpctl.client.connection import Connection
from mcpctl.client.rpc.handshake import Handshake
from mcpctl.errors import McpctlError
from mcpctl.proxy.subscriptions import Subscriptions
from mcpctl.proxy.translation import LIST_KEYS

# A server that ignores what is replayed holds up the client's request for this long.
_REPLAY_SECONDS = 1


@dataclass
class _ToldList:
    digests: set[int] = field(default_factory=set)
    # False while the client has not asked for the last page.
    is_whole: bool = False

    def differs_from(self, items: list[Any]) -> bool:
        live = set(map(_digest, items))
        return live != self.digests if self.is_whole else not live >= self.digests


class ClientView:
    def __init__(self, notify: Callable[[str, Json], None], is_modern: Callable[[], bool]) -> None:
        self.handshake: Handshake | None = None
        self.log_level: str | None = None
        self.subscriptions = Subscriptions(notify, is_modern)
        self._lists: dict[str, _ToldList] = {}

    def note_list(self, method: str, params: Json, result: Json) -> None:
        """`result` is as the server gave it. That of any other method is ignored."""
        if not (key := LIST_KEYS.get(method)):
            return
        if params.get("cursor") is None or method not in self._lists:
            self._lists[method] = _ToldList()
        told, items = self._lists[method], result.get(key)
        told.digests.update(map(_digest, items if isinstance(items, list) else ()))
        told.is_whole = result.get("nextCursor") is None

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
        if self.log_level and not session.is_modern and "logging" in connection.handshake.capabilities:
            setting = session.in_background(session.request("logging/setLevel", {"level": self.log_level}))
            await asyncio.wait([setting], timeout=_REPLAY_SECONDS)

    async def _compare_lists(self, connection: Connection) -> None:
        changed: set[str] = set()
        for method, told in list(self._lists.items()):
            kind = method.partition("/")[0]
            with suppress(McpctlError, TimeoutError):
                async with asyncio.timeout(connection.status.server.timeouts.read):
                    items, _ = await catalog.list_all(
                        connection.session, connection.handshake, method, LIST_KEYS[method]
                    )
                if told.differs_from(items):
                    if self._lists.get(method) is told:
                        self._lists[method] = _ToldList(set(map(_digest, items)), is_whole=True)
                    if kind not in changed:
                        changed.add(kind)
                        self.subscriptions.announce(f"notifications/{kind}/list_changed")


def _digest(item: Any) -> int:
    return hash(json.dumps(item, sort_keys=True))
