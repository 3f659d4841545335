"""What mcpctl learns about a server while it connects."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Protocol

from mcpctl.base.text import Json
from mcpctl.client import trace
from mcpctl.client.diagnose.stderr_log import StderrLog
from mcpctl.config.launch.launch import Launch
from mcpctl.errors import McpctlError
from mcpctl.protocol.revisions import OWN_CLIENT_INFO, ClientInfo
from mcpctl.protocol.rpc_errors import ServerError

log = logging.getLogger(__name__)

_MAX_DEVIATIONS = 200


class DownstreamClient(Protocol):
    """Another client, on whose behalf a connection is made. It gets all that the server sends unasked."""

    @property
    def client_info(self) -> ClientInfo: ...

    async def on_request(self, request: Json) -> Json:
        """The result for a `method` and its `params`. Raises McpctlError to refuse."""

    def on_notification(self, method: str, params: Json) -> None: ...

    def on_stderr(self, line: str) -> None: ...


class FailedRequest(NamedTuple):
    method: str
    # A JSON-RPC error, or a result with "isError".
    answer: Json | ServerError
    # Whether the server sent anything else meanwhile, such as progress or a log line.
    may_have_started: bool
    is_second_try: bool


@dataclass
class ConnectAttempt:
    """The transport, the session and the handshake all write here. It outlives a failure, and explains it."""

    server_name: str
    transport: str
    downstream: DownstreamClient | None = None
    # Both are None once the connection is made.
    waiting_for: str | None = "the handshake"
    deadline: asyncio.Timeout | None = None
    # How the connection came about, where that was not the plain way.
    note: str | None = None
    # The error to report if time runs out, where that says more than `waiting_for`.
    timeout_cause: McpctlError | None = None
    # Whether `server/discover` goes unanswered, or harms this server.
    avoids_discover: bool = False
    # Where the server bent the protocol and was understood anyway. `validate` reports these.
    deviations: list[str] = field(default_factory=list)
    has_asked_for_roots: bool = False
    pid: int | None = None
    launch: Launch | None = None
    stderr: StderrLog = field(default_factory=StderrLog)
    stray_stdout: Callable[[], str] = str
    # For a remote server: renews the token if the answer asks for that, and returns whether to send the
    # request again. Raises if it asks for a login.
    renew_token_for: Callable[[FailedRequest], Awaitable[bool]] | None = None
    # Why a remote connection that has not ended is of no use for new requests.
    lost: McpctlError | None = None
    # Called when a stream of notifications is open again, as some may have been missed.
    on_gap: Callable[[], object] = lambda: None
    own_info: ClientInfo = OWN_CLIENT_INFO

    @property
    def client_info(self) -> ClientInfo:
        return self.downstream.client_info if self.downstream else self.own_info

    def new_stderr_log(self) -> StderrLog:
        stderr = StderrLog([self.downstream.on_stderr] if self.downstream else [])
        if trace.sink:
            stderr.listeners.append(partial(trace.record, self.server_name, "stderr"))
        return stderr

    def tolerate(self, deviation: str) -> None:
        """`deviation` completes the sentence "The server …"."""
        if deviation not in self.deviations and len(self.deviations) < _MAX_DEVIATIONS:
            log.info("%s: the server %s", self.server_name, deviation)
            self.deviations.append(deviation)
