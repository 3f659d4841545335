"""Views of servers as they are configured."""

from collections.abc import Container, Sequence

from mcpctl.base import text
from mcpctl.config.model import Server
from mcpctl.services.describe_servers import Summary
from mcpctl.ui.messages import position
from mcpctl.ui.output import Span, Stream, Styled


def _state(server: Server) -> Styled:
    if server.problem:
        return Styled("invalid", "bad")
    if not server.enabled:
        return Styled("disabled", "dim")
    return Styled("required" if server.required else "enabled", "good")


def server_list(stream: Stream, summaries: Sequence[Summary], running: Container[str] = ()) -> None:
    rows: list[list[Span]] = [
        [
            Styled(each.server.name, "name"),
            Styled("running", "good") if each.server.name in running else _state(each.server),
            each.server.transport_name,
            each.server.origin.scope,
            each.auth or "-",
            each.target,
        ]
        for each in summaries
    ]
    stream.table(rows, header=["NAME", "STATE", "TRANSPORT", "SCOPE", "AUTH", "TARGET"])


def server_details(stream: Stream, summary: Summary) -> None:
    server = summary.server
    facts: dict[str, Span] = {
        "state": _state(server),
        "transport": server.transport_name,
        "target": summary.target,
        "auth": summary.auth or "",
        "secrets": ", ".join(
            [
                *(f"{name} (stored)" for name in server.stored.records),
                *(f"{name} ({error.code})" for name, error in server.stored.refusals.items()),
            ]
        ),
        "timeouts": str(server.timeouts),
        "source": position(server.origin.locate()),
    }
    stream.line(Styled(server.name, "name"))
    for label, value in facts.items():
        if value:
            stream.line(Styled(f"  {label:<11}", "dim"), value)
    stream.line()
    for line in text.to_json(summary.entry).splitlines():
        stream.line(line)
