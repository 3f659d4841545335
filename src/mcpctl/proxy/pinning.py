"""Which server a client's entry means. Once that is known, it stays that file's server."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from mcpctl.base import hints
from mcpctl.base.paths import ChosenFile, Paths
from mcpctl.config.launch import client_workspace, shell_record
from mcpctl.config.load import load, read_file
from mcpctl.config.model import Config
from mcpctl.errors import Code, McpctlError


def root_for(paths: Paths, name: str, roots: list[Path]) -> Path:
    """The first root. For a project's server, the one project that has it."""
    if paths.chosen_file != "project":
        return roots[0]
    projects = {paths.moved_to(root).project: root for root in roots}
    having = [
        root
        for root in projects.values()
        if name in read_file(paths.moved_to(root).project_file, "project", must_exist=False).servers
    ]
    if len(having) > 1:
        message = f"{len(having)} of the client's open folders have a server of that name"
        raise McpctlError(Code.AMBIGUOUS_SERVER, message, "add --workspace FOLDER to the client's entry")
    return (having or roots)[0]


def load_pinned(paths: Paths, name: str) -> Config:
    """The configuration of only the file that has this server. Raises unless exactly one is meant."""
    config = load(paths)
    if paths.chosen_file or paths.only_server_file:
        config.server(name)
        return config
    server = config.declared(name)
    if server.hides or (server.refusal and server.refusal.code is not Code.BAD_WORKSPACE):
        message = "both your own file and the project's have it, and the client's entry does not say which"
        hint = (
            f"run {hints.command('sync')}, or {hints.command('sync', '--project')} for a project's client file; "
            "in an entry of your own, put --user or --project after `proxy`"
        )
        if server.refusal:
            hint += f"\nthe project's runs only after {hints.command('trust')}"
        raise McpctlError(Code.AMBIGUOUS_SERVER, message, hint)
    chosen: ChosenFile = "project" if server.origin.scope == "project" else "user"
    return load(replace(paths, chosen_file=chosen))


def load_for_client(find_paths: Callable[[], Paths], name: str) -> Config:
    """As `load_pinned`, with the settings of the user's shell."""
    if (paths := find_paths()).is_workspace_unknown and paths.chosen_file == "project":
        raise client_workspace.unknown("it is a project's server")
    shell_record.apply(paths)
    # Found again, as the record may name a CA file.
    return load_pinned(find_paths(), name)
