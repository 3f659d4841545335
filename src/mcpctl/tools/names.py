"""Qualified tool names (mcp_SERVER_TOOL), and their shortened forms for model APIs."""

import re
from collections.abc import Collection

from mcpctl.base import files

# The longest tool name that the main model APIs accept.
MAX_LENGTH = 64
_INVALID_CHARACTER = re.compile(r"[^A-Za-z0-9_-]")
_DIGEST_LENGTH = 8

# A server and its tool, or a full name and None.
Meaning = tuple[str, str | None]


def full_name(server: str, tool: str) -> str:
    return f"mcp_{server}_{tool}"


def other_prefixes(server: str) -> tuple[str, str]:
    """What other programs put before a tool's own name."""
    return f"{server}.", f"mcp__{server}__"


def other_meanings(servers: Collection[str], name: str) -> list[Meaning]:
    """All that SERVER.TOOL or mcp__SERVER__TOOL could mean. Empty for any other name, and for a server's."""
    found: list[Meaning] = [
        (server, name.removeprefix(prefix))
        for server in servers
        for prefix in other_prefixes(server)
        if name.startswith(prefix) and name != prefix and name not in servers
    ]
    return [*found, (name, None)] if found and any(could_own(server, name) for server in servers) else found


def as_full_names(pattern: str) -> list[str]:
    """The same for a rule's pattern, whatever servers there are. mcp__SERVER means all of a server's tools."""
    is_prefixed = pattern.lower().startswith("mcp__")
    rest, separator = (pattern[len("mcp__") :], "__") if is_prefixed else (pattern, ".")
    found = [
        full_name(rest[:cut], rest[cut + len(separator) :])
        for cut in range(1, len(rest))
        if rest.startswith(separator, cut)
    ]
    if is_prefixed and not found:
        return [f"mcp_{rest}" if rest.endswith("*") else full_name(rest, "*")]
    return found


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
