"""The optional fields of tools and content blocks, and what the official SDKs' clients accept in each."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from mcpctl.base.text import Json

# A test of a value, the rules of an object's fields, or a list that holds the rule of an array's items.
Rule = Callable[[Any], bool] | Mapping[str, "Rule"] | list["Rule"]

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")


def _of_type(*kinds: type) -> Callable[[Any], bool]:
    return lambda value: type(value) in kinds


def _is_timestamp(value: Any) -> bool:
    with suppress(ValueError, TypeError):
        return bool(_TIMESTAMP.fullmatch(value) and datetime.fromisoformat(value))
    return False


_TEXT, _OBJECT = _of_type(str), _of_type(dict)
_ICON: Rule = {
    "src": _TEXT,
    "mimeType": _TEXT,
    "sizes": [_TEXT],
    "theme": lambda theme: theme in ("light", "dark"),
}
_HINTS = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")
_DESCRIBED: dict[str, Rule] = {"title": _TEXT, "description": _TEXT, "icons": [_ICON], "_meta": _OBJECT}

TOOL: Mapping[str, Rule] = {
    **_DESCRIBED,
    "annotations": {"title": _TEXT, **dict.fromkeys(_HINTS, _of_type(bool))},
    "outputSchema": _OBJECT,
}
RESULT: Mapping[str, Rule] = {"_meta": _OBJECT}
CONTENT_BLOCK: Mapping[str, Rule] = {
    **_DESCRIBED,
    "name": _TEXT,
    "mimeType": _TEXT,
    "size": _of_type(int),
    "resource": {"mimeType": _TEXT, "_meta": _OBJECT, "text": _TEXT, "blob": _TEXT},
    "annotations": {
        "audience": [lambda role: role in ("user", "assistant")],
        "priority": lambda priority: type(priority) in (int, float) and 0 <= priority <= 1,
        "lastModified": _is_timestamp,
    },
}


def sift(value: Json, rules: Mapping[str, Rule], path: str, dropped: list[str]) -> Json:
    """A copy without the fields that break their rule, whose paths are added to `dropped`."""
    kept: Json = {}
    for key, item in value.items():
        if key not in rules:
            kept[key] = item
        elif (sound := _sound_part(item, rules[key], f"{path}{key}", dropped)) is not None:
            kept[key] = sound
    return kept


def _sound_part(value: Any, rule: Rule, path: str, dropped: list[str]) -> Any:
    if isinstance(rule, list):
        if isinstance(value, list):
            items = (_sound_part(item, rule[0], f"{path}.{n}", dropped) for n, item in enumerate(value))
            return [item for item in items if item is not None]
    elif isinstance(rule, Mapping):
        if isinstance(value, dict) and (rule is not _ICON or isinstance(value.get("src"), str)):
            return sift(value, rule, f"{path}.", dropped)
    elif rule(value):
        return value
    dropped.append(path)
    return None
