"""`serve --gateway`: every configured server behind one MCP endpoint."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import NotificationOptions, Server
from mcp.server.context import CallNext
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.shared.subscriptions import ToolsListChanged
from mcp_types.methods import serialize_server_result

from mcpctl import __version__, masking
from mcpctl.base.text import Json
from mcpctl.client.tool_definitions import is_deeper_than
from mcpctl.config.model import Config
from mcpctl.errors import Code, McpctlError
from mcpctl.gateway import instructions
from mcpctl.gateway.dispatch import ToolDispatcher
from mcpctl.gateway.elicitation import CallRunner, Context
from mcpctl.gateway.own_tools import ALWAYS_LISTED, CALL_TOOL
from mcpctl.protocol.message_shapes import excerpt
from mcpctl.protocol.revisions import DISCOVER, INITIALIZE, MODERN
from mcpctl.services.calls.gated_calls import CallHandlers
from mcpctl.services.calls.live_catalog import LiveCatalog
from mcpctl.serving import recursion_check
from mcpctl.serving.sdk_host import host
from mcpctl.tools import arguments, tool_json
from mcpctl.tools.for_clients import served_results, served_tools

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
# How long the handshake waits for the instructions of servers that are not in the cache.
HANDSHAKE_WAIT_SECONDS = 2
# The SDK cannot serialise JSON that is nested much deeper.
MAX_RESULT_DEPTH = 100
_LIST_FIELDS = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}


@lru_cache(maxsize=10_000)
def _warn_once(message: str) -> None:
    log.warning("%s", masking.mask(message))


class _Gateway:
    def __init__(self, live_catalog: LiveCatalog, *, defer: bool, code_mode: bool) -> None:
        self.bus = InMemorySubscriptionBus()
        self._live_catalog = live_catalog
        self._dispatcher = ToolDispatcher(live_catalog)
        self._calls = CallRunner()
        self._defer = defer
        self._code_mode = code_mode
        # Tools that tool_search found. With --defer and no execute_tools, an older client is listed them.
        self._found_tools: set[str] = set()
        self._is_modern = False
        self._has_greeted = False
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
                    "an edit is ignored, and the servers stay as they were: %s",
                    masking.mask(error.describe()),
                )

    async def _watch_for_changes(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), POLL_SECONDS)
            self._reload_if_edited()
            if not self._changed.is_set():
                continue
            self._changed.clear()
            self._report_problems()
            # A server that is new or changed has no tools yet, but the client's next list will wait for them.
            has_undiscovered = not self._defer and any(
                s.name not in self._live_catalog.statuses for s in self._live_catalog.servers
            )
            if self._last_listing is not None and (has_undiscovered or self._listing() != self._last_listing):
                self._last_listing = None
                await self.bus.publish(ToolsListChanged())
                if self._legacy_session:
                    await self._legacy_session.send_tool_list_changed()

    def _report_problems(self) -> None:
        for problem in self._dispatcher.problems():
            _warn_once(problem)
        if self._has_greeted:
            known = instructions.by_server(self._live_catalog.statuses.values())
            for name in sorted(known.keys() - self._dispatcher.given_instructions.keys()):
                _warn_once(f"{name}: its instructions missed the handshake; tool_search gives them")

    async def add_instructions(self, ctx: Context, call_next: CallNext) -> Any:
        """The SDK's own `instructions` are fixed before any server is known."""
        result = await call_next(ctx)
        if ctx.method not in (INITIALIZE, DISCOVER) or not isinstance(result, dict):
            return result
        await self._live_catalog.discover_tools(HANDSHAKE_WAIT_SECONDS)
        texts = instructions.within_limit(instructions.by_server(self._live_catalog.statuses.values()))
        self._dispatcher.given_instructions, self._has_greeted = texts, True
        self._report_problems()
        return result | {"instructions": instructions.joined(texts)} if texts else result

    @property
    def _lists_code_mode(self) -> bool:
        is_on = (
            self._code_mode
            and self._live_catalog.config.settings.get(bool, "features", "code_mode") is not False
        )
        return is_on and "execute_tools" in self._dispatcher.definitions

    @property
    def _lists_only_search(self) -> bool:
        """Whether a client that calls only listed tools needs another way to those that it finds."""
        return self._defer and not self._lists_code_mode

    def _listing(self) -> list[Json]:
        def is_listed(name: str) -> bool:
            if name == "execute_tools" and not self._lists_code_mode:
                return name in self._found_tools
            return not self._defer or name in ALWAYS_LISTED or name in self._found_tools

        listed = [definition for name, definition in self._dispatcher.definitions.items() if is_listed(name)]
        # 2026-07-28 forbids a list that changes as a side effect of a request.
        return [*listed, CALL_TOOL] if self._is_modern and self._lists_only_search else listed

    async def list_tools(self, context: Context, _params: object) -> Any:
        self._reload_if_edited()
        if not self._defer:
            await self._live_catalog.discover_tools()
        self._is_modern = context.protocol_version == MODERN
        self._legacy_session = None if self._is_modern else context.session
        self._last_listing = self._listing()
        self._report_problems()
        served = (_served_tool(tool, context.protocol_version) for tool in self._last_listing)
        return _LIST_FIELDS | {"tools": [tool for tool in served if tool]}

    async def call_tool(self, context: Context, params: types.CallToolRequestParams) -> Any:
        version = context.protocol_version
        is_indirect = params.name == CALL_TOOL["name"] and self._defer

        async def job(handlers: CallHandlers) -> Json:
            name, args = params.name, params.arguments or {}
            try:
                if is_indirect:
                    arguments.check(CALL_TOOL["inputSchema"], args)
                    name, args = args["name"], args.get("arguments", {})
                result = await self._call(name, args, handlers)
            except McpctlError as error:
                if error.code == Code.UNKNOWN_TOOL and not is_indirect:
                    raise MCPError(types.INVALID_PARAMS, masking.mask(error.describe())) from error
                result = tool_json.result(masking.mask(error.describe()), failed=True)
            if name == "tool_search" and version != MODERN and self._lists_only_search:
                self._found_tools |= {
                    tool["name"] for tool in result.get("structuredContent", {}).get("tools", ())
                }
                self._changed.set()
            repaired: list[str] = []
            served = served_results.result(
                result, self._dispatcher.definitions.get(name, {}), version, repaired
            )
            _report_repaired(f"a result of {name}", repaired)
            return served

        self._reload_if_edited()
        return await self._calls.handle(context, params, job)

    async def _call(self, name: str, args: Json, handlers: CallHandlers) -> Json:
        result = await self._dispatcher.call(name, args, handlers)
        if is_deeper_than(result, MAX_RESULT_DEPTH):
            message = f"the tool ran, but its result is nested more than {MAX_RESULT_DEPTH} levels deep"
            raise McpctlError(Code.TOO_DEEP, message, "`mcpctl call` can print it")
        return result


def _report_repaired(what: str, paths: list[str]) -> None:
    if paths:
        _warn_once(f"{what} has invalid fields, which are mended or left out: {excerpt(', '.join(paths))}")


def _served_tool(definition: Json, version: str) -> Json | None:
    """None if the SDK refuses it even when repaired, as one invalid tool would fail the whole tools/list."""
    repaired: list[str] = []
    tool = served_tools.definition(definition, version, repaired)
    try:
        serialize_server_result("tools/list", version, _LIST_FIELDS | {"tools": [tool]})
    except ValueError as error:
        _warn_once(f"{tool['name']} is left out, as {version} cannot carry it: {excerpt(error)}")
        return None
    _report_repaired(tool["name"], repaired)
    return tool


def serve(config: Config, live_catalog: LiveCatalog, *, defer: bool, code_mode: bool) -> None:
    if recursion_check.is_own_ancestor(str(config.files[0].path)):
        raise McpctlError(
            Code.GATEWAY_LOOP, "a gateway on this configuration has started this one", "disable that entry"
        )
    gateway = _Gateway(live_catalog, defer=defer, code_mode=code_mode)
    server: Server[None] = Server(
        "mcpctl-gateway",
        version=__version__,
        lifespan=gateway.running,
        on_list_tools=gateway.list_tools,
        on_call_tool=gateway.call_tool,
        on_subscriptions_listen=ListenHandler(gateway.bus),
    )
    server.middleware.append(gateway.add_instructions)
    host(server, NotificationOptions(tools_changed=True))
