"""Views of servers as they are configured."""

from collections.abc import Mapping, Sequence

from mcpctl.base import text
from mcpctl.base.paths import display_path
from mcpctl.config.model import Config, Server
from mcpctl.errors import Code
from mcpctl.services.describe_servers import Summary
from mcpctl.ui.messages import position
from mcpctl.ui.output import Span, Stream, Styled


def _state(server: Server) -> Styled:
    if server.problem:
        return Styled("invalid", "bad")
    if server.refusal:
        return Styled("untrusted" if server.refusal.code is Code.UNTRUSTED_PROJECT else "ambiguous", "warn")
    if not server.enabled:
        return Styled("disabled", "dim")
    return Styled("required" if server.required else "enabled", "good")


def _running(clients: int) -> Styled:
    return Styled(f"running, {text.count(clients, 'client')}" if clients else "running", "good")


def server_list(stream: Stream, summaries: Sequence[Summary], running: Mapping[str, int]) -> None:
    """`running` has the number of clients of each server that runs."""
    rows: list[list[Span]] = [
        [
            Styled(each.server.name, "name"),
            _running(running[each.server.name]) if each.server.name in running else _state(each.server),
            each.server.transport_name,
            each.server.origin.scope,
            each.auth or "-",
            each.target,
        ]
        for each in summaries
    ]
    stream.table(rows, header=["NAME", "STATE", "TRANSPORT", "SCOPE", "AUTH", "TARGET"])


def sources(stream: Stream, config: Config) -> None:
    """Which file each scope is, and which servers are hidden. With only the user's file there is no doubt."""
    if any(file.scope == "project" for file in config.files):
        for file in config.files:
            stream.message(Styled(f"{file.scope}: {display_path(file.path)}", "dim"))
    if hidden := [f'"{name}"' for name, server in config.servers.items() if server.hides]:
        stream.message(
            Styled(f"The project hides your own {', '.join(hidden)}; --user chooses yours.", "dim")
        )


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
        "source": f"{position(server.origin.locate())} ({server.origin.scope})",
        "hides": f"{position(server.hides.origin.locate())} (user)" if server.hides else "",
    }
    stream.line(Styled(server.name, "name"))
    for label, value in facts.items():
        if value:
            stream.line(Styled(f"  {label:<11}", "dim"), value)
    stream.line()
    for line in text.to_json(summary.entry).splitlines():
        stream.line(line)
