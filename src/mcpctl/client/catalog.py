"""From raw list results to named tools: paging, the check of each tool, and collisions."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mcpctl.base.text import Json
from mcpctl.client import protocol
from mcpctl.client.protocol import Peer, ServerError
from mcpctl.errors import Diagnostic, McpctlError
from mcpctl.tools import names

MAX_PAGES = 10_000
MAX_ITEMS = 100_000
MAX_TOOL_DEPTH = 100
_CONTAINERS = (dict, list)


@dataclass(frozen=True)
class Tool:
    server: str
    # As the server sent it.
    definition: Json

    @property
    def own_name(self) -> str:
        return str(self.definition["name"])

    @property
    def name(self) -> str:
        return names.full_name(self.server, self.own_name)

    @cached_property
    def safe_name(self) -> str:
        return names.safe_form(self.name)

    @property
    def description(self) -> str:
        return self.definition.get("description") or ""

    @property
    def estimated_tokens(self) -> int:
        """What the definition costs in a model's context: a token for four ASCII characters, or for any other."""
        sent = {
            "name": self.name,
            "description": self.description,
            "parameters": self.definition["inputSchema"],
        }
        text = json.dumps(sent, ensure_ascii=False, separators=(",", ":"))
        ascii_count = len(text.encode("ascii", "ignore"))
        return ascii_count // 4 + len(text) - ascii_count


async def list_all(peer: Peer, server: str, method: str, key: str) -> tuple[list[Any], list[Diagnostic]]:
    """The items of every page. Each cursor is followed once, even the empty one."""
    offered = peer.handshake.capabilities
    declared = method.partition("/")[0] in offered
    if offered and not declared:
        return [], []
    items: list[Any] = []
    followed: set[str] = set()
    params: Json = {}
    while True:
        try:
            page = await peer.request(method, params)
        except ServerError as error:
            # A server that declares nothing gets asked anyway, and one with resources may lack templates.
            if error.rpc_code == protocol.METHOD_NOT_FOUND and (not declared or key == "resourceTemplates"):
                return items, []
            raise
        if not isinstance(page.get(key), list):
            raise protocol.protocol_error(f'the answer to {method} has no "{key}" list')
        items += page[key]
        cursor = page.get("nextCursor")
        if len(items) > MAX_ITEMS or len(followed) >= MAX_PAGES:
            message = f"{method} went on past {MAX_ITEMS:,} items or {MAX_PAGES:,} pages"
            raise McpctlError("too-large", message, "the server's paging probably never ends")
        if cursor is None:
            return items, []
        if not isinstance(cursor, str) or cursor in followed:
            message = f'server "{server}" sent a repeated or invalid cursor for {method}'
            return items, [Diagnostic("warning", "bad-cursor", message, "the list may be incomplete", server)]
        followed.add(cursor)
        params = {"cursor": cursor}


async def list_tools(peer: Peer, server: str) -> tuple[list[Tool], list[Diagnostic]]:
    definitions, warnings = await list_all(peer, server, "tools/list", "tools")
    tools: dict[str, Tool] = {}
    for number, definition in enumerate(definitions, 1):
        if fault := tool_fault(definition, peer.handshake.protocol) or peer.tool_fault(definition):
            name = definition.get("name") if isinstance(definition, dict) else None
            which = f'"{protocol.excerpt(name)}"' if name and isinstance(name, str) else f"number {number}"
            message = f'tool {which} of server "{server}" is left out: {fault}'
            warnings.append(
                Diagnostic("warning", "invalid-tool", message, "tell the server's author", server)
            )
        elif tools.setdefault(definition["name"], Tool(server, definition)).definition != definition:
            message = f'server "{server}" defines tool "{definition["name"]}" in two ways'
            warnings.append(Diagnostic("warning", "repeated-tool", message, "the first one is used", server))
    return list(tools.values()), list(dict.fromkeys(warnings))


def tool_fault(tool: Any, version: str) -> str | None:
    """Why clients could not use this definition."""
    if not isinstance(tool, dict):
        return "it is not an object"
    if not isinstance(tool.get("name"), str) or not tool["name"]:
        return "it has no name"
    if not isinstance(tool.get("description"), str | None):
        return "description is not a string"
    if not isinstance(schema := tool.get("inputSchema"), dict):
        return "inputSchema is missing or not an object"
    if schema.get("type") != "object":
        return 'inputSchema.type is not "object"'
    if not isinstance(schema.get("$schema", ""), str):
        return "inputSchema.$schema is not a string"
    if not isinstance(output := tool.get("outputSchema"), dict | None):
        return "outputSchema is not an object"
    if output is not None and version != protocol.MODERN and output.get("type") != "object":
        return 'outputSchema.type is not "object"'
    return (
        f"it is nested more than {MAX_TOOL_DEPTH} levels deep"
        if is_deeper_than(tool, MAX_TOOL_DEPTH)
        else None
    )


def is_deeper_than(value: Any, limit: int) -> bool:
    level = [value]
    for _ in range(limit):
        level = [
            child
            for item in level
            for child in (item.values() if isinstance(item, dict) else item)
            if isinstance(child, _CONTAINERS)
        ]
        if not level:
            return False
    return True


class Catalog:
    """The available tools of several servers, by full name."""

    def __init__(self, tools: Iterable[Tool]) -> None:
        owners: dict[str, list[Tool]] = {}
        for tool in tools:
            owners.setdefault(tool.name, []).append(tool)
        self.tools = {name: same[0] for name, same in sorted(owners.items()) if len(same) == 1}
        self.collisions = {name: collision(name, same) for name, same in owners.items() if len(same) > 1}


def collision(name: str, tools: list[Tool]) -> Diagnostic:
    both = " and ".join(f'"{tool.own_name}" of server "{tool.server}"' for tool in tools)
    hint = "rename one server, or turn one off with `mcpctl disable SERVER --tool TOOL`"
    return Diagnostic("error", "tool-collision", f"{name} would name both {both}", hint, tools[0].server)
