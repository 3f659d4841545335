"""Starting a run, waiting for it to end, and ending it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

import anyio

from mcpctl.builtin_servers.whalecode.backend import Backend, Run
from mcpctl.errors import McpctlError

POLL_SECONDS = 0.5
MAX_FAILED_POLLS = 3
STOP_SECONDS = 10.0
ABANDON_SECONDS = 3.0


async def start(backend: Backend, starting: Awaitable[Run]) -> Run:
    """A cancellation waits for the run's ID, as the run could not be interrupted without it."""
    task = asyncio.ensure_future(starting)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        with suppress(McpctlError):
            await abandon(backend, await task)
        raise


async def follow(
    backend: Backend, run: Run, seconds: float, on_poll: Callable[[Run], Awaitable[None]] | None = None
) -> Run:
    """The last state seen, which is still "running" if the time ran out."""
    failures = 0
    with anyio.move_on_after(seconds):
        while True:
            try:
                run, failures = await backend.read(run), 0
            except McpctlError as error:
                if (failures := failures + 1) == MAX_FAILED_POLLS:
                    reason = f"lost track of the run, which may still be going: {error.describe()}"
                    return replace(run, status="error", error=reason)
            if run.status != "running":
                break
            if on_poll:
                await on_poll(run)
            await anyio.sleep(POLL_SECONDS)
    return run


async def stop(backend: Backend, run: Run) -> Run:
    """Interrupt the run and wait for it to end. After STOP_SECONDS it is returned still "running"."""
    if (run := await backend.read(run)).status != "running":
        return run
    await backend.interrupt(run)
    with anyio.move_on_after(STOP_SECONDS):
        while (run := await backend.read(run)).status == "running":
            await anyio.sleep(POLL_SECONDS)
    return run


async def abandon(backend: Backend, run: Run) -> None:
    """Interrupt the run of a cancelled request. Errors are ignored, as no client is waiting."""
    with anyio.move_on_after(ABANDON_SECONDS), suppress(McpctlError):
        await backend.interrupt(run)
