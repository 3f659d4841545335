"""Hearing of changes to a server's tools, in every revision."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from mcpctl.client.rpc.session import Session
from mcpctl.client.transports.base import RENEW_STREAM_SECONDS
from mcpctl.errors import McpctlError
from mcpctl.protocol import revisions, rpc_errors
from mcpctl.protocol.revisions import Handshake

log = logging.getLogger(__name__)

TOOLS_CHANGED = "notifications/tools/list_changed"
_READY_SECONDS = 1
_PING_SECONDS = 0.05
_FIRST_DELAY_SECONDS, _MAX_DELAY_SECONDS = 0.25, 30


async def subscribe(session: Session, handshake: Handshake, on_change: Callable[[], None]) -> None:
    """Call this before listing the tools, so that no change falls between the list and the subscription."""
    is_ready, has_returned = asyncio.Event(), False

    def on_acknowledged(_params: object) -> None:
        is_ready.set()
        if has_returned:
            on_change()  # the tools may have changed while nobody was listening

    if session.is_modern:
        session.notification_handlers["notifications/subscriptions/acknowledged"] = on_acknowledged
        listening = session.in_background(_keep_subscribed(session, handshake, is_ready))
    else:
        listening = session.in_background(session.transport.listen())
    listening.add_done_callback(lambda _: is_ready.set())
    if handshake.announces_tool_changes:
        with suppress(TimeoutError):
            async with asyncio.timeout(_READY_SECONDS):
                await is_ready.wait()
    has_returned = True


def renewal(session: Session) -> asyncio.Timeout:
    """When a `subscriptions/listen` is to be sent anew, as its stream may have died unnoticed."""
    return asyncio.timeout(RENEW_STREAM_SECONDS if session.attempt.transport == "http" else None)


async def _keep_subscribed(session: Session, handshake: Handshake, has_worked: asyncio.Event) -> None:
    now, delay = asyncio.get_running_loop().time, _FIRST_DELAY_SECONDS
    while not session.failure:
        started = now()
        try:
            async with renewal(session):
                await session.request(revisions.LISTEN, {"notifications": {"toolsListChanged": True}})
        except TimeoutError:
            continue
        except McpctlError as error:
            if not has_worked.is_set() and not rpc_errors.is_transient(error):
                if handshake.announces_tool_changes and not session.failure:
                    name = session.attempt.server_name
                    log.warning("%s: changes to its tools cannot be followed: %s", name, error.message)
                return
        if not has_worked.is_set() and not handshake.announces_tool_changes:
            return
        lasted = now() - started > _MAX_DELAY_SECONDS
        delay = _FIRST_DELAY_SECONDS if lasted else min(delay * 2, _MAX_DELAY_SECONDS)
        await asyncio.sleep(delay)


async def catch_up(session: Session, handshake: Handshake) -> None:
    """Receive what a local server wrote straight after its last response. A ping's response comes behind it."""
    if handshake.announces_tool_changes and session.attempt.transport == "stdio" and not session.is_modern:
        await asyncio.wait([session.in_background(session.request("ping", {}))], timeout=_PING_SECONDS)
