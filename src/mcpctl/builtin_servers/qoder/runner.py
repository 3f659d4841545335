"""Runs the Qoder CLI with time and output limits, then kills any processes that it left behind."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mcpctl.base import processes, programs
from mcpctl.base.frozen import frozen
from mcpctl.base.spawning.process import Process
from mcpctl.builtin_servers.qoder.settings import Settings
from mcpctl.errors import Code, McpctlError

MAX_RUNS_AT_ONCE = 16

_INSTALL_HINT = "install @qoder-ai/qodercli, or set QODERCLI_PATH in this server's env to its full path"


@frozen
class Run:
    stdout: str
    stderr: str
    # None if it timed out or was killed by a signal.
    exit_code: int | None
    timed_out: bool
    truncated: bool


class Runner:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._running = 0

    async def run(self, arguments: Sequence[str], folder: Path, timeout_ms: int) -> Run:
        if self._running >= MAX_RUNS_AT_ONCE:
            raise McpctlError(
                Code.BUSY, f"{MAX_RUNS_AT_ONCE} tasks are running already", "wait for one to end"
            )
        argv = [self._program(), *arguments]
        self._running += 1
        try:
            return await self._capture(argv, folder, timeout_ms)
        finally:
            self._running -= 1

    def _program(self) -> str:
        found = programs.find(os.path.expanduser(self._settings.program))
        if not found:
            message = f'the Qoder CLI "{self._settings.program}" is not an executable that can be found'
            raise McpctlError(Code.COMMAND_NOT_FOUND, message, _INSTALL_HINT)
        return found

    async def _capture(self, argv: Sequence[str], folder: Path, timeout_ms: int) -> Run:
        limit, stdout, stderr = self._settings.max_output_bytes, bytearray(), bytearray()

        def keep(stream: bytearray, data: bytes) -> None:
            if len(stream) <= limit:
                stream += data
                if len(stream) > limit:
                    child.kill()

        try:
            command, env = programs.safe_command(argv, os.environ, folder)
            process = Process(command, env, folder)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or "an argument is not valid text"
            raise McpctlError(Code.SPAWN_FAILED, f"{argv[0]} could not be started: {reason}") from error
        child = processes.Child(process, lambda data: keep(stdout, data), lambda data: keep(stderr, data))
        await child.ready()
        status = None
        try:
            child.close_stdin()
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout_ms / 1000):
                    status = await child.wait()
        finally:
            await child.stop()
        return Run(
            stdout[:limit].decode("utf-8-sig", "replace"),
            stderr[:limit].decode("utf-8-sig", "replace"),
            exit_code=status if status is not None and status >= 0 else None,
            timed_out=status is None,
            truncated=max(len(stdout), len(stderr)) > limit,
        )
