"""Every tool behind the gateway by name, for a client and for a program alike. It knows no SDK server."""

import json
from contextlib import suppress
from typing import Any

from mcpctl.base import redact
from mcpctl.base.text import Json, to_json
from mcpctl.codemode import program
from mcpctl.config.load import main_file
from mcpctl.errors import McpctlError
from mcpctl.policy.gate import Subject
from mcpctl.servers import tool_json
from mcpctl.servers.gateway.builtins import ALIASES, BUILTINS, MAX_SEARCH_RESULTS
from mcpctl.servers.gateway.tool_search import Finder
from mcpctl.servers.workspace.definitions import READ_TOOLS
from mcpctl.servers.workspace.tools import WorkspaceTools
from mcpctl.services.calls import CallHandlers, Kind
from mcpctl.services.live_catalog import LiveCatalog
from mcpctl.tools import arguments, results

# What each helper lists, what it calls the list, and its names for the server's keys.
_LISTINGS: dict[str, tuple[Kind, str, dict[str, str]]] = {
    "list_mcp_resources": ("resources", "resources", {"uri": "uri"}),
    "list_mcp_resource_templates": ("resourceTemplates", "templates", {"uri_template": "uriTemplate"}),
}
_LISTED_KEYS = {"name": "name", "description": "description", "mime_type": "mimeType"}


class Toolbox:
    def __init__(self, live_catalog: LiveCatalog) -> None:
        self.live_catalog = live_catalog
        paths = live_catalog.config.paths
        self._native = WorkspaceTools(
            paths, [main_file(paths, live_catalog.config.settings), paths.settings_file]
        )
        self._catalogue: tuple[object, dict[str, Json], Finder] | None = None

    def _current(self) -> tuple[object, dict[str, Json], Finder]:
        tools = self.live_catalog.tools
        if self._catalogue is None or self._catalogue[0] is not tools:
            # Long-running tasks are a part of the protocol that the gateway does not relay.
            served = {
                name: {**tool.definition, "name": name, "execution": None} for name, tool in tools.items()
            }
            own = {
                n: d
                for n, d in BUILTINS.items()
                if n != "execute_tools" or self.live_catalog.caller.gate.mode.name != "plan"
            }
            definitions = {name: served[name] for name in served if name not in BUILTINS} | own
            self._catalogue = tools, definitions, Finder(definitions)
        return self._catalogue

    @property
    def definitions(self) -> dict[str, Json]:
        return self._current()[1]

    async def call(self, name: str, given: Json, handlers: CallHandlers) -> Json:
        """An MCP tool result. Raises McpctlError if the tool did not run to an end."""
        name = ALIASES.get(name, name)
        if name not in BUILTINS:
            tool = await self.live_catalog.find(name)
            return await self.live_catalog.caller.call(tool, given, handlers)
        if name in READ_TOOLS:
            await self.live_catalog.caller.gate.admit(Subject(name), given, handlers.approver)
            return await self._native.call(name, given)
        value = await self._own(name, given, handlers)
        failed = name == "execute_tools" and not value["success"]
        return tool_json.result(to_json(value, indent=None), value, failed=failed)

    async def run(self, code: str, handlers: CallHandlers) -> Json:
        await self.live_catalog.caller.gate.admit(Subject("execute_tools"), {"code": code}, handlers.approver)
        return await program.run(
            code, self._nested, handlers, program.wall_clock_seconds(self.live_catalog.config.settings)
        )

    async def _nested(self, name: str, given: Json, handlers: CallHandlers) -> tuple[Any, Any]:
        if name == "execute_tools":
            raise McpctlError("not-nested", "a program cannot run another program")
        result = await self.call(name, given, handlers)
        blocks = [block for block in result.get("content") or () if isinstance(block, dict)]
        text = results.joined([block["text"] for block in blocks if isinstance(block.get("text"), str)])
        if result.get("isError") is True:
            raise McpctlError("tool-error", text or f"{name} failed")
        if name == "search":
            with suppress(ValueError):
                return json.loads(text), None
        if name in READ_TOOLS:
            return text, result.get("structuredContent")
        if ALIASES.get(name, name) in BUILTINS:
            return result["structuredContent"], None
        # A program can do nothing with an image, which would only use up the size limit.
        return result | {
            "content": [{k: v for k, v in block.items() if k != "data"} for block in blocks]
        }, None

    async def _own(self, name: str, given: Json, handlers: CallHandlers) -> Json:
        arguments.check(BUILTINS[name]["inputSchema"], given)
        caller, config = self.live_catalog.caller, self.live_catalog.config
        if name == "execute_tools":
            return await self.run(given["code"], handlers)
        if name == "tool_search":
            return await self._search(given, handlers)
        if name == "mcp_read_resource":
            return await caller.read(config.server(given["server"]), given["uri"], handlers)
        if name == "mcp_get_prompt":
            return await caller.prompt(
                config.server(given["server"]), given["name"], given.get("arguments", {}), handlers
            )
        kind, key, identity = _LISTINGS[name]
        offers = await caller.list_resources_and_prompts(
            [config.server(given["server"])] if "server" in given else self.live_catalog.servers,
            [kind],
            handlers,
            keep_open=True,
        )
        failures = {each.status.server.name: each.status.error for each in offers if each.status.error}
        if "server" in given and failures:
            raise failures[given["server"]]
        items = [
            {"server": each.status.server.name}
            | {ours: item.get(theirs) for ours, theirs in (identity | _LISTED_KEYS).items()}
            for each in offers
            for item in each.items.get(kind, ())
        ]
        return {key: items} | (
            {"failed": {server: redact.mask(e.describe()) for server, e in failures.items()}}
            if failures
            else {}
        )

    async def _search(self, given: Json, handlers: CallHandlers) -> Json:
        await self.live_catalog.caller.gate.admit(Subject("tool_search"), given, handlers.approver)
        await self.live_catalog.discover_tools()
        limit = min(int(given.get("max_results", MAX_SEARCH_RESULTS)), MAX_SEARCH_RESULTS)
        found = await self._current()[2].find(
            given["query"], is_regex=given.get("match") == "regex", limit=limit
        )
        return {
            "tools": [
                {
                    "name": tool["name"],
                    "description": tool.get("description") or "",
                    "input_schema": tool["inputSchema"],
                }
                for tool in found
            ],
            "tool_references": [{"type": "tool_reference", "tool_name": tool["name"]} for tool in found],
        }
