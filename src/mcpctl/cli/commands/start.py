"""`start` and `stop`."""

from typing import TYPE_CHECKING, Annotated

import typer

from mcpctl.base import hints, text
from mcpctl.base.text import Json
from mcpctl.cli.context import app_of
from mcpctl.cli.options import OptionalServerNames, ServerNames, refuse_nan
from mcpctl.config.schema import MAX_SECONDS
from mcpctl.errors import McpctlError, UsageError
from mcpctl.ui import messages
from mcpctl.ui.views import json as json_view

if TYPE_CHECKING:
    from mcpctl.client.daemon.starting import Started


def start(
    ctx: typer.Context,
    names: ServerNames,
    idle: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            min=0.1,
            max=MAX_SECONDS,
            callback=refuse_nan,
            help="Stop after this long without use (default: 1800).",
        ),
    ] = None,
) -> None:
    """Keep servers running between commands.

    Calls are then faster, and a server keeps its state, such as a browser's page.
    MCPCTL_SESSION=LABEL gives each of several shells or agents its own.

    Examples:
      mcpctl start git --idle 600
      mcpctl call git git_status repo_path=.
      mcpctl stop git
    """
    from mcpctl.services.calls import keep_servers
    from mcpctl.ui import progress

    app = app_of(ctx)
    output, servers = app.output, app.config.select(names)

    async def job() -> "list[Started | McpctlError]":
        with progress.connecting(output.err, [server.name for server in servers]):
            return await keep_servers.start(app.config, servers, idle)

    outcomes = dict(zip((server.name for server in servers), app.run(job()), strict=True))
    if output.json:
        output.document({"servers": [_document(name, outcome) for name, outcome in outcomes.items()]})
    else:
        for name, outcome in outcomes.items():
            if isinstance(outcome, McpctlError):
                messages.error(output.err, outcome.with_prefix(name))
            else:
                output.out.message(_sentence(name, outcome))
    raise typer.Exit(1 if any(isinstance(outcome, McpctlError) for outcome in outcomes.values()) else 0)


def _document(name: str, outcome: "Started | McpctlError") -> Json:
    if isinstance(outcome, McpctlError):
        return {"name": name, "result": "failed", "running": False, "error": json_view.error(outcome)}
    facts = {key: outcome.facts[key] for key in ("pid", "idle", "tools")}
    return {
        "name": name,
        "result": outcome.result,
        "running": True,
        "error": None,
        "state_lost": outcome.lost_because,
        **facts,
    }


def _sentence(name: str, started: "Started") -> str:
    idle = started.facts["idle"]
    limit = text.count(int(idle // 60), "idle minute") if idle % 60 == 0 else f"{idle:g} idle seconds"
    opening = (
        f'"{name}" is already running'
        if started.result == "running"
        else f'{started.result.title()} "{name}"'
    )
    lost = f" Its earlier state is lost: {started.lost_because}." if started.lost_because else ""
    return f"{opening}. It ends with {hints.command('stop', name)}, or after {limit}.{lost}"


def stop(
    ctx: typer.Context,
    names: OptionalServerNames = None,
    all_servers: Annotated[bool, typer.Option("--all", help="Every kept server.")] = False,
) -> None:
    """Stop servers that are kept running.

    Examples:
      mcpctl stop git
      mcpctl stop --all
    """
    from mcpctl.services.calls import keep_servers

    app = app_of(ctx)
    if bool(names) == all_servers:
        raise UsageError("say which servers to stop", "give their names, or --all")
    stopped = keep_servers.stop(app.paths, names) if names else keep_servers.stop_all(app.paths)
    stopped_names = [record.server for record in stopped]
    lines = [
        f'Stopped "{record.server}"'
        + (f" of {record.label}" if record.label else "")
        + (f" in {record.folder}." if record.folder and stopped_names.count(record.server) > 1 else ".")
        for record in stopped
    ]
    lines += [f'"{name}" was not running.' for name in names or () if name not in stopped_names]
    app.output.result({"stopped": stopped_names}, *(lines or ["No server was running."]))
    for name in set(names or ()) - set(stopped_names):
        for file in sorted({record.file for record in keep_servers.kept_as(app.paths, name)}):
            app.output.hint(f'The "{name}" of {file} is still running.')
