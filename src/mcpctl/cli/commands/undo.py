"""`undo`."""

from typing import Annotated

import typer

from mcpctl.cli.context import app_of
from mcpctl.cli.options import DryRun
from mcpctl.errors import UsageError


def undo(
    ctx: typer.Context,
    list_steps: Annotated[bool, typer.Option("--list", help="Show the commands that can be undone.")] = False,
    dry_run: DryRun = False,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Do not ask before writing a key into a file.")
    ] = False,
) -> None:
    """Take back the last command that wrote.

    That covers every file that it wrote. Edits that others have made since stay. Run it again to go further back.

    Examples:
      mcpctl disable git
      mcpctl undo --list
      mcpctl undo --dry-run
      mcpctl undo
    """
    from mcpctl.services.calls import keep_servers
    from mcpctl.services.history import undo as undoing
    from mcpctl.ui.prompts import confirm
    from mcpctl.ui.views import history as history_view

    app = app_of(ctx)
    output = app.output
    if list_steps:
        if dry_run or yes:
            raise UsageError("--list changes nothing, so it takes neither --dry-run nor --yes")
        return history_view.steps(output, undoing.listing(app.paths))
    step = undoing.last_step(app.paths)
    outcome = undoing.preview(app.paths, step)
    if not dry_run:
        if outcome.keys_written and not yes:
            history_view.keys_written(output.err, outcome)
            confirm.require_yes(output, f"Undo `mcpctl {step.command}`?", "to write those keys, pass --yes")
        outcome = undoing.carry_out(app.paths, step)
        keep_servers.stop_dropped(app.paths, outcome.files)
    return history_view.undone(output, step, outcome, dry_run=dry_run)
