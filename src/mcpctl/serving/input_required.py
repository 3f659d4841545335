"""Sending input requests to a 2026-07-28 client, which takes them only as the result of a call.

The call goes on here meanwhile. The client repeats it with its responses and a `requestState`, which names it.
"""

import asyncio
import itertools
import os
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any

from mcpctl.base.text import Json
from mcpctl.protocol import message_shapes, rpc_errors

# The methods whose result may be `input_required`.
METHODS = ("tools/call", "prompts/get", "resources/read")
# A paused call is cancelled if the client has not repeated it within this time.
RESPONSE_TIMEOUT_SECONDS = 3600
MAX_PAUSED_CALLS = 256
_STATE_PREFIX = "mcpctl-"


@dataclass(eq=False)
class Call:
    request: Json
    task: "asyncio.Task[Json]" = field(init=False)
    # Set when the task has ended, or an input request has come.
    news: asyncio.Event = field(default_factory=asyncio.Event)
    # Set while it is paused.
    expiry: asyncio.TimerHandle | None = None


@dataclass(eq=False)
class _InputRequest:
    key: str
    request: Json
    response: "asyncio.Future[Json]"
    # None until a call takes it along.
    call: Call | None

    def may_go_with(self, call: Call) -> bool:
        """A paused call keeps its requests even if it has ended, as the client's responses will come with it."""
        return not self.call or self.call is call or (self.call.task.done() and not self.call.expiry)


class PausedCalls:
    def __init__(self) -> None:
        self._input_requests: list[_InputRequest] = []
        self._running: list[Call] = []
        self._paused: dict[str, Call] = {}
        self._keys = (f"question-{number}" for number in itertools.count(1))
        # The server goes on with the progress token of a call's first request. This has the newest one.
        self.progress_tokens: dict[str, Any] = {}

    async def ask(self, request: Json, call: Call | None = None) -> Json:
        """Without a call, the request goes with one that is running, or else with the next."""
        asked = {name: value for name, value in request.items() if name != "key"}
        response: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        pending = _InputRequest(request.get("key") or next(self._keys), asked, response, call)
        self._input_requests.append(pending)
        self._offer_input_requests()
        try:
            return await response
        finally:
            self._input_requests.remove(pending)

    def _offer_input_requests(self) -> None:
        for running in self._running if self._input_requests else ():
            running.news.set()

    async def run(self, request: Json, job: Callable[[Call], Coroutine[Any, Any, Json]]) -> Json:
        state = request["params"].get("requestState")
        if isinstance(state, str) and state.startswith(_STATE_PREFIX):
            call = self._resume(state, request)
        else:
            call = Call(request)
            call.task = asyncio.create_task(self._after_earlier_input_requests(call, job))
            call.task.add_done_callback(lambda _: self._on_end(call))
        self._running.append(call)
        try:
            while not call.task.done() and not (requests := self._take_input_requests(call)):
                call.news.clear()
                await call.news.wait()
        except asyncio.CancelledError:
            call.task.cancel()
            await asyncio.wait([call.task])  # it may have something to take back
            raise
        finally:
            self._running.remove(call)
        if call.task.done():
            return call.task.result()
        return {"resultType": "input_required", "inputRequests": requests, "requestState": self._pause(call)}

    async def _after_earlier_input_requests(
        self, call: Call, job: Callable[[Call], Coroutine[Any, Any, Json]]
    ) -> Json:
        """An older server asks for roots as it starts, and needs them for its first call."""
        if earlier := [each.response for each in self._input_requests if each.may_go_with(call)]:
            await asyncio.wait(earlier)
        return await job(call)

    def _on_end(self, call: Call) -> None:
        call.news.set()
        self.progress_tokens.pop(str(_progress_token(call.request)), None)
        self._offer_input_requests()

    def _take_input_requests(self, call: Call) -> Json:
        own = [each for each in self._input_requests if each.may_go_with(call) and not each.response.done()]
        for pending in own:
            pending.call = call
        return {pending.key: pending.request for pending in own}

    def _pause(self, call: Call) -> str:
        if len(self._paused) >= MAX_PAUSED_CALLS:
            self._give_up(next(iter(self._paused)))
        self._paused[state := _STATE_PREFIX + os.urandom(16).hex()] = call
        call.expiry = asyncio.get_running_loop().call_later(RESPONSE_TIMEOUT_SECONDS, self._give_up, state)
        return state

    def _resume(self, state: str, request: Json) -> Call:
        """The call goes on with the parameters that the gate judged, whatever this request holds."""
        call = self._paused.get(state)
        if call is None or _identity(call.request) != _identity(request):
            raise rpc_errors.refusal(
                rpc_errors.INVALID_PARAMS, "requestState is unknown, used or expired; start the call again"
            )
        self._unpause(state)
        if _progress_token(request) is not None and not call.task.done():
            self.progress_tokens[str(_progress_token(call.request))] = _progress_token(request)
        for pending in self._input_requests:
            response = message_shapes.field(request, "params", "inputResponses", pending.key)
            if pending.call is call and isinstance(response, dict) and not pending.response.done():
                pending.response.set_result(response)
        return call

    def _give_up(self, state: str) -> None:
        self._unpause(state).task.cancel()

    def _unpause(self, state: str) -> Call:
        call = self._paused.pop(state)
        if call.expiry:
            call.expiry.cancel()
        call.expiry = None
        self._offer_input_requests()
        return call

    def close(self) -> None:
        for state in list(self._paused):
            self._give_up(state)


def _identity(request: Json) -> object:
    return request["method"], request["params"].get("name"), request["params"].get("uri")


def _progress_token(request: Json) -> Any:
    return message_shapes.field(request, "params", "_meta", "progressToken")
