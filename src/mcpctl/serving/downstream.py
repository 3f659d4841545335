"""A stdio server's client: what is written to it, and the requests that wait for its response."""

import asyncio
import itertools
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mcpctl import masking
from mcpctl.base import streams
from mcpctl.base.text import Json, printable
from mcpctl.errors import Code, OutputError
from mcpctl.policy.gate import Answer, Decision, Subject
from mcpctl.protocol import revisions, rpc_errors
from mcpctl.protocol.revisions import HANDSHAKE_VERSIONS, MODERN, ClientInfo
from mcpctl.serving import approval_form
from mcpctl.serving.input_required import METHODS, Call, PausedCalls
from mcpctl.serving.pipes import LAST_RESPONSES_SECONDS, Writer

# Past this, notifications and log lines are dropped, as the client is not reading them.
_MAX_BACKLOG_BYTES = 16 * 1024 * 1024
_MAX_HELD_NOTIFICATIONS = 1000
_encode = json.JSONEncoder(allow_nan=False).encode


@contextmanager
def on_stdio() -> Iterator["Client"]:
    """At the end, what is still unwritten goes out for as long as the client keeps reading."""
    stopped_reading = asyncio.Event()
    stdout, stderr = Writer(1, stopped_reading.set), Writer(2)
    try:
        yield Client(stdout, stderr, stopped_reading)
    finally:
        stdout.finish(LAST_RESPONSES_SECONDS)
        stderr.finish(0.1)
    if stdout.error and not streams.is_reader_gone(stdout.error):
        raise OutputError(stdout.error)


class Client:
    def __init__(self, stdout: Writer, stderr: Writer, stopped_reading: asyncio.Event) -> None:
        self.client_info = ClientInfo(HANDSHAKE_VERSIONS[-1], {}, revisions.OWN_CLIENT_INFO.info)
        self.paused_calls = PausedCalls()
        self.stopped_reading = stopped_reading
        # Whether half of a surrogate pair is sent as `?`. Some clients drop a message that holds one.
        self.replaces_surrogates = False
        self._stdout, self._stderr = stdout, stderr
        self._ids = itertools.count(1)
        self._waiting: dict[str, asyncio.Future[Json]] = {}
        # The server may speak before the client has its response to `initialize`.
        self._is_ready = asyncio.Event()
        self._held: list[tuple[str, Json]] = []

    @property
    def is_modern(self) -> bool:
        return self.client_info.version == MODERN

    def send(self, **message: Any) -> None:
        message = {"jsonrpc": "2.0", **message}
        try:
            line = _encode(message)
        except ValueError:  # JSON has neither NaN nor infinity
            line = _encode(message := json.loads(json.dumps(message), parse_constant=lambda _: None))
        if self.replaces_surrogates and "\\ud" in line:
            line = json.dumps(message, ensure_ascii=False)
        self._stdout.write(line.encode(errors="replace") + b"\n")

    def log(self, line: str) -> None:
        if self._stderr.backlog < _MAX_BACKLOG_BYTES:
            self._stderr.write(f"{printable(line.expandtabs(4))}\n".encode())

    def set_ready(self) -> None:
        self._is_ready.set()
        while self._held:
            self.notify(*self._held.pop(0))

    def notify(self, method: str, params: Json) -> None:
        if method == "notifications/progress":
            token = params.get("progressToken")
            params = params | {"progressToken": self.paused_calls.progress_tokens.get(str(token), token)}
        elif method == "notifications/message":
            params = masking.mask_data(params)
        if not self._is_ready.is_set():
            self._held = [*self._held[-_MAX_HELD_NOTIFICATIONS:], (method, params)]
        elif self._stdout.backlog < _MAX_BACKLOG_BYTES:
            self.send(method=method, **({"params": params} if params else {}))

    async def ask(self, request: Json, call: Call | None = None) -> Json:
        """The client's result. Raises McpctlError if it refuses."""
        if self.is_modern:
            return await self.paused_calls.ask(request, call)
        await self._is_ready.wait()
        method, params = request["method"], request.get("params")
        if isinstance(params, dict) and params.get("mode") == "url":
            params = {"elicitationId": os.urandom(8).hex(), **params}  # 2026-07-28 has none
        request_id = next(self._ids)
        reply = self._waiting[str(request_id)] = asyncio.get_running_loop().create_future()
        self.send(id=request_id, method=method, **({} if params is None else {"params": params}))
        try:
            response = await reply
        except asyncio.CancelledError:
            self.notify("notifications/cancelled", {"requestId": request_id})
            raise
        finally:
            del self._waiting[str(request_id)]
        if isinstance(result := response.get("result"), dict) and not response.get("error"):
            return result
        message = f"the client refused the server's {method}"
        raise rpc_errors.ServerError(Code.UNSUPPORTED_INPUT, message, None, rpc_error=response.get("error"))

    def on_response(self, response: Json) -> None:
        if (reply := self._waiting.get(str(response.get("id")))) and not reply.done():
            reply.set_result(response)

    def can_elicit(self, request: Json, *, is_url: bool = False) -> bool:
        """Whether the client can show a form, or a URL, during this request."""
        info = revisions.client_info_in(request) if self.is_modern else self.client_info
        if self.is_modern and request["method"] not in METHODS:
            return False
        return ("url" if is_url else "form") in info.elicitation_modes

    async def approve(
        self, request: Json, call: Call | None, subject: Subject, arguments: Json, decision: Decision
    ) -> Answer | None:
        """None if the client cannot show a form during this request."""
        if not self.can_elicit(request):
            return None
        form = {
            "method": "elicitation/create",
            "params": approval_form.params(subject, arguments, decision),
        }
        try:
            return approval_form.answer_in(await self.ask(form, call), decision)
        except rpc_errors.ServerError:
            return None
