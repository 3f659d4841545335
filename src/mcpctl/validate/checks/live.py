"""The checks of the tools that a connected server lists."""

import re
from collections.abc import Iterator

from mcpctl.base.json_values.json_strings import strings_in
from mcpctl.base.text import INVISIBLE
from mcpctl.client.catalog import Tool
from mcpctl.client.status import Status
from mcpctl.config.model import Server
from mcpctl.errors import Code, Diagnostic, did_you_mean
from mcpctl.policy.gate import READ_ONLY
from mcpctl.protocol import message_shapes
from mcpctl.tools.for_clients import optional_fields
from mcpctl.tools.names import MAX_LENGTH, is_plain
from mcpctl.tools.schema import drafts, validation
from mcpctl.validate.checks import poisoning

# Joiners and variation selectors are normal after an emoji or a non-ASCII letter, but not 3 in a row.
_HIDDEN = re.compile(
    f"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f{INVISIBLE}]"
    "|(?<![^\x00-\x7f])[\u061c\u200c-\u200f]|[\u061c\u200c-\u200f\ufe00-\ufe0f]{3}"
)
_TOLERATED = "mcpctl accepts this, but other clients may not; tell the server's author"


def check(status: Status) -> Iterator[Diagnostic]:
    server = status.server
    for deviation in status.deviations:
        message = f'server "{server.name}" {deviation}'
        yield Diagnostic(
            "warning", Code.PROTOCOL_DEVIATION, message, _TOLERATED, server.name, server.origin.locate()
        )
    names = {tool.own_name for tool in status.listed}
    own_names = {name.lower() for name in names}
    for code, problem, hint in _poison(server, status.instructions, own_names):
        message = f'the text of instructions of server "{server.name}" {problem}'
        yield Diagnostic("warning", code, message, hint, server.name, server.origin.locate())
    for tool in status.tools:
        poison = _poison(server, tool.definition, own_names)
        in_text = ((code, f"its definition {problem}", hint) for code, problem, hint in poison)
        for code, problem, hint in (*_problems(server, tool), *in_text):
            message = f'tool "{tool.own_name}" of server "{server.name}": {problem}'
            yield Diagnostic("warning", code, message, hint, server.name, server.origin.locate())
    for key in ("enabled_tools", "disabled_tools", "always_allow_tools"):
        for name in sorted(getattr(server, key) - names):
            hint = did_you_mean(name, names) or "use the server's own name for the tool, without mcp_SERVER_"
            yield server.finding(
                "warning", Code.UNKNOWN_TOOL, f'"{key}" lists "{name}", but there is no such tool', hint, key
            )


def _problems(server: Server, tool: Tool) -> Iterator[tuple[Code, str, str]]:
    disable = server.advise_switch("tell the server's author, or turn the tool off", "disable", tool.own_name)
    for key in ("inputSchema", "outputSchema"):
        schema = tool.definition.get(key)
        if drafts.of(schema) is None:
            declared = message_shapes.excerpt(message_shapes.field(schema, "$schema"))
            hint = "only the server can check values against it; ask its author for JSON Schema 2020-12"
            yield Code.UNKNOWN_DIALECT, f'{key} is not checked, as its dialect "{declared}" is unknown', hint
        elif schema is not None and (problem := validation.problem(schema)):
            yield Code.INVALID_SCHEMA, f"{key} is invalid ({problem})", disable
    unsound: list[str] = []
    optional_fields.sift(tool.definition, optional_fields.TOOL, "", unsound)
    # A whole field of the wrong type is already among the server's deviations.
    if inner := [path for path in unsound if "." in path]:
        yield (
            Code.PROTOCOL_DEVIATION,
            f"there is a null or invalid value at {message_shapes.excerpt(', '.join(inner))}",
            _TOLERATED,
        )
    if tool.name in READ_ONLY:
        yield (
            Code.TOOL_NAME,
            f"the gateway's own {tool.name} has the same full name, and hides it",
            "rename the server",
        )
    if not is_plain(tool.own_name):
        yield Code.TOOL_NAME, "model APIs refuse its name, as they take only A-Z, a-z, 0-9, _ and -", disable
    if (excess := len(tool.name) - MAX_LENGTH) > 0:
        hint = f"shorten the server's name by {excess}" if excess < len(server.name) else disable
        yield (
            Code.TOOL_NAME,
            f"the full name has {len(tool.name)} characters, and model APIs take at most {MAX_LENGTH}",
            hint,
        )


def _poison(server: Server, value: object, own_names: set[str]) -> Iterator[tuple[Code, str, str]]:
    """Each problem completes a sentence about the text."""
    texts = dict.fromkeys(text for _, text in strings_in(value))
    if hidden := next(filter(None, map(_HIDDEN.search, texts)), None):
        hint = "a model reads what a reviewer cannot see"
        if server.origin.is_codewhales and isinstance(value, dict):
            hint += f"; inspect it with {server.command('tools', '--json')}"
        yield Code.HIDDEN_CHARACTERS, f"holds the invisible character U+{ord(hidden[0][0]):04X}", hint
    orders = dict(order for text in texts for order in poisoning.orders_in(text, own_names))
    for what, words in orders.items():
        hint = server.advise_switch("unless you expect that, turn the server off", "disable")
        yield Code.POISONED_TOOL, f'tells the model to {what}: "{message_shapes.excerpt(words)}"', hint
