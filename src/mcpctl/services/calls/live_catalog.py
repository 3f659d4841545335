"""The tools of all servers, kept current across config edits, logins and failures."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from mcpctl.base.paths import Paths
from mcpctl.client import connect_many, pool, targets
from mcpctl.client.catalog import Catalog, Tool
from mcpctl.client.connect_attempt import DownstreamClient
from mcpctl.client.connection import ConnectMode, KeepAliveOptions
from mcpctl.client.status import Status
from mcpctl.config.launch.runs_mcpctl import is_own_gateway
from mcpctl.config.model import Config, Server
from mcpctl.errors import McpctlError
from mcpctl.policy import modes
from mcpctl.policy.gate import Gate, Row
from mcpctl.services.calls.config_changes import WatchedFiles, connection_key, load_again
from mcpctl.services.calls.gated_calls import Caller, held_to_lock, lock_of

log = logging.getLogger(__name__)

# Clients time out tools/list after about a minute. A slower server's tools are announced later.
LIST_WAIT_SECONDS = 20
FIRST_RETRY_SECONDS, MAX_RETRY_SECONDS = 1, 60


class LiveCatalog:
    def __init__(
        self,
        config: Config,
        mode: modes.Name | None,
        *,
        allowed: Sequence[str] = (),
        tags: Sequence[str] = (),
        preapproved: Sequence[Row] = (),
        downstream: DownstreamClient | None = None,
        keep_alive: KeepAliveOptions | None = None,
        pinned: Callable[[Server], Server] = lambda same: same,
    ) -> None:
        """With `downstream`, connections are made for that client, and list no tools.

        `pinned` gets each server of each load, and may refuse it.
        """
        # Called whenever a status changes or the configuration is reloaded.
        self.on_change: Callable[[], None] = lambda: None
        # Without what a lock withholds.
        self.statuses: dict[str, Status] = {}
        # As the servers gave them, to be compared again when a lock changes.
        self._unheld: dict[str, Status] = {}
        # Entries that would start this gateway again. They are skipped.
        self.own_gateways: set[str] = set()
        self._tags, self._pinned = tags, pinned
        self._make_gate = partial(Gate.load, mode=mode, allowed=allowed, preapproved=preapproved)
        keep_alive = keep_alive or KeepAliveOptions(
            lambda lost: log.warning("%s", lost.message), may_start=True, only_shared=True
        )
        self._pool = pool.Pool(
            config,
            ConnectMode.READ if downstream else ConnectMode.FOLLOW,
            on_status=self._record,
            downstream=downstream,
            keep_alive=keep_alive,
            keeps_lists=True,
        )
        # Merely listing its tools is no reason to leave a server running.
        self._keep_alive_for_lists = replace(keep_alive, may_start=False)
        self._discovery_tasks: dict[str, asyncio.Task[None]] = {}
        self._discovery_news = asyncio.Event()
        # For each server that is down: the last pause, and when `retry_failed` tries it next.
        self._retries: dict[str, tuple[float, float]] = {}
        self._slots = asyncio.Semaphore(connect_many.MAX_AT_ONCE)
        self._connection_keys: dict[str, Any] = {}
        self._catalog: Catalog | None = None
        self._apply_config(config)
        self.files = WatchedFiles(config)

    async def __aenter__(self) -> "LiveCatalog":
        return self

    async def __aexit__(self, *exception: object) -> None:
        for task in self._discovery_tasks.values():
            task.cancel()
        await asyncio.gather(*self._discovery_tasks.values(), return_exceptions=True)
        await self._pool.__aexit__(*exception)

    @property
    def config(self) -> Config:
        return self._pool.config

    @property
    def servers(self) -> list[Server]:
        return [server for server in self.config.servers.values() if server.enabled]

    @property
    def catalog(self) -> Catalog:
        """Replaced, never changed, when a status or the configuration changes."""
        if self._catalog is None:
            self._catalog = Catalog(tool for status in self.statuses.values() for tool in status.tools)
        return self._catalog

    def is_open(self, name: str) -> bool:
        return self._pool.is_open(name)

    def status_of(self, name: str) -> Status | None:
        """Unlike `statuses`, this also shows a connection that has broken since it was made."""
        status, failure = self.statuses.get(name), self._pool.breakage(name)
        return replace(status, state="failed", error=failure) if status and failure else status

    async def find(self, name: str) -> Tool:
        tool = self.catalog.tools.get(name)
        return tool if tool and self._pool.is_open(tool.server) else await self.caller.find(name)

    async def connect(self, servers: Sequence[Server]) -> list[Status]:
        async def connect_one(server: Server) -> Status:
            try:
                return (await self._pool.get(server)).status
            except McpctlError as error:
                return Status.failed(server, error)

        return await connect_many.for_each(servers, connect_one)

    async def discover_tools(self, wait_seconds: float = LIST_WAIT_SECONDS) -> None:
        """Get every server's tools from the cache, or else by connecting. Slower ones arrive later."""
        for server in self.servers:
            status = self.statuses.get(server.name)
            if status is None and (cached := self._remembered(server)):
                self._record(cached)
            elif server.name not in self._discovery_tasks and (
                status is None or (status.error and self._pool.may_start(server.name))
            ):
                self._discovery_tasks[server.name] = asyncio.create_task(self._discover(server))
        with suppress(TimeoutError):
            async with asyncio.timeout(wait_seconds):
                while self._discovery_tasks.keys() - self.statuses.keys():
                    self._discovery_news.clear()
                    await self._discovery_news.wait()

    def _remembered(self, server: Server) -> Status | None:
        cached = targets.remembered(self.config, server, intact=True)
        return cached if cached.protocol and self._matches_lock(server, cached) else None

    def _matches_lock(self, server: Server, status: Status) -> bool:
        lock = lock_of(self.config.paths, server)
        return not lock or lock.admits_all((tool.definition for tool in status.listed), status.instructions)

    def retry_failed(self) -> None:
        """Try each server that is down again, if its pause is over. Each pause is twice the last."""
        for name, (_, due) in self._retries.items():
            if time.monotonic() >= due and name not in self._discovery_tasks and not self.is_open(name):
                retry = self._discover(self.config.servers[name], is_retry=True)
                self._discovery_tasks[name] = asyncio.create_task(retry)

    async def _discover(self, server: Server, *, is_retry: bool = False) -> None:
        """Connect, list the tools and disconnect, so that a tools/list does not leave every server running."""

        def report(status: Status) -> None:
            # Tries that nobody asked for must not make a call back off.
            if not is_retry:
                self._pool.note_outcome(status)
            if not self._pool.is_open(server.name):
                self._record(status)
            self._discovery_news.set()

        try:
            await self._pool.make_way_for(server)
            async with self._slots:
                await connect_many.discover_and_linger(
                    self.config, server, report, self._keep_alive_for_lists
                )
        except McpctlError as error:
            self._record(Status.failed(server, error))
        finally:
            self._discovery_news.set()
            if self._discovery_tasks.get(server.name) is asyncio.current_task():
                del self._discovery_tasks[server.name]

    def _record(self, status: Status) -> None:
        name = status.server.name
        if (
            (current := self.config.servers.get(name))
            and current.transport == status.server.transport
            and current.enabled
        ):
            last_pause, _ = self._retries.pop(name, (0, 0))
            if status.error:
                pause = min(last_pause * 2 or FIRST_RETRY_SECONDS, MAX_RETRY_SECONDS)
                self._retries[name] = pause, time.monotonic() + pause
                earlier = self.statuses.get(name)
                if not (earlier and earlier.error and earlier.error.message == status.error.message):
                    log.warning("%s: %s", name, status.error.message)
            self._unheld[name] = status
            self._hold(current)
            self.on_change()

    def _hold(self, server: Server) -> None:
        status = replace(self._unheld[server.name], server=server)
        self.statuses[server.name], self._catalog = held_to_lock(self.config.paths, status), None

    @property
    def is_stale(self) -> bool:
        """Whether a config, rule, lock or login file has changed since the last load."""
        return self.files.have_changed

    def reload(self, paths: Paths | None = None) -> None:
        """If the config is now invalid, raises McpctlError and keeps the previous servers."""
        self.files = before_loading = WatchedFiles(self.config)
        try:
            self._apply_config(load_again(replace(self.config, paths=paths or self.config.paths)))
        except McpctlError:
            # A new lock or deny rule must hold even while another file is broken.
            for name in self.statuses:
                self._hold(self.config.servers[name])
            self.on_change()
            self.caller = Caller(self._pool, self._make_gate(self.config))
            raise
        self.files = WatchedFiles(self.config)
        self.files.keep_stamps_of(before_loading)
        self.on_change()

    def _apply_config(self, config: Config) -> None:
        gateways = {n for n, s in config.servers.items() if s.enabled and is_own_gateway(config, s)}
        servers = {n: replace(s, enabled=False) if n in gateways else s for n, s in config.servers.items()}
        servers = {n: self._pinned(s) for n, s in servers.items() if s.matches(self._tags)}
        config = replace(config, servers=servers)
        gate = self._make_gate(config)
        keys = {name: connection_key(config, server) for name, server in servers.items()}
        for name, key in self._connection_keys.items():
            if keys.get(name) != key:
                self._pool.forget(name)
                self.statuses.pop(name, None)
                self._unheld.pop(name, None)
                self._retries.pop(name, None)
                if task := self._discovery_tasks.pop(name, None):
                    task.cancel()
                    self._discovery_news.set()
            elif name in self.statuses:
                # Filters, timeouts and the lock change without a new connection.
                self._hold(servers[name])
                # A new lock may be ahead of the last list, so the server is asked again.
                if not self.is_open(name) and not self._matches_lock(servers[name], self._unheld[name]):
                    del self.statuses[name]
        self._connection_keys, self._catalog, self._pool.config = keys, None, config
        self.caller, self.own_gateways = Caller(self._pool, gate), gateways
