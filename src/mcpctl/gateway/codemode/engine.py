"""Runs QuickJS in a child process, which can be killed when a program ignores the engine's limits."""

import asyncio
import importlib.util
import json
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from mcpctl.base.paths import current_folder
from mcpctl.base.processes import Child
from mcpctl.base.spawning.process import Process
from mcpctl.base.text import to_json_bytes
from mcpctl.errors import Code, McpctlError

HEAP_BYTES = 32 * 1024 * 1024
# Each message adds this many times its size, as parsed JSON takes far more room than its text.
_HEAP_PER_BYTE = 32
MAX_HEAP_BYTES = 1024 * 1024 * 1024
CPU_SECONDS = 10.0
# A few built-ins ignore the CPU limit, so a watchdog ends the run after 3 times that in wall time.
_WATCHDOG_FACTOR = 3
_WATCHDOG_START_SECONDS = 2


def _cpu_budget() -> float:
    with suppress(KeyError, ValueError):
        if 0 < (seconds := float(os.environ["MCPCTL_CODE_CPU_SECONDS"])) <= 86400:
            return seconds
    return CPU_SECONDS


class Engine:
    """The worker process. The program controls its messages, so do not trust their shape."""

    def __init__(self, process: Process) -> None:
        self.child = Child(process, self._read, lambda _stderr: None)
        self.cpu_seconds = _cpu_budget()
        self._messages: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        self._line = bytearray()
        self._unanswered = 0
        self._heap = HEAP_BYTES
        self._wall_seconds_left = self.cpu_seconds * _WATCHDOG_FACTOR + _WATCHDOG_START_SECONDS
        self._watchdog: asyncio.TimerHandle | None = None

    def send(self, message: dict[str, Any]) -> None:
        line = to_json_bytes(message)
        self._heap = min(self._heap + _HEAP_PER_BYTE * len(line), MAX_HEAP_BYTES)
        self.child.write(b"%d\n%b\n" % (self._heap, line))
        self._unanswered += 1
        if self._watchdog is None:
            self._watchdog = asyncio.get_running_loop().call_later(
                self._wall_seconds_left, self.post, {"spent": True}
            )

    def post(self, message: dict[str, Any]) -> None:
        self._messages.put_nowait(message)

    @property
    def is_idle(self) -> bool:
        return not self._unanswered and self._messages.empty()

    async def receive(self) -> dict[str, Any]:
        message = await self._messages.get()
        if "spent" in message:
            return {"error": f"the program used up its {self.cpu_seconds:g} s of JavaScript CPU time"}
        # A tool's error starts with "Error: ", whatever it says.
        if str(message.get("error")).startswith(("out of memory", "InternalError: out of memory")):
            return {
                "error": f"the program ran out of memory (the limit is {self._heap >> 20} MiB), or threw null"
            }
        return message

    def stop_watchdog(self) -> None:
        if self._watchdog:
            self._wall_seconds_left = self._watchdog.when() - asyncio.get_running_loop().time()
            self._watchdog.cancel()
            self._watchdog = None

    def _read(self, data: bytes) -> None:
        *endings, unfinished = data.split(b"\n")
        for ending in endings:
            line, self._line = self._line + ending, bytearray()
            try:
                message = dict(json.loads(line))
            except (ValueError, TypeError, RecursionError):
                message = {
                    "error": "the program sent a value that cannot be read; it may be nested too deeply"
                }
            if line == b'{"idle": true}':
                self._unanswered -= 1
                if not self._unanswered:
                    self.stop_watchdog()
            self.post(message)
        self._line += unfinished


@asynccontextmanager
async def started() -> AsyncIterator[Engine]:
    if importlib.util.find_spec("quickjs") is None:
        message = "code mode needs the package quickjs-ng, which has no wheel for some systems"
        raise McpctlError(
            Code.NO_ENGINE, message, "with a C compiler at hand, run `pipx inject mcpctl quickjs-ng`"
        )
    here = Path(__file__).parent
    # Windows cannot start Python without this one variable.
    env = {name: value for name, value in os.environ.items() if name.upper() == "SYSTEMROOT"}
    engine = Engine(Process([sys.executable, "-I", "-S", str(here / "worker.py")], env, None))
    await engine.child.ready()

    async def report_exit() -> None:
        engine.post({"error": f"the JavaScript engine ended with status {await engine.child.wait()}"})

    watcher = asyncio.create_task(report_exit())
    try:
        path = [entry for entry in sys.path if entry not in ("", str(current_folder()))]
        setup = {
            "path": path,
            "prelude": (here / "prelude.js").read_text(),
            "cpu": engine.cpu_seconds,
        }
        engine.child.write(json.dumps(setup).encode() + b"\n")
        yield engine
    finally:
        watcher.cancel()
        engine.stop_watchdog()
        engine.child.kill()
        await engine.child.stop()
