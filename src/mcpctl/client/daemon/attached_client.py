"""One command, proxy or gateway, as the daemon sees it: its socket, its open requests, and what it is asked."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Container

from mcpctl import masking
from mcpctl.base.text import Json
from mcpctl.client.daemon import wire
from mcpctl.protocol import rpc_errors

# Past this, notifications and stderr are dropped, as the client is not reading them.
_MAX_BACKLOG_BYTES = 16 * 1024 * 1024


class AttachedClient:
    def __init__(
        self, writer: asyncio.StreamWriter, offers: Container[str], masked: set[str], *, is_relay: bool
    ) -> None:
        # What it can be asked for: "form", "url" and "sampling".
        self.offers = offers
        # A proxy takes all that the server sends unasked. The others only follow the tools.
        self.is_relay = is_relay
        self.requests: dict[int, asyncio.Task[None]] = {}
        self.resources: set[str] = set()
        self.log_level: str | None = None
        # Until then it may still be reading the greeting, and must be sent nothing else.
        self._has_spoken = False
        self._writer = writer
        # The secrets that it has been told to mask.
        self._masked = masked
        self._question_ids = itertools.count(1)
        self._responses: dict[int, asyncio.Future[Json]] = {}

    async def serve(self, reader: asyncio.StreamReader, reply_to: Callable[[Json], Awaitable[Json]]) -> None:
        """Until the client has gone. Its open requests are then cancelled, and never sent again."""
        try:
            async for message in wire.messages(reader):
                self._on_message(message, reply_to)
        finally:
            for request in self.requests.values():
                request.cancel()
            for response in self._responses.values():
                if not response.done():
                    response.set_result({})

    def notify(self, message: Json) -> None:
        if self._has_spoken and self._writer.transport.get_write_buffer_size() < _MAX_BACKLOG_BYTES:
            self._send(message)

    async def ask(self, request: Json) -> Json | None:
        """Its result for a request of the server, or None if it leaves first."""
        question_id = next(self._question_ids)
        response: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._responses[question_id] = response
        self._send({"id": question_id, **request})
        try:
            reply = await response
        except asyncio.CancelledError:
            self._send({"method": "notifications/cancelled", "params": {"requestId": question_id}})
            raise
        finally:
            del self._responses[question_id]
        if "error" in reply:
            raise rpc_errors.rpc_error(request["method"], reply["error"])
        result: Json | None = reply.get("result")
        return result

    def _send(self, message: Json) -> None:
        """This never waits, so a client that stops reading holds up no other."""
        if self._writer.is_closing():
            return
        # The message may repeat a token that was refreshed since the greeting.
        if len(masking.remembered) != len(self._masked):
            new = masking.remembered - self._masked
            self._masked |= new
            self._writer.write(wire.encode({"to_mask": list(new)}))
        self._writer.write(wire.encode({"jsonrpc": "2.0", **message}))

    def _on_message(self, message: Json, reply_to: Callable[[Json], Awaitable[Json]]) -> None:
        self._has_spoken = True
        if "method" not in message:
            if (response := self._responses.get(message.get("id", 0))) and not response.done():
                response.set_result(message)
        elif message["method"] == "notifications/cancelled":
            if request := self.requests.get(message["params"]["requestId"]):
                request.cancel()
        elif "id" in message:
            request = self.requests[message["id"]] = asyncio.create_task(self._respond(message, reply_to))
            request.add_done_callback(lambda _: self.requests.pop(message["id"]))

    async def _respond(self, request: Json, reply_to: Callable[[Json], Awaitable[Json]]) -> None:
        self._send({"id": request["id"], **await reply_to(request)})
