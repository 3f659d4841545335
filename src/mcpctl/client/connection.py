"""One connection, from a configured server to its list of tools, under one deadline."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass

from mcpctl import credentials, files
from mcpctl.client import cache, catalog, protocol, sdk
from mcpctl.client.probe import open_probe
from mcpctl.client.protocol import Peer, Trace
from mcpctl.client.status import Status, disabled_error
from mcpctl.config import launch
from mcpctl.config.launch import Launch
from mcpctl.config.model import Config, Remote, Server, Stdio
from mcpctl.credentials import Endpoint
from mcpctl.errors import Diagnostic, McpctlError, causes

log = logging.getLogger(__name__)

# How long a server gets to exit by itself once its stdin is closed. After a listing it has nothing to save.
GRACE_AFTER_LISTING = 0.05
GRACE_AFTER_CALLS = 2.0


@dataclass(frozen=True)
class Connection:
    peer: Peer
    status: Status
    trace: Trace


def resolve(config: Config, server: Server) -> Launch | Endpoint:
    """Everything that can be known to fail without starting or contacting the server."""
    if not server.enabled:
        raise disabled_error(server)
    server.require_sound()
    if isinstance(server.transport, Stdio):
        return launch.prepare(server, server.transport, config.places.workspace)
    return credentials.endpoint(server, config.places)


def fingerprint(server: Server, target: Launch | Endpoint) -> str:
    if isinstance(target, Endpoint):
        assert isinstance(server.transport, Remote)
        oauth = [target.login and target.login.id, server.transport.oauth, server.transport.scopes]
        return files.digest(json.dumps([target.url, target.headers, server.transport_name, oauth]))
    assert isinstance(server.transport, Stdio)
    own_env = {name: target.env[name] for name in server.transport.env}
    return files.digest(json.dumps([target.argv, own_env, server.transport.cwd and str(target.cwd)]))


@asynccontextmanager
async def _open_stdio_session(name: str, target: Launch, trace: Trace) -> AsyncIterator[Peer]:
    async with open_probe(name, target, trace, grace=GRACE_AFTER_CALLS, meanwhile=sdk.load) as probe:
        from mcpctl.client.session import take_over

        async with take_over(name, probe.channel, probe.handshake) as session:
            yield session


def _open(
    config: Config,
    server: Server,
    target: Launch | Endpoint,
    trace: Trace,
    *,
    for_calls: bool,
    anonymous: bool,
) -> AbstractAsyncContextManager[Peer]:
    if isinstance(target, Endpoint):
        from mcpctl.client.remote import open_remote

        return open_remote(config, server, target, trace, anonymous=anonymous)
    if for_calls:
        return _open_stdio_session(server.name, target, trace)
    return open_probe(server.name, target, trace, grace=GRACE_AFTER_LISTING)


@asynccontextmanager
async def connect(
    config: Config, server: Server, *, for_calls: bool = False, anonymous: bool = False
) -> AsyncIterator[Connection]:
    """Raises McpctlError, whatever went wrong. `anonymous` leaves any login out."""
    target = resolve(config, server)
    if isinstance(target, Endpoint):
        # In a thread, so that local servers can start in the meantime.
        await asyncio.to_thread(sdk.load)
    key = fingerprint(server, target)
    known = cache.read(config.places, server)
    remembered = known if known and known.fingerprint == key and known.ignores_discover else None
    trace = Trace(server.transport_name, ignores_discover=remembered is not None)
    started = time.monotonic()
    deadline = asyncio.timeout(server.timeouts.connect)
    try:
        async with (
            deadline,
            _open(config, server, target, trace, for_calls=for_calls, anonymous=anonymous) as peer,
        ):
            trace.waiting_for = "the list of tools"
            tools, warnings = await catalog.list_tools(peer, server.name)
            deadline.reschedule(None)
            trace.waiting_for = "answering"
            version, seconds = peer.handshake.protocol, time.monotonic() - started
            found = (*_stray_stdout(server, trace), *trace.warnings, *warnings)
            since = (
                (remembered.ignored_discover_at if remembered else time.time())
                if trace.ignores_discover
                else None
            )
            entry = cache.Entry(key, version, trace.transport, since, [tool.definition for tool in tools])
            if entry != known and not anonymous:
                cache.write(config.places, server, entry)
            status = Status(
                server, "connected", trace.transport, version, tuple(tools), None, found, seconds, trace.note
            )
            yield Connection(peer, status, trace)
    except Exception as error:
        raise explain(_timeout(server, trace) if deadline.expired() else error, trace) from error


def _stray_stdout(server: Server, trace: Trace) -> list[Diagnostic]:
    if not (text := trace.stray_stdout()):
        return []
    message = f'server "{server.name}" writes text to stdout: {text}'
    hint = "stricter clients fail on this; the server should log to stderr"
    return [Diagnostic("warning", "stdout-noise", message, hint, server.name)]


def _timeout(server: Server, trace: Trace) -> McpctlError:
    message = f"no answer within {server.timeouts.connect:g} s, waiting for {trace.waiting_for}"
    hint = 'if it is only slow, raise its "connect_timeout"'
    if isinstance(server.transport, Stdio):
        hint += "; otherwise check that it serves MCP on stdio and is not waiting for input"
    return trace.first_error or McpctlError("timeout", message, hint)


def explain(error: Exception, trace: Trace) -> McpctlError:
    """The failure inside whatever wraps it, with what the server wrote before it."""
    own = next((cause for cause in causes(error) if isinstance(cause, McpctlError)), None)
    if own is None:
        leaf = next(cause for cause in causes(error) if not isinstance(cause, BaseExceptionGroup))
        own = protocol.protocol_error(
            f"the connection failed with {type(leaf).__name__}: {protocol.excerpt(leaf)}"
        )
    if own.stderr is None and own.code in ("exited", "timeout", "server-error", "protocol-error"):
        own.stderr = trace.stderr()
        if own.code in ("exited", "timeout") and (stray := trace.stray_stdout()):
            own.message += f"; its stdout said: {stray}"
    return own
