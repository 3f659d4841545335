"""`call`, and `policy`, which explains whether a call would run."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from mcpctl import masking
from mcpctl.base import hints
from mcpctl.base.text import Json
from mcpctl.cli.context import App, app_of
from mcpctl.cli.options import AcceptDefaults, Yes
from mcpctl.cli.requests import CallContext, MaxBytes, OutputPath, Timeout, limit_of, run_request, show_result
from mcpctl.errors import UsageError
from mcpctl.tools import arguments, names, results
from mcpctl.ui import messages
from mcpctl.ui.views import json as json_view

if TYPE_CHECKING:
    from mcpctl.client.catalog import Tool
    from mcpctl.config.model import Server

ToolName = Annotated[
    str, typer.Argument(metavar="FULL_NAME|SERVER", help="mcp_SERVER_TOOL, SERVER.TOOL, or a server.")
]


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
    max_bytes: MaxBytes = None,
    timeout: Timeout = None,
    yes: Yes = False,
    accept_defaults: AcceptDefaults = False,
) -> None:
    """Call a tool.

    Values are typed by the tool's schema. Repeat a key for an array, or give it as JSON.

    Examples:
      mcpctl call mcp_git_git_status repo_path=.
      mcpctl call git git_log repo_path=. max_count=3
      mcpctl call git.git_log repo_path=. --max-bytes 4000
      mcpctl call --stdio 'uvx mcp-server-git' git_status repo_path=. --trace -
      echo '{"repo_path": "."}' | mcpctl call git git_status --args -
    """
    app, words = app_of(ctx), words or []
    if app.has_unsaved_server and not name.startswith(f"mcp_{hints.UNSAVED}_"):
        name, words = hints.UNSAVED, [name, *words]
    meanings = names.other_meanings(app.config.servers, name)
    names_a_tool = meanings or _is_full_name(app, name)
    tool_name = words.pop(0) if words and "=" not in words[0] and not names_a_tool else None
    if tool_name is None and name in app.config.servers and not name.startswith("mcp_"):
        raise UsageError(f'say which tool of "{name}" to call', f"{hints.command('tools', name)} lists them")
    base, texts = arguments.from_json(args), arguments.split(words)
    masking.note_typed(base | texts)
    destination = results.Destination.of(output) if output else None
    limit = limit_of(app, max_bytes)

    async def job(context: CallContext) -> "tuple[Tool, Json, Callable[[], str]]":
        if meanings:
            from mcpctl.services.calls import spellings

            tool = await spellings.find(context.caller, name, meanings)
        else:
            tool = await context.caller.find(name, tool_name)
        given = arguments.build(tool.definition["inputSchema"], base, texts, checked=not no_check)
        stderr = await context.caller.watch_stderr(tool)
        return tool, await context.caller.call(tool, given, context.handlers, timeout), stderr

    first = meanings[0] if len(meanings) == 1 else None if meanings else (name, tool_name)
    tool, result, stderr = run_request(app, job, yes=yes, accept_defaults=accept_defaults, tool=first)
    failed = result.get("isError") is True
    show_result(app, result, results.of_call, destination, tool.own_name, failed=failed, limit=limit)
    if failed:
        from mcpctl.base import processes

        # A server may log the reason after it has answered.
        processes.finish()
        messages.stderr_lines(app.output.err, stderr(), "    ")
    _say_how_to_keep_a_browser(app, app.config.server(tool.server))
    raise typer.Exit(1 if failed else 0)


def _say_how_to_keep_a_browser(app: App, server: "Server") -> None:
    from mcpctl.client.daemon import sameness
    from mcpctl.services.calls import keep_servers

    if keep_servers.is_browser(server) and not sameness.daemons_for(app.paths, server):
        app.output.hint(
            f"The browser has closed. To keep its page between calls, run {server.command('start')}."
        )


def _is_full_name(app: App, name: str) -> bool:
    return name.startswith("mcp_") and name not in app.config.servers


def policy(
    ctx: typer.Context,
    name: ToolName,
    tool: Annotated[str | None, typer.Argument(metavar="[TOOL]", help="After a server, its tool.")] = None,
) -> None:
    """Explain whether a call would run, ask first or be refused.

    It starts nothing.

    Examples:
      mcpctl policy mcp_git_git_commit
      mcpctl policy git git_commit --mode full-access
    """
    from mcpctl.policy.gate import Gate
    from mcpctl.services.calls.owners import possible_subjects
    from mcpctl.ui.views import decision as decision_view

    app = app_of(ctx)
    gate = Gate.load(app.config, app.mode)
    if tool is None and (meanings := names.other_meanings(app.config.servers, name)):
        from mcpctl.services.calls import spellings

        name, tool = spellings.from_cache(app.config, name, meanings)
    # If two servers could own the name, report the stricter decision.
    decisions = [(gate.decide(subject), subject) for subject in possible_subjects(app.config, name, tool)]
    decision, subject = min(decisions, key=lambda pair: pair[0].row)
    if app.output.json:
        app.output.document(json_view.decision(subject, decision, gate.mode))
    else:
        decision_view.show(app.output.out, subject, decision, gate.mode)
