"""The old HTTP transport (2024-11-05): one GET stream carries every response, and names where to POST."""

import asyncio
from contextlib import suppress

import httpx2

from mcpctl.base import urls
from mcpctl.base.text import Json
from mcpctl.client.connect_attempt import ConnectAttempt
from mcpctl.client.transports.base import Receiver
from mcpctl.client.transports.http_body import EVENT_STREAM, JSON, BodyReader
from mcpctl.client.transports.http_client import is_same_service
from mcpctl.client.transports.messages import is_request
from mcpctl.client.transports.server_http import ServerHttp
from mcpctl.errors import Code, McpctlError
from mcpctl.protocol import message_shapes, rpc_errors

_POST_BODY_SECONDS = 1


class SseTransport:
    def __init__(self, http: ServerHttp, attempt: ConnectAttempt) -> None:
        self._http = http
        self._attempt = attempt
        self._stream: asyncio.Task[None] | None = None
        self._endpoint: asyncio.Future[httpx2.URL] = asyncio.get_running_loop().create_future()

    async def open(self, receiver: Receiver) -> None:
        self._receiver = receiver
        response = await self._http.request("GET", self._http.url, {"accept": EVENT_STREAM})
        self._stream_url = response.url
        self._stream = asyncio.create_task(self._read_stream(response))
        await self._endpoint

    async def send(self, message: Json) -> None:
        headers = {"accept": f"{JSON}, {EVENT_STREAM}"}
        try:
            response = await self._http.request("POST", self._endpoint.result(), headers, message)
        except rpc_errors.ServerError as error:
            # The endpoint's URL holds the session id.
            if error.status == 404 and not self._attempt.waiting_for and not error.may_mean_lost_session:
                raise rpc_errors.SessionExpiredError(if_repeated=error) from error
            raise
        # The body is usually the word "Accepted", but may be the response to a request.
        with suppress(McpctlError, TimeoutError):
            async with asyncio.timeout(None if is_request(message) else _POST_BODY_SECONDS):
                await BodyReader(self._attempt, self._on_message_in_post).read(response)

    async def listen(self) -> None:
        """Every message comes over the one stream."""

    async def close(self) -> None:
        if self._stream:
            self._stream.cancel()
            await asyncio.wait([self._stream])
        await self._http.aclose()

    async def _read_stream(self, response: httpx2.Response) -> None:
        receiver = self._receiver
        reader = BodyReader(
            self._attempt,
            receiver.on_message,
            on_endpoint=self._on_endpoint,
            on_unreadable=receiver.on_unreadable,
        )
        try:
            await reader.read(response)
        except McpctlError as error:
            ending = error
        else:
            ending = rpc_errors.protocol_error("the SSE stream ended without naming an endpoint")
            if self._endpoint.done():
                ending = rpc_errors.disconnected("a request")
        if not self._endpoint.done():
            self._endpoint.set_exception(ending)
        receiver.on_end(ending)

    def _on_endpoint(self, address: str) -> None:
        if self._endpoint.done():
            return
        try:
            url = self._stream_url.join(address)
        except (httpx2.InvalidURL, ValueError) as error:
            message = f"the SSE stream names an endpoint that is no URL: {message_shapes.excerpt(address)}"
            raise rpc_errors.protocol_error(message) from error
        if not is_same_service(self._stream_url, url):
            origin = f"{url.scheme}://{url.netloc.decode()}"
            same_path = self._stream_url.copy_with(scheme=url.scheme, netloc=url.netloc, query=None)
            hint = f"if that is the same service, set the URL to {same_path}"
            if urls.is_loopback(url.host) and not urls.is_loopback(self._stream_url.host):
                hint = "the server does not know its public address; tell whoever runs it"
            raise McpctlError(
                Code.CROSS_ORIGIN, f"the server wants messages sent to another origin, {origin}", hint
            )
        self._endpoint.set_result(url)

    def _on_message_in_post(self, message: Json) -> None:
        if "result" in message or "error" in message:
            self._attempt.tolerate("answers in the response to a POST, not on its SSE stream")
            self._receiver.on_message(message)
