"""An open connection to a server, and its current list of tools."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import TYPE_CHECKING

from mcpctl import masking
from mcpctl.base.frozen import frozen
from mcpctl.client import catalog
from mcpctl.client.connect_attempt import ConnectAttempt
from mcpctl.client.diagnose import local_failure
from mcpctl.client.rpc.session import Session
from mcpctl.client.status import Status
from mcpctl.config.model import Server
from mcpctl.errors import Code, Diagnostic, McpctlError
from mcpctl.protocol import rpc_errors
from mcpctl.protocol.revisions import Handshake

if TYPE_CHECKING:
    from mcpctl.client.list_keeper import ListKeeper


_RELIST_PAUSE_SECONDS = 0.1
# Some servers send no headers on their GET stream until they have something to say.
_LISTEN_SECONDS = 0.25


class ConnectMode(Enum):
    # List the tools, and nothing else.
    LIST = auto()
    # Make requests that need no list of tools, such as reading a resource.
    READ = auto()
    # List the tools, and make requests. If the list is refused, only the status shows a failure.
    CALL = auto()
    # As CALL, and also hear of changes to the tools.
    FOLLOW = auto()


@frozen
class KeepAliveOptions:
    """Use a server that `start` keeps running, or that is shared, in place of a new one."""

    # Told when a kept server has ended since it was last used.
    warn: Callable[[Diagnostic], None]
    # Whether to start keeping a server that has "keep_alive".
    may_start: bool = False
    # For a proxy or a gateway. It joins only a shared server, and gets another where a command is refused.
    only_shared: bool = False


@dataclass
class Connection:
    session: Session
    handshake: Handshake
    status: Status
    # Stores a list of tools in the cache.
    remember: Callable[[Status], None]
    # Set while the server has announced a change that `status` may lack.
    tools_changed: asyncio.Event = field(default_factory=asyncio.Event)
    starting_to_listen: "asyncio.Task[None] | None" = None
    # For a lazy server.
    list_keeper: "ListKeeper | None" = None
    # The number of lists of tools that were asked for, and of the one that `status` holds.
    _lists_begun: int = 0
    _list_held: int | None = None

    @property
    def has_current_tools(self) -> bool:
        return self._list_held == self._lists_begun and not self.tools_changed.is_set()

    @property
    def breakage(self) -> McpctlError | None:
        """Why new requests need another connection."""
        failure = self.session.attempt.lost or self.session.failure
        return self.explain(failure) if failure else None

    @property
    def loss(self) -> str | None:
        """What a client is told once another connection has replaced this one."""
        is_local = self.session.attempt.transport == "stdio"
        if self.session.is_modern and not is_local:
            return None  # a remote 2026-07-28 server keeps nothing for a connection
        what = "was started again" if is_local else "has a new session"
        cause = f" ({self.breakage.message})" if self.breakage else ""
        return masking.mask(f'server "{self.status.server.name}" {what}, so its state was lost{cause}')

    async def wait_until_listening(self) -> None:
        """A call must not overtake the GET stream, on which the server may put its questions."""
        if self.starting_to_listen and not self.starting_to_listen.done():
            await asyncio.wait([self.starting_to_listen], timeout=_LISTEN_SECONDS)
        self.starting_to_listen = None

    async def list_tools(self) -> None:
        """Bring `status` and the cache up to date."""
        attempt, server = self.session.attempt, self.status.server
        self.tools_changed.clear()
        number = self._lists_begun = self._lists_begun + 1
        listed = await catalog.list_tools(self.session, self.handshake)
        self._list_held = number
        self.status = replace(
            self.status,
            state="connected",
            error=None,
            listed=tuple(listed.tools),
            left_out=listed.left_out,
            warnings=(*_stray_stdout(server, attempt), *listed.warnings),
            deviations=tuple(attempt.deviations),
        )
        self.remember(self.status)

    async def list_tools_again(self, seconds: float) -> None:
        """If this fails, the last list stays, with a warning."""
        try:
            async with asyncio.timeout(seconds):
                await self.list_tools()
        except (McpctlError, TimeoutError) as error:
            name = self.status.server.name
            message = f"{name}: its tools changed, but cannot be listed: {str(error) or 'timeout'}"
            code = error.code if isinstance(error, McpctlError) else Code.TIMEOUT
            warning = Diagnostic("warning", code, message, "the list may be out of date", name)
            self.status = replace(
                self.status, warnings=tuple(dict.fromkeys((*self.status.warnings, warning)))
            )

    async def follow_changes(self, report: Callable[[Status], None]) -> None:
        """List the tools again after each change, until cancelled. This needs `ConnectMode.FOLLOW`."""
        while await self.tools_changed.wait():
            await self.list_tools_again(self.status.server.timeouts.read)
            # A list that failed at the start is no news, and would count as another failure.
            if not self.status.error:
                report(self.status)
            # Some servers announce a change after every list.
            await asyncio.sleep(_RELIST_PAUSE_SECONDS)

    def explain(self, error: McpctlError) -> McpctlError:
        return with_server_output(error, self.status.server, self.session.attempt)


def _stray_stdout(server: Server, attempt: ConnectAttempt) -> list[Diagnostic]:
    if not (text := attempt.stray_stdout()):
        return []
    message = f'server "{server.name}" writes text to stdout: {text}'
    hint = "stricter clients fail on this; the server should log to stderr"
    return [Diagnostic("warning", Code.STDOUT_NOISE, message, hint, server.name)]


def with_server_output(error: McpctlError, server: Server, attempt: ConnectAttempt) -> McpctlError:
    """Add what a local server wrote before it failed."""
    if error.stderr is None and error.code in (
        Code.EXITED,
        Code.TIMEOUT,
        Code.SERVER_ERROR,
        Code.PROTOCOL_ERROR,
    ):
        error.stderr = attempt.stderr.excerpt()
        said = [error.said] if isinstance(error, rpc_errors.ServerError) else []
        if (
            error.code in (Code.EXITED, Code.TIMEOUT)
            and attempt.waiting_for
            and (stray := attempt.stray_stdout())
        ):
            error.message += f"; its stdout said: {stray}"
            said.append(stray)
        # mcpctl's own proxy has given its advice already.
        has_advice = isinstance(error, rpc_errors.ServerError) and rpc_errors.is_mcpctls(error)
        if attempt.launch and (attempt.waiting_for or error.code == Code.EXITED) and not has_advice:
            local_failure.add_advice(error, server, attempt.launch, [*said, *attempt.stderr.lines()])
    return error
