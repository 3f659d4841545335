"""Relays approvals, servers' elicitations and progress to the client during a call.

An older client is sent an elicitation request. A 2026-07-28 client gets an `input_required` result,
and repeats the call with its response.
"""

import asyncio
import secrets
from collections.abc import Callable, Coroutine
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp.shared.message import ServerMessageMetadata
from pydantic import ValidationError

from mcpctl.base.text import Json
from mcpctl.policy.gate import Answer, Decision, Subject
from mcpctl.protocol.revisions import MODERN
from mcpctl.services.calls.gated_calls import CallHandlers
from mcpctl.serving import approval_form
from mcpctl.serving.input_required import MAX_PAUSED_CALLS, RESPONSE_TIMEOUT_SECONDS

Context = ServerRequestContext[Any, Any]
Job = Callable[[CallHandlers], Coroutine[Any, Any, Json]]
_Elicitation = tuple[Json, "asyncio.Future[Json]"]


class _ClientChannel:
    """The `CallHandlers` of one call, which pass each request on to the client."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.elicitations: asyncio.Queue[_Elicitation] = asyncio.Queue()
        wants_progress = (context.meta or {}).get("progress_token") is not None
        self.handlers = CallHandlers(
            self._approve, self._relay_elicitation, self._progress if wants_progress else None
        )

    @property
    def elicitation(self) -> types.ElicitationCapability | None:
        capabilities = self.context.session.client_capabilities
        return capabilities.elicitation if capabilities else None

    async def _progress(self, done: float, total: float | None, message: str | None) -> None:
        await self.context.session.report_progress(done, total, message)

    async def _ask(self, params: Json) -> Json | None:
        """Returns None if the client does not support this mode of elicitation (form or URL)."""
        capability, is_url = self.elicitation, params.get("mode") == "url"
        if capability is None:
            return None
        # A capability that names no mode means forms only.
        supports_url = capability.url is not None
        supports_form = capability.form is not None or not supports_url
        if not (supports_url if is_url else supports_form):
            return None
        if self.context.protocol_version == MODERN:
            response: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
            self.elicitations.put_nowait((params, response))
            return await response
        params = {"elicitationId": secrets.token_hex(8), **params} if is_url else params
        related = ServerMessageMetadata(related_request_id=self.context.request_id)
        try:
            request = types.ElicitRequest.model_validate({"params": params})
            result = await self.context.session.send_request(request, types.ElicitResult, metadata=related)
        except (MCPError, ValidationError):
            return None
        return result.model_dump(by_alias=True, mode="json", exclude_none=True)

    async def _relay_elicitation(self, _server: str, params: Json) -> Json:
        return await self._ask(params) or {"action": "decline"}

    async def _approve(self, subject: Subject, arguments: Json, decision: Decision) -> Answer | None:
        result = await self._ask(approval_form.params(subject, arguments, decision))
        return None if result is None else approval_form.answer_in(result, decision)


class _ResumableCall:
    """A call that pauses at each elicitation, until the 2026-07-28 client repeats it with the response."""

    def __init__(self, name: str, channel: _ClientChannel, task: "asyncio.Task[Json]") -> None:
        self.name = name
        self.channel = channel
        self.task = task
        self.response: asyncio.Future[Json] | None = None
        self.expiry: asyncio.TimerHandle | None = None


class CallRunner:
    """Runs calls, and keeps the paused ones by their `requestState`."""

    def __init__(self) -> None:
        self._paused: dict[str, _ResumableCall] = {}

    async def handle(self, context: Context, params: types.CallToolRequestParams, job: Job) -> Json:
        if params.request_state is not None:
            return await self._run_until_elicitation(self._resume(context, params))
        channel = _ClientChannel(context)
        if context.protocol_version != MODERN or channel.elicitation is None:
            return await job(channel.handlers)
        return await self._run_until_elicitation(
            _ResumableCall(params.name, channel, asyncio.create_task(job(channel.handlers)))
        )

    def _resume(self, context: Context, params: types.CallToolRequestParams) -> _ResumableCall:
        call = self._paused.get(params.request_state or "")
        if call is None or call.name != params.name:
            raise MCPError(
                types.INVALID_PARAMS, "requestState is unknown, used or expired; start the call again"
            )
        del self._paused[params.request_state or ""]
        call.channel.context = context
        if call.expiry:
            call.expiry.cancel()
        response = (params.input_responses or {}).get("question")
        if call.response and not call.response.done():
            is_result = isinstance(response, types.ElicitResult)
            call.response.set_result(
                response.model_dump(mode="json", exclude_none=True)
                if response and is_result
                else {"action": "cancel"}
            )
        return call

    async def _run_until_elicitation(self, call: _ResumableCall) -> Json:
        next_elicitation = asyncio.ensure_future(call.channel.elicitations.get())
        try:
            await asyncio.wait([call.task, next_elicitation], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            call.task.cancel()
            raise
        finally:
            next_elicitation.cancel()
        if call.task.done():
            return call.task.result()
        params, call.response = next_elicitation.result()
        if len(self._paused) >= MAX_PAUSED_CALLS:
            self._cancel(next(iter(self._paused)))
        self._paused[state := secrets.token_urlsafe(16)] = call
        call.expiry = asyncio.get_running_loop().call_later(RESPONSE_TIMEOUT_SECONDS, self._cancel, state)
        request = {"method": "elicitation/create", "params": params}
        return {"resultType": "input_required", "inputRequests": {"question": request}, "requestState": state}

    def _cancel(self, state: str) -> None:
        if call := self._paused.pop(state, None):
            call.task.cancel()

    def close(self) -> None:
        for state in list(self._paused):
            self._cancel(state)
