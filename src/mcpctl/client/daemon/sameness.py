"""Whether a running server is the one that a caller would get by starting it."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mcpctl.base.paths import Paths, current_folder
from mcpctl.client.daemon import records
from mcpctl.client.daemon.records import Record
from mcpctl.config.model import Server
from mcpctl.config.transport_settings import Stdio
from mcpctl.errors import McpctlError

# Of the variables that every local server inherits, those that choose the account that it acts on.
_ACCOUNT_VARIABLES = (
    "AWS_PROFILE",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
)


class Folders(NamedTuple):
    """The two ways in which a caller's place can enter a server. "" is none."""

    working: str
    workspace: str


def of_caller(paths: Paths, server: Server) -> Folders:
    """For a project's server, both are its project, from any subfolder."""
    return Folders(str(server.workspace(current_folder())), str(server.workspace(paths.workspace)))


def in_effect(server: Server, caller: Folders) -> Folders:
    """Where the server runs if this caller starts it, and its ${workspaceFolder} if the entry uses that."""
    transport = server.transport
    workspace = caller.workspace if "workspaceFolder" in json.dumps(transport.as_json()) else ""
    if not isinstance(transport, Stdio):
        return Folders("", workspace)
    if cwd := transport.cwd or "":
        from mcpctl.config.variables.expand import Expander

        # A cwd that cannot be expanded is reported by the start.
        with suppress(McpctlError):
            cwd = Expander(Path(caller.workspace)).required(cwd, "cwd")
    return Folders(os.path.realpath(Path(caller.working, os.path.expanduser(cwd))), workspace)


def working_folder_id(paths: Paths, server: Server) -> list[int]:
    """A process stays in its folder when that is moved or deleted, and the path may then name another."""
    with suppress(OSError):
        stat = os.stat(in_effect(server, of_caller(paths, server)).working)
        return [stat.st_dev, stat.st_ino]
    return []


def inherited_account(server: Server) -> list[str]:
    if not isinstance(stdio := server.transport, Stdio):
        return []
    return [os.environ.get(name, "") for name in _ACCOUNT_VARIABLES if name not in stdio.env]


def daemons_for(paths: Paths, server: Server) -> list[Record]:
    """Those of the current label that may serve this caller, also ones that have ended."""
    # A damaged record names no file, and is told to the first caller.
    return [
        each for each in records.of(paths, server) if not each.file or is_same_server(each, paths, server)
    ]


def where(daemons: list[Record]) -> str:
    """Their folders, for a message."""
    places = (
        each.folder if each.workspace == each.folder else f"{each.folder} (--workspace {each.workspace})"
        for each in daemons
    )
    return " and ".join(sorted(places))


def is_same_server(record: Record, paths: Paths, server: Server) -> bool:
    """The one test of whom a daemon may serve. Whether it is up to date is `starting.why_outdated`.

    Both sides are judged by the present entry, so after an edit `start` replaces the daemon, and adds none.
    """
    if record.id != server.id:
        return False
    # An earlier version noted no folder. Its daemon is outdated, so it serves nobody and any start replaces it.
    if not record.folder:
        return True
    starter = Folders(record.folder, record.workspace)
    return in_effect(server, starter) == in_effect(server, of_caller(paths, server))
