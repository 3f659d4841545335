"""The workspace of the client that has started a proxy or the gateway. Its current folder may be anything."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from mcpctl.base.paths import Paths
from mcpctl.config.model import Server
from mcpctl.config.variables import OURS
from mcpctl.errors import Code, McpctlError

# Set by a client's entry. If it is set, the current folder does not count.
VARIABLE = "MCPCTL_CLIENT_WORKSPACE"
HINT = "open a folder in the client, or add --workspace FOLDER to mcpctl's arguments in the client's entry"


def _usable(folder: str) -> Path | None:
    """A client with no folder open gives / or the home folder, which no server should get by accident."""
    if not os.path.isabs(folder) or not os.path.isdir(folder):
        return None
    path = Path(folder).resolve()
    return None if path == path.parent or Path.home().resolve().is_relative_to(path) else path


def at_start(paths: Paths) -> Paths:
    if paths.workspace_given:
        return paths
    folder = _usable(os.environ.get(VARIABLE, str(paths.workspace)))
    return paths.moved_to(folder) if folder else replace(paths, is_workspace_unknown=True)


def in_roots(result: Any) -> list[Path]:
    """The usable folders in a client's answer to `roots/list`."""
    from urllib.request import url2pathname

    roots = result.get("roots")
    uris = (
        [str(each.get("uri")) for each in roots if isinstance(each, dict)] if isinstance(roots, list) else []
    )
    local = (uri.replace("file://localhost/", "file:///", 1) for uri in uris)
    # VS Code writes a drive's colon as %3A.
    found = (url2pathname(uri[7:].replace("%3A", ":")) for uri in local if uri.startswith("file:///"))
    return list(dict.fromkeys(filter(None, map(_usable, found))))


def is_used_by(server: Server) -> bool:
    text = json.dumps(server.transport.as_json())
    return any(each.name in ("workspaceFolder", "workspaceFolderBasename") for each in OURS.references(text))


def unknown(need: str) -> McpctlError:
    return McpctlError(Code.BAD_WORKSPACE, f"{need}, but the client has not said which folder is open", HINT)


def is_awaited_by(server: Server) -> bool:
    return server.enabled and server.refusal is not None and server.refusal.hint == HINT


def refusing(server: Server) -> Server:
    """For a configuration whose workspace is unknown."""
    if server.refusal or server.origin.scope == "project" or not is_used_by(server):
        return server
    error = unknown("it uses ${workspaceFolder}")
    return replace(server, refusal=server.finding("error", error.code, error.message, error.hint))
