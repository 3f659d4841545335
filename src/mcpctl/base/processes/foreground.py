"""The user's own programs. Unlike a server, they stay in mcpctl's session, so that they can use its terminal."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, cast

from mcpctl.base.processes.child import spawns
from mcpctl.base.spawning import not_a_server

_DRAIN_SECONDS = 0.2


class Output(NamedTuple):
    status: int
    stdout: bytes
    stderr: bytes


class _Collector(asyncio.SubprocessProtocol):
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.data = {1: bytearray(), 2: bytearray()}
        # Set once it has exited, or has written too much.
        self.done = asyncio.Event()
        self.closed = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        if len(self.data[fd]) <= self._limit:
            self.data[fd] += cast(bytes, data)
        if len(self.data[1]) > self._limit:
            self.done.set()

    def process_exited(self) -> None:
        self.done.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


async def _spawn(
    protocol: asyncio.SubprocessProtocol, argv: Sequence[str], **options: Any
) -> asyncio.SubprocessTransport:
    """asyncio connects the pipes in a task of its own, and hangs for ever if that one is cancelled."""
    loop = asyncio.get_running_loop()
    spawns.add(connected := loop.create_future())
    try:
        return (await loop.subprocess_exec(lambda: protocol, *argv, **options))[0]
    finally:
        spawns.discard(connected)
        connected.set_result(None)


async def capture(
    argv: Sequence[str], env: Mapping[str, str], cwd: Path, *, use_terminal: bool, limit: int
) -> Output:
    """Run a program for its stdout. It is killed if this is cancelled, or if it writes more than `limit`."""
    loop, starting = asyncio.get_running_loop(), ExitStack()
    starting.enter_context(not_a_server())
    # asyncio starts the process before it first yields, and a server may start after that.
    loop.call_soon(starting.close)
    transport = await _spawn(
        collector := _Collector(limit),
        argv,
        env=env,
        cwd=cwd,
        stdin=None if use_terminal else subprocess.DEVNULL,
        stderr=None if use_terminal else subprocess.PIPE,
    )
    try:
        await collector.done.wait()
        # An agent that it has started, such as gpg-agent, may keep the pipes open.
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                await collector.closed.wait()
        return Output(transport.get_returncode() or 0, bytes(collector.data[1]), bytes(collector.data[2]))
    finally:
        if transport.get_returncode() is None:
            _kill_descendants(transport.get_pid())
        transport.close()


def _kill_descendants(pid: int) -> None:
    import psutil

    with suppress(psutil.Error):
        for descendant in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                descendant.kill()


def hand_over(argv: Sequence[str], env: Mapping[str, str]) -> NoReturn:
    """Let a program take mcpctl's place, with its streams, its signals and its exit code."""
    if sys.platform == "win32":
        # Windows cannot replace a process. The console sends Ctrl-C to the program itself.
        for number in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(number, lambda _number, _frame: None)
        status = subprocess.call(argv, env=env)
        os._exit(status - 2**32 if status >= 2**31 else status)
    # Python ignores these two, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(argv[0], list(argv), env)
