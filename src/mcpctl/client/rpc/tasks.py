"""Waiting for a call that runs as a task: in revision 2025-11-25, and in the 2026 extension."""

import asyncio
from contextlib import suppress

from mcpctl.base.text import Json
from mcpctl.client.connection import Connection
from mcpctl.client.rpc.input_requests import responses_to
from mcpctl.client.rpc.session import Call, Session
from mcpctl.errors import Code, McpctlError
from mcpctl.protocol import message_shapes, rpc_errors
from mcpctl.protocol.rpc_errors import ServerError, SessionExpiredError

_POLL_MS, _MIN_POLL_MS, _MAX_POLL_MS = 500, 20, 30_000
_MAX_FAILED_POLLS = 5
_FINAL_STATES = ("completed", "failed", "cancelled")


def must_be_asked_for(connection: Connection, tool_name: str) -> bool:
    """In 2025-11-25 the client asks for a task. In 2026-07-28 the server decides."""
    offered = message_shapes.field(connection.handshake.capabilities, "tasks", "requests", "tools", "call")
    if connection.session.is_modern or offered is None:
        return False
    definitions = (tool.definition for tool in connection.status.listed if tool.own_name == tool_name)
    return bool(message_shapes.field(next(definitions, None), "execution", "taskSupport") == "required")


def created_in(result: Json) -> Json | None:
    """The task, if the server responded with one."""
    nested = result.get("task")
    has_task_id = message_shapes.field(nested, "taskId") is not None
    if result.get("resultType") != "task" and not (has_task_id and not result.get("content")):
        return None
    task = nested if isinstance(nested, dict) and has_task_id else result
    if not isinstance(task.get("taskId"), str):
        raise rpc_errors.protocol_error("the server answered with a task that has no taskId")
    return task


async def wait_for(session: Session, task: Json, call: Call) -> Json:
    """The call's real result. If mcpctl stops waiting for any reason, it cancels the task."""
    watched = _Task(session, task, call)
    try:
        return await (watched.wait_2026() if session.is_modern else watched.wait_2025())
    except SessionExpiredError as error:
        # The tool has started, so the caller must not send it again.
        raise rpc_errors.disconnected("the task") from error
    finally:
        if watched.status not in _FINAL_STATES and not session.failure:
            session.finish_before_close(watched.request("tasks/cancel"))


class _Task:
    def __init__(self, session: Session, created: Json, call: Call) -> None:
        self._session = session
        self._call = call
        self._id = created["taskId"]
        self._messages_shown = self._failed_polls = 0
        self._state: Json = {}
        self._update(created)

    @property
    def status(self) -> object:
        return self._state.get("status") or "working"

    async def request(self, method: str, **params: Json) -> Json:
        return await self._session.request(method, {"taskId": self._id, **params})

    async def wait_2026(self) -> Json:
        answered: set[str] = set()
        if self.status != "working" and not any(map(self._state.get, ("result", "error", "inputRequests"))):
            # The response that creates a task need not hold its result or its input requests.
            await self._poll()
        while self.status not in _FINAL_STATES:
            requests = self._state.get("inputRequests")
            if responses := await responses_to(requests, self._call.listener, answered=answered):
                answered.update(responses)
                await self.request("tasks/update", inputResponses=responses)
            await asyncio.sleep(self._poll_seconds)
            await self._poll()
        if self.status == "failed" and self._state.get("error"):
            raise rpc_errors.rpc_error("the task", self._state["error"])
        if self.status == "cancelled" or not isinstance(result := self._state.get("result"), dict):
            raise self._ended_without_result()
        return self._marked_if_failed(result)

    async def wait_2025(self) -> Json:
        while self.status == "working":
            await asyncio.sleep(self._poll_seconds)
            await self._poll()
        if self.status == "cancelled":
            raise self._ended_without_result()
        # `tasks/result` lets the server send its elicitations, and gets its response when the task ends.
        polling = self._session.in_background(self._keep_polling())
        fetching = self._session.in_background(self.request("tasks/result"))
        try:
            await asyncio.wait([polling, fetching], return_when=asyncio.FIRST_COMPLETED)
            if self.status == "cancelled":
                raise self._ended_without_result()
            result = self._marked_if_failed(await fetching)
        except ServerError as error:
            if self.status == "failed" and self._state.get("statusMessage"):
                raise self._ended_without_result() from error
            raise
        finally:
            polling.cancel()
            fetching.cancel()
        self._state["status"] = "completed"
        return result

    def _marked_if_failed(self, result: Json) -> Json:
        return result | {"isError": True} if self.status == "failed" else result

    async def _keep_polling(self) -> None:
        with suppress(McpctlError):
            while self.status not in _FINAL_STATES:
                await asyncio.sleep(self._poll_seconds)
                await self._poll()

    async def _poll(self) -> None:
        try:
            self._update(await self.request("tasks/get"))
            self._failed_polls = 0
        except McpctlError as error:
            # One hiccup of a proxy must not cost a task that has run for an hour.
            self._failed_polls += 1
            if (
                self._session.failure
                or not rpc_errors.is_transient(error)
                or self._failed_polls >= _MAX_FAILED_POLLS
            ):
                raise
        if self.status not in (*_FINAL_STATES, "working", "input_required"):
            raise rpc_errors.protocol_error(
                f'the task has the unknown status "{message_shapes.excerpt(self.status)}"'
            )

    def _update(self, state: Json) -> None:
        message = state.get("statusMessage")
        is_news = not self._state or (message and message != self._state.get("statusMessage"))
        self._state = state
        # The server's own progress, with its numbers, says more.
        if is_news and not self._call.has_progress:
            text = str(message or "running as a task")
            self._session.report_progress(self._call, self._messages_shown, None, text)
            self._messages_shown += 1

    @property
    def _poll_seconds(self) -> float:
        wanted = self._state.get("pollIntervalMs", self._state.get("pollInterval"))
        milliseconds = wanted if isinstance(wanted, int | float) else _POLL_MS
        return min(max(milliseconds, _MIN_POLL_MS), _MAX_POLL_MS) / 1000

    def _ended_without_result(self) -> McpctlError:
        endings = {"cancelled": "was cancelled by the server", "failed": "failed"}
        message = f"the task {endings.get(str(self.status), 'ended without a result')}"
        if said := self._state.get("statusMessage"):
            message += f": {message_shapes.excerpt(said)}"
        return McpctlError(Code.TASK_FAILED, message, "see the server's own log or documentation")
