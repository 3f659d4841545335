"""Routes a call by tool name, to a server or a built-in tool. The gateway and `mcpctl run` both use it."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from mcpctl import masking
from mcpctl.base.text import Json, to_json
from mcpctl.builtin_servers.files.definitions import READ_TOOLS
from mcpctl.client.catalog import Catalog, Tool
from mcpctl.config.load import main_file
from mcpctl.errors import Code, McpctlError
from mcpctl.gateway import instructions
from mcpctl.gateway.codemode import program
from mcpctl.gateway.own_tools import ALIASES, BUILTINS, MAX_SEARCH_RESULTS
from mcpctl.gateway.tool_search import ToolSearch
from mcpctl.policy.gate import Subject
from mcpctl.services.calls import spellings
from mcpctl.services.calls.gated_calls import CallHandlers, Kind
from mcpctl.services.calls.live_catalog import LiveCatalog
from mcpctl.tools import arguments, names, results, tool_json
from mcpctl.tools.for_clients import schema_repair

if TYPE_CHECKING:
    from mcpctl.builtin_servers.files.tools import WorkspaceTools

# For each list tool: the kind it lists, the key of its result, and {our ID key: MCP's ID key}.
_LISTINGS: dict[str, tuple[Kind, str, dict[str, str]]] = {
    "list_mcp_resources": ("resources", "resources", {"uri": "uri"}),
    "list_mcp_resource_templates": ("resourceTemplates", "templates", {"uri_template": "uriTemplate"}),
}
_LISTED_KEYS = {"name": "name", "description": "description", "mime_type": "mimeType"}


class _Snapshot(NamedTuple):
    """What is derived from `LiveCatalog.catalog`. It is rebuilt when that object is replaced."""

    catalog: Catalog
    # The servers' tools, by safe name.
    tools: dict[str, Tool]
    definitions: dict[str, Json]
    search: ToolSearch


class ToolDispatcher:
    def __init__(self, live_catalog: LiveCatalog) -> None:
        self.live_catalog = live_catalog
        # The instructions that the client already has, by server. tool_search gives the others.
        self.given_instructions: dict[str, str] = {}
        self._cached: _Snapshot | None = None

    @cached_property
    def _workspace_tools(self) -> "WorkspaceTools":
        from mcpctl.builtin_servers.files.tools import WorkspaceTools  # most runs never need it

        paths, settings = self.live_catalog.config.paths, self.live_catalog.config.settings
        return WorkspaceTools(paths, [main_file(paths, settings), paths.settings_file])

    def _current(self) -> _Snapshot:
        catalog = self.live_catalog.catalog
        if self._cached is None or self._cached.catalog is not catalog:
            tools = {tool.safe_name: tool for tool in catalog.tools.values() if tool.name not in BUILTINS}
            served = {name: {**tools[name].definition, "name": name} for name in sorted(tools)}
            builtins = {
                n: d
                for n, d in BUILTINS.items()
                if n != "execute_tools" or self.live_catalog.caller.gate.mode.name != "plan"
            }
            definitions = served | builtins
            self._cached = _Snapshot(catalog, tools, definitions, ToolSearch(definitions))
        return self._cached

    @property
    def definitions(self) -> dict[str, Json]:
        return self._current().definitions

    def problems(self) -> list[str]:
        """Why a server or a tool is left out, and the servers' other warnings."""
        catalog, statuses = self.live_catalog.catalog, self.live_catalog.statuses.values()
        found = [
            *(warning for status in statuses for warning in status.warnings),
            *catalog.collisions.values(),
        ]
        hidden = [catalog.tools[name] for name in BUILTINS if name in catalog.tools]
        return [
            *(f"{each.message} [{each.code}]" + (f"; {each.hint}" if each.hint else "") for each in found),
            *(
                f'tool "{tool.own_name}" of server "{tool.server}" is left out: {tool.name} is a built-in tool '
                "[tool-collision]; rename the server"
                for tool in hidden
            ),
            *(
                f'server "{name}" is not started: it is a gateway on this same configuration'
                for name in sorted(self.live_catalog.own_gateways)
            ),
        ]

    async def call(self, name: str, args: Json, handlers: CallHandlers) -> Json:
        """Returns an MCP tool result. Raises McpctlError if the call was refused or did not complete."""
        name = ALIASES.get(name, name)
        if name not in BUILTINS:
            tool = await self._find(name)
            return await self.live_catalog.caller.call(tool, args, handlers)
        if name in READ_TOOLS:
            return await self._read_workspace(name, args, handlers)
        value = await self._call_builtin(name, args, handlers)
        failed = name == "execute_tools" and not value["success"]
        return tool_json.result(to_json(value, indent=None), value, failed=failed)

    async def _find(self, name: str) -> Tool:
        known = self._current().tools.get(name)
        if not known and (meanings := names.other_meanings(self.live_catalog.config.servers, name)):
            return await spellings.find(self.live_catalog.caller, name, meanings)
        return await self.live_catalog.find(known.name if known else name)

    async def _read_workspace(self, name: str, args: Json, handlers: CallHandlers) -> Json:
        decision = await self.live_catalog.caller.gate.admit(Subject(name), args, handlers.approver)

        async def admit(subject: Subject) -> None:
            # Under an ask rule, this very call has just been approved.
            if decision.action != "ask":
                await self.live_catalog.caller.gate.admit(subject, args, handlers.approver)

        return await self._workspace_tools.call(name, args, admit)

    async def run_program(
        self,
        code: str,
        handlers: CallHandlers,
        *,
        whole_return: bool = False,
        on_failure: Callable[[McpctlError], None] = lambda error: None,
    ) -> Json:
        """`on_failure` gets the error of each call that fails, of which the program sees only the text."""

        async def dispatch(name: str, args: Json, handlers: CallHandlers) -> tuple[Any, Any]:
            try:
                return await self._call_from_program(name, args, handlers)
            except McpctlError as error:
                on_failure(error)
                raise

        await self.live_catalog.caller.gate.admit(Subject("execute_tools"), {"code": code}, handlers.approver)
        return await program.run(
            code,
            dispatch,
            handlers,
            program.wall_clock_seconds(self.live_catalog.config.settings),
            whole_return=whole_return,
        )

    async def _call_from_program(self, name: str, args: Json, handlers: CallHandlers) -> tuple[Any, Any]:
        """The `content` and `metadata` that `tools.call()` returns to a program."""
        if name == "execute_tools":
            raise McpctlError(Code.NOT_NESTED, "a program cannot run another program")
        result = await self.call(name, args, handlers)
        blocks = [block for block in result.get("content") or () if isinstance(block, dict)]
        text = results.joined([block["text"] for block in blocks if isinstance(block.get("text"), str)])
        if result.get("isError") is True:
            raise McpctlError(Code.TOOL_ERROR, text or f"{name} failed")
        if name == "search":
            with suppress(ValueError):
                return json.loads(text), None
        if name in READ_TOOLS:
            return text, result.get("structuredContent")
        if ALIASES.get(name, name) in BUILTINS:
            return result["structuredContent"], None
        # Drop image and audio data: a program cannot use it, and it counts towards the size limit.
        return result | {
            "content": [{k: v for k, v in block.items() if k != "data"} for block in blocks]
        }, None

    async def _call_builtin(self, name: str, args: Json, handlers: CallHandlers) -> Json:
        arguments.check(BUILTINS[name]["inputSchema"], args)
        caller, config = self.live_catalog.caller, self.live_catalog.config
        if name == "execute_tools":
            return await self.run_program(args["code"], handlers)
        if name == "tool_search":
            return await self._search(args, handlers)
        if name == "mcp_read_resource":
            return await caller.read(config.server(args["server"]), args["uri"], handlers)
        if name == "mcp_get_prompt":
            return await caller.prompt(
                config.server(args["server"]), args["name"], args.get("arguments", {}), handlers
            )
        kind, key, id_keys = _LISTINGS[name]
        listings = await caller.list_resources_and_prompts(
            [config.server(args["server"])] if "server" in args else self.live_catalog.servers,
            [kind],
            handlers,
            keep_open=True,
            spares_lazy=True,
        )
        failures = {each.status.server.name: each.status.error for each in listings if each.status.error}
        if "server" in args and failures:
            raise failures[args["server"]]
        items = [
            {"server": each.status.server.name}
            | {ours: item.get(theirs) for ours, theirs in (id_keys | _LISTED_KEYS).items()}
            for each in listings
            for item in each.items.get(kind, ())
        ]
        return {key: items} | (
            {"failed": {server: masking.mask(e.describe()) for server, e in failures.items()}}
            if failures
            else {}
        )

    async def _search(self, args: Json, handlers: CallHandlers) -> Json:
        await self.live_catalog.caller.gate.admit(Subject("tool_search"), args, handlers.approver)
        await self.live_catalog.discover_tools()
        limit = min(int(args.get("max_results", MAX_SEARCH_RESULTS)), MAX_SEARCH_RESULTS)
        snapshot = self._current()
        found = await snapshot.search.find(args["query"], is_regex=args.get("match") == "regex", limit=limit)
        servers = {snapshot.tools[tool["name"]].server for tool in found if tool["name"] in snapshot.tools}
        texts = instructions.by_server(s for name, s in self.live_catalog.statuses.items() if name in servers)
        news = {name: text for name, text in texts.items() if self.given_instructions.get(name) != text}
        return ({"instructions": news} if news else {}) | {
            "tools": [
                {
                    "name": tool["name"],
                    "description": tool.get("description") or "",
                    "input_schema": schema_repair.repair(tool["inputSchema"], "", []),
                }
                for tool in found
            ],
            "tool_references": [{"type": "tool_reference", "tool_name": tool["name"]} for tool in found],
        }
