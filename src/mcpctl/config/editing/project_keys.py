"""Keeping literal keys out of a project's files, which other people get to read."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mcpctl import masking
from mcpctl.base import hints
from mcpctl.base.paths import Paths, codewhale_file
from mcpctl.config import schema
from mcpctl.config.variables.placeholders import is_placeholder
from mcpctl.errors import Code, Location, McpctlError
from mcpctl.formats.jsonc import KeyPath


def is_shared(paths: Paths, path: Path) -> bool:
    """Whether it is the project's server file, or in a repository and none of the user's own files."""
    from mcpctl.config.dialects import known_clients

    own = (file for dialect in known_clients.DIALECTS.values() for file in dialect.user_files())
    if path == codewhale_file("mcp.json") or path in own:
        return False
    if paths.is_in_project and path == paths.project_file:
        return True
    return any(os.path.exists(folder / ".git") for folder in Path(os.path.realpath(path)).parents)


def keys_in(entry: Any, *, if_in_doubt: bool = False) -> Iterator[tuple[KeyPath, str]]:
    """Each literal key with its place, also one that only its looks give away."""
    found: list[tuple[KeyPath, str]] = [(each.path, each.value) for each in masking.find_in_setting(entry)]
    for key in ("env", "headers"):
        values = entry.get(key) if isinstance(entry, dict) else None
        for name, value in values.items() if isinstance(values, dict) else ():
            is_known = any(path == (key, name) for path, _ in found)
            if not is_known and masking.looks_like_key(name, str(value), if_in_doubt=if_in_doubt):
                found.append(((key, name), str(value)))
    return ((path, value) for path, value in found if not is_placeholder(value))


def refuse_new(before: Mapping[str, Any], after: Mapping[str, Any], path: Path) -> None:
    """Raise if the edit brings a key into the file. One that is there already does not block other edits."""
    old, new = (
        {
            name: entry
            for root in schema.ROOT_NAMES
            if isinstance(each.get(root), dict)
            for name, entry in each[root].items()
        }
        for each in (before, after)
    )
    changed = [name for name in {**old, **new} if old.get(name) != new.get(name)]
    had = {value for name in changed for _, value in keys_in(old.get(name))}
    places = [(name, at) for name in changed for at, value in keys_in(new.get(name)) if value not in had]
    if not places:
        return
    from mcpctl.config.secrets.literal_secrets import variable_name

    steps = []
    for name, at in dict.fromkeys(places):
        label = "token" if at[0] in ("args", "url") or str(at[-1]).lower() == "authorization" else str(at[-1])
        variable = variable_name(label) if at[0] == "env" else variable_name(name, label)
        steps.append(
            f"run {hints.command('secret', 'set', variable)}, and write '${{{variable}}}' "
            f'for the key in "{".".join(map(str, at))}" of "{name}"'
        )
    message = "that would write a key into a project's file, so nothing was changed"
    raise McpctlError(Code.LITERAL_SECRET, message, "\n".join(steps), location=Location(path))
