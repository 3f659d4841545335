"""Making a command's writes one change: all of them stand, or none."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile

from mcpctl import masking
from mcpctl.base import journal, paths
from mcpctl.cli.command_table import COMMANDS
from mcpctl.cli.context import App
from mcpctl.errors import Code, Diagnostic, McpctlError, OutputError

_MAX_NAMES = 4
_UNIMPORTANT = ("--yes", "-y", "--json", "--verbose", "-v")


@contextmanager
def of(app: App) -> Iterator[None]:
    def new_recorder() -> journal.Recorder:
        from mcpctl.services.history.recording import Recorder

        return Recorder(app.paths, _label(app))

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


def _label(app: App) -> str:
    """The command with its names and options. Values are left out, as they may hold a secret."""
    words = takewhile(lambda word: word != "--", app.arguments)
    shown: list[str] = []
    names_left = _MAX_NAMES
    for word in words:
        option, has_value, _ = word.partition("=")
        if option in app.takes_value:
            if app.takes_value[option] and not has_value:
                next(words, None)
            if shown and option not in (*_UNIMPORTANT, *shown):
                shown += [option, "…"] if app.takes_value[option] else [option]
        elif not shown:
            shown += [word] if word in COMMANDS else []
        elif names_left and re.fullmatch(r"[\w.@][\w.@/-]{0,80}", word) and not masking.find(word):
            shown.append(word)
            # What follows the name in `add` is the server's command line.
            names_left = 0 if shown[0] == "add" else names_left - 1
        else:
            names_left = 0
    return " ".join(shown)
