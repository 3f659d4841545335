"""Keeping literal keys out of a project's files, which other people get to read."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mcpctl import masking
from mcpctl.base import hints
from mcpctl.base.json_values.json_strings import strings_in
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
    known = {path for path, _ in found}
    for path, text in strings_in(entry):
        if path in known or not path or text == path[-1]:
            continue
        if path[0] in ("env", "headers"):
            is_key = masking.looks_like_key(str(path[-1]), text, if_in_doubt=if_in_doubt)
            found += [(path, text)] if is_key else []
        elif path[0] in ("args", "url"):
            found += [(path, word) for word in _random_words(text, if_in_doubt=if_in_doubt)]
    return ((path, value) for path, value in found if not is_placeholder(value))


def _random_words(text: str, *, if_in_doubt: bool) -> Iterator[str]:
    """In a command line or a URL. Unless in doubt only a variable's value counts, as in `docker run -e`."""
    for word in re.split(r"[\s?&'\"]", text):
        name, _, value = word.partition("=") if "=" in word.rstrip("=") else ("", "", word)
        is_variable = re.fullmatch(r"(-e)?[A-Z_][A-Z\d_]*", name)
        # A commit, a digest or a project's id is in one case.
        is_mixed = any(run not in (run.lower(), run.upper()) for run in re.findall(r"\w{8,}", value))
        if (is_variable or (if_in_doubt and is_mixed)) and masking.looks_like_key(
            name, value, if_in_doubt=False
        ):
            yield value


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
            f"run {hints.command('secret', 'set', variable, '--project')}, and write '${{{variable}}}' "
            f'for the key in "{".".join(map(str, at))}" of "{name}"'
        )
    message = "that would write a key into a project's file, so nothing was changed"
    raise McpctlError(Code.LITERAL_SECRET, message, "\n".join(steps), location=Location(path))
