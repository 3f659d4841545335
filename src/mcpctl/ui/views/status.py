"""Views of what servers answered."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from mcpctl.base import text
from mcpctl.base.paths import display_path
from mcpctl.errors import Diagnostic
from mcpctl.ui import messages
from mcpctl.ui.output import Stream, Styled, pad

if TYPE_CHECKING:
    from mcpctl.client.status import Status
    from mcpctl.validate.report import Report


def statuses(stream: Stream, shown: Sequence["Status"]) -> None:
    name_width = max((text.width(stream.clean(status.server.name)) for status in shown), default=0) + 2
    count_width = max((len(f"{len(status.tools):,}") for status in shown), default=0)
    for status in shown:
        name = Styled(pad(stream.clean(status.server.name), name_width), "name")
        if error := status.error:
            indent = " " * (name_width + 4)
            stream.line(Styled("  ✗ ", "bad"), name, error.message, Styled(f" [{error.code}]", "dim"))
            messages.server_stderr(stream, error, indent)
            if error.hint:
                stream.line(indent, Styled(error.hint, "dim"))
        elif status.protocol:
            number, noun = text.count(len(status.tools), "tool").split()
            took = f"{status.seconds:.1f} s  " if status.seconds else ""
            facts = f"{status.transport:<5}  {number:>{count_width}} {noun:<5}  {took}{_cost(status)}"
            stream.line(
                Styled("  ✓ ", "good"),
                name,
                facts,
                Styled(f"  ({status.note})" if status.note else "", "dim"),
            )
        else:
            stream.line(Styled("  - ", "dim"), name, Styled(status.state.replace("-", " "), "dim"))


def _cost(status: "Status") -> str:
    rounded = int(float(f"{status.estimated_tokens:.2g}"))
    return f"~{rounded:,} tokens (estimate)"


def fixes(stream: Stream, of: "Report") -> None:
    for path in of.foreign if of.options.fix else ():
        stream.line(f"{display_path(path)} is another client's file, which --fix leaves alone.")
    for change in of.fixes:
        messages.diff(stream, messages.diff_lines(change))
        file = display_path(change.path)
        backup = change.backup and display_path(change.backup)
        stream.line(
            f"Fixed {file}; the old file is at {backup}." if backup else f"{file} was not changed (dry run)."
        )
        stream.line()


def tally(all_statuses: Iterable["Status"], findings: Iterable[Diagnostic]) -> str:
    states = Counter[str]("failed" if status.error else status.state for status in all_statuses)
    severities = Counter(found.severity for found in findings)
    order = ("connected", "failed", "not-started", "disabled")
    parts = [f"{states[state]:,} {state.replace('-', ' ')}" for state in order if states[state]]
    parts += [
        text.count(severities[severity], severity)
        for severity in ("error", "warning")
        if severities[severity]
    ]
    return ", ".join(parts) or "no servers"


def report(stream: Stream, of: "Report") -> None:
    messages.diagnostics(stream, of.diagnostics)
    started = [status for status in of.statuses if status.error or status.state == "connected"]
    if of.diagnostics:
        stream.line()
    statuses(stream, started)
    if started:
        stream.line()
    checked = ", ".join(map(display_path, of.files))
    prefix = f"{checked}: " if checked and not started else ""
    stream.line(prefix, Styled(tally(of.statuses, of.diagnostics), "good" if of.ok else "bad"))
