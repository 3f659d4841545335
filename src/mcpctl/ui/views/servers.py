"""Views of servers as they are configured."""

import os
import re
from collections.abc import Mapping, Sequence

from mcpctl.base import text
from mcpctl.base.paths import display_path
from mcpctl.config.model import Config, Server
from mcpctl.config.transport_settings import Stdio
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
    header = ["NAME", "STATE", "TRANSPORT", "SCOPE", "AUTH", "TARGET"]
    if stream.columns:
        _keep_packages(header, rows, summaries, stream.columns)
    stream.table(rows, header=header)


def _keep_packages(
    header: list[str], rows: list[list[Span]], summaries: Sequence[Summary], columns: int
) -> None:
    """The package tells servers apart, so the words before it go first, and then the columns that say least."""

    def cells(title: str) -> set[str]:
        return {cell if isinstance(cell := row[header.index(title)], str) else cell.text for row in rows}

    def room() -> int:
        return columns - sum(max(map(text.width, [title, *cells(title)])) + 2 for title in header[:-1])

    words = [_telling_word(each) for each in summaries]
    needed = max(map(text.width, words), default=0) + len("… …")
    for title in ("SCOPE", "AUTH", "TRANSPORT"):
        if room() < needed and (title == "TRANSPORT" or cells(title) in ({"user"}, {"-"})):
            index = header.index(title)
            del header[index]
            for row in rows:
                del row[index]
    width = room()
    for row, each, word in zip(rows, summaries, words, strict=True):
        start = each.target.find(word)
        if word and text.width(each.target) > width <= text.width(each.target[: start + len(word)]):
            skipped = word.rfind("/") if text.width(word) + len("… …") > width else -1
            row[-1] = f"…{each.target[start + skipped :]}" if skipped > 0 else f"… {each.target[start:]}"


def _telling_word(summary: Summary) -> str:
    """The package, image or program that a local server runs."""
    from mcpctl.config.launch import packages

    stdio = summary.server.transport
    if not isinstance(stdio, Stdio):
        return ""
    if package := packages.launched_by(stdio):
        word = stdio.args[package.position]
    elif stdio.program in ("docker", "podman"):
        word = next(
            (each for each in stdio.args if re.fullmatch(r"\w[\w.:-]*(?<!:)/[\w./-]+([:@][\w.:-]+)?", each)),
            "",
        )
    else:
        word = os.path.basename(stdio.command) if os.path.dirname(stdio.command) else ""
    # A secret in it is masked in the target.
    return word if word in summary.target else ""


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
