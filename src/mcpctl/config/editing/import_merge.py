"""Taking another client's version of a server, without losing what that client could not express."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mcpctl.config import schema
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.dialects.export_entry import write_entry
from mcpctl.config.dialects.import_entry import read_entry
from mcpctl.config.editing import edit, restrictions
from mcpctl.config.model import Server
from mcpctl.config.transport_settings import Remote


def merged(old: Server, new: Mapping[str, Any], dialect: Dialect) -> dict[str, Any]:
    """`new`, but with our own value for each setting that an export and import would have made into theirs."""
    if old.problem:
        return dict(new)
    ours = edit.definition(old.entry) | {
        key: sorted(getattr(old, key)) for key in schema.FILTER_ALIASES if key not in old.entry
    }
    if "env_http_headers" in ours:
        ours["env_headers"] = ours.pop("env_http_headers") | ours.get("env_headers", {})
    base = _round_trip(old, dialect)
    if not _is_same_target(old, new):
        # Credentials, and the checks that were relaxed for one host, must not follow the name to another.
        # So all that describes the target comes from the new entry alone.
        ours, base = ({key: each[key] for key in each if key not in TARGET_KEYS} for each in (ours, base))
    if restrictions.has_other_target(old.entry, new):
        ours = restrictions.without_approvals(ours)
    result = _three_way(ours, base, new)
    return {key: result[key] for key in schema.SERVER_KEYS if result.get(key)}


# The settings that say what is started or contacted, and with which credentials.
TARGET_KEYS = (
    "command",
    "url",
    "transport",
    "allow_private_network",
    *schema.LOCAL_ONLY,
    *schema.REMOTE_ONLY,
)


def _is_same_target(old: Server, new: Mapping[str, Any]) -> bool:
    def origin(url: str) -> str:
        return re.sub(r"(://[^/?#]*).*", r"\1", url.strip()).lower()

    if isinstance(old.transport, Remote):
        return origin(old.transport.url) == origin(new.get("url", ""))
    return old.transport.command == new.get("command")


def _round_trip(server: Server, dialect: Dialect) -> dict[str, Any]:
    source = server if "disabled" in dialect.keys else replace(server, enabled=True)
    exported = write_entry(
        source, replace(dialect, needs_plain_names=False) if dialect.needs_plain_names else dialect
    )
    entry: dict[str, Any] = read_entry("", (), exported.entry, dialect).entry
    if isinstance(server.transport, Remote):
        replace(server.transport, headers=entry.get("headers", {}), env_headers={}).name_header_variables(
            entry
        )
    # An import never takes these.
    entry.pop("insecure_http_host", None)
    for key in schema.RELAXING_KEYS:
        entry.get("oauth", {}).pop(key.removeprefix("oauth."), None)
    return entry


def _three_way(ours: Mapping[str, Any], base: Mapping[str, Any], theirs: Mapping[str, Any]) -> dict[str, Any]:
    result = {}
    for key in {**ours, **theirs}:
        versions = [side.get(key) for side in (ours, base, theirs)]
        if all(isinstance(version, dict | None) for version in versions):
            result[key] = _three_way(*(version or {} for version in versions)) or None
        else:
            is_untouched = versions[1] == versions[2] or not (versions[1] or versions[2])
            result[key] = versions[0] if is_untouched else versions[2]
    return {key: value for key, value in result.items() if value is not None}
