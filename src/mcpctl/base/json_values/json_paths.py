"""Looking up a part of a JSON value, which may have any shape."""

from collections.abc import Iterable
from typing import Any


def value_at(value: Any, path: Iterable[str | int]) -> Any:
    """What these keys and indexes lead to, or None if there is nothing."""
    for step in path:
        if isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value
