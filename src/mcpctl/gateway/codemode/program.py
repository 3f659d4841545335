"""One run of a code-mode program: its nested calls, its limits, and Codewhale's shape of the result."""

import asyncio
import json
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from mcpctl import masking
from mcpctl.base import async_helpers
from mcpctl.base.text import Json
from mcpctl.config.settings import Settings
from mcpctl.errors import Code, McpctlError
from mcpctl.gateway.codemode import engine
from mcpctl.policy.gate import Answer, Decision, RefusedError, Subject
from mcpctl.services.calls.gated_calls import CallHandlers

MAX_CODE_BYTES = 64 * 1024
MAX_CALLS = 50
MAX_AT_ONCE = 4
MAX_RETURN_BYTES = 16 * 1024
MAX_RESULT_BYTES = 40 * 1024 * 1024  # room for 16 MiB that a server sends as both text and structured content
MAX_LOG_LINES = 200
MAX_LINE_LENGTH = 2000

# Error codes, other than the gate's, which mean that the tool never ran.
_REFUSAL_CODES = frozenset(
    {
        Code.UNKNOWN_TOOL,
        Code.BAD_ARGUMENTS,
        Code.TOOL_COLLISION,
        Code.DISABLED,
        Code.UNKNOWN_SERVER,
        Code.NOT_NESTED,
    }
)

# Runs one call, and gives its content and metadata. Raises McpctlError, with "tool-error" if the tool failed.
Dispatch = Callable[[str, Json, CallHandlers], Awaitable[tuple[Any, Any]]]


def wall_clock_seconds(settings: Settings) -> float | None:
    variable = os.environ.get("CODEWHALE_TURN_WALL_CLOCK_SECS", "")
    seconds = settings.get(int, "tui", "turn_wall_clock_secs")
    return (int(variable) if seconds is None and variable.isdecimal() else seconds) or None


def _encoded(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def _truncate(value: Any, limit: int) -> tuple[Any, Json | None]:
    """Returns the value, and the details if it was cut.

    A value over `limit` bytes is cut to `limit // 2` bytes of text: 8 KiB for a limit of 16 KiB.
    """
    data = _encoded(value)
    if len(data) <= limit:
        return value, None
    kept = (value.encode(errors="replace") if isinstance(value, str) else data)[: limit // 2].decode(
        errors="ignore"
    )
    return kept, {"original_bytes": len(data), "kept_bytes": len(kept.encode()), "spill_path": None}


class _Run:
    def __init__(
        self, dispatch: Dispatch, handlers: CallHandlers, seconds: float | None, whole_return: bool
    ) -> None:
        self.calls: list[Json] = []
        self.log: list[str] = []
        self.deadline = asyncio.timeout(seconds)
        self._dispatch = dispatch
        self._handlers = handlers
        self._whole_return = whole_return
        self._slots = asyncio.Semaphore(MAX_AT_ONCE)
        # Held while the user is being asked. No call starts and no result is delivered meanwhile.
        self._prompt_lock = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()

    async def execute(self, code: str) -> Json:
        async with engine.started() as js:
            js.send({"code": code})
            try:
                while (body := self._handle(js, await js.receive())) is None:
                    if self._is_at_rest(js):
                        return {"error": "the program waits for a promise that nothing will settle"}
                return await self._finish_calls(js, body) if "return" in body else body
            finally:
                for task in self._tasks:
                    task.cancel()
                await asyncio.gather(*self._tasks, return_exceptions=True)

    def _is_at_rest(self, js: engine.Engine) -> bool:
        return js.is_idle and all(call["status"] != "in_flight" for call in self.calls)

    async def _finish_calls(self, js: engine.Engine, returned: Json) -> Json:
        """A program may return without awaiting its calls, as after `forEach(async …)`."""
        finished = {call["seq"] for call in self.calls if call["status"] != "in_flight"}
        while not self._is_at_rest(js):
            if (body := self._handle(js, await js.receive())) and "error" in body:
                return body
        self.log += (
            f"{call['tool']} failed after the program had returned: {call['note']}"
            for call in self.calls
            if call["seq"] not in finished and not call["ok"]
        )
        return returned

    def _handle(self, js: engine.Engine, message: Json) -> Json | None:
        if "return" in message:
            with suppress(ValueError, TypeError, RecursionError):
                value, cut = json.loads(message["return"]), None
                if not self._whole_return:
                    value, cut = _truncate(value, MAX_RETURN_BYTES)
                return {"return": value, "return_truncated": cut}
            return {"error": "the returned value cannot be read; it may be nested too deeply"}
        if "error" in message:
            return {"error": _log_text(message["error"])}
        if "log" in message and len(self.log) <= MAX_LOG_LINES:
            self.log.append(
                _log_text(message["log"]) if len(self.log) < MAX_LOG_LINES else "(the rest of the log is cut)"
            )
        elif "call" in message and len(self.calls) >= MAX_CALLS:
            js.send(
                {"id": message["call"], "error": f"a program may make {MAX_CALLS} calls", "kind": "admission"}
            )
        elif "call" in message:
            record: Json = {
                "seq": len(self.calls) + 1,
                "tool": _log_text(message.get("name")),
                "decision": "auto",
            }
            record |= {"status": "in_flight", "ok": False, "elapsed_ms": 0, "bytes": 0}
            self.calls.append(record)
            self._tasks.add(task := asyncio.create_task(self._call(js, message, record)))
            task.add_done_callback(partial(_report_crash, js))
        return None

    async def _call(self, js: engine.Engine, message: Json, record: Json) -> None:
        async def approve(subject: Subject, arguments: Json, decision: Decision) -> Answer | None:
            async with self._prompt_lock:
                with async_helpers.paused(self.deadline):
                    answer = await self._handlers.approver(subject, arguments, decision)
            record["decision"] = {None: "refused", "no": "denied"}.get(answer, "approved")
            return answer

        async def ask_for_input(server: str, params: Json) -> Json:
            async with self._prompt_lock:
                with async_helpers.paused(self.deadline):
                    return await self._handlers.on_input(server, params)

        # Progress must only increase, which that of parallel calls would not, so drop it.
        handlers = replace(self._handlers, approver=approve, on_input=ask_for_input, on_progress=None)
        async with self._slots:
            async with self._prompt_lock:
                started = time.monotonic()
            outcome, reply = await self._outcome(message, handlers)
        record["elapsed_ms"] = round((time.monotonic() - started) * 1000)
        async with self._prompt_lock:
            # The user's own "no" is more specific than the "refused" that it causes.
            if record["decision"] == "denied":
                outcome["decision"] = "denied"
            record |= outcome
            js.send({"id": message["call"], **reply})

    async def _outcome(self, message: Json, handlers: CallHandlers) -> tuple[Json, Json]:
        """Returns the fields for the call's record, and the reply to the program."""
        arguments = message.get("args")
        try:
            content, metadata = await self._dispatch(
                str(message.get("name")), arguments if isinstance(arguments, dict) else {}, handlers
            )
        except McpctlError as error:
            text = _log_text(
                error.message if error.code == Code.TOOL_ERROR else masking.mask(error.describe())
            )
            if isinstance(error, RefusedError) or error.code in _REFUSAL_CODES:
                return {"decision": "refused", "status": "refused", "note": text}, {
                    "error": text,
                    "kind": "admission",
                }
            kind = "agent" if error.code in (Code.TOOL_ERROR, Code.SERVER_ERROR, Code.TIMEOUT) else "driver"
            return {"status": "failed", "note": text}, {"error": text, "kind": kind}
        if (size := len(_encoded(content))) > MAX_RESULT_BYTES:
            text = (
                f"the tool ran, but its result of {size:,} bytes is over a program's limit of "
                f"{MAX_RESULT_BYTES >> 20} MiB [{Code.TOO_LARGE}]; ask the tool for less"
            )
            return {"status": "failed", "note": text, "bytes": size}, {"error": text, "kind": "agent"}
        record = {"status": "ok", "ok": True, "bytes": size}
        return record, {"value": {"content": content, "metadata": metadata, "truncated": None}}


def _report_crash(js: engine.Engine, task: "asyncio.Task[None]") -> None:
    """An unforeseen error in a call would otherwise leave the program waiting for ever."""
    if not task.cancelled() and task.exception():
        js.post({"error": masking.mask(repr(task.exception()))})


def _log_text(value: Any) -> str:
    return str(value)[:MAX_LINE_LENGTH].encode(errors="replace").decode()


async def run(
    code: str, dispatch: Dispatch, handlers: CallHandlers, seconds: float | None, *, whole_return: bool
) -> Json:
    """Without `whole_return`, the returned value is cut to protect a model's context."""
    if not code.strip() or len(code.encode(errors="replace")) > MAX_CODE_BYTES:
        message = f"a program must be neither blank nor larger than {MAX_CODE_BYTES >> 10} KiB"
        raise McpctlError(Code.BAD_ARGUMENTS, message, "pass the body of an async JavaScript function")
    state = _Run(dispatch, handlers, seconds, whole_return)
    try:
        async with state.deadline:
            body = await state.execute(code)
    except TimeoutError:
        body = {
            "error": f"the program passed turn_wall_clock_secs, which is {seconds:g} s",
            "timed_out": True,
        }
    return {
        "success": "return" in body,
        "body": body,
        "nested_calls": len(state.calls),
        "calls": state.calls,
        "log": state.log,
    }
