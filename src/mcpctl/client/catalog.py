"""From raw list results to named tools: paging, the check of each tool, and collisions."""

import json
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from mcpctl.base import hints
from mcpctl.base.frozen import frozen
from mcpctl.base.text import Json
from mcpctl.client import tool_definitions
from mcpctl.errors import Code, Diagnostic, McpctlError
from mcpctl.protocol import message_shapes, rpc_errors
from mcpctl.protocol.rpc_errors import ServerError
from mcpctl.tools import names

if TYPE_CHECKING:
    from mcpctl.client.rpc.session import Session
    from mcpctl.protocol.revisions import Handshake

MAX_PAGES = 10_000
MAX_ITEMS = 100_000


@frozen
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


class ToolList(NamedTuple):
    tools: list[Tool]
    warnings: list[Diagnostic]
    left_out: dict[str, Diagnostic]


async def list_all(
    session: "Session", handshake: "Handshake", method: str, key: str
) -> tuple[list[Any], list[Diagnostic]]:
    """The items of every page. Each cursor is followed once, even the empty one."""
    server, feature = session.attempt.server_name, method.partition("/")[0]
    is_declared = handshake.capabilities.get(feature) not in (None, False)
    # A server that declares nothing at all is asked anyway.
    if feature not in handshake.capabilities and handshake.capabilities.keys() & {
        "tools",
        "resources",
        "prompts",
    }:
        return [], []
    items: list[Any] = []
    followed: set[str] = set()
    params: Json = {}
    while True:
        try:
            page = await session.request(method, params)
        except ServerError as error:
            is_optional = not is_declared or key == "resourceTemplates"
            if error.rpc_code == rpc_errors.METHOD_NOT_FOUND and is_optional:
                return items, []
            if params.get("cursor") != "":
                raise
            session.attempt.tolerate(f"ends {method} with an empty nextCursor, which it then refuses")
            return items, []
        items += _items_of(session, page, method, key)
        if items and not is_declared:
            session.attempt.tolerate(f"has {feature}, but does not declare that capability")
        cursor = page.get("nextCursor")
        if len(items) > MAX_ITEMS or len(followed) >= MAX_PAGES:
            message = f"{method} went on past {MAX_ITEMS:,} items or {MAX_PAGES:,} pages"
            raise McpctlError(Code.TOO_LARGE, message, "the server's paging probably never ends")
        if cursor is None:
            return items, []
        if not isinstance(cursor, str) or cursor in followed:
            message = f'server "{server}" sent a repeated or invalid cursor for {method}'
            return items, [
                Diagnostic("warning", Code.BAD_CURSOR, message, "the list may be incomplete", server)
            ]
        followed.add(cursor)
        params = {"cursor": cursor}


def _items_of(session: "Session", page: Json, method: str, key: str) -> list[Any]:
    if isinstance(items := page.get(key), list):
        return items
    # Go sends null for an empty list, and Lua sends {}.
    if key in page and items in (None, {}):
        session.attempt.tolerate(f"sends {json.dumps(items)} for an empty list of {key}")
        return []
    raise rpc_errors.protocol_error(f'the answer to {method} has no "{key}" list')


async def list_tools(session: "Session", handshake: "Handshake") -> ToolList:
    server = session.attempt.server_name
    entries, warnings = await list_all(session, handshake, "tools/list", "tools")
    tools: dict[str, Tool] = {}
    left_out: dict[str, Diagnostic] = {}
    for number, entry in enumerate(entries, 1):
        name = message_shapes.field(entry, "name")
        if problem := tool_definitions.problem(entry) or _header_problem(session, entry):
            which = (
                f'"{message_shapes.excerpt(name)}"' if name and isinstance(name, str) else f"number {number}"
            )
            message = f'tool {which} of server "{server}" is left out: {problem}'
            left_out[str(name)] = Diagnostic(
                "warning", Code.INVALID_TOOL, message, "tell the server's author", server
            )
            warnings.append(left_out[str(name)])
            continue
        definition, deviations = tool_definitions.repair(entry, handshake.protocol)
        for deviation in deviations:
            session.attempt.tolerate(f'defines tool "{message_shapes.excerpt(name)}" with {deviation}')
        if tools.setdefault(name, Tool(server, definition)).definition != definition:
            message = f'server "{server}" defines tool "{name}" in two ways'
            warnings.append(
                Diagnostic("warning", Code.REPEATED_TOOL, message, "the first one is used", server)
            )
    return ToolList(list(tools.values()), list(dict.fromkeys(warnings)), left_out)


def _header_problem(session: "Session", tool: Json) -> str | None:
    if not session.is_modern or session.attempt.transport == "stdio":
        return None
    from mcpctl.client.transports import mcp_headers

    return mcp_headers.schema_problem(tool.get("inputSchema"))


class Catalog:
    """The tools of several servers, by full name. Where two would have one name, neither gets it."""

    def __init__(self, tools: Iterable[Tool]) -> None:
        # Grouped by the safe form, which is the same for two equal names and is what a model sees.
        owners: dict[str, list[Tool]] = {}
        for tool in sorted(tools, key=lambda tool: tool.name):
            owners.setdefault(tool.safe_name, []).append(tool)
        self.tools = {same[0].name: same[0] for same in owners.values() if len(same) == 1}
        self.collisions = {same[0].name: _collision(same) for same in owners.values() if len(same) > 1}


def _collision(tools: list[Tool]) -> Diagnostic:
    both = " and ".join(f'"{tool.own_name}" of server "{tool.server}"' for tool in tools)
    line = hints.command("disable", tools[-1].server, "--tool", hints.word_or("TOOL", tools[-1].own_name))
    hint = f"rename one server, or turn one tool off, as with {line}"
    return Diagnostic(
        "error", Code.TOOL_COLLISION, f"{tools[0].name} would name both {both}", hint, tools[0].server
    )
