"""`resources`, `read`, `prompts` and `prompt`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from mcpctl import masking
from mcpctl.base import hints
from mcpctl.cli.commands.list_servers import say_if_empty
from mcpctl.cli.context import App, app_of
from mcpctl.cli.options import AcceptDefaults, OptionalServerNames, ServerName, Yes
from mcpctl.cli.requests import MaxBytes, OutputPath, Timeout, limit_of, run_request, show_result
from mcpctl.errors import UsageError
from mcpctl.tools import arguments, results
from mcpctl.ui import messages
from mcpctl.ui.views import catalog as catalog_view
from mcpctl.ui.views import json as json_view

if TYPE_CHECKING:
    from mcpctl.config.model import Server
    from mcpctl.services.calls.gated_calls import Kind


def _server_and_rest(app: App, typed: Sequence[str | None], needed: str) -> "tuple[Server, list[str]]":
    """With --url or --stdio there is no server's name, so each argument has moved up by one."""
    words = [word for word in typed if word is not None]
    name, *rest = [hints.UNSAVED, *words] if app.has_unsaved_server else words
    if not rest:
        raise UsageError(f"Missing argument '{needed}'", "give it after the server's name")
    return app.config.server(name), rest


def read(
    ctx: typer.Context,
    name: ServerName,
    given_uri: Annotated[str | None, typer.Argument(metavar="URI", help="The resource.")] = None,
    output: OutputPath = None,
    max_bytes: MaxBytes = None,
    timeout: Timeout = None,
    yes: Yes = False,
    accept_defaults: AcceptDefaults = False,
) -> None:
    """Print a resource.

    Examples:
      mcpctl read docs file:///guide.md
      mcpctl read docs file:///logo.png --output logo.png
    """
    app = app_of(ctx)
    server, (uri, *more) = _server_and_rest(app, [name, given_uri], "URI")
    if more:
        raise UsageError("--url and --stdio take the place of the server's name", "give only the URI")
    destination = results.Destination.of(output) if output else None
    limit = limit_of(app, max_bytes)
    result = run_request(
        app,
        lambda context: context.caller.read(server, uri, context.handlers, timeout),
        yes=yes,
        accept_defaults=accept_defaults,
        needs_tools=False,
    )
    show_result(
        app,
        result,
        results.of_read,
        destination,
        uri.rpartition("/")[2].partition(".")[0] or "resource",
        exact=True,
        limit=limit,
    )


def prompt(
    ctx: typer.Context,
    name: ServerName,
    given_prompt: Annotated[str | None, typer.Argument(metavar="PROMPT", help="The prompt's name.")] = None,
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE...]", help="Its arguments.")
    ] = None,
    output: OutputPath = None,
    timeout: Timeout = None,
    yes: Yes = False,
    accept_defaults: AcceptDefaults = False,
) -> None:
    """Print a prompt, filled in.

    Examples:
      mcpctl prompt docs review language=python code=@main.py
    """
    app = app_of(ctx)
    server, (prompt_name, *pairs) = _server_and_rest(app, [name, given_prompt, *(words or ())], "PROMPT")
    destination = results.Destination.of(output) if output else None
    given = {key: values[-1] for key, values in arguments.split(pairs).items()}
    masking.note_typed(given)
    result = run_request(
        app,
        lambda context: context.caller.prompt(server, prompt_name, given, context.handlers, timeout),
        yes=yes,
        accept_defaults=accept_defaults,
        needs_tools=False,
    )
    show_result(app, masking.mask_data(result), results.of_prompt, destination, prompt_name)


def _list(
    app: App, names: list[str] | None, kinds: "Sequence[Kind]", view: Callable[..., None], yes: bool
) -> None:
    from mcpctl.client.status import ConnectResults
    from mcpctl.ui.views import status as status_view

    servers = [server for server in app.select(names) if names or server.enabled]
    listings = run_request(
        app,
        lambda context: context.caller.list_resources_and_prompts(servers, kinds, context.handlers),
        yes=yes,
        is_call=False,
    )
    connected = ConnectResults.of([each.status for each in listings])
    warnings = [*app.config.notices, *(warning for each in listings for warning in each.warnings)]
    items = {
        kind: [
            item | {"server": each.status.server.name}
            for each in listings
            for item in each.items.get(kind, ())
        ]
        for kind in kinds
    }
    failed = [status for status in connected.statuses if status.error]
    if app.output.json:
        app.output.document({**items, **json_view.connect_results(connected, warnings)})
    else:
        view(app.output.out, [item for listed in items.values() for item in listed])
        messages.diagnostics(app.output.err, warnings)
        status_view.statuses(app.output.err, failed)
        if servers and not any(items.values()):
            app.output.hint(f"No {kinds[0]}: {status_view.tally(connected.statuses, ())}.")
    say_if_empty(app)
    raise typer.Exit(1 if failed else 0)


def resources(ctx: typer.Context, names: OptionalServerNames = None, yes: Yes = False) -> None:
    """List servers' resources and resource templates.

    Examples:
      mcpctl resources docs
    """
    _list(app_of(ctx), names, ["resources", "resourceTemplates"], catalog_view.resources, yes)


def prompts(ctx: typer.Context, names: OptionalServerNames = None, yes: Yes = False) -> None:
    """List servers' prompts.

    Examples:
      mcpctl prompts docs
    """
    _list(app_of(ctx), names, ["prompts"], catalog_view.prompts, yes)
