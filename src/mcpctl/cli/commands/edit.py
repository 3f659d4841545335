"""`init`, `remove`, `enable` and `disable`."""

from typing import Annotated

import typer

from mcpctl.base import hints
from mcpctl.base.paths import display_path
from mcpctl.cli import after_edit
from mcpctl.cli.context import app_of
from mcpctl.cli.options import ServerNames
from mcpctl.config.editing import edit
from mcpctl.services.edit import edit_servers
from mcpctl.ui import messages
from mcpctl.ui.views import json as json_view

Tools = Annotated[
    list[str] | None, typer.Option("--tool", metavar="TOOL", help="Only this tool of the server; repeatable.")
]


def init(
    ctx: typer.Context,
    force: Annotated[bool, typer.Option("--force", help="Back up an existing file and replace it.")] = False,
) -> None:
    """Create a server file with one disabled example.

    Examples:
      mcpctl init
      mcpctl init --config ./mcp.json
    """
    app = app_of(ctx)
    outcome, path, backup = edit.init(app.paths, force=force)
    shown = display_path(path)
    sentence = {
        "created": f"Created {shown}.",
        "replaced": f"Replaced {shown}; the old file is at {backup}.",
        "unchanged": f"{shown} already exists, and was left alone.",
    }[outcome]
    app.output.result({"result": outcome, "file": str(path), "backup": backup and str(backup)}, sentence)
    add = hints.command("add", "NAME", "--", "COMMAND", "ARGS...")
    app.output.hint(f"Next: {add}, then {hints.command('tools')}.")


def remove(ctx: typer.Context, names: ServerNames) -> None:
    """Remove servers, and forget their logins.

    Examples:
      mcpctl remove git docs
    """
    app = app_of(ctx)
    servers = app.config.select(names)
    changes = edit_servers.remove(app.config, servers)
    app.output.result(
        {
            "removed": [server.name for server in servers],
            "files": [json_view.change(each) for each in changes],
        },
        *(f'Removed "{server.name}" from {display_path(server.origin.path)}.' for server in servers),
    )
    after_edit.remind_to_sync(app, changes)


def _set_enabled(ctx: typer.Context, names: list[str], tools: list[str] | None, *, on: bool) -> None:
    app = app_of(ctx)
    servers = app.config.select(names)
    changes, warnings = edit_servers.set_enabled(app.config, servers, on=on, tools=tools or [])
    verb = "enabled" if on else "disabled"
    what = f"{', '.join(tools)} of " if tools else ""
    app.output.result(
        {verb: [server.name for server in servers], "files": [json_view.change(each) for each in changes]},
        *(
            f'{verb.title()} {what}"{server.name}" in {display_path(server.origin.path)}.'
            for server in servers
        ),
    )
    messages.diagnostics(app.output.err, warnings)
    after_edit.remind_to_sync(app, changes)


def enable(ctx: typer.Context, names: ServerNames, tool: Tools = None) -> None:
    """Turn servers, or some of their tools, on.

    Examples:
      mcpctl enable git
      mcpctl enable git --tool git_commit
    """
    _set_enabled(ctx, names, tool, on=True)


def disable(ctx: typer.Context, names: ServerNames, tool: Tools = None) -> None:
    """Turn servers, or some of their tools, off.

    Examples:
      mcpctl disable git
      mcpctl disable git --tool git_commit
    """
    _set_enabled(ctx, names, tool, on=False)
