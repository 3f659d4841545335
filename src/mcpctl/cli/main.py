"""The entry point, and the one place where a failure becomes a message and an exit code."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from mcpctl.base import late_imports, streams
from mcpctl.errors import Code, Interrupted, McpctlError, OutputError, UsageError

COMPLETE_COMMAND = "__complete"


def main() -> NoReturn:
    streams.prepare()
    try:
        try:
            code = _run(sys.argv[1:])
        finally:
            # The answer is out, so now wait for the servers. A command that started none has not loaded this.
            if "mcpctl.base.spawning.signals" in sys.modules:
                from mcpctl.base import processes

                processes.finish()
    except KeyboardInterrupt:
        code = 130
    except Interrupted as interruption:
        code = interruption.exit_code
    # Child processes have ended and output is flushed, so skip the interpreter's 40 ms shutdown.
    os._exit(code)


@contextmanager
def _typer_errors(arguments: list[str]) -> Iterator[None]:
    import typer

    try:
        yield
    except typer.Abort:
        raise KeyboardInterrupt from None
    except typer.TyperException as error:
        from mcpctl import masking
        from mcpctl.cli.command_table import COMMANDS

        # The parser's message quotes the unexpected argument, which may be a secret.
        message = masking.hide(error.format_message(), (s.value for s in masking.find_in_setting(arguments)))
        command = next((f"{word} " for word in arguments if word in COMMANDS), "")
        raise UsageError(message.rstrip("."), f"see `mcpctl {command}--help`") from None


def _unload_typer() -> None:
    """What is loaded next takes its memory. The modules are emptied, as the commands still refer to them."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "typer"]:
        vars(sys.modules.pop(name)).clear()
    gc.collect()


def _run(arguments: list[str]) -> int:
    # Typer needs these only for help, errors, and features that mcpctl does not use.
    late_imports.load(
        "typer",
        subprocess=(),
        shellingham=(),
        platform=(),
        shutil=["get_terminal_size"],
        difflib=["get_close_matches"],
        traceback=["FrameSummary", "StackSummary"],
        uuid=["UUID"],
    )
    from mcpctl.cli import command_table, one_change
    from mcpctl.cli.context import App

    app = App(arguments)
    try:
        if arguments[:1] == [COMPLETE_COMMAND]:
            from mcpctl.cli.completion import answer

            with _typer_errors(arguments):
                return answer(app, arguments[1:])
        with one_change.of(app):
            with _typer_errors(arguments):
                code: int = (
                    command_table.root().main(arguments, "mcpctl", standalone_mode=False, obj=app) or 0
                )
            # Typer turns Ctrl-C into this code. Half of a change must not be committed.
            if code == 130:
                raise KeyboardInterrupt
            if app.long_job:
                _unload_typer()
                app.long_job()
            return code
    except Interrupted as interruption:
        return interruption.exit_code
    except McpctlError as error:
        failure = error
    except OSError as error:
        from mcpctl.base.files import permission_hint

        message = ": ".join(map(str, filter(None, [error.strerror, error.filename])))
        failure = McpctlError(Code.OS_ERROR, message, permission_hint(error))
        if isinstance(error, FileNotFoundError) and not error.filename:
            failure = McpctlError(Code.OS_ERROR, "the current folder no longer exists", "cd to another")
    except Exception as error:
        # Python 3.11 wraps whatever is raised while a class is being defined, as during an import.
        if isinstance(error.__cause__, KeyboardInterrupt | Interrupted):
            raise error.__cause__ from None
        from mcpctl.masking import bugs

        app.show_log()
        failure = bugs.as_error(error)

    from mcpctl.ui import messages
    from mcpctl.ui.views import json as json_view

    app.output.out.show_secrets = False
    wants_json = app.output.json or (isinstance(failure, UsageError) and "--json" in arguments)
    if wants_json and not isinstance(failure, OutputError):
        with suppress(OutputError):
            app.output.document({"error": json_view.error(failure)})
            return failure.exit_code
    messages.error(app.output.err, failure)
    return failure.exit_code
