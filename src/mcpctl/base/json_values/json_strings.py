"""Finding and changing the strings inside a JSON value."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any


def strings_in(value: Any, path: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """Every key and string of a JSON value, with its key path."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from strings_in(key, (*path, key))
            yield from strings_in(item, (*path, key))


def map_strings(change: Callable[[str], str], value: Any) -> Any:
    """A copy of a JSON value with `change` applied to every string except the keys."""
    if isinstance(value, dict):
        return {key: map_strings(change, item) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(change, item) for item in value]
    return change(value) if isinstance(value, str) else value


def is_encodable(value: Any) -> bool:
    """False if a string in the JSON value holds a lone surrogate, which is how Python reads invalid UTF-8."""
    return not re.search("[\ud800-\udfff]", json.dumps(value, ensure_ascii=False, default=str))
