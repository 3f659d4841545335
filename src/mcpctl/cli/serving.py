"""`serve` and `mcp-server`."""

from typing import Annotated

import typer

from mcpctl.cli.context import app_of
from mcpctl.errors import UsageError


def serve(
    ctx: typer.Context,
    mcp: Annotated[bool, typer.Option("--mcp", help="Serve the workspace's files.")] = False,
) -> None:
    """Run as an MCP server on stdio.

    Examples:
      mcpctl serve --mcp --workspace ~/code/app
    """
    if not mcp:
        raise UsageError("say what to serve", "mcpctl serve --mcp")
    mcp_server(ctx)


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
