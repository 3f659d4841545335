"""The HTTP headers in which a 2026-07-28 request repeats parts of its body, for proxies to route by."""

import re
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from mcpctl.base import urls
from mcpctl.base.text import Json
from mcpctl.protocol import message_shapes

_ANNOTATION = "x-mcp-header"
# The parameter that goes into Mcp-Name.
_NAME_KEYS = {
    "tools/call": "name",
    "prompts/get": "name",
    "resources/read": "uri",
    "tasks/get": "taskId",
    "tasks/update": "taskId",
    "tasks/cancel": "taskId",
}
# Schema keywords that hold values, and those that hold schemas under names of the author's choice.
_VALUE_KEYWORDS = ("default", "examples", "const", "enum")
_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")

ArgumentPath = tuple[str, ...]


def of_request(method: str, params: Any, input_schema: Any) -> dict[str, str]:
    """`input_schema` is the called tool's, if it is known."""
    values = {"mcp-method": method, "mcp-name": message_shapes.field(params, _NAME_KEYS.get(method, ""))}
    if not schema_problem(input_schema):
        for path, schema in _annotated(input_schema, ()):
            values[f"mcp-param-{schema[_ANNOTATION]}"] = message_shapes.field(
                params, "arguments", *path or ()
            )
    return {name: _encode(value) for name, value in values.items() if isinstance(value, str | int | float)}


def _encode(value: str | float) -> str:
    text = str(value).lower() if isinstance(value, bool) else str(value)
    is_plain = re.fullmatch(r"[ -~]*", text) and text == text.strip()
    if is_plain and not re.fullmatch(r"=\?base64\?.*\?=", text):
        return text
    return f"=?base64?{b64encode(text.encode(errors='replace')).decode()}?="


def schema_problem(input_schema: Any) -> str | None:
    """Why a tool's `x-mcp-header` annotations are invalid. The protocol then has clients leave the tool out."""
    used = set()
    for path, schema in _annotated(input_schema, ()):
        header = schema[_ANNOTATION]
        if not path:
            return f'{_ANNOTATION} is not on an argument that "properties" alone leads to'
        where = f'the {_ANNOTATION} of "{message_shapes.excerpt(".".join(path))}"'
        if not isinstance(header, str) or not urls.is_header_name(header):
            return f"{where} cannot be the name of a header"
        if schema.get("type") not in ("string", "integer", "boolean"):
            return f"{where} is on something other than a string, an integer or a boolean"
        if header.lower() in used:
            return f"{where} is used twice"
        used.add(header.lower())
    return None


def _annotated(schema: Any, path: ArgumentPath | None) -> Iterator[tuple[ArgumentPath | None, Json]]:
    """Each schema with the annotation. Its path is None below a keyword such as `items` or `anyOf`."""
    if isinstance(schema, list):
        for item in schema:
            yield from _annotated(item, None)
    if not isinstance(schema, dict):
        return
    if _ANNOTATION in schema:
        yield path, schema
    for keyword, value in schema.items():
        if keyword in _NAMED_SCHEMAS and isinstance(value, dict):
            for name, inner in value.items():
                is_direct = keyword == "properties" and path is not None
                yield from _annotated(inner, (*(path or ()), name) if is_direct else None)
        elif keyword not in _VALUE_KEYWORDS:
            yield from _annotated(value, None)
