"""`validate`."""

from functools import partial
from typing import Annotated

import typer

from mcpctl.cli.connecting import discover
from mcpctl.cli.context import app_of
from mcpctl.errors import UsageError
from mcpctl.ui import documents, live
from mcpctl.validate import report


def validate(
    ctx: typer.Context,
    all_servers: Annotated[bool, typer.Option("--all", help="Connect to every enabled server.")] = False,
    offline: Annotated[bool, typer.Option("--offline", help="Start nothing and contact nobody.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
) -> None:
    """Check the config, and connect to the required servers.

    Examples:
      mcpctl validate
      mcpctl validate --all --strict
    """
    app = app_of(ctx)
    if all_servers and offline:
        raise UsageError("--all connects and --offline does not", "give only one")
    start: report.Start = "all" if all_servers else "none" if offline else "required"
    result = report.validate(app.places, partial(discover, app), start=start, strict=strict)
    if app.output.json:
        app.output.document(documents.report(result))
    else:
        live.report(app.output.out, result)
        if not offline and any(status.state == "not-started" for status in result.statuses):
            app.output.hint("Only required servers were started; --all starts the others too.")
    raise typer.Exit(0 if result.ok else 1)
