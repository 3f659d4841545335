"""Noticing that an SSE stream has gone silent without closing, as after a sleep or a change of network."""

import asyncio
import time
from contextlib import suppress

from mcpctl.client.rpc.session import Session
from mcpctl.errors import Code, McpctlError

_QUIET_SECONDS = 15
_ANSWER_SECONDS = 5


async def watch(session: Session, read_seconds: float) -> None:
    """Returns once the connection is marked as lost. Open calls keep their own deadlines."""
    quiet, patience = min(_QUIET_SECONDS, read_seconds), min(_ANSWER_SECONDS, read_seconds)
    while not session.failure:
        await asyncio.sleep(session.heard_at + quiet - time.monotonic())
        if (asked_at := time.monotonic()) - session.heard_at < quiet:
            continue
        # Some servers ignore a ping.
        for method in ("ping", "tools/list"):
            if session.heard_at < asked_at:
                with suppress(McpctlError, TimeoutError):
                    async with asyncio.timeout(patience):
                        await session.request(method, {})
        if session.heard_at >= asked_at:
            continue
        if session.has_calls and session.accepted_at < asked_at:
            # It takes no message at all, so a call may be keeping its only thread busy.
            await asyncio.sleep(quiet)
            continue
        session.attempt.lost = McpctlError(Code.DISCONNECTED, "its stream went silent", "try again")
        return
