"""`serve` and `mcp-server`."""

from typing import Annotated

import typer

from mcpctl.cli.context import app_of
from mcpctl.cli.options import Allow
from mcpctl.errors import UsageError
from mcpctl.ui import messages


def serve(
    ctx: typer.Context,
    mcp: Annotated[bool, typer.Option("--mcp", help="Serve the workspace's files.")] = False,
    gateway: Annotated[
        bool, typer.Option("--gateway", help="Serve the tools of all enabled servers.")
    ] = False,
    defer: Annotated[
        bool, typer.Option("--defer", help="With --gateway: list only tool_search and execute_tools.")
    ] = False,
    allow: Allow = None,
) -> None:
    """Run as an MCP server on stdio.

    Examples:
      mcpctl serve --mcp --workspace ~/code/app
      mcpctl serve --gateway --defer
    """
    if mcp == gateway:
        raise UsageError("say which one thing to serve", "mcpctl serve --mcp, or mcpctl serve --gateway")
    if mcp and (defer or allow):
        raise UsageError("--defer and --allow go with --gateway")
    if mcp:
        return mcp_server(ctx)
    app = app_of(ctx)
    config, code_mode = app.config, "code_mode" not in app.options.get("disable", ())
    messages.diagnostics(app.output.err, config.faults)
    app.start_logging(warnings=True)
    app.load_sdk()
    from mcpctl.servers.gateway import server
    from mcpctl.switchboard import Switchboard

    return server.serve(
        config, Switchboard(config, app.mode, allowed=allow or ()), defer=defer, code_mode=code_mode
    )


def mcp_server(ctx: typer.Context) -> None:
    """The same as `serve --mcp`.

    Examples:
      mcpctl mcp-server
    """
    from mcpctl.config.edit import target_file
    from mcpctl.servers.workspace.server import serve

    app = app_of(ctx)
    protected = [target_file(app.places), app.places.settings_file]
    app.start_logging()
    serve(app.places, protected)
