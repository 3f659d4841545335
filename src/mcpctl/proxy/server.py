"""`proxy`: one configured server on stdio. It reads the client's messages, and ends with the client."""

import asyncio
import json
import logging
import os
from functools import partial
from typing import Any

from mcpctl import masking
from mcpctl.base.text import Json
from mcpctl.config.model import Config, Server
from mcpctl.errors import Code, McpctlError
from mcpctl.masking import bugs
from mcpctl.policy import modes
from mcpctl.policy.gate import RefusedError
from mcpctl.protocol import message_shapes, revisions, rpc_errors
from mcpctl.protocol.message_shapes import MAX_MESSAGE_BYTES
from mcpctl.protocol.revisions import MODERN
from mcpctl.proxy import input_required
from mcpctl.proxy.downstream import Client, client_info_in
from mcpctl.proxy.input_required import Call
from mcpctl.proxy.relayed_calls import RelayedCalls
from mcpctl.serving import pipes, recursion_check
from mcpctl.tools import tool_json

log = logging.getLogger(__name__)

MAX_OPEN_REQUESTS = 10_000
# After the end of input, so that `cat requests | mcpctl proxy NAME` gets its responses.
LAST_RESPONSES_SECONDS = 2
_LAST_START_SECONDS = 5
_POLL_SECONDS = 2
_HANDSHAKES = (revisions.INITIALIZE, revisions.DISCOVER)


def forget_unfilled_variables() -> None:
    """Some clients pass "${KEY}" on as text if KEY is not set. That must not win over the secret store."""
    for name, value in list(os.environ.items()):
        if value in (f"${{{name}}}", f"${{{name}:-}}", f"${{env:{name}}}", f"{{env:{name}}}", f"${name}"):
            del os.environ[name]


async def serve(config: Config, server: Server, mode: modes.Name | None) -> None:
    """Raises McpctlError at the end if the server could never be reached, or has gone."""
    if recursion_check.is_own_ancestor(f"{server.origin.path}\0{server.name}"):
        message = f'the proxy for "{server.name}" has started itself'
        raise McpctlError(Code.GATEWAY_LOOP, message, "that entry must start the server, not `mcpctl proxy`")
    proxy = _Proxy(config, server, mode)
    try:
        async with proxy.calls:
            await proxy.run()
    finally:
        proxy.stdout.finish(LAST_RESPONSES_SECONDS)
        proxy.stderr.finish(0.1)
    if failure := proxy.failure:
        raise failure.with_prefix(server.name)


class _Proxy:
    def __init__(self, config: Config, server: Server, mode: modes.Name | None) -> None:
        self._name = server.name
        self._input_ended, self._output_closed = asyncio.Event(), asyncio.Event()
        self.stdout, self.stderr = pipes.Writer(1, self._output_closed.set), pipes.Writer(2)
        self._client = Client(self.stdout, self.stderr)
        self.calls = RelayedCalls(config, server, mode, self._client)
        self._requests: dict[str, asyncio.Task[None]] = {}
        self._is_introduced = False
        self._discover_id: Any = None
        # What the client has yet to do before the server may speak to it.
        self._steps_to_ready = {"get an answer", "go on"}
        self.failure: McpctlError | None = None

    async def run(self) -> None:
        pipes.read_lines(self._on_line, self._input_ended.set)
        endings: list[asyncio.Future[Any]] = [
            asyncio.create_task(self._output_closed.wait()),
            asyncio.create_task(self._until_last_response()),
        ]
        try:
            gone = self.calls.server_gone
            while not (
                await asyncio.wait([*endings, gone], timeout=_POLL_SECONDS, return_when="FIRST_COMPLETED")
            )[0]:
                self.calls.follow_edits()
            if gone.done():
                await self._wait_for_responses(LAST_RESPONSES_SECONDS)
            self.failure = self.failure or (gone.result() if gone.done() else self.calls.first_failure)
        finally:
            self._client.paused_calls.close()
            for task in (unfinished := [*endings, *self._requests.values()]):
                task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)

    async def _until_last_response(self) -> None:
        await self._input_ended.wait()
        await self._wait_for_responses(
            LAST_RESPONSES_SECONDS if self.calls.has_connected else _LAST_START_SECONDS
        )

    async def _wait_for_responses(self, seconds: float) -> None:
        if self._requests:
            await asyncio.wait(self._requests.values(), timeout=seconds)

    def _on_line(self, line: bytes) -> None:
        if len(line) > MAX_MESSAGE_BYTES:
            message = f"the client sent a message larger than the limit of {MAX_MESSAGE_BYTES >> 20} MiB"
            self.failure = McpctlError(Code.TOO_LARGE, message, "send one JSON-RPC message a line")
        elif line.strip():
            try:
                # NaN could not be sent on as JSON.
                parsed = json.loads(line.decode("utf-8-sig"), parse_constant=lambda _: None)
            except (ValueError, RecursionError):
                self._client.send(id=None, error={"code": rpc_errors.PARSE_ERROR, "message": "Parse error"})
                return
            for item in parsed if isinstance(parsed, list) and parsed else [parsed]:
                self._on_message(item)

    def _on_message(self, message: Any) -> None:
        """Only the id, the method and the parameters go on, so the server sees what the gate has seen."""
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
            self._introduce(request)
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
            self.calls.notify(method, params)

    def _step_done(self, step: str) -> None:
        self._steps_to_ready.discard(step)
        if not self._steps_to_ready:
            self._client.set_ready()

    def _introduce(self, request: Json) -> None:
        if not self._is_introduced or request["method"] in _HANDSHAKES:
            # A client that tires of waiting for `server/discover` starts again with `initialize`.
            client_info = client_info_in(request)
            if self._is_introduced and client_info.version != self._client.client_info.version:
                self._withdraw_discover()
                self.calls.start_anew()
            self._client.client_info, self._is_introduced = client_info, True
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
            reply = {"result": await self._result(request)}
        except Exception as error:  # the client would otherwise wait for ever
            reply = self._failure_reply(request, bugs.as_error(error))
        self._forget(repr(request["id"]), asyncio.current_task())
        self._client.send(id=request["id"], **reply)
        self._step_done("get an answer")

    def _failure_reply(self, request: Json, error: McpctlError) -> Json:
        if isinstance(error, RefusedError) and request["method"] == "tools/call":
            # As a result, so that the model reads why.
            result = tool_json.result(masking.mask(error.describe()), failed=True)
            return {"result": result | ({"resultType": "complete"} if self._client.is_modern else {})}
        is_own = not isinstance(error, rpc_errors.ServerError) or not error.rpc_error
        return {"error": rpc_errors.as_rpc_error(error.with_prefix(self._name) if is_own else error)}

    async def _result(self, request: Json) -> Json:
        version = message_shapes.field(request, "params", "_meta", revisions.VERSION_KEY)
        if version not in (None, MODERN):
            data = {"supported": [MODERN], "requested": version}
            raise rpc_errors.refusal(
                rpc_errors.UNSUPPORTED_VERSION, "Unsupported protocol version", data=data
            )

        async def job(call: Call | None) -> Json:
            client = self._client
            return await self.calls.request(
                request, partial(client.ask, call=call), partial(client.approve, request, call)
            )

        if self._client.is_modern and request["method"] in input_required.METHODS:
            return await self._client.paused_calls.run(request, job)
        return await job(None)
