"""One connection, from a configured server to its list of tools, under one deadline."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import lru_cache, partial

from mcpctl.client import cache, catalog, protocol, sdk
from mcpctl.client.auth.credentials import Endpoint
from mcpctl.client.probe import Probe, open_probe
from mcpctl.client.protocol import ConnectAttempt, Peer
from mcpctl.client.status import Status
from mcpctl.client.targets import fingerprint, resolve
from mcpctl.config.launch import Launch
from mcpctl.config.model import Config, Server, Stdio
from mcpctl.errors import Diagnostic, McpctlError, causes, find_cause

log = logging.getLogger(__name__)

# How long a server gets to exit by itself once its stdin is closed. After a listing it has nothing to save.
GRACE_AFTER_LISTING = 0.05
GRACE_AFTER_CALLS = 2.0


@dataclass
class Connection:
    peer: Peer
    status: Status
    trace: ConnectAttempt


@lru_cache(maxsize=1)
def _sdk_loading(loop: asyncio.AbstractEventLoop) -> "asyncio.Future[None]":
    """In a thread, so that local servers can start and be listed in the meantime."""
    return loop.run_in_executor(None, sdk.load)


def _open(
    config: Config,
    server: Server,
    target: Launch | Endpoint,
    trace: ConnectAttempt,
    *,
    for_calls: bool,
    anonymous: bool,
) -> AbstractAsyncContextManager[Peer]:
    if isinstance(target, Endpoint):
        from mcpctl.client.remote import open_remote

        return open_remote(config, server, target, trace, anonymous=anonymous)
    if for_calls:
        start_loading = partial(_sdk_loading, asyncio.get_running_loop())
        return open_probe(server.name, target, trace, grace=GRACE_AFTER_CALLS, meanwhile=start_loading)
    return open_probe(server.name, target, trace, grace=GRACE_AFTER_LISTING)


@asynccontextmanager
async def connect(
    config: Config, server: Server, *, for_calls: bool = False, anonymous: bool = False
) -> AsyncIterator[Connection]:
    """Raises McpctlError, whatever went wrong. `anonymous` leaves any login out."""
    target, loop = resolve(config, server), asyncio.get_running_loop()
    if isinstance(target, Endpoint):
        await asyncio.shield(_sdk_loading(loop))
    key = fingerprint(server, target)
    known = cache.read(config.paths, server)
    ignored_at = (
        known.ignored_discover_at if known and known.fingerprint == key and known.ignores_discover else None
    )
    trace = ConnectAttempt(server.transport_name, ignores_discover=ignored_at is not None)
    started = time.monotonic()
    deadline = asyncio.timeout(server.timeouts.connect)
    try:
        async with deadline, AsyncExitStack() as stack:
            opening = _open(config, server, target, trace, for_calls=for_calls, anonymous=anonymous)
            peer = await stack.enter_async_context(opening)
            trace.waiting_for = "the list of tools"
            tools, warnings = await catalog.list_tools(peer, server.name)
            deadline.reschedule(None)
            trace.waiting_for = "answering"
            version, seconds = peer.handshake.protocol, time.monotonic() - started
            since = (ignored_at or time.time()) if trace.ignores_discover else None
            entry = cache.Entry(key, version, trace.transport, since, [tool.definition for tool in tools])
            if entry != known and not anonymous:
                cache.write(config.paths, server, entry)
            found = (*_stray_stdout(server, trace), *warnings)
            status = Status(
                server, "connected", trace.transport, version, tuple(tools), None, found, seconds, trace.note
            )
            if for_calls and isinstance(peer, Probe):
                await asyncio.shield(_sdk_loading(loop))
                from mcpctl.client.session import take_over

                peer = await stack.enter_async_context(take_over(server.name, peer.channel, peer.handshake))
            yield Connection(peer, status, trace)
    except Exception as error:
        raise explain(_timeout(server, trace) if deadline.expired() else error, trace) from error


def _stray_stdout(server: Server, trace: ConnectAttempt) -> list[Diagnostic]:
    if not (text := trace.stray_stdout()):
        return []
    message = f'server "{server.name}" writes text to stdout: {text}'
    hint = "stricter clients fail on this; the server should log to stderr"
    return [Diagnostic("warning", "stdout-noise", message, hint, server.name)]


def _timeout(server: Server, trace: ConnectAttempt) -> McpctlError:
    message = f"no answer within {server.timeouts.connect:g} s, waiting for {trace.waiting_for}"
    hint = 'if it is only slow, raise its "connect_timeout"'
    if isinstance(server.transport, Stdio):
        hint += "; otherwise check that it serves MCP on stdio and is not waiting for input"
    return trace.first_error or McpctlError("timeout", message, hint)


def explain(error: Exception, trace: ConnectAttempt) -> McpctlError:
    """The failure inside whatever wraps it, with what the server wrote before it."""
    own = find_cause(error, McpctlError)
    if own is None:
        leaf = next(cause for cause in causes(error) if not isinstance(cause, BaseExceptionGroup))
        own = protocol.protocol_error(
            f"the connection failed with {type(leaf).__name__}: {protocol.excerpt(leaf)}"
        )
    if own.stderr is None and own.code in ("exited", "timeout", "server-error", "protocol-error"):
        own.stderr = trace.stderr()
        if (
            own.code in ("exited", "timeout")
            and trace.waiting_for != "answering"
            and (stray := trace.stray_stdout())
        ):
            own.message += f"; its stdout said: {stray}"
    return own
