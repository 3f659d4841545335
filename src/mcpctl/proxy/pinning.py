"""Which server a client's entry means. Once that is known, it stays that file's server."""

from dataclasses import replace

from mcpctl.base import hints
from mcpctl.base.paths import ChosenFile, Paths
from mcpctl.config.load import load
from mcpctl.config.model import Config
from mcpctl.errors import Code, McpctlError


def load_pinned(paths: Paths, name: str) -> Config:
    """The configuration of only the file that has this server. Raises unless exactly one is meant."""
    config = load(paths)
    if paths.chosen_file or paths.only_server_file:
        config.server(name)
        return config
    server = config.declared(name)
    if server.hides or server.refusal:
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
