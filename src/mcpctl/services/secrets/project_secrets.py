"""Noticing that an edit would write a literal secret into a project's file, which others may get to read."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mcpctl import masking
from mcpctl.base.paths import Paths, codewhale_file
from mcpctl.config.variables.placeholders import is_placeholder
from mcpctl.errors import Code, Diagnostic, Location


def is_project_file(paths: Paths, path: Path) -> bool:
    """Whether it is in the workspace or in a repository, and is not one of the user's own files."""
    from mcpctl.config.dialects import known_clients

    folders = Path(os.path.realpath(path)).parents
    in_workspace = paths.is_in_project and paths.project in folders
    if not in_workspace and not any(os.path.exists(folder / ".git") for folder in folders):
        return False
    own = (file for dialect in known_clients.DIALECTS.values() for file in dialect.user_files())
    return path != codewhale_file("mcp.json") and path not in own


def in_export(entries: Mapping[str, Any], outcomes: Mapping[str, str], path: Path) -> Iterator[Diagnostic]:
    from mcpctl.validate.checks import static

    for name, entry in entries.items():
        if outcomes[name] not in ("added", "replaced"):
            continue
        secrets = (secret for secret in masking.find_in_setting(entry) if not is_placeholder(secret.value))
        for place in dict.fromkeys(secret.path for secret in secrets):
            message = f'server "{name}": the secret in {static.label(place)} goes into a project\'s file'
            hint = "do not commit the file; or keep the secret in a variable, and export again with --force"
            yield Diagnostic("warning", Code.LITERAL_SECRET, message, hint, name, Location(path))
