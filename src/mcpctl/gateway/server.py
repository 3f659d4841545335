"""`serve --gateway`: every configured server behind one MCP endpoint."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import lru_cache

from mcpctl import masking
from mcpctl.base import hints
from mcpctl.base.text import Json
from mcpctl.client.tool_definitions import is_deeper_than
from mcpctl.config.launch import client_workspace
from mcpctl.config.model import Config
from mcpctl.errors import Code, McpctlError
from mcpctl.gateway import instructions
from mcpctl.gateway.dispatch import ToolDispatcher
from mcpctl.gateway.own_tools import ALWAYS_LISTED, CALL_TOOL
from mcpctl.policy.gate import Approver
from mcpctl.protocol import rpc_errors
from mcpctl.protocol.message_shapes import excerpt
from mcpctl.protocol.revisions import MODERN, NOTICE_KEY
from mcpctl.services.calls.gated_calls import CallHandlers
from mcpctl.services.calls.live_catalog import LiveCatalog
from mcpctl.serving import recursion_check, roots
from mcpctl.serving.tool_server import ToolCall, ToolServer
from mcpctl.tools import arguments, tool_json
from mcpctl.tools.for_clients import optional_fields, served_results, served_tools

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
# How long the handshake waits for the instructions of servers that are not in the cache.
HANDSHAKE_WAIT_SECONDS = 2
# The SDKs' clients cannot read JSON that is nested much deeper.
MAX_RESULT_DEPTH = 100
_TOOL_KEYS = ("name", "inputSchema", *optional_fields.TOOL)


@lru_cache(maxsize=10_000)
def _warn_once(message: str) -> None:
    log.warning("%s", masking.mask(message))


class _Gateway(ToolServer):
    announces_changes = True

    def __init__(self, live_catalog: LiveCatalog, *, defer: bool, code_mode: bool) -> None:
        super().__init__("mcpctl-gateway")
        self._live_catalog = live_catalog
        self._dispatcher = ToolDispatcher(live_catalog)
        self._defer = defer
        self._code_mode = code_mode
        # Tools that tool_search found. With --defer and no execute_tools, an older client is listed them.
        self._found_tools: set[str] = set()
        self._has_greeted = False
        self._root = roots.TakenRoot()
        self._last_listing: list[Json] | None = None
        self._changed = asyncio.Event()
        live_catalog.on_change = self._changed.set

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._live_catalog:
            for status in await self._live_catalog.connect(
                [
                    s
                    for s in self._live_catalog.servers
                    if s.required and not client_workspace.is_awaited_by(s)
                ]
            ):
                if status.error:
                    raise status.error.with_prefix(f'the required server "{status.server.name}" failed')
            yield

    async def request(
        self, request: Json, ask: Callable[[Json], Awaitable[Json]], approver: Approver
    ) -> Json:
        if request["method"] in ("tools/list", "tools/call"):
            await self._follow_roots(request, ask)
        return await super().request(request, ask, approver)

    def notify(self, method: str, params: Json) -> None:
        self._root.note(method)

    async def _follow_roots(self, request: Json, ask: Callable[[Json], Awaitable[Json]]) -> None:
        live, taken = self._live_catalog, self._root.folder
        # Another request may have moved on to the next root meanwhile.
        if await self._root.is_closed(self._client, request, ask) and self._root.folder == taken:
            live.reload(replace(live.config.paths, is_workspace_unknown=True))
            self._root.folder = None
        if (
            live.config.paths.is_workspace_unknown
            and any(map(client_workspace.is_awaited_by, live.servers))
            and (folders := await roots.folders(self._client, request, ask))
        ):
            # The project stays, as another's servers could take the place of those in use.
            live.reload(replace(live.config.paths, workspace=folders[0], is_workspace_unknown=False))
            self._root.folder = folders[0]

    def _reload_if_edited(self) -> None:
        if self._live_catalog.is_stale:
            try:
                self._live_catalog.reload()
            except McpctlError as error:
                log.warning(
                    "an edit is ignored, and the servers stay as they were: %s",
                    masking.mask(error.describe()),
                )

    async def run(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._changed.wait()
            self._reload_if_edited()
            self._live_catalog.retry_failed()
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
                self.announce_tools_changed()

    def _report_problems(self) -> None:
        for problem in self._dispatcher.problems():
            _warn_once(problem)
        if self._has_greeted:
            known = instructions.by_server(self._live_catalog.statuses.values())
            for name in sorted(known.keys() - self._dispatcher.given_instructions.keys()):
                _warn_once(f"{name}: its instructions missed the handshake; tool_search gives them")

    async def instructions(self) -> str:
        await self._live_catalog.discover_tools(HANDSHAKE_WAIT_SECONDS)
        texts = instructions.within_limit(instructions.by_server(self._live_catalog.statuses.values()))
        self._dispatcher.given_instructions, self._has_greeted = texts, True
        self._report_problems()
        return instructions.joined(texts)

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
        return [*listed, CALL_TOOL] if self.version == MODERN and self._lists_only_search else listed

    async def list_tools(self) -> list[Json]:
        self._reload_if_edited()
        if not self._defer:
            await self._live_catalog.discover_tools()
        self._last_listing = self._listing()
        self._report_problems()
        return [_served_tool(tool, self.version) for tool in self._last_listing]

    async def call_tool(self, call: ToolCall) -> Json:
        self._reload_if_edited()
        name, args = call.name, call.arguments
        is_indirect = name == CALL_TOOL["name"] and self._defer
        # What servers asked for in vain. Their own errors seldom say.
        unmet: dict[str, None] = {}
        handlers = CallHandlers(
            call.approver,
            lambda _server, params: call.elicit(params),
            call.report,
            lambda server, method: unmet.setdefault(_unmet_request(server, method)),
        )
        try:
            if is_indirect:
                arguments.check(CALL_TOOL["inputSchema"], args)
                name, args = args["name"], args.get("arguments", {})
            result = await self._call(name, args, handlers)
        except McpctlError as error:
            if error.code == Code.UNKNOWN_TOOL and not is_indirect:
                raise rpc_errors.refusal(rpc_errors.INVALID_PARAMS, masking.mask(error.describe())) from error
            result = tool_json.result(masking.mask(error.describe()), failed=True)
        if name == "tool_search" and self.version != MODERN and self._lists_only_search:
            self._found_tools |= {
                tool["name"] for tool in result.get("structuredContent", {}).get("tools", ())
            }
            self._changed.set()
        repaired: list[str] = []
        served = served_results.result(
            result, self._dispatcher.definitions.get(name, {}), self.version, repaired
        )
        _report_repaired(f"a result of {name}", repaired)
        for cause in unmet:
            _warn_once(cause)
            if served.get("isError"):
                served["content"].append({"type": "text", "text": masking.mask(cause)})
        if notice := "; ".join(self._live_catalog.caller.pool.take_losses()):
            log.warning("%s", notice)
            served["_meta"] = served.get("_meta", {}) | {NOTICE_KEY: notice}
        return served

    async def _call(self, name: str, args: Json, handlers: CallHandlers) -> Json:
        result = await self._dispatcher.call(name, args, handlers)
        if is_deeper_than(result, MAX_RESULT_DEPTH):
            message = f"the tool ran, but its result is nested more than {MAX_RESULT_DEPTH} levels deep"
            raise McpctlError(Code.TOO_DEEP, message, "`mcpctl call` can print it")
        return result


def _report_repaired(what: str, paths: list[str]) -> None:
    if paths:
        _warn_once(f"{what} has invalid fields, which are mended or left out: {excerpt(', '.join(paths))}")


def _unmet_request(server: str, method: str) -> str:
    return (
        f"{server}: it asked for {excerpt(method)}, which the gateway does not pass on "
        f"[{Code.UNSUPPORTED_INPUT}]; give the client this server through {hints.command('proxy', server)}"
    )


def _served_tool(definition: Json, version: str) -> Json:
    """Without "execution", among others: mcpctl waits for a task itself, so the client sees an ordinary call."""
    repaired: list[str] = []
    known = {key: value for key, value in definition.items() if key in _TOOL_KEYS}
    tool = served_tools.definition(known, version, repaired)
    _report_repaired(tool["name"], repaired)
    return tool


def serve(config: Config, live_catalog: LiveCatalog, *, defer: bool, code_mode: bool) -> None:
    if recursion_check.is_own_ancestor(str(config.files[0].path)):
        raise McpctlError(
            Code.GATEWAY_LOOP, "a gateway on this configuration has started this one", "disable that entry"
        )
    gateway = _Gateway(live_catalog, defer=defer, code_mode=code_mode)
    gateway.serve(gateway.running())
