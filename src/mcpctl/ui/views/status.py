"""Each server's status after a connection attempt."""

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


def statuses(stream: Stream, shown: Sequence["Status"]) -> None:
    name_width = max((text.width(stream.clean(status.server.name)) for status in shown), default=0) + 2
    count_width = max((len(f"{len(status.tools):,}") for status in shown), default=0)
    indent = " " * (name_width + 4)
    # Two files may each have a server of one name.
    is_by_file, file = len({status.server.name for status in shown}) < len(shown), None
    for status in shown:
        if is_by_file and file != status.server.origin.path:
            stream.line(Styled(display_path(file := status.server.origin.path), "dim"))
        name = Styled(pad(stream.clean(status.server.name), name_width), "name")
        if error := status.error:
            code = Styled(f" [{error.code}]", "dim")
            stream.message(Styled("  ✗ ", "bad"), name, error.message, code, indent=len(indent))
            messages.server_stderr(stream, error, indent)
            for line in (error.hint or "").splitlines():
                stream.message(indent, Styled(line, "dim"), indent=len(indent))
        elif status.protocol:
            number, noun = text.count(len(status.tools), "tool").split()
            took = f"{status.seconds:.1f} s  " if status.seconds else ""
            facts = (
                f"{status.transport:<5}  {number:>{count_width}} {noun:<5}  {took}{_token_estimate(status)}"
            )
            stream.message(
                Styled("  ✓ ", "good"),
                name,
                facts,
                Styled(f"  ({status.note})" if status.note else "", "dim"),
                indent=len(indent),
            )
        else:
            stream.line(Styled("  - ", "dim"), name, Styled(status.state.replace("-", " "), "dim"))


def _token_estimate(status: "Status") -> str:
    rounded = int(float(f"{status.estimated_tokens:.2g}"))
    return f"~{rounded:,} tokens (estimate)"


def tally(all_statuses: Iterable["Status"], findings: Iterable[Diagnostic]) -> str:
    """A summary such as "2 connected, 1 failed, 3 warnings"."""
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
