"""`serve` and `mcp-server`."""

import importlib
from typing import Annotated

import typer

from mcpctl.cli.context import App, app_of
from mcpctl.cli.options import Allow, Tags
from mcpctl.errors import UsageError
from mcpctl.ui import messages


def serve(
    ctx: typer.Context,
    mcp: Annotated[bool, typer.Option("--mcp", help="Serve the workspace's files.")] = False,
    gateway: Annotated[
        bool, typer.Option("--gateway", help="Serve the tools of all enabled servers.")
    ] = False,
    qoder: Annotated[bool, typer.Option("--qoder", help="Hand tasks to the Qoder CLI.")] = False,
    whalecode: Annotated[bool, typer.Option("--whalecode", help="Hand tasks to an open Codewhale.")] = False,
    defer: Annotated[
        bool, typer.Option("--defer", help="With --gateway: list only tool_search and execute_tools.")
    ] = False,
    allow: Allow = None,
    tags: Tags = None,
) -> None:
    """Run as an MCP server on stdio.

    Examples:
      mcpctl serve --mcp --workspace ~/code/app
      mcpctl serve --gateway --defer
      mcpctl serve --qoder
    """
    if mcp + gateway + qoder + whalecode != 1:
        raise UsageError("say which one thing to serve", "give --mcp, --gateway, --qoder or --whalecode")
    if not gateway and (defer or allow):
        raise UsageError("--defer and --allow go with --gateway")
    if tags and not gateway:
        raise UsageError("--tag goes with --gateway")
    if mcp:
        mcp_server(ctx)
    elif gateway:
        app = app_of(ctx)
        app.long_job = lambda: _serve_gateway(app, defer, allow, tags or [])
    else:
        _serve_agent(app_of(ctx), "qoder" if qoder else "whalecode")


def _serve_agent(app: App, kind: str) -> None:
    app.start_logging()
    importlib.import_module(f"mcpctl.builtin_servers.{kind}.server").serve(app.paths)


def _serve_gateway(app: App, defer: bool, allow: Allow, tags: list[str]) -> None:
    from mcpctl.base import processes

    processes.outlive_a_kill()
    from mcpctl.config.launch import client_workspace, shell_record
    from mcpctl.config.model import tagged
    from mcpctl.config.variables.expand import forget_unfilled_variables

    forget_unfilled_variables()
    shell_record.apply(client_workspace.at_start(app.find_paths()))
    # Found again, as the record may name a CA file.
    app.paths = client_workspace.at_start(app.find_paths())
    config, code_mode = app.config, "code_mode" not in app.options.get("disable", ())
    messages.diagnostics(app.output.err, config.problems)
    tagged(config.servers.values(), tags)
    app.start_logging(warnings=True)
    from mcpctl.gateway import server
    from mcpctl.services.calls.live_catalog import LiveCatalog
    from mcpctl.services.calls.name_pins import FilePins

    server.serve(
        config,
        LiveCatalog(config, app.mode, allowed=allow or (), tags=tags, pinned=FilePins().held),
        defer=defer,
        code_mode=code_mode,
    )


def mcp_server(ctx: typer.Context) -> None:
    """The same as `serve --mcp`.

    Examples:
      mcpctl mcp-server
    """
    from mcpctl.builtin_servers.files.server import serve
    from mcpctl.config.editing.edit import target_file

    app = app_of(ctx)
    protected = [target_file(app.paths), app.paths.settings_file]
    app.start_logging()
    serve(app.paths, protected)
