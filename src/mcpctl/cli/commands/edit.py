"""`init`, `remove`, `enable` and `disable`."""

from typing import Annotated

import typer

from mcpctl.base import hints
from mcpctl.base.paths import display_path
from mcpctl.cli import after_edit
from mcpctl.cli.context import App, app_of
from mcpctl.cli.options import OptionalServerNames, ServerNames, Tags
from mcpctl.config.model import Server
from mcpctl.errors import UsageError
from mcpctl.ui import messages
from mcpctl.ui.views import json as json_view

Tools = Annotated[
    list[str] | None, typer.Option("--tool", metavar="TOOL", help="Only this tool of the server; repeatable.")
]
Clients = Annotated[
    list[str] | None,
    typer.Option("--client", metavar="CLIENT", help="Only in this linked client; repeatable."),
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
    from mcpctl.config.editing import edit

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
    from mcpctl.services.edit import edit_servers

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


def _set_enabled(
    ctx: typer.Context, names: OptionalServerNames, tools: Tools, tags: Tags, clients: Clients, *, on: bool
) -> None:
    from mcpctl.services.edit import edit_servers

    app = app_of(ctx)
    if not names and not tags:
        raise UsageError("say which servers", "name them, or give --tag")
    if tools and clients:
        raise UsageError("--client is for whole servers, so it takes no --tool", "give only one of them")
    servers = app.config.select(names or (), tags or ())
    if clients:
        _set_in_clients(app, servers, list(dict.fromkeys(clients)), on=on)
        return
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


def _set_in_clients(app: App, servers: list[Server], clients: list[str], *, on: bool) -> None:
    from mcpctl.services.sync import client_switch, reminder

    warnings = client_switch.switch(app.paths, servers, clients, on=on)
    verb = "enabled" if on else "disabled"
    app.output.result(
        {verb: [server.name for server in servers], "files": [], "clients": clients},
        *(f'{verb.title()} "{server.name}" in {", ".join(clients)}.' for server in servers),
    )
    messages.diagnostics(app.output.err, warnings)
    for project in sorted({server.origin.scope == "project" for server in servers}):
        if sentence := reminder.sentence(app.paths, project=project):
            app.output.hint(sentence)


def enable(
    ctx: typer.Context,
    names: OptionalServerNames = None,
    tool: Tools = None,
    tags: Tags = None,
    clients: Clients = None,
) -> None:
    """Turn servers, or some of their tools, on.

    Examples:
      mcpctl enable git
      mcpctl enable git --tool git_commit
      mcpctl enable git --client cursor
      mcpctl enable --tag work
    """
    _set_enabled(ctx, names, tool, tags, clients, on=True)


def disable(
    ctx: typer.Context,
    names: OptionalServerNames = None,
    tool: Tools = None,
    tags: Tags = None,
    clients: Clients = None,
) -> None:
    """Turn servers, or some of their tools, off.

    Examples:
      mcpctl disable git
      mcpctl disable git --tool git_commit
      mcpctl disable git --client cursor
      mcpctl disable --tag work
    """
    _set_enabled(ctx, names, tool, tags, clients, on=False)
