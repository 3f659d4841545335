"""Qualified tool names (mcp_SERVER_TOOL), and their shortened forms for model APIs."""

import re

from mcpctl.base import files

# The longest tool name that the main model APIs accept.
MAX_LENGTH = 64
_INVALID_CHARACTER = re.compile(r"[^A-Za-z0-9_-]")
_DIGEST_LENGTH = 8


def full_name(server: str, tool: str) -> str:
    return f"mcp_{server}_{tool}"


def is_plain(name: str) -> bool:
    """Whether model APIs accept every character of it."""
    return not _INVALID_CHARACTER.search(name)


def safe_form(name: str) -> str:
    """The name itself if model APIs accept it, or else a sanitised prefix plus an 8-digit hash of the name."""
    if is_plain(name) and len(name) <= MAX_LENGTH:
        return name
    return f"{stem(name)}_{files.digest(name)[:_DIGEST_LENGTH]}"


def stem(name: str) -> str:
    return _INVALID_CHARACTER.sub("_", name)[: MAX_LENGTH - _DIGEST_LENGTH - 1]


def looks_like_stand_in(name: str) -> bool:
    return re.search(rf"_[0-9a-f]{{{_DIGEST_LENGTH}}}$", name) is not None


def could_own(server: str, name: str) -> bool:
    """Whether a tool of this server could have that full name, or that safe form."""
    prefix = full_name(server, "")
    return name.startswith(prefix) or (looks_like_stand_in(name) and name.startswith(stem(prefix)))
