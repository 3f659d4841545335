"""`lock`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mcpctl.base.paths import absolute_path, display_path
from mcpctl.cli.commands.connect import discover
from mcpctl.cli.context import App, app_of
from mcpctl.ui import messages
from mcpctl.ui.views import json as json_view
from mcpctl.ui.views import status as status_view

if TYPE_CHECKING:
    from mcpctl.services.sync.locking import Locking


def lock(
    ctx: typer.Context,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE...]", help="Start and lock these files' servers, not your own."),
    ] = None,
    repo: Annotated[bool, typer.Option("--repo", help="Lock every server file in the repository.")] = False,
    servers: Annotated[
        list[str] | None,
        typer.Option("--server", metavar="SERVER", help="Lock only this server again. Can be repeated."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask about what has changed.")] = False,
) -> None:
    """Record servers' settings and tools, for `validate --locked`.

    It writes mcp.lock.json in the repository's root, or beside your own server file, and only if every
    enabled server connects. On a terminal, it shows what has changed and asks.

    Examples:
      mcpctl lock
      mcpctl lock --server git
      mcpctl lock .mcp.json
      mcpctl lock --repo
    """
    from mcpctl.services.sync import locking

    app = app_of(ctx)
    output = app.output
    named = [absolute_path(file) for file in files or ()]
    result = locking.prepare(app.paths, partial(discover, app), named, repo=repo, servers=servers or ())
    if not output.json:
        messages.diagnostics(output.err, result.diagnostics)
        status_view.statuses(output.out, result.statuses)
    if result.ok and result.draft.differences and not yes:
        _confirm(app, result)
    result.write()
    if output.json:
        each = [json_view.connect_results(one.connected, one.diagnostics) for one in result.started]
        found = [
            *map(json_view.diagnostic, result.problems),
            *(f for one in each for f in one["diagnostics"]),
        ]
        output.document(
            {
                "ok": result.ok,
                "files": [json_view.change(change) for change in result.changes],
                "servers": [server for one in each for server in one["servers"]],
                "diagnostics": found,
            }
        )
    else:
        for change in result.changes:
            shown = display_path(change.path)
            output.out.message(f"Wrote {shown}." if change.changed else f"{shown} is up to date.")
        for path in result.draft.deleted:
            output.out.message(f"Removed {display_path(path)}, which it replaces.")
        if not result.changes:
            output.err.message(
                f"{'No server is enabled, so nothing' if result.ok else 'Nothing'} was locked."
            )
    raise typer.Exit(0 if result.ok else 1)


def _confirm(app: App, result: "Locking") -> None:
    from mcpctl.ui.prompts import confirm

    if confirm.can_ask(app.output):
        for file, message, diff in result.draft.differences:
            app.output.err.message(f"{display_path(file)}: {message}")
            messages.diff(app.output.err, diff.splitlines(), "    ")
        confirm.require_yes(app.output, "Lock these changes?")
