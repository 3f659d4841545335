"""What the commands that send a request to a server share: the gate, the prompts and the result."""

from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from mcpctl.base.frozen import frozen
from mcpctl.base.text import Json
from mcpctl.cli.context import App
from mcpctl.cli.options import refuse_nan
from mcpctl.config.schema import MAX_SECONDS
from mcpctl.tools import results
from mcpctl.ui.views import result as result_view

if TYPE_CHECKING:
    from mcpctl.services.calls.gated_calls import Caller, CallHandlers
    from mcpctl.tools.cutting import Limit

T = TypeVar("T")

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
MaxBytes = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, help="Print at most N bytes, and name a file with the whole result."),
]


@frozen
class CallContext:
    caller: "Caller"
    handlers: "CallHandlers"


def run_request(
    app: App,
    job: Callable[[CallContext], Awaitable[T]],
    *,
    yes: bool,
    accept_defaults: bool = False,
    needs_tools: bool = True,
    is_call: bool = True,
    tool: tuple[str, str | None] | None = None,
) -> T:
    """`tool` is what the job will give to `Caller.find`, so that its server can start early."""
    from mcpctl.client import head_start
    from mcpctl.policy.gate import Gate, Row
    from mcpctl.services.calls import owners

    # `mcpctl call` needs no confirmation unless a rule asks for one.
    preapproved = [Row.DEFAULT_ASK, Row.USER_ASK_RULE] if yes else [Row.DEFAULT_ASK]
    gate = Gate.load(app.config, app.mode, preapproved=preapproved)
    if tool:
        head_start.give(app.config, owners.to_start(gate, *tool))

    async def main() -> T:
        from mcpctl.client.connection import ConnectMode
        from mcpctl.client.pool import Pool
        from mcpctl.services.calls.gated_calls import Caller, CallHandlers
        from mcpctl.ui.progress import Bar
        from mcpctl.ui.prompts.call_prompts import TerminalPrompts

        keep_alive = app.keep_alive_options(may_start=is_call)
        bar = Bar(app.output.err)
        prompter = TerminalPrompts(app.output.err, accept_defaults=accept_defaults, before_prompt=bar.clear)
        async with Pool(
            app.config, ConnectMode.CALL if needs_tools else ConnectMode.READ, keep_alive=keep_alive
        ) as pool:
            try:
                return await job(
                    CallContext(
                        Caller(pool, gate), CallHandlers(prompter.approve, prompter.elicit, bar.update)
                    )
                )
            finally:
                bar.clear()

    return app.run(main())


def limit_of(app: App, max_bytes: int | None) -> "Limit | None":
    if max_bytes is None:
        return None
    from mcpctl.tools.cutting import Limit

    return Limit.of(max_bytes, app.paths.cut_results, is_json=app.output.json)


def show_result(
    app: App,
    result: Json,
    parts: Callable[[Json], Iterable[results.Part]],
    destination: results.Destination | None,
    stem: str,
    *,
    exact: bool = False,
    failed: bool = False,
    limit: "Limit | None" = None,
) -> None:
    """`stem` names the files that are saved, and the tool that `failed`."""
    output = app.output
    if limit:
        from mcpctl.ui.views import cut_result
    if output.json:
        output.out.show_secrets = True
        if not (limit and cut_result.document(output, limit, result, parts)):
            output.document(result)
    shown = list(parts(result)) if (destination and not failed) or not output.json else []
    if destination and not failed:
        shown, written = destination.save(shown, stem)
        result_view.saved(output, written)
    if not output.json and failed:
        if not (limit and cut_result.tool_error(output, limit, stem, shown)):
            result_view.tool_error(output.err, stem, shown)
    elif not output.json and limit:
        cut_result.parts(output, limit, shown, exact=exact)
    elif not output.json:
        result_view.parts(output, shown, exact=exact)
    results.remove_old(app.paths.cut_results)
