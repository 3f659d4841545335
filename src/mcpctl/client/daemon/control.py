"""Greeting a daemon, and stopping it. This blocks, and needs no event loop, so that `list` stays fast."""

import json
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from mcpctl.base.paths import Paths
from mcpctl.base.text import Json
from mcpctl.client.daemon import records, sameness
from mcpctl.client.daemon.records import Record
from mcpctl.config.model import Server
from mcpctl.errors import McpctlError

if TYPE_CHECKING:
    import socket

GREETING_SECONDS = 10
# A server gets 2 s to exit by itself, and 2 s more after SIGTERM.
_EXIT_SECONDS = 8
_MAX_GREETING_BYTES = 64 * 1024 * 1024


class Greeted(NamedTuple):
    socket: "socket.socket"
    response: Json


def greet(record: Record, seconds: float = GREETING_SECONDS, **request: Any) -> Greeted | None:
    """None if the daemon has gone. Raises OSError if it is there, but does not respond."""
    import socket

    if record.ended:
        return None
    address = ("127.0.0.1", record.address) if isinstance(record.address, int) else record.address
    if sys.platform == "win32":
        link = socket.socket()
    else:
        link = socket.socket(socket.AF_UNIX)
    with ExitStack() as unless_greeted:
        unless_greeted.enter_context(link)
        link.settimeout(seconds)
        with suppress(FileNotFoundError, ConnectionError, ValueError), link.makefile("rb") as reader:
            link.connect(address)
            link.sendall(json.dumps({"key": record.keys[0], **request}).encode() + b"\n")
            # The daemon says nothing more until it is asked, so the reader keeps nothing back.
            response = json.loads(reader.readline(_MAX_GREETING_BYTES))
            if isinstance(response, dict) and response.get("key") == record.keys[1]:
                unless_greeted.pop_all()
                return Greeted(link, response)
    return None


def ask(record: Record, seconds: float = GREETING_SECONDS, **request: Any) -> Json | None:
    if greeted := greet(record, seconds, **request):
        greeted.socket.close()
    return greeted.response if greeted else None


def _facts_of(record: Record) -> Json | None:
    """Empty if it is there, but does not respond."""
    try:
        return ask(record, seconds=1)
    except OSError:
        return {}


def is_running(record: Record) -> bool:
    return _facts_of(record) is not None


def is_held(facts: Json) -> bool:
    """Whether `start` or "keep_alive" keeps it running without a client."""
    return bool(facts.get("idle", True))


class Running(NamedTuple):
    # The servers that are kept for this caller or are in shared use, each with the number of its clients.
    clients: dict[str, int]
    # For each server that is kept, but not for this caller: the daemons that serve other folders.
    elsewhere: dict[str, list[Record]]


def running(paths: Paths, servers: Iterable[Server]) -> Running:
    """Under the current label."""
    own = [record for record in records.every(paths) if record.label == records.label()]
    found = Running({}, {})
    for server in servers:
        named = (record for record in own if record.server == server.name and record.id == server.id)
        alive = [(record, facts) for record in named if (facts := _facts_of(record)) is not None]
        clients = sum(facts.get("clients", 0) for _, facts in alive)
        is_here = any(sameness.is_same_server(record, paths, server) for record, _ in alive)
        if is_here or (server.shared and clients):
            found.clients[server.name] = clients
        if not is_here and (held := [record for record, facts in alive if is_held(facts)]):
            found.elsewhere[server.name] = held
    return found


def stop(record: Record, *, because: str | None = None) -> bool:
    """Returns whether it was running. With a reason, the next command that uses the server is told of it."""
    try:
        if was_running := ask(record, seconds=2, stop=True, because=because) is not None:
            wait_for_exit(record)
    except OSError:
        was_running = True
    clear_away(record)
    if because and (was_running or record.ended):
        with suppress(McpctlError):
            records.write(record._replace(ended=record.ended or because))
    return was_running


def wait_for_exit(record: Record) -> None:
    """A daemon exits after its server."""
    from mcpctl.base.processes import by_identity

    if record.processes:
        by_identity.wait_for_exit(record.processes[0], _EXIT_SECONDS)


def clear_away(record: Record) -> None:
    """Remove all that a daemon has left, which after a kill may include its server."""
    from mcpctl.base.processes import by_identity

    if record.ended:
        wait_for_exit(record)
    for identity in record.processes:
        by_identity.kill_tree(identity)
    records.delete_socket(record)
    records.delete(record)


def stop_where(
    paths: Paths, is_meant: Callable[[Record], bool], *, because: str | None = None
) -> list[Record]:
    """Under every label. Returns those that were running."""
    return [record for record in records.every(paths) if is_meant(record) and stop(record, because=because)]


def stop_servers(paths: Paths, servers: Sequence[Server], *, because: str | None = None) -> None:
    meant = {server.id for server in servers}
    stop_where(paths, lambda record: record.id in meant, because=because)
