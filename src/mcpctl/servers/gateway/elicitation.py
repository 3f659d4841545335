"""Talking back to the client during a call: progress, approvals and servers' questions, in either era."""

import asyncio
import secrets
from collections.abc import Callable, Coroutine
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp.shared.message import ServerMessageMetadata
from pydantic import ValidationError

from mcpctl.base import redact, text
from mcpctl.base.text import Json
from mcpctl.client.protocol import MODERN
from mcpctl.policy.gate import Answer, Decision, Subject
from mcpctl.services.calls import CallHandlers

# A 2026-07-28 client that never comes back with its answer must not hold a call for ever.
ANSWER_SECONDS = 3600
MAX_WAITING = 256

Context = ServerRequestContext[Any, Any]
Job = Callable[[CallHandlers], Coroutine[Any, Any, Json]]
_Question = tuple[Json, "asyncio.Future[Json]"]


class _Dialogue:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.questions: asyncio.Queue[_Question] = asyncio.Queue()
        wants_progress = (context.meta or {}).get("progress_token") is not None
        self.handlers = CallHandlers(self._approve, self._relay, self._progress if wants_progress else None)

    @property
    def elicitation(self) -> types.ElicitationCapability | None:
        capabilities = self.context.session.client_capabilities
        return capabilities.elicitation if capabilities else None

    async def _progress(self, done: float, total: float | None, message: str | None) -> None:
        await self.context.session.report_progress(done, total, message)

    async def _ask(self, params: Json) -> Json | None:
        """None if this client cannot be asked that."""
        offered, is_url = self.elicitation, params.get("mode") == "url"
        if offered is None or (
            offered.url is None if is_url else offered.url is not None and offered.form is None
        ):
            return None
        if self.context.protocol_version == MODERN:
            answer: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
            self.questions.put_nowait((params, answer))
            return await answer
        params = {"elicitationId": secrets.token_hex(8), **params} if is_url else params
        related = ServerMessageMetadata(related_request_id=self.context.request_id)
        try:
            request = types.ElicitRequest.model_validate({"params": params})
            result = await self.context.session.send_request(request, types.ElicitResult, metadata=related)
        except (MCPError, ValidationError):
            return None
        return result.model_dump(by_alias=True, mode="json", exclude_none=True)

    async def _relay(self, _server: str, params: Json) -> Json:
        return await self._ask(params) or {"action": "decline"}

    async def _approve(self, subject: Subject, arguments: Json, decision: Decision) -> Answer | None:
        choices = list(decision.answers)
        where = f' on server "{subject.server.name}"' if subject.server else ""
        question = text.printable(
            f'Allow "{subject.tool or subject.name}"{where}? Asked because of {decision.cause}.'
        )
        message = redact.mask(f"{question}\nArguments: {text.to_json(redact.mask_setting(arguments))}")
        form = {
            "type": "object",
            "properties": {"decision": {"type": "string", "title": "Allow", "enum": choices}},
        }
        if (answer := await self._ask({"mode": "form", "message": message, "requestedSchema": form})) is None:
            return None
        chosen = (answer.get("content") or {}).get("decision", "once")
        if answer.get("action") != "accept" or chosen not in choices or chosen == "no":
            return "no"
        return "always" if chosen == "always" else "once"


class _Waiting:
    """A call that has put a question to a 2026-07-28 client, which answers by sending the call again."""

    def __init__(self, name: str, dialogue: _Dialogue, task: "asyncio.Task[Json]") -> None:
        self.name = name
        self.dialogue = dialogue
        self.task = task
        self.answer: asyncio.Future[Json] | None = None
        self.expiry: asyncio.TimerHandle | None = None


class Dialogues:
    def __init__(self) -> None:
        self._waiting: dict[str, _Waiting] = {}

    async def handle(self, context: Context, params: types.CallToolRequestParams, job: Job) -> Json:
        if params.request_state is not None:
            return await self._advance(self._resume(context, params))
        dialogue = _Dialogue(context)
        if context.protocol_version != MODERN or dialogue.elicitation is None:
            return await job(dialogue.handlers)
        return await self._advance(
            _Waiting(params.name, dialogue, asyncio.create_task(job(dialogue.handlers)))
        )

    def _resume(self, context: Context, params: types.CallToolRequestParams) -> _Waiting:
        call = self._waiting.get(params.request_state or "")
        if call is None or call.name != params.name:
            raise MCPError(
                types.INVALID_PARAMS, "requestState is unknown, used or expired; start the call again"
            )
        del self._waiting[params.request_state or ""]
        call.dialogue.context = context
        if call.expiry:
            call.expiry.cancel()
        response = (params.input_responses or {}).get("question")
        if call.answer and not call.answer.done():
            is_answer = isinstance(response, types.ElicitResult)
            call.answer.set_result(
                response.model_dump(mode="json", exclude_none=True)
                if response and is_answer
                else {"action": "cancel"}
            )
        return call

    async def _advance(self, call: _Waiting) -> Json:
        asked = asyncio.ensure_future(call.dialogue.questions.get())
        try:
            await asyncio.wait([call.task, asked], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            call.task.cancel()
            raise
        finally:
            asked.cancel()
        if call.task.done():
            return call.task.result()
        question, call.answer = asked.result()
        if len(self._waiting) >= MAX_WAITING:
            self._abandon(next(iter(self._waiting)))
        self._waiting[state := secrets.token_urlsafe(16)] = call
        call.expiry = asyncio.get_running_loop().call_later(ANSWER_SECONDS, self._abandon, state)
        request = {"method": "elicitation/create", "params": question}
        return {"resultType": "input_required", "inputRequests": {"question": request}, "requestState": state}

    def _abandon(self, state: str) -> None:
        if call := self._waiting.pop(state, None):
            call.task.cancel()

    def close(self) -> None:
        for state in list(self._waiting):
            self._abandon(state)
