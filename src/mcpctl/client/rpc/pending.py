"""The requests that wait for a response, and which of them a response is for."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from mcpctl.base.text import Json
from mcpctl.client.connect_attempt import ConnectAttempt
from mcpctl.errors import Code, McpctlError
from mcpctl.protocol import message_shapes, revisions, rpc_errors

log = logging.getLogger(__name__)

# Far from the 0 or 1 that a faulty server puts into every response.
_FIRST_ID = 1001
# Nothing waits long for these, so they must not keep a response without an id from another request.
_MAY_BE_IGNORED = (revisions.DISCOVER, revisions.LISTEN, "ping", "tasks/cancel")
# When such a response could also be for one of those, or for a notification, the real one gets this long.
_DOUBT_SECONDS = 2
RESPONDS_TO_NOTIFICATIONS = "answers notifications, which take no answer"

Outcome = Json | McpctlError


class _Request(NamedTuple):
    method: str
    response: "asyncio.Future[Outcome]"


class _Unmatched(NamedTuple):
    """A response without a usable id, and the last request that had been sent when it came."""

    outcome: Outcome
    last_id: int
    doubted_until: float


class PendingRequests:
    def __init__(self, attempt: ConnectAttempt) -> None:
        self._attempt = attempt
        self._last_id = _FIRST_ID - 1
        self._waiting: dict[int, _Request] = {}
        self._unmatched: list[_Unmatched] = []
        self._last_answered_id = self._first_id_after_notification = 0
        # Once true, a "method not found" without an id can only be about a notification.
        self._refuses_methods_by_id = False
        self._timer: asyncio.TimerHandle | None = None

    @contextmanager
    def expecting(self, method: str) -> "Iterator[tuple[int, asyncio.Future[Outcome]]]":
        """A new id, and the response to come."""
        request_id = self._last_id = self._last_id + 1
        response: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        self._waiting[request_id] = _Request(method, response)
        try:
            yield request_id, response
        finally:
            if self._waiting.pop(request_id, None) and method not in _MAY_BE_IGNORED:
                # An unmatched response may have been for this request, and must not fail another.
                self._unmatched.clear()

    def note_notification(self) -> None:
        self._first_id_after_notification = self._last_id + 1

    def deliver(self, response: Json) -> None:
        given = response.get("id")
        request_id = _as_number(given)
        is_unknown_method = message_shapes.field(response, "error", "code") == rpc_errors.METHOD_NOT_FOUND
        if request_id is not None and _FIRST_ID <= request_id <= self._last_id:
            if isinstance(given, str):
                self._attempt.tolerate("turns the number in a request's id into a string")
            self._last_answered_id = max(self._last_answered_id, request_id)
            self._refuses_methods_by_id |= is_unknown_method
            self._settle(request_id, response)
            self._match_by_elimination()
        elif is_unknown_method and self._refuses_methods_by_id and self._may_answer_notification:
            self._attempt.tolerate(RESPONDS_TO_NOTIFICATIONS)
        elif response.get("error"):
            self._attempt.tolerate("sends an error without the id of a request")
            self.deliver_to_unknown(response)
        elif not given and not response.get("result"):
            self._attempt.tolerate(RESPONDS_TO_NOTIFICATIONS)
        else:
            shown = "no id" if given is None else f"the id {message_shapes.excerpt(repr(given))}"
            message = f"the server answered with {shown}, not with the id of the request"
            self.deliver_to_unknown(McpctlError(Code.PROTOCOL_ERROR, message, "tell the server's author"))

    def deliver_to_unknown(self, outcome: Outcome) -> None:
        """The failure goes to a request as soon as no other can be meant."""
        said = outcome.message if isinstance(outcome, McpctlError) else outcome["error"]
        log.info(
            "%s: an answer names no request: %s", self._attempt.server_name, message_shapes.excerpt(said)
        )
        now = asyncio.get_running_loop().time()
        self._unmatched.append(_Unmatched(outcome, self._last_id, now + _DOUBT_SECONDS))
        self._match_by_elimination()

    def end_subscription(self, given_id: object) -> None:
        """On stdio, a server may end a subscription with a cancellation in place of a response."""
        request_id = _as_number(given_id)
        if request_id in self._waiting and self._waiting[request_id].method == revisions.LISTEN:
            self._settle(request_id, rpc_errors.disconnected(revisions.LISTEN))

    def fail_all(self, error: McpctlError) -> None:
        # An error that the server sent before it went away says more than its going.
        self._match_by_elimination(is_last_chance=True)
        for request_id in list(self._waiting):
            self._settle(request_id, error)

    @property
    def _may_answer_notification(self) -> bool:
        """Many small servers refuse a notification as they would an unknown method."""
        return self._first_id_after_notification > self._last_answered_id

    def _settle(self, request_id: int, outcome: Outcome) -> None:
        """A response to a request that was cancelled or already answered is dropped."""
        request = self._waiting.pop(request_id, None)
        if request and not request.response.done():
            request.response.set_result(outcome)

    def _match_by_elimination(self, *, is_last_chance: bool = False) -> None:
        if self._timer:
            self._timer.cancel()
        if not self._unmatched:
            return
        newest, loop = self._unmatched[-1], asyncio.get_running_loop()
        sent = [request_id for request_id in self._waiting if request_id <= newest.last_id]
        awaited = [
            request_id for request_id in sent if self._waiting[request_id].method not in _MAY_BE_IGNORED
        ]
        # A server that has answered a later request is taken to have dealt with these already.
        in_doubt = [each for each in sent if each not in awaited and each > self._last_answered_id]
        if len(awaited) > len(self._unmatched):
            return
        if not awaited or len(awaited) + len(in_doubt) + self._may_answer_notification <= len(
            self._unmatched
        ):
            meant = sorted(awaited + in_doubt)
        elif is_last_chance or loop.time() >= newest.doubted_until:
            meant = awaited
        else:
            self._timer = loop.call_at(newest.doubted_until, self._match_by_elimination)
            return
        if not meant:
            self._attempt.tolerate("sends an answer that no request is waiting for")
        for request_id, unmatched in zip(reversed(meant), reversed(self._unmatched), strict=False):
            self._settle(request_id, unmatched.outcome)
        self._unmatched.clear()


def _as_number(request_id: object) -> int | None:
    if isinstance(request_id, str) and request_id.isdecimal() and len(request_id) < 20:
        return int(request_id)
    if isinstance(request_id, float) and request_id.is_integer():
        return int(request_id)
    return request_id if isinstance(request_id, int) else None
