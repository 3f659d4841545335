"""The JSON that mcpctl's own servers all write: a tool's schema, and its result. It needs no SDK."""

from collections.abc import Awaitable, Callable
from typing import Any

from mcpctl.base.text import Json

# Tells the client how a call is going, if it has asked.
Progress = Callable[[str], Awaitable[None]]


def field(kind: str, description: str, **constraints: Any) -> Json:
    return {"type": kind, "description": description, **constraints}


def closed_object(*required: str, **properties: Json) -> Json:
    """Closed, so that a misspelt argument is an error and not a call that does something else."""
    return {
        "type": "object",
        "properties": properties,
        "required": [*required],
        "additionalProperties": False,
    }


def result(text: str, structured: Json | None = None, *, failed: bool = False) -> Json:
    more = {} if structured is None else {"structuredContent": structured}
    return {"content": [{"type": "text", "text": text}], "isError": failed, **more}
