"""Builders for the tool schemas and results of mcpctl's own servers."""

from collections.abc import Awaitable, Callable
from typing import Any

from mcpctl.base.text import Json

# Sends a progress notification, if the client asked for them.
Progress = Callable[[str], Awaitable[None]]


def field(kind: str, description: str, **constraints: Any) -> Json:
    return {"type": kind, "description": description, **constraints}


def closed_object(*required: str, **properties: Json) -> Json:
    """An object schema that rejects unknown keys, so that a misspelt argument is an error."""
    return {
        "type": "object",
        "properties": properties,
        "required": [*required],
        "additionalProperties": False,
    }


def result(text: str, structured: Json | None = None, *, failed: bool = False) -> Json:
    more = {} if structured is None else {"structuredContent": structured}
    return {"content": [{"type": "text", "text": text}], "isError": failed, **more}
