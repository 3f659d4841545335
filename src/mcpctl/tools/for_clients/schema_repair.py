"""Repairing the null, empty and wrongly typed keywords of a server's schema, which strict clients refuse."""

from collections.abc import Iterator
from typing import Any

from mcpctl.base.text import Json
from mcpctl.tools.schema import drafts

_ONE_SCHEMA = (
    *("items", "additionalItems", "unevaluatedItems", "contains", "not", "if", "then", "else"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
)
_SCHEMA_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
_SCHEMA_MAPS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("$schema", "$id", "$ref", "title", "description", "format", "pattern"), (str,)),
    **dict.fromkeys(("minimum", "maximum", "multipleOf", *_COUNTS), (int, float)),
    **dict.fromkeys(("exclusiveMinimum", "exclusiveMaximum"), (int, float, bool)),
    **dict.fromkeys(("uniqueItems", "nullable", "deprecated", "readOnly", "writeOnly"), (bool,)),
    **dict.fromkeys(("enum", "examples", "required", *_SCHEMA_LISTS), (list,)),
    **dict.fromkeys(_SCHEMA_MAPS, (dict,)),
    **dict.fromkeys(_ONE_SCHEMA, (dict, bool)),
    "items": (dict, bool, list),
    "type": (str, list),
}
_NEVER_EMPTY = ("type", "enum", *_SCHEMA_LISTS)
_TYPE_NAMES = ("string", "number", "integer", "boolean", "array", "object")
# The keywords that are valid with whatever value `repair` leaves them.
_PLAIN = {
    *("$schema", "title", "description", "format", "pattern", "default", "const", "enum", "required"),
    *("minimum", "maximum", "properties", "additionalProperties", "allOf", "anyOf", "oneOf"),
}


def repair(schema: Json, path: str, repaired: list[str]) -> Json:
    """A repaired copy. The path of each faulty keyword is added to `repaired`."""
    copy: Json = {}
    for key, given in schema.items():
        value = _plain_meaning(key, given)
        is_usable = key not in _TYPES or (type(value) in _TYPES[key] and (value or key not in _NEVER_EMPTY))
        if not is_usable or value != given:
            repaired.append(f"{path}.{key}")
        if is_usable:
            copy[key] = _repair_inside(key, value, f"{path}.{key}", repaired)
    # Draft 3, and many a hand-written schema, mark the property itself.
    marked = [
        name
        for name in copy.get("properties", ())
        if isinstance(inner := schema["properties"][name], dict) and inner.get("required") is True
    ]
    if marked:
        copy["required"] = list(dict.fromkeys([*copy.get("required", ()), *marked]))
    return copy


def _plain_meaning(key: str, value: Any) -> Any:
    # PHP and Lua write an empty object as [].
    if value == [] and key in (*_SCHEMA_MAPS, *_ONE_SCHEMA):
        return {}
    if key == "required" and isinstance(value, str | list):
        names = value if isinstance(value, list) else [value]
        return list(dict.fromkeys(name for name in names if isinstance(name, str)))
    return value


def _repair_inside(key: str, value: Any, path: str, repaired: list[str]) -> Any:
    if key in _SCHEMA_MAPS:
        return {name: _as_object(inner, f"{path}.{name}", repaired) for name, inner in value.items()}
    if key in (*_SCHEMA_LISTS, "items") and isinstance(value, list):
        return [_as_object(inner, f"{path}.{number}", repaired) for number, inner in enumerate(value)]
    if key in _ONE_SCHEMA and isinstance(value, dict):
        return repair(value, path, repaired)
    return value


def _as_object(schema: Any, path: str, repaired: list[str]) -> Json:
    if isinstance(schema, dict):
        return repair(schema, path, repaired)
    # A boolean is a valid schema, but before 2026-07-28 MCP wants each property's to be an object.
    if isinstance(schema, bool):
        return {} if schema else {"not": {}}
    repaired.append(path)
    is_type_name = schema in _TYPE_NAMES
    return {"type": schema} if is_type_name else {}


def is_plainly_valid(schema: Json) -> bool:
    """Whether a repaired schema is so simple that it needs no validator. Most are."""
    return drafts.of(schema) in ("07", "2020-12") and all(
        key in _PLAIN
        or (key == "type" and value in (*_TYPE_NAMES, "null"))
        or (key == "items" and isinstance(value, dict))
        for part in subschemas(schema)
        for key, value in part.items()
    )


def subschemas(schema: Json) -> Iterator[Json]:
    """A repaired schema, and every schema inside it."""
    yield schema
    for key, value in schema.items():
        inside = []
        if key in _SCHEMA_MAPS:
            inside = list(value.values())
        elif key in (*_SCHEMA_LISTS, *_ONE_SCHEMA):
            inside = value if isinstance(value, list) else [value]
        for inner in inside:
            if isinstance(inner, dict):
                yield from subschemas(inner)
