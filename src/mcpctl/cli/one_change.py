"""Making a command's writes one change: all of them stand, or none."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import dropwhile, takewhile

from mcpctl import masking
from mcpctl.base import journal, paths
from mcpctl.cli.command_table import COMMANDS
from mcpctl.cli.context import App
from mcpctl.errors import Code, Diagnostic, McpctlError, OutputError

_MAX_WORDS = 5
# They take no value, so a name may follow them.
_SWITCHES = ("--user", "--project", "--force", "--yes", "-y", "--json")


@contextmanager
def of(app: App) -> Iterator[None]:
    def new_recorder() -> journal.Recorder:
        from mcpctl.services.history.recording import Recorder

        return Recorder(app.paths, _label(app.arguments))

    _recover(app)
    journal.new_recorder = new_recorder
    try:
        yield
    except OutputError:
        journal.commit()
        raise
    except BaseException as error:
        has_written, is_rolled_back = journal.is_open(), journal.roll_back()
        if has_written and is_rolled_back and not isinstance(error, McpctlError):
            from mcpctl.ui import messages

            message = "the command was cut short, so what it had written was taken back"
            messages.diagnostics(
                app.output.err, [Diagnostic("warning", Code.ROLLED_BACK, message, "run it again")]
            )
        elif isinstance(error, McpctlError) and not is_rolled_back:
            error.hint = "\n".join(filter(None, [error.hint, "the next command takes back what was written"]))
        elif (
            isinstance(error, McpctlError)
            and error.code in (Code.WRITE_FAILED, Code.EDIT_FAILED)
            and journal.nothing_changed
        ):
            error.hint = "; ".join(filter(None, ["nothing was changed", error.hint]))
        raise
    journal.commit()


def _recover(app: App) -> None:
    with suppress(OSError):
        if os.listdir(journal.unfinished_folder(paths.state_folder(paths.home()))):
            from mcpctl.services.history import undo
            from mcpctl.ui import messages

            messages.diagnostics(app.output.err, undo.recover(paths.Paths.find()))


def _label(arguments: Sequence[str]) -> str:
    """The command and the names after it. Options and values are left out, as they may hold a secret."""
    words = dropwhile(
        lambda word: word not in COMMANDS, (each for each in arguments if each not in _SWITCHES)
    )
    names = takewhile(
        lambda word: re.fullmatch(r"[\w.@][\w.@/-]{0,80}", word) and not masking.find(word), words
    )
    return " ".join(list(names)[:_MAX_WORDS])
