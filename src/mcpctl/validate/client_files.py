"""Finds the server files of every client, or of one."""

import os
from pathlib import Path

from mcpctl.base.paths import Paths
from mcpctl.config.dialects import registry
from mcpctl.config.dialects.base import Dialect


def in_workspace(paths: Paths) -> list[Path]:
    """Every client's project file that the workspace has, Codewhale's first. None is opened."""
    return [file for dialect in registry.DIALECTS.values() for file in _project_files(paths, dialect)]


def _project_files(paths: Paths, dialect: Dialect) -> list[Path]:
    if dialect is registry.CODEWHALE and not paths.workspace_is_project:
        return []
    # In the home folder, .codex/config.toml and the like are the user's files, and not a project's.
    users = {os.path.realpath(file.parent) for file in dialect.user_files()} - {str(paths.workspace)}
    candidates = (paths.workspace / name for name in dialect.project_files)
    # A broken link counts, so that it is reported.
    return [
        file for file in candidates if os.path.lexists(file) and os.path.realpath(file.parent) not in users
    ]
