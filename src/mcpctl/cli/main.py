"""The entry point, and the one place where a failure becomes a message and an exit code."""

import gc
import io
import os
import sys
from typing import NoReturn

COMPLETE_COMMAND = "__complete"


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Start-up allocates much and frees little; the default threshold would scan it again and again.
    gc.set_threshold(50_000)
    try:
        code = _run(sys.argv[1:])
    except KeyboardInterrupt:
        code = 130
    except BrokenPipeError:
        code = 1
    # Every child is gone and every write is flushed. Taking the interpreter apart would only cost 40 ms.
    os._exit(code)


def _run(arguments: list[str]) -> int:
    import typer

    from mcpctl import redact
    from mcpctl.cli import commands
    from mcpctl.cli.context import App
    from mcpctl.errors import Interrupted, McpctlError, UsageError

    app = App()
    try:
        if arguments[:1] == [COMPLETE_COMMAND]:
            from mcpctl.cli.completing import answer

            return answer(app, arguments[1:])
        return commands.root().main(arguments, "mcpctl", standalone_mode=False, obj=app) or 0
    except Interrupted as interruption:
        return interruption.exit_code
    except typer.Abort:
        return 130
    except BrokenPipeError:
        raise
    except McpctlError as error:
        failure = error
    except typer.TyperException as error:
        # The parser quotes what it could not place, which may be a secret.
        redact.remember(*(secret for found in redact.find_in_arguments(arguments) for secret in found))
        command = next((f"{word} " for word in arguments if word in commands.COMMANDS), "")
        failure = UsageError(error.format_message().rstrip("."), f"see `mcpctl {command}--help`")
    except OSError as error:
        failure = McpctlError(
            "os-error", f"{error.strerror}: {error.filename or 'the current folder or output'}"
        )
    except Exception as error:
        hint = "this is a bug in mcpctl; please report it with the output of --verbose"
        failure = McpctlError("internal-error", redact.mask_log(f"{type(error).__name__}: {error}"), hint)
        if app.options.get("verbose"):
            import traceback

            for line in redact.mask_log(traceback.format_exc()).splitlines():
                app.output.err.line(line)

    from mcpctl.ui import documents, messages

    app.output.out.show_secrets = False
    if app.output.json or (isinstance(failure, UsageError) and "--json" in arguments):
        app.output.document({"error": documents.error(failure)})
    else:
        messages.error(app.output.err, failure)
    return failure.exit_code
