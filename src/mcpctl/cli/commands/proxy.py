"""`proxy`."""

from dataclasses import replace
from typing import Annotated

import typer

from mcpctl.base import streams, terminal
from mcpctl.base.paths import Paths
from mcpctl.cli.context import App, app_of
from mcpctl.cli.options import ServerName
from mcpctl.errors import UsageError


def proxy(
    ctx: typer.Context,
    name: ServerName,
    client: Annotated[
        str | None,
        typer.Option(
            "--client",
            metavar="CLIENT",
            help="With --user: the tool filters that this client had before its entry was merged.",
        ),
    ] = None,
) -> None:
    """Serve one configured server on stdio, for another client.

    That client gets mcpctl's secrets, login, tool filters and rules, with no key in its own file.
    `export CLIENT --proxy` writes the entry.

    Examples:
      mcpctl proxy --user git
    """
    app = app_of(ctx)
    if app.output.json:
        raise UsageError("`proxy` speaks MCP on stdout, so it has no --json")
    app.long_job = lambda: _serve(app, name, client)


def _serve(app: App, name: str, client: str | None) -> None:
    from mcpctl.config.variables.expand import forget_unfilled_variables
    from mcpctl.proxy.idle import IdleProxy

    def find_paths() -> Paths:
        return replace(app.find_paths(), client=client)

    forget_unfilled_variables()
    # The idle stage keeps no log and no trace.
    is_watched = "verbose" in app.options or "trace" in app.options
    idle = None if is_watched else IdleProxy.of(find_paths, name, app.mode)
    if idle and idle.serve():
        return
    from mcpctl.base import processes

    processes.outlive_a_kill()
    from mcpctl.client import targets
    from mcpctl.config.launch import client_workspace
    from mcpctl.proxy import server as proxy_server
    from mcpctl.proxy.pinning import load_pinned

    if streams.is_terminal(0):
        # A person is told at once what a client would be told at its first request.
        targets.require_usable(load_pinned(client_workspace.at_start(app.paths), name).server(name))
        app.output.hint("Waiting for an MCP client on stdin. Ctrl-C ends it.")
    terminal.is_taken = True
    app.start_logging(warnings=True)
    app.run(proxy_server.serve(find_paths, name, app.mode, idle))
