"""What mcpctl learns about a server while it connects."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from mcpctl.base.text import Json
from mcpctl.client.stderr_log import StderrLog
from mcpctl.config.launch import Launch
from mcpctl.errors import McpctlError

log = logging.getLogger(__name__)

_MAX_DEVIATIONS = 200


@dataclass
class ConnectAttempt:
    """The transport, the session and the handshake all write here. It outlives a failure, and explains it."""

    server_name: str
    transport: str
    # None once the connection is made.
    waiting_for: str | None = "the handshake"
    # How the connection came about, where that was not the plain way.
    note: str | None = None
    # The error to report if time runs out, where that says more than `waiting_for`.
    timeout_cause: McpctlError | None = None
    # Whether `server/discover` goes unanswered, or harms this server.
    avoids_discover: bool = False
    # Where the server bent the protocol and was understood anyway. `validate` reports these.
    deviations: list[str] = field(default_factory=list)
    pid: int | None = None
    launch: Launch | None = None
    stderr: StderrLog = field(default_factory=StderrLog)
    stray_stdout: Callable[[], str] = str
    # For a remote server: takes a result, and whether the token may still be replaced. Returns whether the
    # result only asked for a new token, which is now in place. Raises if it asks for a login.
    renew_token_for: Callable[[Json, bool], Awaitable[bool]] | None = None

    def tolerate(self, deviation: str) -> None:
        """`deviation` completes the sentence "The server …"."""
        if deviation not in self.deviations and len(self.deviations) < _MAX_DEVIATIONS:
            log.info("%s: the server %s", self.server_name, deviation)
            self.deviations.append(deviation)
