"""JSON-RPC with one server, over any transport: ids, responses, progress, cancellation and elicitation."""

import asyncio
import itertools
import logging
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

from mcpctl.base.text import Json
from mcpctl.client.connect_attempt import ConnectAttempt, FailedRequest
from mcpctl.client.rpc.pending import Outcome, PendingRequests
from mcpctl.client.transports.base import Transport
from mcpctl.client.transports.messages import is_request, is_response
from mcpctl.errors import Code, McpctlError
from mcpctl.masking import bugs
from mcpctl.protocol import message_shapes, revisions, rpc_errors

log = logging.getLogger(__name__)

T = TypeVar("T")

_CANCELLATION_SECONDS = 1
_PING_SECONDS = 2
# An HTTP stream that ends this soon after its JSON-RPC response leaves a connection that the next request can use.
_LINGER_SECONDS = 0.05
# The methods whose result says nothing.
_ACKNOWLEDGED = (
    "ping",
    "tasks/update",
    "tasks/cancel",
    "logging/setLevel",
    "resources/subscribe",
    "resources/unsubscribe",
)

# Progress, total and message.
OnProgress = Callable[[float, float | None, str | None], Awaitable[None]]
# Takes the parameters of an elicitation, and gives its result.
OnInput = Callable[[Json], Awaitable[Json]]
# Takes any request of a server, and gives its result. It has a `method`, and may have `params` and the `key`
# that it had among `inputRequests`.
OnRequest = Callable[[Json], Awaitable[Json]]


class Listener(NamedTuple):
    """Where a call's progress and elicitations go."""

    on_progress: OnProgress | None
    on_input: OnInput
    # For a relay, whose client may also offer roots and sampling. It takes the place of `on_input`.
    on_request: OnRequest | None = None
    # Told the method of a request that the server made in vain, such as one for sampling.
    on_unoffered: Callable[[str], None] | None = None


class Call:
    """One call in progress, which may take several requests."""

    def __init__(self, listener: Listener, progress_token: str) -> None:
        self.listener = listener
        self.meta = {"progressToken": progress_token} if listener.on_progress else {}
        self.has_progress = False
        # Those that came while it was open, any of which may be its own.
        self.elicitations: set[asyncio.Task[None]] = set()
        self.last_report: asyncio.Task[None] | None = None


class Session:
    def __init__(self, transport: Transport, attempt: ConnectAttempt) -> None:
        self.transport = transport
        self.attempt = attempt
        # Set by the handshake. Every 2026-07-28 request says who sends it.
        self.is_modern = False
        # Why the whole connection has ended, if it has.
        self.failure: McpctlError | None = None
        self.ended = asyncio.Event()
        self.ended_at: float | None = None
        # When the server last sent a message, and when it last took one.
        self.heard_at = self.accepted_at = time.monotonic()
        self.notification_handlers: dict[str, Callable[[Any], None]] = {
            "notifications/progress": self._on_progress,
            "notifications/cancelled": self._on_cancelled,
        }
        self._pending = PendingRequests(attempt)
        # How many notifications and requests the server has sent.
        self._unasked_messages = 0
        self._calls: dict[str, Call] = {}
        self._progress_tokens = (f"call-{number}" for number in itertools.count(1))
        self._elicitations: dict[str, asyncio.Task[None]] = {}
        self._background: set[asyncio.Task[Any]] = set()
        self._cancellations: set[asyncio.Task[Any]] = set()

    @property
    def has_calls(self) -> bool:
        return bool(self._calls)

    async def request(self, method: str, params: Json, *, on_id: Callable[[int], None] | None = None) -> Json:
        """The result as the server sent it. If this is cancelled, the server is told."""
        is_second_try = False
        while True:
            unasked_before = self._unasked_messages
            answer: Json | rpc_errors.ServerError
            try:
                answer = await self._request(method, params, on_id)
                if not answer.get("isError"):
                    return answer
            except rpc_errors.ServerError as refusal:
                if refusal.may_mean_lost_session:
                    await self._check_session()
                # Some servers ask for a login with HTTP 200. The transport has dealt with any other status.
                if refusal.status or method == revisions.DISCOVER:
                    raise
                answer = refusal
            failed = FailedRequest(method, answer, self._unasked_messages > unasked_before, is_second_try)
            if self.attempt.renew_token_for and await self.attempt.renew_token_for(failed):
                is_second_try = True
            elif isinstance(answer, dict):
                return answer
            else:
                raise answer

    async def _check_session(self) -> None:
        """If the server refuses a ping too, the next request gets a new session."""
        with suppress(McpctlError, TimeoutError):
            try:
                async with asyncio.timeout(_PING_SECONDS):
                    await self._request("ping", {}, None)
            except rpc_errors.SessionExpiredError as error:
                self.attempt.lost = error

    async def _request(self, method: str, params: Json, on_id: Callable[[int], None] | None) -> Json:
        if self.failure:
            raise self.failure
        if self.is_modern:
            params = {**params, "_meta": {**self.attempt.client_info.modern_meta, **params.get("_meta", {})}}
        log.info("%s: sending %s", self.attempt.server_name, method)
        with self._pending.expecting(method) as (request_id, response):
            if on_id:
                on_id(request_id)
            try:
                outcome = await self._exchange(
                    {"id": request_id, "method": method, "params": params}, response
                )
            except asyncio.CancelledError:
                if method not in (revisions.DISCOVER, revisions.INITIALIZE) and not self.failure:
                    self.finish_before_close(
                        self.notify("notifications/cancelled", {"requestId": request_id})
                    )
                raise
        if isinstance(outcome, McpctlError):
            raise outcome
        return self._result_of(method, outcome)

    async def notify(self, method: str, params: Json | None = None) -> None:
        self._pending.note_notification()
        await self._send(method=method, **({"params": params} if params else {}))

    @asynccontextmanager
    async def calling(self, listener: Listener) -> AsyncIterator[Call]:
        """While the block runs, progress and elicitations go to the listener."""
        token = next(self._progress_tokens)
        call = self._calls[token] = Call(listener, token)
        try:
            yield call
            if call.last_report:
                await asyncio.wait([call.last_report])
        finally:
            del self._calls[token]
            for elicitation in call.elicitations:
                if not any(elicitation in other.elicitations for other in self._calls.values()):
                    elicitation.cancel()

    def report_progress(self, call: Call, done: float, total: float | None, message: str | None) -> None:
        on_progress, previous = call.listener.on_progress, call.last_report

        async def report_in_order() -> None:
            if previous:
                await asyncio.wait([previous])
            if on_progress:
                await on_progress(done, total, message)

        call.last_report = self.in_background(report_in_order())

    def in_background(self, job: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        """Run the job until it ends or the session closes. Its failure is only logged."""
        self._background.add(task := asyncio.create_task(job))
        task.add_done_callback(self._on_background_done)
        return task

    def finish_before_close(self, job: Coroutine[Any, Any, Any]) -> None:
        """For a cancellation, which its own task can no longer wait for."""
        self._cancellations.add(self.in_background(job))

    async def close(self) -> None:
        try:
            if self._cancellations:
                await asyncio.wait(self._cancellations, timeout=_CANCELLATION_SECONDS)
            self.on_end(McpctlError(Code.DISCONNECTED, "the connection was closed", "try again"))
            for task in self._background:
                task.cancel()
            await asyncio.gather(*self._background, return_exceptions=True)
        finally:
            await self.transport.close()

    def on_message(self, message: Json) -> None:
        self.heard_at = time.monotonic()
        if message.get("jsonrpc") != "2.0":
            self.attempt.tolerate('leaves "jsonrpc": "2.0" out of its messages')
        if is_response(message):
            if "method" in message:
                self.attempt.tolerate('puts a "method" into its answers')
            self._pending.deliver(message)
            return
        self._unasked_messages += 1
        if is_request(message):
            self._on_request(message)
        elif self.attempt.downstream and message["method"] != "notifications/cancelled":
            params = message.get("params")
            self.attempt.downstream.on_notification(
                str(message["method"]), params if isinstance(params, dict) else {}
            )
        elif handler := self.notification_handlers.get(str(message["method"])):
            handler(message.get("params"))
        elif log.isEnabledFor(logging.INFO):
            said = message_shapes.excerpt(f"{message['method']} {message.get('params') or ''}")
            log.info("%s: received %s", self.attempt.server_name, said)

    def on_unreadable(self, error: McpctlError) -> None:
        self._pending.deliver_to_unknown(error)

    def on_end(self, error: McpctlError) -> None:
        self.failure, self.ended_at = self.failure or error, self.ended_at or time.monotonic()
        self._pending.fail_all(self.failure)
        self.ended.set()

    async def _send(self, **fields: Any) -> None:
        await self.transport.send({"jsonrpc": "2.0", **fields})
        self.accepted_at = time.monotonic()

    async def _exchange(self, request: Json, response: "asyncio.Future[Outcome]") -> Outcome:
        """The response may come on another stream while the POST still hangs, or before it fails."""
        if self.attempt.transport == "stdio":
            await self._send(**request)
            return await response

        async def send() -> McpctlError | None:
            try:
                await self._send(**request)
            except McpctlError as error:
                return error
            return None

        sending = self.in_background(send())
        try:
            either: list[asyncio.Future[Any]] = [sending, response]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not response.done() and (failure := sending.result()):
                return failure
            if not sending.done():
                await asyncio.wait([sending], timeout=_LINGER_SECONDS)
            outcome = await response
            # If the connection ended just after the request had failed, that failure is the cause.
            if outcome is self.failure and sending.done() and not sending.cancelled():
                return sending.result() or outcome
            return outcome
        finally:
            sending.cancel()

    def _result_of(self, method: str, response: Json) -> Json:
        result, error = response.get("result"), response.get("error")
        # Go writes an error that was never set as {"code": 0, "message": ""}.
        is_blank = isinstance(error, dict) and not any(error.values()) and result is not None
        if error and not is_blank:
            raise rpc_errors.rpc_error(method, error)
        if "error" in response:
            self.attempt.tolerate('sends an empty "error" beside a result')
        if result == [] or (result is None and method in _ACKNOWLEDGED):
            self.attempt.tolerate(f"sends {'null' if result is None else '[]'} for an empty result")
            return {}
        if not isinstance(result, dict):
            raise rpc_errors.protocol_error(f"the answer to {method} holds no result")
        return result

    def _on_background_done(self, task: "asyncio.Task[Any]") -> None:
        self._background.discard(task)
        self._cancellations.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.info("%s: %s", self.attempt.server_name, message_shapes.excerpt(error))

    def _on_progress(self, params: Any) -> None:
        call = self._calls.get(str(message_shapes.field(params, "progressToken")))
        if call and (done := _number(params.get("progress"))) is not None:
            call.has_progress = True
            message = params.get("message")
            self.report_progress(call, done, _number(params.get("total")), str(message) if message else None)

    def _on_cancelled(self, params: Any) -> None:
        request_id = message_shapes.field(params, "requestId")
        if elicitation := self._elicitations.pop(str(request_id), None):
            elicitation.cancel()
        else:
            self._pending.end_subscription(request_id)

    def _on_request(self, request: Json) -> None:
        method, request_id = request["method"], request["id"]
        # Before 2026-07-28, nothing says which call an elicitation belongs to. The newest is the likeliest.
        call = next(reversed(self._calls.values()), None)
        if self.attempt.downstream and method != "ping":
            self.attempt.has_asked_for_roots |= method == "roots/list"
            # It does not end with the call, as a request for roots belongs to none.
            on_request = (call and call.listener.on_request) or self.attempt.downstream.on_request
            asked = {key: request[key] for key in ("method", "params") if request.get(key) is not None}
            self._start_elicitation(request_id, partial(on_request, asked))
        elif method == "elicitation/create" and call and isinstance(request.get("params"), dict):
            asking = self._start_elicitation(request_id, partial(call.listener.on_input, request["params"]))
            for each in self._calls.values():
                each.elicitations.add(asking)
            asking.add_done_callback(self._forget_elicitation)
        elif method == "elicitation/create":
            log.warning(
                "%s: declined a question that is empty or belongs to no call", self.attempt.server_name
            )
            self.in_background(self._send(id=request_id, result={"action": "decline"}))
        elif method == "ping":
            self.in_background(self._send(id=request_id, result={}))
        else:
            self.attempt.tolerate(
                f"asks for {message_shapes.excerpt(method)}, which the client did not offer"
            )
            if call and call.listener.on_unoffered:
                call.listener.on_unoffered(str(method))
            error = {"code": rpc_errors.METHOD_NOT_FOUND, "message": "Method not found"}
            self.in_background(self._send(id=request_id, error=error))

    def _start_elicitation(self, request_id: Any, ask: Callable[[], Awaitable[Json]]) -> "asyncio.Task[None]":
        elicitation = self._elicitations[str(request_id)] = self.in_background(self._ask(request_id, ask))
        elicitation.add_done_callback(lambda _: self._elicitations.pop(str(request_id), None))
        return elicitation

    def _forget_elicitation(self, elicitation: "asyncio.Task[None]") -> None:
        for call in self._calls.values():
            call.elicitations.discard(elicitation)

    async def _ask(self, request_id: Any, ask: Callable[[], Awaitable[Json]]) -> None:
        try:
            reply = {"result": await ask()}
        except asyncio.CancelledError:
            # Its calls have ended. Unless the server has withdrawn it, the server still waits.
            if str(request_id) in self._elicitations and not self.failure:
                self.in_background(self._send(id=request_id, result={"action": "cancel"}))
            raise
        except Exception as error:  # the server would otherwise wait for ever
            reply = {"error": rpc_errors.as_rpc_error(bugs.as_error(error))}
        try:
            await self._send(id=request_id, **reply)
        except McpctlError as error:
            # A plain McpctlError, so that a lost session cannot make the call be sent again.
            self._pending.deliver_to_unknown(error.with_prefix("the answer to its question did not arrive"))


def _number(value: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        return number if math.isfinite(number := float(value)) else None
    return None
