"""The tools of all servers, kept current across config edits, logins and failures."""

import asyncio
import logging
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from mcpctl.client import discovery, pool, targets
from mcpctl.client.auth import credentials, login_store
from mcpctl.client.catalog import Tool
from mcpctl.client.connection import Purpose
from mcpctl.client.status import Status
from mcpctl.config.load import load, main_file
from mcpctl.config.model import Config, Server, Stdio
from mcpctl.errors import McpctlError
from mcpctl.policy import modes, rules
from mcpctl.policy.gate import Gate, Row
from mcpctl.services.calls import Caller

log = logging.getLogger(__name__)

# Clients time out tools/list after about a minute. A slower server's tools are announced later.
LIST_WAIT_SECONDS = 20


def _is_gateway_for(config: Config, server: Server) -> bool:
    """Whether starting this server would serve this same configuration again."""
    args = server.transport.args if isinstance(server.transport, Stdio) else ()
    if "serve" not in args or "--gateway" not in args:
        return False
    config_option = args[args.index("--config") + 1 :][:1] if "--config" in args else ()
    return (
        Path(config_option[0]) == config.files[0].path if config_option else config.files[0].scope == "user"
    )


class LiveCatalog:
    def __init__(
        self,
        config: Config,
        mode: modes.Name | None,
        *,
        allowed: Sequence[str] = (),
        preapproved: Sequence[Row] = (),
    ) -> None:
        # Called whenever a status changes or the configuration is reloaded.
        self.on_change: Callable[[], None] = lambda: None
        self.statuses: dict[str, Status] = {}
        # Entries that would start this gateway again. They are skipped.
        self.own_gateways: set[str] = set()
        self._make_gate = partial(Gate.load, mode=mode, allowed=allowed, preapproved=preapproved)
        self._pool = pool.Pool(config, Purpose.FOLLOW, on_status=self._record)
        self._discovery_tasks: dict[str, asyncio.Task[None]] = {}
        self._discovery_news = asyncio.Event()
        self._slots = asyncio.Semaphore(discovery.MAX_AT_ONCE)
        self._connection_keys: dict[str, Any] = {}
        self._tools: dict[str, Tool] | None = None
        self._apply_config(config)
        self._loaded_stamps = self._file_stamps()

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
    def tools(self) -> dict[str, Tool]:
        """Keyed by safe name. If two tools have the same name, both are left out."""
        if self._tools is None:
            owners: dict[str, list[Tool]] = {}
            for tool in (tool for status in self.statuses.values() for tool in status.tools):
                owners.setdefault(tool.safe_name, []).append(tool)
            self._tools = {name: same[0] for name, same in sorted(owners.items()) if len(same) == 1}
        return self._tools

    def is_open(self, name: str) -> bool:
        return self._pool.is_open(name)

    def status_of(self, name: str) -> Status | None:
        """Unlike `statuses`, this also shows a connection that has broken since it was made."""
        status, failure = self.statuses.get(name), self._pool.breakage(name)
        return replace(status, state="failed", error=failure) if status and failure else status

    async def find(self, name: str) -> Tool:
        tool = self.tools.get(name)
        return tool if tool and self._pool.is_open(tool.server) else await self.caller.find(name)

    async def connect(self, servers: Sequence[Server]) -> list[Status]:
        async def connect_one(server: Server) -> Status:
            try:
                return (await self._pool.get(server)).status
            except McpctlError as error:
                return Status.failed(server, error)

        return await discovery.for_each(servers, connect_one)

    async def discover_tools(self) -> None:
        """Get every server's tools from the cache, or else by connecting. Waits up to LIST_WAIT_SECONDS."""
        for server in self.servers:
            status = self.statuses.get(server.name)
            if status is None and (cached := targets.remembered(self.config, server)).protocol:
                self._record(cached)
            elif server.name not in self._discovery_tasks and (
                status is None or (status.error and self._pool.may_start(server.name))
            ):
                self._discovery_tasks[server.name] = asyncio.create_task(self._discover(server))
        with suppress(TimeoutError):
            async with asyncio.timeout(LIST_WAIT_SECONDS):
                while self._discovery_tasks.keys() - self.statuses.keys():
                    self._discovery_news.clear()
                    await self._discovery_news.wait()

    async def _discover(self, server: Server) -> None:
        """Connect, list the tools and disconnect, so that a tools/list does not leave every server running."""

        def report(status: Status) -> None:
            self._pool.note_outcome(status)
            if not self._pool.is_open(server.name):
                self._record(status)
            self._discovery_news.set()

        try:
            async with self._slots:
                await discovery.discover_and_linger(self.config, server, report)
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
            if status.error:
                log.warning("%s: %s", name, status.error.message)
            self.statuses[name], self._tools = replace(status, server=current), None
            self.on_change()

    def _file_stamps(self) -> list[tuple[int, int, int] | None]:
        stamps: list[tuple[int, int, int] | None] = []
        for path in self._watched:
            try:
                stamps.append(((stat := os.stat(path)).st_mtime_ns, stat.st_size, stat.st_ino))
            except OSError:
                stamps.append(None)
        return stamps

    @property
    def is_stale(self) -> bool:
        """Whether a config, rule or login file has changed since the last load."""
        return self._file_stamps() != self._loaded_stamps

    def reload(self) -> None:
        """If the config is now invalid, raises McpctlError and keeps the previous servers."""
        self._loaded_stamps = self._file_stamps()
        try:
            self._apply_config(load(self.config.paths))
        except McpctlError:
            # A new deny rule must hold even while another file is broken.
            self.caller = Caller(self._pool, self._make_gate(self.config))
            raise
        self.on_change()

    def _apply_config(self, config: Config) -> None:
        gateways = {n for n, s in config.servers.items() if s.enabled and _is_gateway_for(config, s)}
        servers = {n: replace(s, enabled=False) if n in gateways else s for n, s in config.servers.items()}
        config, paths = replace(config, servers=servers), config.paths
        gate = self._make_gate(config)
        keys = {name: self._connection_key(config, server) for name, server in servers.items()}
        for name, key in self._connection_keys.items():
            if keys.get(name) != key:
                self._pool.forget(name)
                self.statuses.pop(name, None)
                if task := self._discovery_tasks.pop(name, None):
                    task.cancel()
                    self._discovery_news.set()
            elif name in self.statuses:
                # Filters and timeouts change without a new connection.
                self.statuses[name] = replace(self.statuses[name], server=servers[name])
        self._connection_keys, self._tools, self._pool.config = keys, None, config
        self.caller, self.own_gateways = Caller(self._pool, gate), gateways
        settings = [path for path, _ in config.settings.layers]
        watched = [
            main_file(paths, config.settings),
            paths.project_file,
            login_store.root(paths),
            *settings,
        ]
        self._watched = [str(path) for path in (*watched, *rules.sources(paths))]

    @staticmethod
    def _connection_key(config: Config, server: Server) -> Any:
        """The settings that a connection depends on. If they change, it is closed."""
        login = credentials.stored_login(server, config.paths)
        network = (
            [layer.get("network") for _, layer in config.settings.layers]
            if server.transport_name != "stdio"
            else None
        )
        return (
            server.transport,
            server.enabled,
            server.origin.scope,
            bool(server.problem),
            login and login.id,
            network,
        )
