"""What has to stay, and what has to go, when one entry replaces another."""

import re
from collections.abc import Mapping
from typing import Any

FILTERS = ("enabled_tools", "disabled_tools")
_APPROVALS = ("trust", "autoApprove", "alwaysAllow", "always_allow_tools")


def strictest_filters(
    old: Mapping[str, Any], new: Mapping[str, Any], *, empty_is_all: bool
) -> dict[str, Any]:
    """The filters, under our names, that offer only the tools that both entries offer."""

    def listed(key: str) -> list[list[Any]]:
        return [each[key] for each in (new, old) if isinstance(each.get(key), list)]

    allowed = [names for names in listed("enabled_tools") if names or not empty_is_all]
    denied = [tool for names in listed("disabled_tools") for tool in names]
    filters = {}
    if allowed:
        filters["enabled_tools"] = [tool for tool in allowed[0] if tool in allowed[-1]]
        if empty_is_all and not filters["enabled_tools"]:
            filters["enabled_tools"] = allowed[0]
            denied += allowed[0]
    if denied:
        filters["disabled_tools"] = list(dict.fromkeys(map(str, denied)))
    return filters


def carried_over(old: Any, new: Mapping[str, Any]) -> dict[str, Any]:
    """For a server file: the new entry, with the old one's off switch and tool filters."""
    if not isinstance(old, dict):
        return dict(new)
    entry = {**new, **strictest_filters(old, new, empty_is_all=True)}
    if old.get("disabled") is True or old.get("enabled") is False:
        entry["disabled"] = True
    return entry


def target_of(entry: Mapping[str, Any]) -> Any:
    """What an approval was given to: the host, or the command line."""
    if url := entry.get("url"):
        return re.sub(r"(://[^/?#]*).*", r"\1", str(url).strip()).lower()
    return entry.get("command") and (entry["command"], entry.get("args") or [])


def has_other_target(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    """False if either entry names none."""
    return bool(target_of(old) and target_of(new) and target_of(old) != target_of(new))


def without_approvals(entry: Mapping[str, Any]) -> dict[str, Any]:
    """In any client's form. A setting that makes the client ask is a restriction, and stays."""

    def asking(settings: Mapping[str, Any]) -> dict[str, Any]:
        return {k: v for k, v in settings.items() if not (k.endswith("approval_mode") and v == "approve")}

    kept = asking({key: value for key, value in entry.items() if key not in _APPROVALS})
    if isinstance(tools := kept.get("tools"), dict) and tools:
        left = {name: asking(each) if isinstance(each, dict) else each for name, each in tools.items()}
        kept["tools"] = {name: each for name, each in left.items() if each != {}}
        if not kept["tools"]:
            del kept["tools"]
    return kept


def approvals_in(entry: Any) -> list[str]:
    """The keys that let a tool run unasked."""
    if not isinstance(entry, dict):
        return []
    kept = without_approvals(entry)
    return [key for key, value in entry.items() if value and kept.get(key) != value]
