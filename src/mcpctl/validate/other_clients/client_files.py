"""Finds the server files of every client, or of one."""

import os
import re
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mcpctl.base import files
from mcpctl.base.git import repository
from mcpctl.base.json_values.json_paths import value_at
from mcpctl.base.paths import Paths, absolute_path, display_path
from mcpctl.config import trust
from mcpctl.config.dialects import foreign_file, known_clients
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.settings import Settings
from mcpctl.errors import Code, Diagnostic, Location, McpctlError


def in_workspace(paths: Paths) -> list[Path]:
    """Every client's project file that the workspace has, Codewhale's first. None is opened."""
    return [file for dialect in known_clients.DIALECTS.values() for file in _project_files(paths, dialect)]


def _project_files(paths: Paths, dialect: Dialect) -> list[Path]:
    if dialect is known_clients.CODEWHALE and not paths.is_in_project:
        return []
    # In the home folder, .codex/config.toml and the like are the user's files, and not a project's.
    users = {os.path.realpath(file.parent) for file in dialect.user_files()} - {str(paths.project)}
    candidates = (paths.project / name for name in dialect.project_files)
    # A broken link counts, so that it is reported.
    return [
        file for file in candidates if os.path.lexists(file) and os.path.realpath(file.parent) not in users
    ]


def in_clients_project(paths: Paths, dialects: Sequence[Dialect]) -> Paths:
    """Until there is a list, the project is the repository's nearest folder that a client has servers for."""
    folders = repository.up_to_root(paths.project)
    if len(folders) < 2 or paths.workspace_given or os.path.lexists(paths.project_file):
        return paths
    known: set[Path] = set()
    for dialect in dialects:
        known |= {each for each in folders for name in dialect.project_files if os.path.exists(each / name)}
        for path in (path for path in dialect.user_files() if path.name == dialect.state_file):
            # A file that cannot be read is reported when it is imported.
            with suppress(McpctlError):
                known |= {Path(str(at[1])) for at in foreign_file.project_blocks(files.read_text(path) or "")}
    return replace(paths, project=next((each for each in folders if each in known), paths.project))


def of_client(paths: Paths, dialect: Dialect, *, only_project: bool) -> list[Path]:
    """The client's files that exist: the user's, then the workspace's."""
    in_project = _project_files(paths, dialect)
    if only_project:
        return in_project
    users = [absolute_path(file) for file in dialect.user_files()]
    if found := [*filter(os.path.lexists, users), *in_project]:
        return found
    places = [*users, *(paths.project / name for name in dialect.project_files)]
    hint = f"looked for {', '.join(map(display_path, places))}; to check a file elsewhere, name it"
    raise McpctlError(Code.MISSING_FILE, f"{dialect.name} has no server file here", hint)


def clients_with_servers() -> list[str]:
    """By their user's files. One that cannot be read counts as empty."""
    others = (each for each in known_clients.DIALECTS.values() if each is not known_clients.CODEWHALE)
    return sorted(each.name for each in others if any(has_servers(file, each) for file in each.user_files()))


def has_servers(file: Path, dialect: Dialect) -> bool:
    try:
        text = files.read_text(file) or ""
        roots = [(dialect.root,), *dialect.more_roots(Path.cwd())]
        if dialect.state_file:
            roots += foreign_file.project_blocks(text)
        root = foreign_file.parse(text, file, dialect, only=roots).value
    except McpctlError:
        return False
    return any(value_at(root, at) for at in roots)


def is_untrusted(paths: Paths, file: Path, dialect: Dialect) -> bool:
    """Whether it came with a project that the user has not trusted."""
    is_projects = paths.is_in_project and file in _project_files(paths, dialect)
    return is_projects and not trust.is_trusted(paths, Settings.load(paths.settings_file))


def left_out(file: Path, verb: str, command: str) -> Diagnostic:
    message = f"this project is not trusted, so the servers of this file are not {verb}"
    hint = f"read it, then include them with {command}"
    return Diagnostic("warning", Code.UNTRUSTED_PROJECT, message, hint, location=Location(file))


def unchecked(paths: Paths, checked: Container[Path | None]) -> list[Path]:
    """The other clients' project files that may hold servers. Codewhale's has a notice of its own."""
    return [
        file
        for dialect in known_clients.DIALECTS.values()
        if dialect is not known_clients.CODEWHALE
        for file in _project_files(paths, dialect)
        if file not in checked and _may_hold_servers(file)
    ]


def _may_hold_servers(file: Path) -> bool:
    """An editor's settings file often has none. Not parsed, so that nothing in it can break the run."""
    try:
        return "mcp" in file.name or bool(re.search("mcp|context_servers", files.read_text(file) or ""))
    except McpctlError:
        return True
