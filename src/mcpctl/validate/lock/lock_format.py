"""The form of mcp.lock.json, and which one holds a server file. Cheap to import, as the proxy reads it."""

import os
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from mcpctl.base import paths
from mcpctl.base.git import repository
from mcpctl.base.text import Json
from mcpctl.errors import Code
from mcpctl.formats.state_file import StateFormat

VERSION = 3
NAME = "mcp.lock.json"
MAX_BYTES = 256 * 1024 * 1024
# The folders of a project that hold a client's server file.
CLIENT_FOLDERS = (".codewhale", ".codex", ".cursor", ".gemini", ".github", ".qoder", ".vscode", ".zed")


class _Hashed(TypedDict):
    sha256: str
    off_by: NotRequired[list[str]]


class _Server(TypedDict):
    definition: _Hashed
    tools: dict[str, _Hashed]
    instructions: NotRequired[_Hashed]


class _Derived(TypedDict):
    # Its name in the project's list.
    server: str
    # The keys that only the client knows, such as its approvals.
    own: NotRequired[_Hashed]


class _File(TypedDict):
    servers: dict[str, _Server]
    rest: NotRequired[_Hashed]
    # For a client's file: the entries that sync made of the project's list, and the servers left out.
    derived: NotRequired[dict[str, _Derived]]
    off: NotRequired[list[str]]
    # If there are any, it gets only the servers that have one, and those that are "on".
    tags: NotRequired[list[str]]
    on: NotRequired[list[str]]
    # For a subproject's list: the clients that it feeds.
    clients: NotRequired[list[str]]
    # For a record that comes from an older lock.
    version: NotRequired[int]


class _Lock(TypedDict):
    version: int
    clients: NotRequired[list[str]]
    files: dict[str, _File]
    # True once `lock --repo` has written it. No older lock counts beside it then.
    repository: NotRequired[bool]


def _with_empty_definitions(lock: Json) -> Json:
    """Version 1 holds only tools."""
    servers = {name: server | {"definition": {"sha256": ""}} for name, server in lock["servers"].items()}
    return lock | {"servers": servers}


def _as_one_file(lock: Json) -> Json:
    """The record keeps its "version", so that it is compared as it was."""
    record = {key: lock[key] for key in ("version", "servers", "rest") if key in lock}
    return {"version": lock["version"], "files": {lock.get("source", ""): record}}


FORMAT: StateFormat[Any] = StateFormat(
    "the lock file",
    VERSION,
    _Lock,
    Code.BAD_LOCK_FILE,
    hint_if_damaged="restore it, or run `mcpctl lock`, with --repo for a repository's",
    migrations={1: _with_empty_definitions, 2: _as_one_file},
    limit=MAX_BYTES,
    is_undone=True,
)


def project_of(file: Path) -> Path:
    """The folder whose server file this is."""
    folder = file.parent
    is_users = folder == paths.home() or folder.parent == Path.home()
    return folder.parent if folder.name in CLIENT_FOLDERS and not is_users else folder


def root_of(project: Path) -> Path:
    project = Path(os.path.realpath(project))
    return (repository.up_to_root(project) or [project])[-1]


def place_of(file: Path, *, is_users: bool = False) -> tuple[Path, str]:
    """The lock for a server file, and the file's key in it."""
    if is_users or file.parent == paths.home():
        return file.with_name(NAME), file.name
    project = project_of(file)
    root = root_of(project)
    within = Path(os.path.realpath(project)).relative_to(root) / file.relative_to(project)
    return root / NAME, within.as_posix()


def list_of(project: Path) -> Path:
    return project / ".codewhale" / "mcp.json"


def clients_in(lock: Json, project: Path) -> list[str]:
    """The clients that the project's list feeds."""
    key = place_of(list_of(project))[1]
    holder = lock if key == list_of(Path()).as_posix() else lock.get("files", {}).get(key, {})
    return list(holder.get("clients", ()))
