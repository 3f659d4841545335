"""From the body of an HTTP response to messages.

The first bytes decide between JSON and an event stream, because servers label both wrongly.
"""

import asyncio
import json
import re
from collections.abc import Callable
from contextlib import suppress

import httpx2

from mcpctl.base.text import Json
from mcpctl.client.auth.challenge import Challenge
from mcpctl.client.connect_attempt import ConnectAttempt
from mcpctl.client.transports import http_errors
from mcpctl.client.transports.messages import find_messages, looks_like_response
from mcpctl.errors import McpctlError
from mcpctl.protocol import message_shapes, rpc_errors

JSON, EVENT_STREAM = "application/json", "text/event-stream"
# After this much silence, a message that is whole is used even though its event or body has not ended.
_PAUSE_SECONDS = 0.25
_EVENT_ENDS = (b"\n\n", b"\n\r\n", b"\r\r")
_EVENT_FIELD = re.compile(rb"(data|event|id|retry)?:")
# A further line of indented JSON, which an event stream's parser would skip.
_BARE_LINE = re.compile(rb'\n(?=[ \t]*["{}\[\]]|[ \t]+(?!data:|event:|id:|retry:)[-\w])')
_BLANK = b"\xef\xbb\xbf \t\r\n"


def media_type(response: httpx2.Response) -> str:
    return str(response.headers.get("content-type", "")).partition(";")[0].strip().lower()


class BodyReader:
    """Reads one stream of messages, over several responses if the stream is resumed."""

    def __init__(
        self,
        attempt: ConnectAttempt,
        on_message: Callable[[Json], None],
        *,
        on_endpoint: Callable[[str], None] = lambda _url: None,
        on_unreadable: Callable[[McpctlError], None] | None = None,
    ) -> None:
        """Without `on_unreadable`, a damaged response makes `read` raise."""
        self.last_event_id: str | None = None
        self.retry_seconds = 1.0
        self._attempt = attempt
        self._on_message = on_message
        self._on_endpoint = on_endpoint
        self._on_unreadable = on_unreadable

    async def read(self, response: httpx2.Response, silence_seconds: float | None = None) -> None:
        """Read to the end, and close the response. Raises McpctlError, or TimeoutError after a silence."""
        self._response, self._buffer = response, bytearray()
        self._format: str | None = None
        chunks = aiter(response.aiter_bytes())
        arriving = asyncio.ensure_future(anext(chunks, None))
        try:
            while True:
                if self._buffer and not (await asyncio.wait([arriving], timeout=_PAUSE_SECONDS))[0]:
                    self._use_whole_message()
                async with asyncio.timeout(silence_seconds):
                    chunk = await arriving
                if chunk is None:
                    break
                self._feed(chunk)
                arriving = asyncio.ensure_future(anext(chunks, None))
            self._finish()
        except httpx2.RequestError as error:
            if not self._use_whole_message():
                raise http_errors.of_network(error, response.url) from error
        finally:
            arriving.cancel()
            await asyncio.gather(arriving, return_exceptions=True)
            await response.aclose()

    def _feed(self, chunk: bytes) -> None:
        searched = max(len(self._buffer) - 2, 0)
        self._buffer += chunk
        if self._format is None:
            self._format, searched = self._recognise_format(), 0
        if self._format == EVENT_STREAM:
            found = ((self._buffer.rfind(end, searched), end) for end in _EVENT_ENDS)
            if length := max((start + len(end) for start, end in found if start >= 0), default=0):
                events = self._parse_events(bytes(memoryview(self._buffer)[:length]))
                del self._buffer[:length]
                self._deliver_events(events)
        if len(self._buffer) > message_shapes.MAX_MESSAGE_BYTES:
            raise rpc_errors.too_large()

    def _recognise_format(self) -> str | None:
        """None while too little has arrived to tell."""
        start, declared = bytes(self._buffer[:1024]).lstrip(_BLANK), media_type(self._response)
        if start.startswith((b"{", b"[")):
            actual = JSON
        elif _EVENT_FIELD.match(start):
            actual = EVENT_STREAM
        elif len(start) < len("retry:") and len(self._buffer) < 1024:
            return None
        elif declared in (JSON, EVENT_STREAM) and not start.startswith(b"<"):
            actual = declared
        else:
            raise http_errors.of_content_type("text/html" if start.startswith(b"<") else declared)
        if actual != declared:
            label = message_shapes.excerpt(declared) or "missing"
            self._attempt.tolerate(f"sends {actual} with a Content-Type that is {label}")
        return actual

    def _parse_events(self, data: bytes) -> list[httpx2.ServerSentEvent]:
        data, bare_lines = _BARE_LINE.subn(b"\ndata:", data)
        if bare_lines:
            self._attempt.tolerate('spreads an event over lines that do not start with "data:"')
        whole = httpx2.Response(
            200,
            headers={"content-type": EVENT_STREAM},
            content=data.lstrip(_BLANK),
            request=self._response.request,
        )
        return list(httpx2.EventSource(whole, max_event_size=None))

    def _deliver_events(self, events: list[httpx2.ServerSentEvent]) -> None:
        for event in events:
            self.last_event_id = event.id or self.last_event_id
            if event.retry is not None:
                self.retry_seconds = min(max(event.retry, 0), 60_000) / 1000
            if event.event == "endpoint":
                self._on_endpoint(event.data.strip())
                continue
            found = find_messages(event.data)
            if found.messages and event.event != "message":
                self._attempt.tolerate(
                    f'sends messages in events of type "{message_shapes.excerpt(event.event)}"'
                )
            for message in found.messages:
                self._on_message(message)
            if not found.messages and looks_like_response(found.other):
                self._report_unreadable(found.other)

    def _use_whole_message(self) -> bool:
        """Deliver what is in the buffer, unless it is only the start of a message."""
        tail = bytes(self._buffer[-1024:]).rstrip()
        if self._format == JSON and tail.endswith((b"}", b"]")):
            found = find_messages(self._buffer.decode(errors="replace"))
            if found.messages and not found.is_cut_off:
                self._buffer.clear()
                for message in found.messages:
                    self._on_message(message)
                return True
        if self._format == EVENT_STREAM and (tail.endswith((b"}", b"]")) or self._buffer.endswith(b"\n")):
            events = self._parse_events(bytes(self._buffer) + b"\n\n")
            if events and all(map(_is_whole, events)):
                self._attempt.tolerate("does not end its events with a blank line")
                self._buffer.clear()
                self._deliver_events(events)
                return True
        return False

    def _finish(self) -> None:
        declared = media_type(self._response)
        if self._use_whole_message() or self._format == EVENT_STREAM or not self._buffer.strip():
            return
        if self._format is None and declared not in (JSON, EVENT_STREAM):
            raise http_errors.of_content_type(declared)
        self._report_unreadable(self._buffer[:1024].decode(errors="replace"))

    def _report_unreadable(self, text: str) -> None:
        error = rpc_errors.protocol_error(f"the answer is not valid JSON-RPC: {message_shapes.excerpt(text)}")
        with suppress(ValueError, RecursionError):
            if Challenge.in_error(body := json.loads(text)):
                error = rpc_errors.ServerError(error.code, error.message, error.hint, rpc_error=body)
        if self._on_unreadable is None:
            raise error
        self._on_unreadable(error)


def _is_whole(event: httpx2.ServerSentEvent) -> bool:
    if event.event == "endpoint":
        return bool(event.data)
    found = find_messages(event.data)
    return bool(found.messages) and not found.other
