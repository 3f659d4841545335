"""Hearing of changes to a server's tools, in both protocol eras."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from mcpctl.client.handshake import Handshake
from mcpctl.client.session import Session
from mcpctl.errors import McpctlError

TOOLS_CHANGED = "notifications/tools/list_changed"
_READY_SECONDS = 1
_PING_SECONDS = 0.05
_FIRST_DELAY_SECONDS, _MAX_DELAY_SECONDS = 0.25, 30


async def subscribe(session: Session, handshake: Handshake, on_change: Callable[[], None]) -> None:
    """Call this before listing the tools, so that no change falls between the list and the subscription."""
    is_ready = asyncio.Event()
    if session.is_modern:
        listening = session.in_background(_keep_subscribed(session, is_ready, on_change))
    else:
        listening = session.in_background(session.transport.listen())
    listening.add_done_callback(lambda _: is_ready.set())
    if handshake.announces_tool_changes:
        with suppress(TimeoutError):
            await asyncio.wait_for(is_ready.wait(), _READY_SECONDS)


async def _keep_subscribed(session: Session, is_ready: asyncio.Event, on_change: Callable[[], None]) -> None:
    now, delay, is_renewal = asyncio.get_running_loop().time, _FIRST_DELAY_SECONDS, False

    def on_acknowledged(_params: object) -> None:
        is_ready.set()
        if is_renewal:
            on_change()  # the tools may have changed while nobody was listening

    session.notification_handlers["notifications/subscriptions/acknowledged"] = on_acknowledged
    while not session.failure:
        started = now()
        with suppress(McpctlError):
            await session.request("subscriptions/listen", {"notifications": {"toolsListChanged": True}})
        if not is_ready.is_set():
            return  # this server has no subscriptions
        lasted = now() - started > _MAX_DELAY_SECONDS
        delay, is_renewal = _FIRST_DELAY_SECONDS if lasted else min(delay * 2, _MAX_DELAY_SECONDS), True
        await asyncio.sleep(delay)


async def catch_up(session: Session, handshake: Handshake) -> None:
    """Receive what a local server wrote straight after its last answer. The answer to a ping comes behind it."""
    if handshake.announces_tool_changes and session.attempt.transport == "stdio" and not session.is_modern:
        await asyncio.wait([session.in_background(session.request("ping", {}))], timeout=_PING_SECONDS)
