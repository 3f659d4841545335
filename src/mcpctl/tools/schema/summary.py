"""A rough summary of a JSON Schema: enough to convert a command-line value or to print a signature.

Servers send malformed schemas, so nothing here assumes that the schema is valid.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from mcpctl.base.text import to_json

_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}
_SIMPLE_KEYWORDS = {
    "$schema",
    "type",
    "title",
    "description",
    "default",
    "properties",
    "required",
    "additionalProperties",
}
_MAX_SHOWN_CHOICES = 6


def _as_or_empty(kind: type, value: Any) -> Any:
    return value if isinstance(value, kind) else kind()


def _resolve_ref(root: Any, reference: Any) -> Any:
    """Resolve a `$ref` such as "#/$defs/User". A remote reference gives None and is never fetched."""
    if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
        return None
    for step in reference.split("/")[1:]:
        key = unquote(step).replace("~1", "/").replace("~0", "~")
        root = (
            {str(n): item for n, item in enumerate(root)}.get(key)
            if isinstance(root, list)
            else _as_or_empty(dict, root).get(key)
        )
    return root


class Shape:
    def __init__(self, root: Any, schemas: tuple[Any, ...]) -> None:
        """`schemas` are the subschemas that describe one value. Each `$ref` is resolved in `root`."""
        self.root = root
        self.schemas = schemas

    @classmethod
    def of(cls, schema: Any) -> "Shape":
        return cls(schema, (schema,))

    def _subschemas(self, combiners: tuple[str, ...]) -> Iterator[dict[str, Any]]:
        pending, seen = list(self.schemas), set()
        while pending:
            if isinstance(part := pending.pop(0), dict) and id(part) not in seen:
                seen.add(id(part))
                yield part
                if "$ref" in part:
                    pending.append(_resolve_ref(self.root, part["$ref"]))
                pending += [
                    inner for key in combiners if key in part for inner in _as_or_empty(list, part[key])
                ]

    @cached_property
    def _parts(self) -> list[dict[str, Any]]:
        """The schemas, and all that they refer to or combine."""
        return list(self._subschemas(("allOf", "anyOf", "oneOf")))

    def first(self, key: str) -> Any:
        return next((part[key] for part in self._parts if key in part), None)

    @cached_property
    def choices(self) -> list[Any]:
        return [
            c
            for part in self._parts
            for c in ([part["const"]] if "const" in part else _as_or_empty(list, part.get("enum")))
        ]

    @cached_property
    def types(self) -> list[str]:
        """Empty if the schema does not say."""
        declared = [part.get("type") for part in self._parts]
        named = [name for entry in declared for name in (entry if isinstance(entry, list) else [entry])]
        named += [_JSON_TYPES.get(type(choice), "null") for choice in self.choices]
        return list(dict.fromkeys(name for name in named if isinstance(name, str)))

    @cached_property
    def properties(self) -> dict[str, "Shape"]:
        schemas: dict[str, list[Any]] = {}
        for part in self._parts:
            for branch in (part, *(_as_or_empty(dict, part[key]) for key in ("then", "else") if key in part)):
                for name, schema in _as_or_empty(dict, branch.get("properties")).items():
                    schemas.setdefault(name, []).append(schema)
        return {name: Shape(self.root, tuple(found)) for name, found in schemas.items()}

    @cached_property
    def required(self) -> list[str]:
        listed = (
            name for part in self._subschemas(("allOf",)) for name in _as_or_empty(list, part.get("required"))
        )
        return list(dict.fromkeys(name for name in listed if isinstance(name, str)))

    @property
    def defaults(self) -> dict[str, Any]:
        declared = {name: shape.first("default") for name, shape in self.properties.items()}
        return {name: value for name, value in declared.items() if value is not None}

    @property
    def is_closed(self) -> bool:
        """Whether a key outside `properties` is a mistake. A missing `additionalProperties` counts as false."""
        parts = self._parts
        is_open = any(
            part.get("additionalProperties", False) is not False
            or "patternProperties" in part
            or ("$ref" in part and _resolve_ref(self.root, part["$ref"]) is None)
            for part in parts
        )
        return not is_open and any("properties" in part or "additionalProperties" in part for part in parts)

    def passes_simple_check(self, value: Any) -> bool:
        """The fast path: True if the schema has only types and required keys, and the value satisfies them."""
        if (
            len(self.schemas) != 1
            or not isinstance(schema := self.schemas[0], dict)
            or schema.keys() - _SIMPLE_KEYWORDS
        ):
            return False
        kind = _JSON_TYPES.get(type(value))
        if schema.get("type") not in (kind, "number" if kind == "integer" else kind):
            return False
        if not isinstance(value, dict):
            return True
        fits = (
            key in self.properties and self.properties[key].passes_simple_check(item)
            for key, item in value.items()
        )
        return all(fits) and all(key in value for key in self.required)

    def inner(self, key: str) -> "Shape":
        """The shape of `items` or of `additionalProperties`."""
        return Shape(self.root, tuple(part[key] for part in self._parts if key in part))

    def describe(self, depth: int = 0) -> str:
        if 0 < len(self.choices) <= _MAX_SHOWN_CHOICES:
            return "|".join(to_json(choice, indent=None) for choice in self.choices)
        items = self.inner("items").describe(depth + 1) if "array" in self.types and depth < 2 else "any"
        array = f"({items})[]" if "|" in items else f"{items}[]"
        return "|".join(array if name == "array" else name for name in self.types) or "any"

    def parameters(self) -> str:
        """A signature such as `path: string, limit?: integer`, with the required parameters first."""
        return ", ".join(self.each_parameter())

    def each_parameter(self) -> list[str]:
        ordered = sorted(self.properties.items(), key=lambda item: item[0] not in self.required)
        return [
            f"{name}{'' if name in self.required else '?'}: {shape.describe()}" for name, shape in ordered
        ]


def of_prompt(prompt: dict[str, Any]) -> dict[str, Any]:
    """A prompt's arguments, as a schema."""
    declared = [
        item
        for item in _as_or_empty(list, prompt.get("arguments"))
        if isinstance(_as_or_empty(dict, item).get("name"), str)
    ]
    return {
        "type": "object",
        "properties": {item["name"]: {"type": "string"} for item in declared},
        "required": list(dict.fromkeys(item["name"] for item in declared if item.get("required"))),
    }
