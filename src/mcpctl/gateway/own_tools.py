"""The definitions of the gateway's own tools."""

from mcpctl.base.text import Json
from mcpctl.builtin_servers.files.definitions import DEFINITIONS, READ_TOOLS
from mcpctl.gateway.codemode import program
from mcpctl.tools.tool_json import closed_object

MAX_SEARCH_RESULTS = 8

_TEXT = {"type": "string"}


def _define(name: str, description: str, required: list[str], /, **properties: Json) -> Json:
    schema = closed_object(*required, **properties)
    annotations = {"readOnlyHint": name not in ("execute_tools", "call_tool")}
    return {"name": name, "description": description, "inputSchema": schema, "annotations": annotations}


_GATEWAY_TOOLS = [
    _define("list_mcp_resources", "List the resources of one MCP server, or of all.", [], server=_TEXT),
    _define(
        "list_mcp_resource_templates",
        "List the resource templates of one MCP server, or of all.",
        [],
        server=_TEXT,
    ),
    _define(
        "mcp_read_resource", "Read a resource of an MCP server.", ["server", "uri"], server=_TEXT, uri=_TEXT
    ),
    _define(
        "mcp_get_prompt",
        "Get a prompt of an MCP server, filled in.",
        ["server", "name"],
        server=_TEXT,
        name=_TEXT,
        arguments={"type": "object", "additionalProperties": _TEXT},
    ),
    _define(
        "tool_search",
        "Find tools of all connected servers by what they do. Gives each one's name, description and input schema.",
        ["query"],
        query=_TEXT,
        match={"enum": ["bm25", "regex"], "type": "string", "default": "bm25"},
        max_results={"type": "integer", "minimum": 1, "default": MAX_SEARCH_RESULTS},
    ),
    _define(
        "execute_tools",
        "Run a JavaScript program that calls several tools, and get only what it returns. The code is the body of "
        "an async function. `await tools.call(name, args)` gives {content, metadata, truncated}, where content is "
        "the MCP result, and throws if the call fails or is refused; tool_search finds names. There are also "
        "log(x), parallel(thunks) and pipeline(items, ...stages), but no files, network, timers, Date or "
        f"Math.random. Limits: {program.MAX_CALLS} calls, {program.MAX_AT_ONCE} at once, "
        f"{program.MAX_RETURN_BYTES >> 10} KiB returned.",
        ["code"],
        code=_TEXT,
    ),
]

BUILTINS: dict[str, Json] = {name: DEFINITIONS[name] for name in READ_TOOLS} | {
    tool["name"]: tool for tool in _GATEWAY_TOOLS
}
# For a client whose list may not grow, and that calls only listed tools. The gateway unwraps it.
CALL_TOOL = _define(
    "call_tool",
    "Call a tool that tool_search found, with arguments that fit its input schema.",
    ["name"],
    name=_TEXT,
    arguments={"type": "object", "additionalProperties": True},
)
ALIASES = {"read_mcp_resource": "mcp_read_resource"}
ALWAYS_LISTED = ("tool_search", "execute_tools")
