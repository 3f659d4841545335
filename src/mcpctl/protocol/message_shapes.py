"""Reading a message from the other side, which may have any shape."""

from typing import Any

from mcpctl import masking
from mcpctl.base.text import shorten

MAX_MESSAGE_BYTES = 64 * 1024 * 1024


def field(value: Any, *keys: str) -> Any:
    """`value[key1][key2]…`, or None where a server sent something other than an object."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def excerpt(text: Any) -> str:
    """A server's words, fit to be quoted in one line. Masked first, as cutting could split a secret."""
    return shorten(" ".join(masking.mask_log(str(text)[:100_000]).split()), 300)
