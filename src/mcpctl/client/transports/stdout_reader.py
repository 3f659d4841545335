"""From the bytes on a server's stdout to messages.

MCP wants one message a line. Real servers also print banners, leave out the line end, indent their JSON,
or put `Content-Length` headers before it, as a language server does.
"""

import asyncio
import re
from collections import deque

from mcpctl.base.text import Json
from mcpctl.client.connect_attempt import ConnectAttempt
from mcpctl.client.diagnose.stderr_log import COLOUR_CODE
from mcpctl.client.transports.base import Receiver
from mcpctl.client.transports.messages import Found, find_messages, looks_like_response
from mcpctl.errors import McpctlError
from mcpctl.protocol import message_shapes, rpc_errors

# After this much silence, text without a line end is searched for a whole message too.
_PAUSE_SECONDS = 0.05
_STRAY_KEPT_CHARACTERS = 8 * 1024
_SENT_KEPT_MESSAGES = 8
# The end of a JSON value, and perhaps a little text that cannot be more JSON, such as a prompt.
_VALUE_END = re.compile(rb'[}\]][^"{,]*\Z')
_FRAME_HEADER = re.compile(r"content-(length|type):[^\n]*", re.IGNORECASE)


class StdoutReader:
    def __init__(self, attempt: ConnectAttempt, receiver: Receiver) -> None:
        self._attempt = attempt
        self._receiver = receiver
        self._line = bytearray()
        # Whole lines of a JSON value that has not ended yet.
        self._unfinished = bytearray()
        self._stray = ""
        # A server that logs what it receives to stdout seems to send these messages back.
        self.recently_sent: deque[Json] = deque(maxlen=_SENT_KEPT_MESSAGES)
        self._owes_line_end = False
        self._pause: asyncio.TimerHandle | None = None

    def feed(self, data: bytes) -> None:
        """Raises McpctlError for a message that is too large."""
        if self._pause:
            self._pause.cancel()
        if self._owes_line_end and not data.startswith((b"\r", b"\n")):
            self._attempt.tolerate("does not end its messages with a line break")
        self._owes_line_end = False
        *line_ends, rest = data.split(b"\n")
        for line_end in line_ends:
            self._extend_line(line_end)
            self._read_line()
        self._extend_line(rest)
        if self._line or self._unfinished:
            self._pause = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self.flush)

    def flush(self) -> None:
        """Deliver a message that is whole, though no line end has said so."""
        tail = self._line[-80:].strip() or self._unfinished[-80:].strip()
        if not (tail.endswith((b"}", b"]", b"\0")) if self._unfinished else _VALUE_END.search(tail)):
            return
        found = self._find(_decode(self._unfinished + self._line))
        if found.is_cut_off or not (found.messages or self._unfinished):
            return
        if found.messages and self._unfinished:
            self._attempt.tolerate("spreads a message over several lines")
        self._owes_line_end = bool(found.messages and self._line)
        self._line, self._unfinished = bytearray(), bytearray()
        self._deliver(found)

    def stray_text(self) -> str:
        """The start of what the server printed that was no message."""
        text = self._stray or _decode((self._unfinished or self._line)[:_STRAY_KEPT_CHARACTERS])
        return message_shapes.excerpt(COLOUR_CODE.sub("", text))

    def _extend_line(self, data: bytes) -> None:
        if len(self._unfinished) + len(self._line) + len(data) > message_shapes.MAX_MESSAGE_BYTES:
            self._line, self._unfinished = bytearray(), bytearray()
            raise rpc_errors.too_large()
        self._line += data

    def _read_line(self) -> None:
        # The bytes are freed before parsing, so that a large message is never in memory three times.
        text, self._line = _decode(self._line), bytearray()
        if self._unfinished and (text.startswith((" ", "\t")) or "jsonrpc" not in text):
            self._unfinished += f"{text}\n".encode()
            if text.startswith(("}", "]")):
                self.flush()
            return
        found = self._find(text)
        if found.messages and self._unfinished:
            self._keep_stray(_decode(self._unfinished))
            self._unfinished = bytearray()
        if self._unfinished or (found.is_cut_off and not found.messages and text.rstrip()[-1] in "{[,:"):
            self._unfinished += f"{text}\n".encode()
        else:
            self._deliver(found)

    def _find(self, text: str) -> Found:
        try:
            return find_messages(text)
        except McpctlError as error:
            self._receiver.on_unreadable(error)
            return Found([], "", is_cut_off=False)

    def _deliver(self, found: Found) -> None:
        if _FRAME_HEADER.fullmatch(found.other):
            self._attempt.tolerate("puts Content-Length headers before its messages, as LSP does")
        elif not found.messages and looks_like_response(found.other):
            quoted = message_shapes.excerpt(found.other)
            self._receiver.on_unreadable(rpc_errors.protocol_error(f"an answer is not valid JSON: {quoted}"))
        else:
            self._keep_stray(found.other)
        for message in found.messages:
            if not (found.other and message in self.recently_sent):
                self._receiver.on_message(message)

    def _keep_stray(self, text: str) -> None:
        if text and len(self._stray) < _STRAY_KEPT_CHARACTERS:
            self._stray += text[:_STRAY_KEPT_CHARACTERS] + "\n"


def _decode(data: bytearray) -> str:
    return data.decode("utf-8-sig", "replace")
