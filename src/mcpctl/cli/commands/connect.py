"""`connect` and `tools`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from mcpctl.base.paths import lock_stamps
from mcpctl.cli.commands.list_servers import say_if_empty
from mcpctl.cli.context import App, app_of
from mcpctl.cli.options import OptionalServerNames, Tags
from mcpctl.config.model import Config, Server
from mcpctl.errors import Diagnostic, UsageError
from mcpctl.ui import messages
from mcpctl.ui.output import Stream
from mcpctl.ui.views import catalog as catalog_view
from mcpctl.ui.views import json as json_view
from mcpctl.ui.views import status as status_view

if TYPE_CHECKING:
    from mcpctl.client.catalog import Tool
    from mcpctl.client.status import ConnectResults, Status

_BEST_MATCHES_ON_A_TERMINAL = 10


def discover(
    app: App,
    config: Config,
    servers: Sequence[Server],
    *,
    uses_kept: bool = False,
    meanwhile: Callable[[], object] = lambda: None,
) -> "list[Status]":
    """Connect to the servers, with progress on a terminal. `meanwhile` runs while the local ones start."""
    if not servers:
        return []
    from mcpctl.client import head_start

    head_start.give(config, servers)

    async def job() -> "list[Status]":
        from mcpctl.client import connect_many
        from mcpctl.ui import progress

        meanwhile()
        keep_alive = app.keep_alive_options(may_start=False) if uses_kept else None
        with progress.connecting(app.output.err, [server.name for server in servers]) as on_done:
            return await connect_many.discover_all(config, servers, on_done, keep_alive)

    return app.run(job())


def _with_differences(app: App, status: "Status") -> "Status":
    """The live definitions stay, as this is where the user reviews them."""
    if not (stamps := lock_stamps(status.server.origin.path)):
        return status
    from mcpctl.services.calls import lock_guard

    lock = lock_guard.of(app.paths, status.server, stamps)
    differences = lock.differences(status, in_full=True) if lock else []
    return replace(status, warnings=(*status.warnings, *differences))


def _connect_all(
    app: App,
    names: list[str] | None,
    *,
    cached: bool = False,
    spares_lazy: bool = False,
    tags: list[str] | None = None,
) -> "tuple[ConnectResults, list[Diagnostic]]":
    """A disabled server is a failure only if it was asked for by name."""
    servers = app.select(names, tags)
    wanted = [server for server in servers if server.enabled or server.name in (names or ())]
    spared = {}
    if cached or spares_lazy:
        from mcpctl.client import targets

        known = (targets.remembered(app.config, s, intact=not cached) for s in wanted if cached or s.lazy)
        spared = {status.server.name: status for status in known if cached or status.protocol}
    rest = [server for server in wanted if server.name not in spared]
    statuses = [*spared.values(), *discover(app, app.config, rest, uses_kept=True)]
    # Only now, so that the servers start sooner.
    from mcpctl.client.status import ConnectResults, Status

    found = {status.server.name: _with_differences(app, status) for status in statuses}
    # A server's own config error is reported as its status, so do not repeat it.
    in_statuses = {server.problem for server in servers}
    chosen = {None, *(server.name for server in servers)}
    problems = [
        f for f in app.config.problems if f not in in_statuses and (not (names or tags) or f.server in chosen)
    ]
    return ConnectResults.of([found.get(server.name) or Status.idle(server) for server in servers]), problems


def connect(ctx: typer.Context, names: OptionalServerNames = None) -> None:
    """Check that servers answer, and say why if one does not.

    It starts or contacts every enabled server, and disconnects again. `tools` also lists what they
    offer, and `validate` also looks for mistakes in the file.

    Examples:
      mcpctl connect
      mcpctl connect git --verbose
    """
    app = app_of(ctx)
    results, problems = _connect_all(app, names)
    if app.output.json:
        app.output.document(json_view.connect_results(results, problems))
    else:
        messages.diagnostics(app.output.err, [*problems, *results.diagnostics])
        status_view.statuses(app.output.out, results.statuses)
    say_if_empty(app)
    raise typer.Exit(0 if results.ok else 1)


def tools(
    ctx: typer.Context,
    names: OptionalServerNames = None,
    tool: Annotated[
        str | None,
        typer.Option("--tool", metavar="TOOL", help="Show this tool in full, with a line that calls it."),
    ] = None,
    brief: Annotated[bool, typer.Option("--brief", help="One line a tool, without its parameters.")] = False,
    search: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Only matching tools, best first.")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="At most this many. A search on a terminal shows 10."),
    ] = None,
    schema: Annotated[bool, typer.Option("--schema", help="Show each definition in full.")] = False,
    cached: Annotated[
        bool, typer.Option("--cached", help="Use the last connection, and start nothing.")
    ] = False,
    tags: Tags = None,
) -> None:
    """Connect to servers, and list their tools.

    Examples:
      mcpctl tools
      mcpctl tools git --brief
      mcpctl tools git --tool git_log
      mcpctl tools --stdio 'uvx mcp-server-git' --schema
      mcpctl tools --search "create branch" --cached
    """
    from mcpctl.services.calls import find_tools

    app = app_of(ctx)
    output = app.output
    if (brief and (schema or tool)) or (tool and search is not None):
        raise UsageError("--tool goes with neither --brief nor --search, and --brief not with --schema")
    find_tools.refuse_tool_as_server(app.config, [] if app.has_unsaved_server else names or [])
    results, problems = _connect_all(app, names, cached=cached, spares_lazy=search is not None, tags=tags)
    found = list(results.catalog.tools.values())
    if search is not None:
        found = find_tools.search(found, search)
        if output.out.is_terminal and not output.json:
            limit = limit or _BEST_MATCHES_ON_A_TERMINAL
    elif tool is not None:
        found = find_tools.named(results, tool)
    listed = found[:limit]
    if output.json:
        output.document(
            {
                "tools": [(catalog_view.brief_json if brief else json_view.tool)(tool) for tool in listed],
                "total_tools": len(found),
                **json_view.connect_results(results, problems),
            }
        )
    else:
        with output.out.buffered(), output.out.showing_data():
            _show(output.out, listed, one=tool is not None, brief=brief, schema=schema)
        if len(listed) < len(found) and output.out.is_terminal:
            output.hint(f"{len(found) - len(listed):,} more; --limit {len(found)} shows them all.")
        messages.diagnostics(output.err, [*problems, *results.diagnostics])
        shown = [status for status in results.statuses if status.error or status.tools or status.note]
        if tool is not None or search is not None:
            shown = [status for status in shown if status.error]
        if listed and shown and output.out.is_terminal:
            output.err.line()
        status_view.statuses(output.err, shown)
        if results.statuses and not listed:
            output.hint(
                f"No {'matching ' if search else ''}tools: {status_view.tally(results.statuses, ())}."
            )
    asked = sum(status.state == "connected" and not status.server.lazy for status in results.statuses)
    if search is not None and asked > 1:
        output.hint("With --cached, a search answers from the cache and starts no server.")
    say_if_empty(app)
    raise typer.Exit(0 if results.ok else 1)


def _show(stream: Stream, listed: "list[Tool]", *, one: bool, brief: bool, schema: bool) -> None:
    if brief:
        catalog_view.brief(stream, listed)
    elif one and not schema:
        from mcpctl.ui.views import tool as tool_view

        tool_view.each(stream, listed)
    else:
        catalog_view.tools(stream, listed, in_full=schema)
