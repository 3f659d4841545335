"""Checking one entry of a server's tool list, and repairing it where its meaning is plain."""

import json
from contextlib import suppress
from typing import Any, NamedTuple

from mcpctl.base.text import Json
from mcpctl.protocol import message_shapes, revisions

MAX_TOOL_DEPTH = 100
_SCHEMA_KEYS = ("inputSchema", "input_schema", "parameters")
OPTIONAL_FIELDS = {
    "title": str,
    "description": str,
    "annotations": dict,
    "outputSchema": dict,
    "execution": dict,
    "icons": list,
    "_meta": dict,
}


class Checked(NamedTuple):
    definition: Json
    # What the server got wrong, each as the end of the sentence "The server defines tool X with …".
    deviations: list[str]


def problem(tool: Any) -> str | None:
    """Why no client could use this definition."""
    if not isinstance(tool, dict):
        return "it is not an object"
    if not isinstance(tool.get("name"), str) or not tool["name"]:
        return "it has no name"
    # None at all, null, [] and true all name no argument.
    if not isinstance(schema := _input_schema(tool) or {}, dict | bool):
        return "inputSchema is not an object"
    declared = message_shapes.field(schema, "type") or "object"
    if "object" not in str(declared).lower():
        return 'inputSchema.type is not "object"'
    if is_deeper_than(tool | {"inputSchema": schema}, MAX_TOOL_DEPTH):
        return f"it is nested more than {MAX_TOOL_DEPTH} levels deep"
    return None


def _input_schema(tool: Json) -> Any:
    """Also as JSON text, or under the name that a model's API has for it."""
    schema = next(filter(None, map(tool.get, _SCHEMA_KEYS)), None)
    with suppress(ValueError, RecursionError):
        schema = json.loads(schema, parse_constant=lambda _: None) if isinstance(schema, str) else schema
    is_schema = tool.get("inputSchema") or isinstance(message_shapes.field(schema, "properties"), dict)
    return schema if is_schema else tool.get("inputSchema")


def repair(tool: Json, version: str) -> Checked:
    """For a tool without a `problem`. Only what mcpctl could not use is changed, as lock files hold the rest."""
    tool, deviations = dict(tool), []
    for key, kind in OPTIONAL_FIELDS.items():
        if key in tool and not isinstance(tool[key], kind):
            deviations.append(
                f'"{key}" set to {"null" if tool[key] is None else "a value of the wrong type"}'
            )
            if key in ("description", "outputSchema") and tool[key] is not None:
                del tool[key]
    output = tool.get("outputSchema")
    if output is not None and version != revisions.MODERN and output.get("type") != "object":
        deviations.append('an outputSchema whose type is not "object", which is left out')
        del tool["outputSchema"]
    schema = found if isinstance(found := _input_schema(tool), dict) else {}
    if found != tool.get("inputSchema"):
        deviations.append("its inputSchema as text, or under another name")
    if "inputSchema" not in tool and not schema:
        deviations.append("no inputSchema, so it is taken to have no arguments")
        schema = {"type": "object", "properties": {}}
    elif schema.get("type") != "object":
        deviations.append('an inputSchema that lacks "type": "object"')
        schema = {**schema, "type": "object"}
    if not isinstance(schema.get("$schema", ""), str):
        deviations.append('an inputSchema whose "$schema" is not a string')
        schema = {key: value for key, value in schema.items() if key != "$schema"}
    return Checked(tool | {"inputSchema": schema}, deviations)


def by_name(entries: list[Any], version: str) -> dict[str, Json]:
    """The usable entries of a list, repaired. Of several with one name, the first counts."""
    found: dict[str, Json] = {}
    for entry in entries:
        if problem(entry) is None and entry["name"] not in found:
            found[entry["name"]] = repair(entry, version).definition
    return found


def is_deeper_than(value: Any, limit: int) -> bool:
    level = [value]
    for _ in range(limit):
        level = [
            child
            for item in level
            for child in (item.values() if isinstance(item, dict) else item)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True
