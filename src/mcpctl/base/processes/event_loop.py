"""The event loop of a command, and what signals do to it.

`run` returns while servers are still exiting, so that the command prints its answer first. The loop and the
signal handlers then stay until `finish`, which every entry point calls last.
"""

import asyncio
import signal
import sys
from collections.abc import Coroutine
from typing import Any, TypeVar

from mcpctl.base.processes.child import running, spawns, stop_unclaimed
from mcpctl.base.spawning import kill_orphans, reap_orphans_on, signals
from mcpctl.base.spawning.process import unclaimed
from mcpctl.errors import Interrupted

T = TypeVar("T")

_ending_first: set["asyncio.Task[Any]"] = set()


def _kill_children() -> None:
    for child in list(running):
        child.kill()
    for process in list(unclaimed):
        process.tree.end(force=True)


class _Supervisor:
    """Ctrl-C, SIGTERM or SIGHUP ends the command, but not its servers' time to exit.

    A second Ctrl-C kills them. Other signals do not, as clients send several within a moment.
    """

    def __init__(self) -> None:
        # Each read of a pipe or socket asks for 256 KiB. glibc maps and unmaps that every time, which costs
        # ten times the read, until a larger block has once been freed.
        bytes(300 * 1024)
        self._runner = asyncio.Runner()
        self._loop = self._runner.get_loop()
        self._main: asyncio.Task[Any] | None = None
        self._is_between_runs = False
        reap_orphans_on(self._loop)
        signals.catch(self._on_signal)

    def _on_signal(self, number: int) -> None:
        if signals.received.count(signal.SIGINT) > 1:
            _kill_children()
        if self._is_between_runs:
            self._is_between_runs = False
            raise KeyboardInterrupt if number == signal.SIGINT else Interrupted(number)
        if self._main and not self._main.done():
            self._loop.call_soon_threadsafe(self._main.cancel)

    def run(self, main: Coroutine[Any, Any, T]) -> T:
        self._is_between_runs = False
        self._main = task = self._loop.create_task(main)
        try:
            if signals.received:
                task.cancel()
            return self._loop.run_until_complete(task)
        finally:
            self._loop.run_until_complete(_end_all_but_the_stopping())
            self._is_between_runs = not signals.received
            if not running:
                finish()
            if signals.received:
                raise Interrupted(signals.received[0])

    def finish(self) -> None:
        self._is_between_runs = False
        try:
            if stopping := [child.stopping for child in running if child.stopping]:
                self._loop.run_until_complete(asyncio.wait(stopping))
            self._runner.close()
        finally:
            _kill_children()
            kill_orphans()
            first_signal = signals.release()
        if first_signal:
            raise Interrupted(first_signal)


async def _end_all_but_the_stopping() -> None:
    for process in list(unclaimed):
        stop_unclaimed(process)
    spared = {asyncio.current_task(), *(child.begin_stop() for child in list(running))}
    while _ending_first or spawns:
        for first in _ending_first:
            first.cancel()
        await asyncio.wait([*_ending_first, *spawns])
    spared |= {child.begin_stop() for child in list(running)}
    leftovers = asyncio.all_tasks() - spared
    for task in leftovers:
        task.cancel()
    await asyncio.gather(*leftovers, return_exceptions=True)
    # One of those tasks may have been starting a child.
    for child in list(running):
        child.begin_stop()


async def ending_first(job: Coroutine[Any, Any, T]) -> T:
    """For a job that puts off its cancellation until it has saved: its own tasks are left alone until it ends."""
    task = asyncio.create_task(job)
    _ending_first.add(task)
    task.add_done_callback(_ending_first.discard)
    return await task


def outlive_a_kill() -> None:
    """Call this first in a command that a client starts and stops. On Windows, the Job Objects clean up."""
    if sys.platform != "win32":
        from mcpctl.base.processes.stand_in import leave_a_stand_in

        leave_a_stand_in()


_supervisor: _Supervisor | None = None


def run(main: Coroutine[Any, Any, T]) -> T:
    """Run a command's async part. However it ends, every child is then stopped or stopping."""
    global _supervisor
    _supervisor = _supervisor or _Supervisor()
    return _supervisor.run(main)


def finish() -> None:
    """Wait for the children that are stopping, and leave no process behind. Raises `Interrupted` after a signal."""
    global _supervisor
    if signals.are_caught() and not _supervisor:  # the command failed between a head start and its `run`
        run(asyncio.sleep(0))
    supervisor, _supervisor = _supervisor, None
    if supervisor:
        supervisor.finish()
