"""The text report of `validate`."""

from dataclasses import replace
from typing import TYPE_CHECKING

from mcpctl.base import text
from mcpctl.base.paths import display_path
from mcpctl.ui import messages
from mcpctl.ui.output import Stream, Styled
from mcpctl.ui.views.status import statuses, tally

if TYPE_CHECKING:
    from mcpctl.validate.report import Report


def fixes(stream: Stream, result: "Report") -> None:
    if result.options.fix:
        for path in result.foreign:
            stream.message(f"{display_path(path)} is another client's file, which --fix leaves alone.")
    for change in result.fixes:
        messages.diff(stream, messages.diff_lines(change))
        file = display_path(change.path)
        backup = change.backup and display_path(change.backup)
        stream.message(
            f"Fixed {file}; the old file is at {backup}." if backup else f"{file} was not changed (dry run)."
        )
        stream.line()


def report(stream: Stream, result: "Report", *, is_named: bool = False) -> None:
    """A file that is named may be meant for another machine, which may have Codewhale."""
    found = len(result.diagnostics)
    if not (is_named or result.options.strict or result.options.is_for_codewhale):
        result = replace(result, diagnostics=messages.of_use_here(result.diagnostics))
    messages.diagnostics(stream, result.diagnostics, in_full=True)
    started = [status for status in result.statuses if status.error or status.state == "connected"]
    if result.diagnostics:
        stream.line()
    statuses(stream, started)
    if started:
        stream.line()
    checked = ", ".join(map(display_path, result.files))
    prefix = f"{checked}: " if checked and not started else ""
    stream.message(prefix, Styled(summary(result), "good" if result.ok else "bad"))
    if more := found - len(result.diagnostics):
        stream.message(Styled(f"--strict shows {text.count(more, 'more warning')}.", "dim"))


def summary(result: "Report") -> str:
    """A run that connected to nothing counts the servers it checked, as "not started" would read as an error."""
    if not result.statuses or any(status.error or status.state == "connected" for status in result.statuses):
        return tally(result.statuses, result.diagnostics)
    found = tally((), result.diagnostics) if result.diagnostics else "no problems found"
    return f"{text.count(len(result.statuses), 'server')} checked, {found}"
