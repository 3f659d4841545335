"""`serve --gateway`: every configured server behind one MCP endpoint."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import NotificationOptions, Server
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.shared.subscriptions import ToolsListChanged
from mcp_types.methods import serialize_server_result
from pydantic import ValidationError

from mcpctl import __version__
from mcpctl.base import files, redact
from mcpctl.base.text import Json
from mcpctl.client.protocol import MODERN
from mcpctl.client.tool_definitions import is_deeper_than
from mcpctl.config.launch import GATEWAYS_VARIABLE
from mcpctl.config.model import Config
from mcpctl.errors import McpctlError
from mcpctl.servers.gateway.elicitation import CallRunner, Context
from mcpctl.servers.stdio_host import host
from mcpctl.services.calls import CallHandlers
from mcpctl.services.live_catalog import LiveCatalog
from mcpctl.toolbox.builtins import ALWAYS_LISTED
from mcpctl.toolbox.dispatch import ToolDispatcher
from mcpctl.tools import tool_json

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
# The SDK cannot serialise JSON that is nested much deeper.
MAX_RESULT_DEPTH = 100
_LIST_FIELDS = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}


class _Gateway:
    def __init__(self, live_catalog: LiveCatalog, *, defer: bool, code_mode: bool) -> None:
        self.bus = InMemorySubscriptionBus()
        self._live_catalog = live_catalog
        self._dispatcher = ToolDispatcher(live_catalog)
        self._calls = CallRunner()
        self._defer = defer
        self._code_mode = code_mode
        # Tools that tool_search found. With --defer and no execute_tools, they must be listed to be called.
        self._found_tools: set[str] = set()
        self._last_listing: list[Json] | None = None
        self._legacy_session: ServerSession | None = None
        self._changed = asyncio.Event()
        live_catalog.on_change = self._changed.set

    @asynccontextmanager
    async def running(self, _server: object) -> AsyncIterator[None]:
        async with self._live_catalog:
            for status in await self._live_catalog.connect(
                [s for s in self._live_catalog.servers if s.required]
            ):
                if status.error:
                    raise status.error.with_prefix(f'the required server "{status.server.name}" failed')
            watcher = asyncio.create_task(self._watch_for_changes())
            try:
                yield
            finally:
                watcher.cancel()
                self._calls.close()

    def _reload_if_edited(self) -> None:
        if self._live_catalog.is_stale:
            try:
                self._live_catalog.reload()
            except McpctlError as error:
                log.warning(
                    "an edit is ignored, and the servers stay as they were: %s", redact.mask(error.describe())
                )

    async def _watch_for_changes(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), POLL_SECONDS)
            self._reload_if_edited()
            if not self._changed.is_set():
                continue
            self._changed.clear()
            # A server that is new or changed has no tools yet, but the client's next list will wait for them.
            has_undiscovered = not self._defer and any(
                s.name not in self._live_catalog.statuses for s in self._live_catalog.servers
            )
            if self._last_listing is not None and (has_undiscovered or self._listing() != self._last_listing):
                self._last_listing = None
                await self.bus.publish(ToolsListChanged())
                if self._legacy_session:
                    await self._legacy_session.send_tool_list_changed()

    @property
    def _lists_code_mode(self) -> bool:
        is_on = (
            self._code_mode
            and self._live_catalog.config.settings.get(bool, "features", "code_mode") is not False
        )
        return is_on and "execute_tools" in self._dispatcher.definitions

    def _listing(self) -> list[Json]:
        def is_listed(name: str) -> bool:
            if name == "execute_tools" and not self._lists_code_mode:
                return name in self._found_tools
            return not self._defer or name in ALWAYS_LISTED or name in self._found_tools

        return [definition for name, definition in self._dispatcher.definitions.items() if is_listed(name)]

    async def list_tools(self, context: Context, _params: object) -> Any:
        self._reload_if_edited()
        if not self._defer:
            await self._live_catalog.discover_tools()
        self._legacy_session = None if context.protocol_version == MODERN else context.session
        self._last_listing = self._listing()
        return _LIST_FIELDS | {
            "tools": [
                definition
                for tool in self._last_listing
                if (definition := _definition_for_version(tool, context.protocol_version))
            ]
        }

    async def call_tool(self, context: Context, params: types.CallToolRequestParams) -> Any:
        async def job(handlers: CallHandlers) -> Json:
            try:
                result = await self._dispatcher.call(params.name, params.arguments or {}, handlers)
                if is_deeper_than(result, MAX_RESULT_DEPTH):
                    message = (
                        f"the tool ran, but its result is nested more than {MAX_RESULT_DEPTH} levels deep"
                    )
                    raise McpctlError("too-deep", message, "`mcpctl call` can print it")
            except McpctlError as error:
                if error.code == "unknown-tool":
                    raise MCPError(types.INVALID_PARAMS, redact.mask(error.describe())) from error
                result = tool_json.result(redact.mask(error.describe()), failed=True)
            if params.name == "tool_search" and self._defer and not self._lists_code_mode:
                self._found_tools |= {
                    tool["name"] for tool in result.get("structuredContent", {}).get("tools", ())
                }
                self._changed.set()
            if context.protocol_version != MODERN and not isinstance(
                result.get("structuredContent", {}), dict
            ):
                result = {key: value for key, value in result.items() if key != "structuredContent"}
            return {"content": [], **result, "resultType": "complete"}

        self._reload_if_edited()
        return await self._calls.handle(context, params, job)


def _definition_for_version(definition: Json, version: str) -> Json | None:
    """The definition if it is valid in this protocol version, else its name, description and input schema.

    None if those are invalid too, as one invalid tool would fail the whole tools/list.
    """
    whole = redact.mask_data({key: value for key, value in definition.items() if value is not None}) | {
        "name": definition["name"]
    }
    for tool in (whole, {key: whole[key] for key in ("name", "description", "inputSchema") if key in whole}):
        with suppress(ValidationError):
            serialize_server_result("tools/list", version, _LIST_FIELDS | {"tools": [tool]})
            return dict(tool)
    return None


def serve(config: Config, live_catalog: LiveCatalog, *, defer: bool, code_mode: bool) -> None:
    # Child processes inherit the variable, so a loop through a wrapper script is detected too.
    config_id, ancestors = files.digest(str(config.files[0].path))[:16], os.environ.get(GATEWAYS_VARIABLE, "")
    if config_id in ancestors:
        raise McpctlError(
            "gateway-loop", "a gateway on this configuration has started this one", "disable that entry"
        )
    os.environ[GATEWAYS_VARIABLE] = f"{ancestors} {config_id}"
    gateway = _Gateway(live_catalog, defer=defer, code_mode=code_mode)
    server: Server[None] = Server(
        "mcpctl-gateway",
        version=__version__,
        lifespan=gateway.running,
        on_list_tools=gateway.list_tools,
        on_call_tool=gateway.call_tool,
        on_subscriptions_listen=ListenHandler(gateway.bus),
    )
    host(server, NotificationOptions(tools_changed=True))
