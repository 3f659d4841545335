"""`call`, `read`, `prompt`, `resources`, `prompts` and `policy`."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from mcpctl.base import hints, redact
from mcpctl.base.text import Json
from mcpctl.cli.commands.list_servers import say_if_empty
from mcpctl.cli.context import App, app_of
from mcpctl.cli.options import AcceptDefaults, OptionalServerNames, ServerName, Yes, refuse_nan
from mcpctl.config.schema import MAX_SECONDS
from mcpctl.errors import UsageError
from mcpctl.tools import arguments, results
from mcpctl.ui import messages
from mcpctl.ui.views import catalog as catalog_view
from mcpctl.ui.views import json as json_view
from mcpctl.ui.views import result as result_view

if TYPE_CHECKING:
    from mcpctl.client.catalog import Tool
    from mcpctl.config.model import Server
    from mcpctl.services.calls import Caller, CallHandlers, Kind

T = TypeVar("T")


ToolName = Annotated[str, typer.Argument(metavar="FULL_NAME|SERVER", help="mcp_SERVER_TOOL, or a server.")]
Timeout = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS", min=0.001, max=MAX_SECONDS, callback=refuse_nan, help="Cancel it after this long."
    ),
]
OutputPath = Annotated[
    str | None,
    typer.Option("--output", "-o", metavar="PATH", help="A file or folder for images, audio and blobs."),
]


@dataclass(frozen=True)
class _CallContext:
    caller: "Caller"
    handlers: "CallHandlers"


def _run(
    app: App,
    job: Callable[[_CallContext], Awaitable[T]],
    *,
    yes: bool,
    accept_defaults: bool = False,
    needs_tools: bool = True,
    is_call: bool = True,
) -> T:
    from mcpctl.client.connection import Purpose
    from mcpctl.client.pool import Pool
    from mcpctl.policy.gate import Gate, Row
    from mcpctl.services.calls import Caller, CallHandlers
    from mcpctl.ui.progress import Bar
    from mcpctl.ui.prompts import TerminalPrompts

    # `mcpctl call` needs no confirmation unless a rule asks for one.
    preapproved = [Row.DEFAULT_ASK, Row.USER_ASK_RULE] if yes else [Row.DEFAULT_ASK]
    gate = Gate.load(app.config, app.mode, preapproved=preapproved)
    keeping = app.keeping(may_start=is_call)
    bar = Bar(app.output.err)
    prompter = TerminalPrompts(app.output.err, accept_defaults=accept_defaults, before_prompt=bar.clear)

    async def main() -> T:
        async with Pool(app.config, Purpose.CALL if needs_tools else Purpose.READ, keeping=keeping) as pool:
            try:
                return await job(
                    _CallContext(
                        Caller(pool, gate), CallHandlers(prompter.approve, prompter.elicit, bar.update)
                    )
                )
            finally:
                bar.clear()

    return app.run(main())


def _show_result(
    app: App,
    result: Json,
    parts: Callable[[Json], Iterable[results.Part]],
    destination: results.Destination | None,
    stem: str,
    *,
    exact: bool = False,
) -> None:
    output = app.output
    if output.json:
        output.out.show_secrets = True
        output.document(result)
    shown = list(parts(result)) if destination or not output.json else []
    if destination:
        shown, written = destination.save(shown, stem)
        result_view.saved(output, written)
    if not output.json:
        result_view.parts(output, shown, exact=exact)


def call(
    ctx: typer.Context,
    name: ToolName,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[TOOL] [KEY=VALUE...]", help="After a server, its tool. KEY=@FILE reads a file."
        ),
    ] = None,
    args: Annotated[
        str | None, typer.Option(metavar="JSON", help="The arguments as JSON, @FILE, or - for stdin.")
    ] = None,
    no_check: Annotated[
        bool, typer.Option("--no-check", help="Send arguments that the schema would refuse.")
    ] = False,
    output: OutputPath = None,
    timeout: Timeout = None,
    yes: Yes = False,
    accept_defaults: AcceptDefaults = False,
) -> None:
    """Call a tool.

    Values are typed by the tool's schema. Repeat a key for an array, or give it as JSON.

    Examples:
      mcpctl call mcp_git_git_status repo_path=.
      mcpctl call git git_log repo_path=. max_count=3
      mcpctl call --stdio 'uvx mcp-server-git' git_status repo_path=. --trace trace.jsonl
      echo '{"pattern": "TODO"}' | mcpctl call codewhale search --args -
    """
    app, words = app_of(ctx), words or []
    if app.has_unsaved_server and not name.startswith(f"mcp_{hints.UNSAVED}_"):
        name, words = hints.UNSAVED, [name, *words]
    tool_name = words.pop(0) if words and "=" not in words[0] and not _is_full_name(app, name) else None
    if tool_name is None and name in app.config.servers and not name.startswith("mcp_"):
        raise UsageError(f'say which tool of "{name}" to call', f"{hints.command('tools', name)} lists them")
    base, texts = arguments.from_json(args), arguments.split(words)
    redact.note_typed(base | texts)
    destination = results.Destination.of(output) if output else None

    async def job(context: _CallContext) -> "tuple[Tool, Json, Callable[[], str]]":
        tool = await context.caller.find(name, tool_name)
        given = arguments.build(tool.definition["inputSchema"], base, texts, checked=not no_check)
        stderr = await context.caller.watch_stderr(tool)
        return tool, await context.caller.call(tool, given, context.handlers, timeout), stderr

    tool, result, stderr = _run(app, job, yes=yes, accept_defaults=accept_defaults)
    called = tool.own_name
    failed = result.get("isError") is True
    if failed and not app.output.json:
        result_view.tool_error(app.output.err, called, results.of_call(result))
    else:
        _show_result(app, result, results.of_call, None if failed else destination, called)
    if failed:
        messages.stderr_lines(app.output.err, stderr(), "    ")
    _say_how_to_keep_a_browser(app, app.config.server(tool.server))
    raise typer.Exit(1 if failed else 0)


def _say_how_to_keep_a_browser(app: App, server: "Server") -> None:
    from mcpctl.client.kept import records
    from mcpctl.services import keep_servers

    if keep_servers.is_browser(server) and not records.of(app.paths, server):
        app.output.hint(
            f"The browser has closed. To keep its page between calls, run {server.command('start')}."
        )


def _is_full_name(app: App, name: str) -> bool:
    return name.startswith("mcp_") and name not in app.config.servers


def _server_and_rest(app: App, typed: Sequence[str | None], needed: str) -> "tuple[Server, list[str]]":
    """With --url or --stdio there is no server's name, so each argument has moved up by one."""
    name, *rest = [hints.UNSAVED] * app.has_unsaved_server + [word for word in typed if word is not None]
    if not rest:
        raise UsageError(f"Missing argument '{needed}'", "give it after the server's name")
    return app.config.server(name), rest


def read(
    ctx: typer.Context,
    name: ServerName,
    given_uri: Annotated[str | None, typer.Argument(metavar="URI", help="The resource.")] = None,
    output: OutputPath = None,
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
    result = _run(
        app,
        lambda context: context.caller.read(server, uri, context.handlers, timeout),
        yes=yes,
        accept_defaults=accept_defaults,
        needs_tools=False,
    )
    _show_result(
        app,
        result,
        results.of_read,
        destination,
        uri.rpartition("/")[2].partition(".")[0] or "resource",
        exact=True,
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
    redact.note_typed(given)
    result = _run(
        app,
        lambda context: context.caller.prompt(server, prompt_name, given, context.handlers, timeout),
        yes=yes,
        accept_defaults=accept_defaults,
        needs_tools=False,
    )
    _show_result(app, redact.mask_data(result), results.of_prompt, destination, prompt_name)


def _list(
    app: App, names: list[str] | None, kinds: "Sequence[Kind]", view: Callable[..., None], yes: bool
) -> None:
    from mcpctl.client.status import Survey
    from mcpctl.ui.views import status as status_view

    servers = [server for server in app.select(names) if names or server.enabled]
    listings = _run(
        app,
        lambda context: context.caller.list_resources_and_prompts(servers, kinds, context.handlers),
        yes=yes,
        is_call=False,
    )
    survey = Survey.of([each.status for each in listings])
    warnings = [*app.config.notices, *(warning for each in listings for warning in each.warnings)]
    items = {
        kind: [
            item | {"server": each.status.server.name}
            for each in listings
            for item in each.items.get(kind, ())
        ]
        for kind in kinds
    }
    failed = [status for status in survey.statuses if status.error]
    if app.output.json:
        app.output.document({**items, **json_view.survey(survey, warnings)})
    else:
        view(app.output.out, [item for listed in items.values() for item in listed])
        messages.diagnostics(app.output.err, warnings)
        status_view.statuses(app.output.err, failed)
        if servers and not any(items.values()):
            app.output.hint(f"No {kinds[0]}: {status_view.tally(survey.statuses, ())}.")
    say_if_empty(app)
    raise typer.Exit(1 if failed else 0)


def resources(ctx: typer.Context, names: OptionalServerNames = None, yes: Yes = False) -> None:
    """List the resources and resource templates of the enabled servers.

    Examples:
      mcpctl resources docs
    """
    _list(app_of(ctx), names, ["resources", "resourceTemplates"], catalog_view.resources, yes)


def prompts(ctx: typer.Context, names: OptionalServerNames = None, yes: Yes = False) -> None:
    """List the prompts of the enabled servers.

    Examples:
      mcpctl prompts docs
    """
    _list(app_of(ctx), names, ["prompts"], catalog_view.prompts, yes)


def policy(
    ctx: typer.Context,
    name: ToolName,
    tool: Annotated[str | None, typer.Argument(metavar="[TOOL]", help="After a server, its tool.")] = None,
) -> None:
    """Explain what the approval gate would decide, without starting anything.

    Examples:
      mcpctl policy mcp_git_git_commit
      mcpctl policy git git_commit --mode full-access
    """
    from mcpctl.policy.gate import Gate
    from mcpctl.services.calls import possible_subjects
    from mcpctl.ui.views import decision as decision_view

    app = app_of(ctx)
    gate = Gate.load(app.config, app.mode)
    # If two servers could own the name, report the stricter decision.
    decisions = [(gate.decide(subject), subject) for subject in possible_subjects(app.config, name, tool)]
    decision, subject = min(decisions, key=lambda pair: pair[0].row)
    if app.output.json:
        app.output.document(json_view.decision(subject, decision, gate.mode))
    else:
        decision_view.show(app.output.out, subject, decision, gate.mode)
