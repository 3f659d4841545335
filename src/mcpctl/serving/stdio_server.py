"""The core of an MCP server on stdio: it reads the client's messages, responds, and ends with the client.

What the requests mean is left to a `Handler`.
"""

import asyncio
import json
import logging
import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Protocol

from mcpctl import masking
from mcpctl.base.text import Json
from mcpctl.errors import McpctlError
from mcpctl.masking import bugs
from mcpctl.policy.gate import Approver, RefusedError
from mcpctl.protocol import message_shapes, revisions, rpc_errors
from mcpctl.protocol.message_shapes import MAX_MESSAGE_BYTES
from mcpctl.protocol.revisions import MODERN
from mcpctl.serving import input_required, pipes
from mcpctl.serving.downstream import Client
from mcpctl.serving.input_required import Call
from mcpctl.serving.pipes import LAST_RESPONSES_SECONDS
from mcpctl.tools import tool_json

log = logging.getLogger(__name__)

MAX_OPEN_REQUESTS = 10_000
MAX_BATCH_MESSAGES = 1000
# A larger batch is refused unread, as parsing millions of small items takes seconds and gigabytes.
MAX_BATCH_BYTES = 4 * 1024 * 1024
_BATCH_START = re.compile(rb"(\xef\xbb\xbf)?\s*\[")
_BATCH_TOO_LARGE = f"a batch may have {MAX_BATCH_MESSAGES:,} messages and {MAX_BATCH_BYTES >> 20} MiB at most"
# In place of LAST_RESPONSES_SECONDS, while the handler is still starting.
_LAST_START_SECONDS = 5
_HANDSHAKES = (revisions.INITIALIZE, revisions.DISCOVER)


class Handler(Protocol):
    """What one server does with its client's messages."""

    @property
    def has_started(self) -> bool:
        """False while a request would first have to wait for something slow to start."""

    @property
    def failure(self) -> McpctlError | None:
        """Why the run has failed, if it ends now."""

    async def request(
        self, request: Json, ask: Callable[[Json], Awaitable[Json]], approver: Approver
    ) -> Json:
        """The result of any request, the handshake included. Raises McpctlError for an error response.

        `ask` sends the client a request that belongs to this one, and `approver` shows it an approval form.
        """

    def notify(self, method: str, params: Json) -> None:
        """Takes each notification other than `initialized` and `cancelled`."""

    def start_anew(self) -> None:
        """The client has begun another handshake, in another revision."""

    async def run(self) -> None:
        """Work between requests. It is cancelled when the client leaves, and ends the server if it returns."""


class Begun(Protocol):
    """A conversation that something else has begun on these streams."""

    client_info: revisions.ClientInfo | None
    is_ready: bool
    # The requests that are still open.
    listens: list[Json]
    unread: bytes


async def serve(
    name: str, client: Client, handler: Handler, begun: Begun | None = None
) -> McpctlError | None:
    """Serve until the client or the handler ends, and return any failure. `name` prefixes error responses."""
    return await _Server(name, client, handler).run(begun)


class _Server:
    def __init__(self, name: str, client: Client, handler: Handler) -> None:
        self._name, self._client, self._handler = name, client, handler
        self._input_ended = asyncio.Event()
        self._input_failure: McpctlError | None = None
        self._requests: dict[str, asyncio.Task[None]] = {}
        self._has_client_info = False
        self._discover_id: Any = None
        # What the client has yet to do before the server may speak to it.
        self._steps_to_ready = {"get a response", "go on"}

    def _take_over(self, begun: Begun) -> None:
        if begun.client_info:
            self._client.client_info, self._has_client_info = begun.client_info, True
            self._step_done("get a response")
        if begun.is_ready:
            self._step_done("go on")
        for request in begun.listens:
            self._on_message(request)

    async def run(self, begun: Begun | None) -> McpctlError | None:
        if begun:
            self._take_over(begun)
        pipes.read_lines(self._on_line, self._input_ended.set, begun.unread if begun else b"")
        handling = asyncio.create_task(self._handler.run())
        endings: list[asyncio.Task[Any]] = [
            handling,
            asyncio.create_task(self._client.stopped_reading.wait()),
            asyncio.create_task(self._until_last_response()),
        ]
        try:
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
            if handling.done():
                handling.result()
                await self._wait_for_responses(LAST_RESPONSES_SECONDS)
            return self._input_failure or self._handler.failure
        finally:
            self._client.paused_calls.close()
            for task in (unfinished := [*endings, *self._requests.values()]):
                task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)

    async def _until_last_response(self) -> None:
        await self._input_ended.wait()
        await self._wait_for_responses(
            LAST_RESPONSES_SECONDS if self._handler.has_started else _LAST_START_SECONDS
        )

    async def _wait_for_responses(self, seconds: float) -> None:
        if self._requests:
            await asyncio.wait(self._requests.values(), timeout=seconds)

    def _on_line(self, line: bytes) -> None:
        if len(line) > MAX_MESSAGE_BYTES:
            self._input_failure = pipes.line_too_long()
        elif len(line) > MAX_BATCH_BYTES and _BATCH_START.match(line):
            self._refuse(None, _BATCH_TOO_LARGE)
        elif line.strip():
            try:
                # NaN could not be sent on as JSON.
                parsed = json.loads(line.decode("utf-8-sig"), parse_constant=lambda _: None)
            except (ValueError, RecursionError):
                self._client.send(id=None, error={"code": rpc_errors.PARSE_ERROR, "message": "Parse error"})
                return
            messages = parsed if isinstance(parsed, list) and parsed else [parsed]
            if len(messages) > MAX_BATCH_MESSAGES:
                self._refuse(None, _BATCH_TOO_LARGE)
                return
            for message in messages:
                self._on_message(message)

    def _on_message(self, message: Any) -> None:
        """Only the id, the method and the parameters go on, so nothing else can slip past the gate."""
        given_id, method, params = (message_shapes.field(message, key) for key in ("id", "method", "params"))
        params = {} if params is None else params
        has_id = isinstance(given_id, str | int | float) and not isinstance(given_id, bool)
        if isinstance(message, dict) and method is None and message.keys() & {"result", "error"}:
            self._client.on_response(message)
        elif (
            not isinstance(method, str)
            or not isinstance(params, dict)
            or not isinstance(params.get("_meta", {}), dict)
        ):
            self._refuse(given_id if has_id else None, "Invalid request")
        elif method.startswith("notifications/"):
            self._on_notification(method, params)
        elif not has_id:
            # Some servers would run a call that has no id.
            log.warning("a request for %s has no id, and is dropped", message_shapes.excerpt(method))
        elif repr(given_id) in self._requests or len(self._requests) >= MAX_OPEN_REQUESTS:
            self._refuse(given_id, f"the id is in use, or {MAX_OPEN_REQUESTS:,} requests are open")
        else:
            request = {"id": given_id, "method": method, "params": params}
            self._follow_handshake(request)
            task = self._requests[repr(given_id)] = asyncio.create_task(self._respond(request))
            task.add_done_callback(partial(self._forget, repr(given_id)))

    def _forget(self, key: str, task: "asyncio.Task[Any] | None") -> None:
        if self._requests.get(key) is task:
            del self._requests[key]

    def _refuse(self, request_id: Any, message: str) -> None:
        self._client.send(id=request_id, error={"code": rpc_errors.INVALID_REQUEST, "message": message})

    def _on_notification(self, method: str, params: Json) -> None:
        if method == "notifications/cancelled":
            if task := self._requests.get(repr(params.get("requestId"))):
                task.cancel()
        elif method == "notifications/initialized":
            self._step_done("go on")
        else:
            self._handler.notify(method, params)

    def _step_done(self, step: str) -> None:
        self._steps_to_ready.discard(step)
        if not self._steps_to_ready:
            self._client.set_ready()

    def _follow_handshake(self, request: Json) -> None:
        if not self._has_client_info or request["method"] in _HANDSHAKES:
            # A client that tires of waiting for `server/discover` starts again with `initialize`.
            client_info = revisions.client_info_in(request)
            if self._has_client_info and client_info.version != self._client.client_info.version:
                self._withdraw_discover()
                self._handler.start_anew()
            self._client.client_info, self._has_client_info = client_info, True
        if request["method"] == revisions.DISCOVER:
            self._discover_id = request["id"]
        if request["method"] != revisions.INITIALIZE:
            self._step_done("go on")
        if self._client.is_modern:
            self._client.set_ready()

    def _withdraw_discover(self) -> None:
        """If it is still open, its response would describe the connection that `initialize` is about to open."""
        if task := self._requests.pop(repr(self._discover_id), None):
            task.cancel()
            error = {"code": rpc_errors.METHOD_NOT_FOUND, "message": "The client has gone on to initialize"}
            self._client.send(id=self._discover_id, error=error)
        self._discover_id = None

    async def _respond(self, request: Json) -> None:
        try:
            response = {"result": await self._result(request)}
        except Exception as error:  # the client would otherwise wait for ever
            response = self._failure_response(request, bugs.as_error(error))
        self._forget(repr(request["id"]), asyncio.current_task())
        self._client.send(id=request["id"], **response)
        self._step_done("get a response")

    def _failure_response(self, request: Json, error: McpctlError) -> Json:
        if isinstance(error, RefusedError) and request["method"] == "tools/call":
            # As a result, so that the model reads why.
            result = tool_json.result(masking.mask(error.describe()), failed=True)
            return {"result": result | ({"resultType": "complete"} if self._client.is_modern else {})}
        is_own = not isinstance(error, rpc_errors.ServerError) or not error.rpc_error
        refusal = rpc_errors.as_rpc_error(error.with_prefix(self._name) if is_own else error)
        if request["method"] == revisions.DISCOVER and refusal["code"] != rpc_errors.UNSUPPORTED_VERSION:
            # Codex shows no error of this request. This code makes it go on to `initialize`, whose error it shows.
            refusal["code"] = rpc_errors.METHOD_NOT_FOUND
        return {"error": refusal}

    async def _result(self, request: Json) -> Json:
        version = message_shapes.field(request, "params", "_meta", revisions.VERSION_KEY)
        if version not in (None, MODERN):
            data = {"supported": [MODERN], "requested": version}
            raise rpc_errors.refusal(
                rpc_errors.UNSUPPORTED_VERSION, "Unsupported protocol version", data=data
            )

        async def job(call: Call | None) -> Json:
            client = self._client
            return await self._handler.request(
                request, partial(client.ask, call=call), partial(client.approve, request, call)
            )

        if self._client.is_modern and request["method"] in input_required.METHODS:
            return await self._client.paused_calls.run(request, job)
        return await job(None)
