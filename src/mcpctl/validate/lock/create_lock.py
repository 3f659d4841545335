"""`lock`: starting the servers, and recording them if all of them connect."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from mcpctl.base.files import Change
from mcpctl.client.status import ConnectResults, Status
from mcpctl.config.model import Config, Server, Stdio
from mcpctl.errors import Code, Diagnostic
from mcpctl.validate.lock import lockfile
from mcpctl.validate.lock.locked_definitions import needs_its_client

_MAX_NAMED_TOOLS = 5


class Outcome(NamedTuple):
    connected: ConnectResults
    diagnostics: list[Diagnostic]
    changes: list[Change]


def lock(config: Config, connect: Callable[[Config, Sequence[Server]], list[Status]]) -> Outcome:
    enabled = [server for server in config.servers.values() if server.enabled]
    started = {s.server.name: s for s in connect(config, [s for s in enabled if not needs_its_client(s)])}
    connected = ConnectResults.of(
        [started.get(server.name) or _left_to_its_client(server) for server in enabled]
    )
    if not connected.ok:
        return Outcome(connected, config.problems, [])
    again = connect(config, [status.server for status in started.values()])
    unstable = [found for second in again for found in _unstable(started[second.server.name], second)]
    return Outcome(connected, [*config.problems, *unstable], lockfile.write(config, connected.statuses))


def _left_to_its_client(server: Server) -> Status:
    note = f"locked without its tools, as its client fills in {needs_its_client(server)}"
    return replace(Status.idle(server), note=note)


def _unstable(first: Status, second: Status) -> Iterator[Diagnostic]:
    if second.state != "connected":
        return
    one, two = lockfile.hashes(first), lockfile.hashes(second)
    if not (names := sorted(name for name in one.keys() | two.keys() if one.get(name) != two.get(name))):
        return
    server = first.server
    if isinstance(server.transport, Stdio) and _in_any_order(first) == _in_any_order(second):
        advice = "only the order differs; for a Python server, fix the order of its sets and lock again"
        hint = server.advise(f"{advice}, with PYTHONHASHSEED=0 in its env", "env.PYTHONHASHSEED=0")
    else:
        hint = "turn those tools off and lock again, or check with --locked --offline, which leaves tools out"
    listed = ", ".join(names[:_MAX_NAMED_TOOLS]) + (", …" if len(names) > _MAX_NAMED_TOOLS else "")
    message = f"its tools differ between two starts, so --locked will fail: {listed}"
    yield server.finding("warning", Code.UNSTABLE_TOOLS, message, hint)


def _in_any_order(status: Status) -> dict[str, Any]:
    """A set shows as a list, or joined into a text, so this compares only the characters."""
    return {tool.own_name: sorted(json.dumps(tool.definition)) for tool in status.tools}
