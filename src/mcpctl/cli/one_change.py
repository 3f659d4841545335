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
from mcpctl.errors import Code, McpctlError, OutputError

_MAX_WORDS = 5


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
        is_rolled_back = journal.roll_back()
        if isinstance(error, McpctlError) and not is_rolled_back:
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
    words = dropwhile(lambda word: word not in COMMANDS, arguments)
    names = takewhile(
        lambda word: re.fullmatch(r"[\w.@][\w.@/-]{0,80}", word) and not masking.find(word), words
    )
    return " ".join(list(names)[:_MAX_WORDS])
