"""The Streamable HTTP transport: a POST for each message, whose HTTP response carries the JSON-RPC one."""

import asyncio
import logging
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from mcpctl.base import urls
from mcpctl.base.text import Json
from mcpctl.client.connect_attempt import ConnectAttempt
from mcpctl.client.rpc.pending import RESPONDS_TO_NOTIFICATIONS
from mcpctl.client.transports import http_errors, mcp_headers
from mcpctl.client.transports.base import RENEW_STREAM_SECONDS, Receiver
from mcpctl.client.transports.http_body import EVENT_STREAM, JSON, BodyReader
from mcpctl.client.transports.messages import is_request, is_response
from mcpctl.client.transports.server_http import ServerHttp
from mcpctl.errors import Code, McpctlError
from mcpctl.protocol import message_shapes, revisions, rpc_errors

log = logging.getLogger(__name__)

MAX_FAILED_RESUMES = 3
_MIN_POLL_SECONDS = 0.05
_MAX_RECONNECT_SECONDS = 30
_GOODBYE_SECONDS = 1
_SHORT_BODY_SECONDS = 2
_ABANDONED_KEPT = 1000
# An HTTP stream that ends this soon after its JSON-RPC response leaves a connection that the next request can use.
_LINGER_SECONDS = 0.05


@dataclass
class _Exchange:
    """A request whose response has not been read to its end."""

    request: Json
    reading: asyncio.Timeout
    has_response: bool = False
    # Whether the server has sent anything else for it, such as progress.
    has_started: bool = False


class StreamableHttpTransport:
    def __init__(self, http: ServerHttp, attempt: ConnectAttempt) -> None:
        self._http = http
        self._attempt = attempt
        # The session id and the revision that `initialize` gave. 2026-07-28 has no sessions.
        self._session_headers: dict[str, str] = {}
        self._input_schemas: dict[str, Any] = {}
        self._exchanges: dict[str, _Exchange] = {}
        # The ids of cancelled requests, whose responses may still come.
        self._abandoned: deque[str] = deque(maxlen=_ABANDONED_KEPT)
        self._standing_stream: asyncio.Task[None] | None = None
        self._standing_stream_tried = asyncio.Event()

    async def open(self, receiver: Receiver) -> None:
        self._receiver = receiver

    async def send(self, message: Json) -> None:
        if is_request(message):
            await self._send_request(message)
            return
        if message.get("method") == "notifications/cancelled" and not self._session_headers:
            return  # in 2026-07-28, closing the request's stream has already said it
        response = await self._http.request("POST", self._http.url, self._headers_for(message), message)
        # A body of known length is on its way. A stream may stay open with nothing to say.
        seconds = _SHORT_BODY_SECONDS if "content-length" in response.headers else _LINGER_SECONDS
        with suppress(McpctlError, TimeoutError):
            async with asyncio.timeout(seconds):
                await BodyReader(self._attempt, self._on_message_after_notification).read(response)

    async def listen(self) -> None:
        if self._session_headers:
            self._standing_stream = self._standing_stream or asyncio.create_task(self._keep_standing_stream())
            await self._standing_stream_tried.wait()

    async def close(self) -> None:
        if self._standing_stream:
            self._standing_stream.cancel()
            await asyncio.wait([self._standing_stream])
        try:
            if "mcp-session-id" in self._session_headers:
                with suppress(McpctlError, TimeoutError):
                    async with asyncio.timeout(_GOODBYE_SECONDS):
                        response = await self._http.request("DELETE", self._http.url, self._session_headers)
                        await response.aclose()
        finally:
            await self._http.aclose()

    def _headers_for(self, message: Json) -> dict[str, str]:
        headers = {"accept": f"{JSON}, {EVENT_STREAM}"}
        method, params = message.get("method"), message.get("params")
        if version := message_shapes.field(params, "_meta", revisions.VERSION_KEY):
            called = message_shapes.field(params, "name") if method == "tools/call" else None
            headers |= mcp_headers.of_request(str(method), params, self._input_schemas.get(str(called)))
            return headers | {"mcp-protocol-version": str(version)}
        return headers if method == revisions.INITIALIZE else headers | self._session_headers

    async def _send_request(self, request: Json) -> None:
        exchange = self._exchanges[str(request["id"])] = _Exchange(request, asyncio.timeout(None))
        try:
            async with exchange.reading:
                await self._exchange(exchange)
        except (McpctlError, TimeoutError):
            if not exchange.has_response:
                raise
        except asyncio.CancelledError:
            self._abandoned.append(str(request["id"]))
            raise
        finally:
            self._exchanges.pop(str(request["id"]), None)

    async def _exchange(self, exchange: _Exchange) -> None:
        request, method = exchange.request, exchange.request["method"]
        response = await self._http.request("POST", self._http.url, self._headers_for(request), request)
        if method == revisions.INITIALIZE:
            self._keep_header("mcp-session-id", response.headers.get("mcp-session-id"))
        on_message = partial(self._on_message, exchange=exchange)
        reader = BodyReader(self._attempt, on_message, on_endpoint=self._on_endpoint)
        try:
            await reader.read(response)
        except McpctlError as error:
            if error.code != Code.DISCONNECTED or not reader.last_event_id:
                raise
        if not exchange.has_response and reader.last_event_id and not _is_modern(request):
            await self._resume(exchange, reader)
        if not exchange.has_response and response.status_code == 202 and self._standing_stream:
            self._attempt.tolerate("answers a request on the GET stream, not in the response to its POST")
            await asyncio.wait([self._standing_stream])
        if exchange.has_response:
            return
        if response.status_code != 200:
            raise rpc_errors.protocol_error(
                f"the server took {method} with HTTP {response.status_code}, and no answer"
            )
        raise rpc_errors.disconnected(method)

    async def _resume(self, exchange: _Exchange, reader: BodyReader) -> None:
        """A server may close a stream before the response, and send the rest to a GET with Last-Event-ID."""
        failures = 0
        # A server that is merely quiet is asked until the caller's deadline.
        while not exchange.has_response and failures < MAX_FAILED_RESUMES:
            await asyncio.sleep(max(reader.retry_seconds, _MIN_POLL_SECONDS))
            before = reader.last_event_id
            try:
                await reader.read(await self._http.request("GET", self._http.url, self._get_headers(reader)))
                failures = 0
            except McpctlError as error:
                log.info("%s: cannot resume the stream: %s", self._attempt.server_name, error.message)
                if error.code == Code.TOO_LARGE:
                    raise
                if not rpc_errors.is_transient(error):
                    return
                failures = failures + 1 if reader.last_event_id == before else 0

    async def _keep_standing_stream(self) -> None:
        """The GET stream, for messages that belong to no request. A server need not offer one."""
        reader = BodyReader(self._attempt, self._on_message, on_unreadable=self._receiver.on_unreadable)
        now, short_lives, has_worked = asyncio.get_running_loop().time, 0, False
        while True:
            opened = None
            try:
                response = await self._http.request("GET", self._http.url, self._get_headers(reader))
                opened = now()
                self._standing_stream_tried.set()
                if has_worked:
                    self._attempt.on_gap()
                has_worked = True
                await reader.read(response, RENEW_STREAM_SECONDS)
            except TimeoutError:
                continue
            except McpctlError as error:
                self._standing_stream_tried.set()
                if has_worked and isinstance(error, rpc_errors.SessionExpiredError):
                    self._attempt.lost = error
                if not _may_open_later(error, has_worked):
                    log.info("%s: there is no GET stream: %s", self._attempt.server_name, error.message)
                    return
            short_lives = min(short_lives + 1, 10) if opened is None or now() - opened < 1 else 0
            backoff = min(0.05 * 2**short_lives, _MAX_RECONNECT_SECONDS)
            await asyncio.sleep(max(reader.retry_seconds, backoff))

    def _get_headers(self, reader: BodyReader) -> dict[str, str]:
        headers = {"accept": EVENT_STREAM, **self._session_headers}
        if reader.last_event_id and urls.is_header_value(reader.last_event_id):
            headers["last-event-id"] = reader.last_event_id.strip()
        return headers

    def _on_message(self, message: Json, exchange: _Exchange | None = None) -> None:
        """`exchange` is the request in whose response the message came."""
        if is_response(message):
            answered = self._exchanges.get(given_id := str(message.get("id")))
            if not answered and exchange and not exchange.has_response and given_id not in self._abandoned:
                answered, message = exchange, self._with_id_of(exchange, message)
            if answered and not answered.has_response:
                self._learn_from(answered.request, message.get("result"))
                answered.has_response = True
                answered.reading.reschedule(asyncio.get_running_loop().time() + _LINGER_SECONDS)
        elif exchange:
            exchange.has_started = True
        self._receiver.on_message(message)

    def _on_endpoint(self, _address: str) -> None:
        """An SSE server may open its stream for any verb, and then never answers."""
        if self._attempt.waiting_for:
            raise rpc_errors.protocol_error("the server opened an SSE stream in place of an answer")

    def _on_message_after_notification(self, message: Json) -> None:
        if is_response(message) and str(message.get("id")) not in self._exchanges:
            self._attempt.tolerate(RESPONDS_TO_NOTIFICATIONS)
        else:
            self._on_message(message)

    def _with_id_of(self, exchange: _Exchange, response: Json) -> Json:
        """A response on a POST's stream can only be for that POST's request, whatever its id says."""
        could_be_turned_away = "mcp-session-id" in self._session_headers and not exchange.has_started
        if not response.get("error"):
            self._attempt.tolerate("answers with an id that is not the request's")
        elif could_be_turned_away and http_errors.names_lost_session(response["error"]):
            raise rpc_errors.SessionExpiredError
        return response | {"id": exchange.request["id"]}

    def _learn_from(self, request: Json, result: Any) -> None:
        if request["method"] == revisions.INITIALIZE and isinstance(result, dict):
            version = result.get("protocolVersion")
            if not isinstance(version, str) or version >= revisions.MODERN:
                version = message_shapes.field(request, "params", "protocolVersion")
            self._keep_header("mcp-protocol-version", version)
        tools = message_shapes.field(result, "tools")
        if request["method"] == "tools/list" and _is_modern(request) and isinstance(tools, list):
            for tool in reversed(tools):  # of two tools with one name, the first counts
                self._input_schemas[str(message_shapes.field(tool, "name"))] = message_shapes.field(
                    tool, "inputSchema"
                )

    def _keep_header(self, name: str, value: str | None) -> None:
        if value and urls.is_header_value(value):
            self._session_headers[name] = value.strip()


def _may_open_later(error: McpctlError, has_worked: bool) -> bool:
    """Servers without a GET stream refuse it in any status. One that has offered it will do so again."""
    if not has_worked:
        return rpc_errors.is_transient(error) or error.code is Code.PROVIDER_UNAVAILABLE
    is_withdrawn = isinstance(error, rpc_errors.ServerError) and error.status == 405
    return not is_withdrawn and error.code not in (Code.SESSION_EXPIRED, Code.TOO_LARGE)


def _is_modern(request: Json) -> bool:
    return bool(message_shapes.field(request, "params", "_meta", revisions.VERSION_KEY))
