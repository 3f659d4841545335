"""The checks of the tools that a connected server lists."""

import re
from collections.abc import Iterator

from mcpctl.base.json_strings import strings_in
from mcpctl.base.text import INVISIBLE
from mcpctl.client.catalog import Tool
from mcpctl.client.status import Status
from mcpctl.config.model import Server
from mcpctl.errors import Diagnostic, did_you_mean
from mcpctl.tools import schema_check
from mcpctl.tools.names import MAX_LENGTH, is_plain

# Joiners and variation selectors are normal after an emoji or a non-ASCII letter, but not 3 in a row.
_HIDDEN = re.compile(
    f"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f{INVISIBLE}]"
    "|(?<![^\x00-\x7f])[\u200c-\u200f]|[\u200c-\u200f\ufe00-\ufe0f]{3}"
)


def check(status: Status) -> Iterator[Diagnostic]:
    server = status.server
    for deviation in status.deviations:
        message = f'server "{server.name}" {deviation}'
        hint = "mcpctl accepts this, but other clients may not; tell the server's author"
        yield Diagnostic("warning", "protocol-deviation", message, hint, server.name, server.origin.locate())
    for tool in status.tools:
        for code, fault, hint in _faults(server, tool):
            yield server.finding(
                "warning", code, f'{fault} in tool "{tool.own_name}"', hint, preposition="of"
            )
    names = {tool.own_name for tool in status.listed}
    for key in ("enabled_tools", "disabled_tools", "always_allow_tools"):
        for name in sorted(getattr(server, key) - names):
            hint = did_you_mean(name, names) or "use the server's own name for the tool, without mcp_SERVER_"
            yield server.finding("warning", "unknown-tool", f'"{key}" names no tool with "{name}"', hint, key)


def _faults(server: Server, tool: Tool) -> Iterator[tuple[str, str, str]]:
    disable = "tell the server's author, or turn the tool off with `mcpctl disable SERVER --tool TOOL`"
    for key in ("inputSchema", "outputSchema"):
        if tool.definition.get(key) is not None and (fault := schema_check.fault(tool.definition[key])):
            yield "invalid-schema", f"{key} is invalid ({fault})", disable
    if not is_plain(tool.own_name):
        yield "tool-name", "model APIs refuse characters outside A-Z, a-z, 0-9, _ and -", disable
    if (excess := len(tool.name) - MAX_LENGTH) > 0:
        hint = f"shorten the server's name by {excess}" if excess < len(server.name) else disable
        yield (
            "tool-name",
            f"the full name has {len(tool.name)} characters, past the {MAX_LENGTH} of model APIs,",
            hint,
        )
    if hidden := next(filter(None, (_HIDDEN.search(text) for _, text in strings_in(tool.definition))), None):
        hint = "a model reads what a reviewer cannot see; inspect it with `mcpctl tools --json`"
        yield "hidden-characters", f"the invisible character U+{ord(hidden[0][0]):04X} is", hint
