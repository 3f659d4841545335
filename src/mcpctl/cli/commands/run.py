"""`run`."""

import re
from typing import Annotated, Any

import typer

from mcpctl import masking
from mcpctl.base import text
from mcpctl.cli.context import app_of
from mcpctl.cli.options import AcceptDefaults, Allow, Yes
from mcpctl.errors import Code, McpctlError
from mcpctl.tools import arguments
from mcpctl.ui import messages
from mcpctl.ui.output import Stream
from mcpctl.ui.views import result as result_view


def run(
    ctx: typer.Context,
    file: Annotated[str, typer.Argument(metavar="FILE|-", help="The program, or - for stdin.")],
    allow: Allow = None,
    yes: Yes = False,
    accept_defaults: AcceptDefaults = False,
) -> None:
    """Run a JavaScript program that calls tools.

    It prints what the program returns. Each of its calls is approved separately.

    Examples:
      mcpctl run report.js --allow 'mcp_git_*'
      echo 'return tools.call("search", {pattern: "TODO"})' | mcpctl run -
    """
    from mcpctl.gateway.dispatch import ToolDispatcher
    from mcpctl.policy.gate import Row
    from mcpctl.services.calls.gated_calls import CallHandlers
    from mcpctl.services.calls.live_catalog import LiveCatalog
    from mcpctl.ui.prompts.call_prompts import TerminalPrompts

    app = app_of(ctx)
    output, code = app.output, arguments.read(file, "name a JavaScript file, or - for stdin")
    prompter = TerminalPrompts(output.err, accept_defaults=accept_defaults)
    failures: list[McpctlError] = []

    async def main() -> dict[str, Any]:
        async with LiveCatalog(
            app.config,
            app.mode,
            allowed=allow or (),
            preapproved=[Row.USER_ASK_RULE] if yes else [],
            keep_alive=app.keep_alive_options(may_start=True),
        ) as live_catalog:
            return await ToolDispatcher(live_catalog).run_program(
                code,
                CallHandlers(prompter.approve, prompter.elicit),
                whole_return=not output.json,
                on_failure=failures.append,
            )

    result = app.run(main())
    body = result["body"]
    if output.json:
        output.out.show_secrets = True
        output.document(result)
    else:
        for line in "\n".join(result["log"]).splitlines():
            output.hint(line)
        if not result["success"]:
            _say_why(output.err, body["error"], failures)
        elif (value := body["return"]) is not None:
            result_view.parts(output, [value if isinstance(value, str) else text.to_json(value)])
    raise typer.Exit(0 if result["success"] else 1)


def _say_why(stream: Stream, thrown: str, failures: list[McpctlError]) -> None:
    """A call's error that the program did not catch is shown as `call` shows it, with its hint below."""
    # JavaScript starts the text of a plain Error with "Error: ", and a tool's own text may too.
    reason = re.sub(r"^(error: *)+", "", thrown, flags=re.IGNORECASE)
    if cause := next((each for each in failures if masking.mask(each.describe()) == reason), None):
        messages.error(stream, cause)
        reason = "a call failed"
    messages.error(stream, McpctlError(Code.PROGRAM_FAILED, f"the program stopped: {reason}"))
