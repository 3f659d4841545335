"""`--trace`: a record of every message to and from a server, and of its stderr, with credentials masked."""

import time
from collections.abc import Callable
from typing import Any, Literal

from mcpctl import masking
from mcpctl.base.json_values.json_strings import map_strings
from mcpctl.base.text import Json
from mcpctl.client.transports.base import Receiver, Transport
from mcpctl.errors import McpctlError
from mcpctl.protocol import message_shapes, rpc_errors

Direction = Literal["send", "receive", "stderr"]

# Takes each record. None while nothing is traced.
sink: Callable[[Json], None] | None = None

# Where a person or a model fills in named values, one of which may be a password.
_FILLED_IN = (
    ("params", "arguments"),
    ("params", "inputResponses"),
    ("result", "content"),
    ("result", "structuredContent"),
)
_MIN_SECRET_LENGTH = 6
_secrets_seen: set[str] = set()


def record(server: str, direction: Direction, message: Json | str) -> None:
    if sink:
        seconds, milliseconds = divmod(time.time_ns() // 10**6, 1000)
        moment = f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{milliseconds:03}Z"
        sink({"time": moment, "server": server, "direction": direction, "message": _masked(message)})


def _masked(message: Any) -> Any:
    for outer, inner in _FILLED_IN:
        if isinstance(values := message_shapes.field(message, outer, inner), dict):
            found = (secret.value for secret in masking.find_in_setting(values))
            _secrets_seen.update(value for value in found if len(value) >= _MIN_SECRET_LENGTH)
            message = message | {outer: message[outer] | {inner: masking.mask_setting(values)}}
    return map_strings(
        lambda text: masking.mask(masking.hide(text, _secrets_seen)), masking.mask_data(message)
    )


def wrapped(transport: Transport, server: str) -> Transport:
    return _Traced(transport, server) if sink else transport


class _Traced:
    """A transport to the session, and a receiver to the real transport."""

    def __init__(self, transport: Transport, server: str) -> None:
        self._transport = transport
        self._server = server

    async def open(self, receiver: Receiver) -> None:
        self._receiver = receiver
        await self._transport.open(self)

    async def send(self, message: Json) -> None:
        record(self._server, "send", message)
        try:
            await self._transport.send(message)
        except rpc_errors.ServerError as refusal:
            # A response that came with an HTTP error status reaches no receiver.
            if refusal.rpc_error:
                record(
                    self._server,
                    "receive",
                    {"jsonrpc": "2.0", "id": message.get("id"), "error": refusal.rpc_error},
                )
            raise

    async def listen(self) -> None:
        await self._transport.listen()

    async def close(self) -> None:
        await self._transport.close()

    def on_message(self, message: Json) -> None:
        record(self._server, "receive", message)
        self._receiver.on_message(message)

    def on_unreadable(self, error: McpctlError) -> None:
        self._receiver.on_unreadable(error)

    def on_end(self, error: McpctlError) -> None:
        self._receiver.on_end(error)
