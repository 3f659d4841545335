"""`manage`."""

import typer

from mcpctl.base import hints, streams, terminal
from mcpctl.cli.context import app_of
from mcpctl.errors import UsageError


def manage(ctx: typer.Context) -> None:
    """Open the interactive manager.

    Examples:
      mcpctl manage
    """
    app = app_of(ctx)
    if app.output.json or not (
        streams.is_terminal(0) and app.output.out.is_terminal and app.output.err.is_terminal
    ):
        raise UsageError("the manager needs a terminal", f"in a script, use {hints.command('list')}")
    if app.options.get("trace") == "-":
        raise UsageError("a trace would be drawn over the manager's screen", "give --trace a file")
    from mcpctl.client.connection import KeepAliveOptions
    from mcpctl.services.calls.live_catalog import LiveCatalog
    from mcpctl.tui.app import Manager

    # Log lines would be drawn over the manager's screen.
    app.options.pop("verbose", None)
    app.announces_waits = False
    terminal.is_taken = True

    async def main() -> int:
        keep_alive = KeepAliveOptions(lambda warning: manager.warn(warning.message))
        async with LiveCatalog(app.config, app.mode, keep_alive=keep_alive) as live_catalog:
            manager = Manager(live_catalog)
            await manager.run_async()
        return manager.return_code or 0

    raise typer.Exit(app.run(main()))
