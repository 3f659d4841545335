"""The requests that wait for an answer, and which of them an answer is for."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from mcpctl.base.text import Json
from mcpctl.client import protocol
from mcpctl.client.attempt import ConnectAttempt
from mcpctl.errors import McpctlError

# Far from the 0 or 1 that a faulty server puts into every answer.
_FIRST_ID = 1001

Outcome = Json | McpctlError


class _Request(NamedTuple):
    method: str
    answer: "asyncio.Future[Outcome]"


class _Unmatched(NamedTuple):
    """An answer without a usable id, and the last request that had been sent when it came."""

    outcome: Outcome
    last_id: int


class PendingRequests:
    def __init__(self, attempt: ConnectAttempt) -> None:
        self._attempt = attempt
        self._last_id = _FIRST_ID - 1
        self._waiting: dict[int, _Request] = {}
        self._unmatched: list[_Unmatched] = []

    @contextmanager
    def expecting(self, method: str) -> "Iterator[tuple[int, asyncio.Future[Outcome]]]":
        """A new id, and the answer to come."""
        request_id = self._last_id = self._last_id + 1
        answer: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        self._waiting[request_id] = _Request(method, answer)
        try:
            yield request_id, answer
        finally:
            if self._waiting.pop(request_id, None):
                # An unmatched answer may have been for this request, and must not fail another.
                self._unmatched.clear()

    def deliver(self, answer: Json) -> None:
        given = answer.get("id")
        request_id = _as_number(given)
        if request_id is not None and _FIRST_ID <= request_id <= self._last_id:
            if isinstance(given, str):
                self._attempt.tolerate("turns the number in a request's id into a string")
            self._settle(request_id, answer)
            self._match_by_elimination()
        elif answer.get("error"):
            self.deliver_to_unknown(answer)
        elif given is None and not answer.get("result"):
            self._attempt.tolerate("answers notifications, which take no answer")
        else:
            shown = "no id" if given is None else f"the id {protocol.excerpt(repr(given))}"
            message = f"the server answered with {shown}, not with the id of the request"
            self.deliver_to_unknown(McpctlError("protocol-error", message, "tell the server's author"))

    def deliver_to_unknown(self, outcome: Outcome) -> None:
        """The failure goes to a request as soon as no other can be meant."""
        if self._candidates(self._last_id):
            self._unmatched.append(_Unmatched(outcome, self._last_id))
            self._match_by_elimination()
        else:
            self._attempt.tolerate("sends an answer when no request is waiting")

    def fail_all(self, error: McpctlError) -> None:
        for request_id in list(self._waiting):
            self._settle(request_id, error)

    def _settle(self, request_id: int, outcome: Outcome) -> None:
        """An answer to a request that was cancelled or already answered is dropped."""
        request = self._waiting.pop(request_id, None)
        if request and not request.answer.done():
            request.answer.set_result(outcome)

    def _candidates(self, last_id: int) -> list[int]:
        # A subscription is meant to stay unanswered, and nothing depends on a ping.
        return [
            request_id
            for request_id, request in self._waiting.items()
            if request_id <= last_id and request.method not in ("subscriptions/listen", "ping")
        ]

    def _match_by_elimination(self) -> None:
        if not self._unmatched:
            return
        candidates = self._candidates(self._unmatched[-1].last_id)
        if len(candidates) <= len(self._unmatched):
            for request_id, unmatched in zip(candidates, self._unmatched, strict=False):
                self._settle(request_id, unmatched.outcome)
            self._unmatched.clear()


def _as_number(request_id: object) -> int | None:
    if isinstance(request_id, str) and request_id.isdecimal() and len(request_id) < 20:
        return int(request_id)
    if isinstance(request_id, float) and request_id.is_integer():
        return int(request_id)
    return request_id if isinstance(request_id, int) else None
