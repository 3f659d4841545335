"""`lock`."""

from pathlib import Path
from typing import Annotated

import typer

from mcpctl.base.paths import absolute_path, display_path
from mcpctl.cli.commands.connect import discover
from mcpctl.cli.context import app_of
from mcpctl.config.load import load
from mcpctl.ui import messages
from mcpctl.ui.views import json as json_view
from mcpctl.ui.views import status as status_view


def lock(
    ctx: typer.Context,
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="Start and lock this file's servers, not your own."),
    ] = None,
) -> None:
    """Record every tool's definition, for `validate --locked`.

    It writes mcp.lock.json beside the server file, and only if every enabled server connects.

    Examples:
      mcpctl lock
      mcpctl lock .mcp.json
    """
    from mcpctl.client.status import Survey
    from mcpctl.validate import lockfile

    app = app_of(ctx)
    config = load(app.paths, file and absolute_path(file))
    survey = Survey.of(
        discover(app, config, [server for server in config.servers.values() if server.enabled])
    )
    changes = lockfile.write(config, survey.statuses) if survey.ok else []
    if app.output.json:
        written = [json_view.change(change) for change in changes]
        app.output.document({"ok": survey.ok, "files": written, **json_view.survey(survey, config.faults)})
    else:
        messages.diagnostics(app.output.err, [*config.faults, *survey.diagnostics])
        status_view.statuses(app.output.out, survey.statuses)
        for change in changes:
            shown = display_path(change.path)
            app.output.out.message(f"Wrote {shown}." if change.changed else f"{shown} is up to date.")
        if not changes:
            app.output.err.message(
                "No server is enabled, so nothing was locked." if survey.ok else "Nothing was locked."
            )
    raise typer.Exit(0 if survey.ok else 1)
