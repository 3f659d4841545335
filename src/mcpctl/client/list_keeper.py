"""Filling the cache of a lazy server's lists, and keeping it current while the server runs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

from mcpctl.client import cached_lists, catalog
from mcpctl.client.connect_attempt import DownstreamClient
from mcpctl.config.model import Config, Server
from mcpctl.errors import McpctlError
from mcpctl.protocol import rpc_errors
from mcpctl.protocol.revisions import LIST_KEYS, OWN_CLIENT_INFO, ClientInfo

if TYPE_CHECKING:
    from mcpctl.client.connection import Connection

# How long a client that leaves at once waits for the cache to be filled.
_LAST_FILL_SECONDS = 2
_FIRST_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 0.05, 30


@asynccontextmanager
async def keeping_lists(
    opening: "AbstractAsyncContextManager[Connection]",
    config: Config,
    server: Server,
    downstream: DownstreamClient | None = None,
) -> "AsyncIterator[Connection]":
    """The connection that `opening` makes, with a `ListKeeper` if the server is lazy."""
    client = downstream.client_info if downstream else OWN_CLIENT_INFO
    key = cached_lists.key_of(config, server, client) if server.lazy else None
    async with opening as connection:
        if key is None:
            yield connection
            return
        keeper = connection.list_keeper = ListKeeper(config, server, client, key, connection)
        filling = connection.session.in_background(keeper.fill())
        connection.session.in_background(keeper.follow_changes())
        yield connection
        await asyncio.wait([filling], timeout=_LAST_FILL_SECONDS)


class ListKeeper:
    def __init__(
        self, config: Config, server: Server, client: ClientInfo, key: str, connection: "Connection"
    ) -> None:
        self._config, self._server, self._client, self._key = config, server, client, key
        self._connection = connection
        self._items: dict[str, list[Any] | None] = {}
        self.changed = asyncio.Event()

    def note(self, method: str, items: list[Any] | None) -> None:
        """Takes a whole list that the server has just given."""
        if method not in self._items or self._items[method] != items:
            self._items[method] = items
            self._save()

    def _save(self) -> None:
        # The next client's roots may be others, and without a workspace the key cannot tell.
        if self._connection.session.attempt.has_asked_for_roots and self._config.paths.is_workspace_unknown:
            return
        # After a new login, it is not known whose lists these are.
        if cached_lists.key_of(self._config, self._server, self._client) == self._key:
            handshake = self._connection.handshake
            lists = cached_lists.CachedLists(handshake.protocol, handshake.result, self._items)
            cached_lists.write(self._config, self._server, self._key, lists)

    async def fill(self) -> None:
        """The cache is replaced in one step, so that another proxy finds all lists or the earlier ones."""
        found: dict[str, list[Any] | None] = {}
        session, handshake = self._connection.session, self._connection.handshake

        async def fetch(method: str) -> None:
            with suppress(McpctlError, TimeoutError):
                try:
                    async with asyncio.timeout(self._server.timeouts.read):
                        found[method], _ = await catalog.list_all(
                            session, handshake, method, LIST_KEYS[method]
                        )
                except rpc_errors.ServerError as error:
                    if error.rpc_code == rpc_errors.METHOD_NOT_FOUND:
                        found[method] = None

        try:
            await asyncio.gather(*map(fetch, LIST_KEYS))
        finally:
            if "tools/list" in found:
                self._items |= found
                self._save()

    async def follow_changes(self) -> None:
        pause = _FIRST_PAUSE_SECONDS
        while await self.changed.wait():
            self.changed.clear()
            before = dict(self._items)
            await self.fill()
            # Some servers announce a change after every list.
            pause = min(pause * 2, _MAX_PAUSE_SECONDS) if self._items == before else _FIRST_PAUSE_SECONDS
            await asyncio.sleep(pause)
