"""`lock`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mcpctl.base.paths import absolute_path, display_path
from mcpctl.cli.commands.connect import discover
from mcpctl.cli.context import App, app_of
from mcpctl.config.load import load
from mcpctl.errors import Code, McpctlError
from mcpctl.ui import messages
from mcpctl.ui.views import json as json_view
from mcpctl.ui.views import status as status_view

if TYPE_CHECKING:
    from mcpctl.validate.lock.create_lock import Started


def lock(
    ctx: typer.Context,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE...]", help="Start and lock these files' servers, not your own."),
    ] = None,
    repo: Annotated[bool, typer.Option("--repo", help="Lock every client's file in the workspace.")] = False,
) -> None:
    """Record servers' settings and tools, for `validate --locked`.

    It writes mcp.lock.json beside the server file, and only if every enabled server connects.

    Examples:
      mcpctl lock
      mcpctl lock .mcp.json
      mcpctl lock --repo
    """
    from mcpctl.validate.lock import create_lock
    from mcpctl.validate.other_clients import client_files

    app = app_of(ctx)
    named = [absolute_path(file) for file in files or ()]
    if repo:
        # Sorted, so that .mcp.json comes first in its folder and gets mcp.lock.json.
        named += sorted(client_files.in_workspace(app.paths))
        if not named:
            raise McpctlError(Code.MISSING_FILE, "the workspace has no client's server file", "name the file")
    # Read them all first, so that a mistyped name starts nothing.
    configs = [load(app.paths, path) for path in dict.fromkeys(named)] or [load(app.paths)]
    outcomes, draft = [], create_lock.Draft()
    for config in configs:
        outcomes.append(create_lock.start(config, list(config.servers.values()), partial(discover, app)))
        for file in config.files:
            draft.add(file, config.paths.workspace, outcomes[-1].connected.statuses)
        if not app.output.json:
            _show(app, outcomes[-1])
    ok = all(outcome.connected.ok for outcome in outcomes)
    changes = draft.write() if ok else []
    if not app.output.json:
        for change in changes:
            shown = display_path(change.path)
            app.output.out.message(f"Wrote {shown}." if change.changed else f"{shown} is up to date.")
        if not changes:
            app.output.err.message(f"{'No server is enabled, so nothing' if ok else 'Nothing'} was locked.")
    else:
        all_results = [
            json_view.connect_results(outcome.connected, outcome.diagnostics) for outcome in outcomes
        ]
        written = [json_view.change(change) for change in changes]
        lists = {
            key: [item for one in all_results for item in one[key]] for key in ("servers", "diagnostics")
        }
        app.output.document({"ok": ok, "files": written, **lists})
    raise typer.Exit(0 if ok else 1)


def _show(app: App, outcome: "Started") -> None:
    messages.diagnostics(app.output.err, [*outcome.diagnostics, *outcome.connected.diagnostics])
    status_view.statuses(app.output.out, outcome.connected.statuses)
