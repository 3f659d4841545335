"""One command, as the daemon sees it: its requests go to the server, and the server's elicitations come back."""

import asyncio
import itertools
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from mcpctl.base.text import Json
from mcpctl.client.connection import Connection
from mcpctl.client.daemon import wire
from mcpctl.client.rpc import input_rounds
from mcpctl.client.rpc.session import Listener
from mcpctl.config.schema import MAX_SECONDS
from mcpctl.errors import McpctlError
from mcpctl.masking import bugs
from mcpctl.protocol import message_shapes, rpc_errors

# Past this, progress and stderr are dropped, as the command is not reading them.
_MAX_BACKLOG_BYTES = 16 * 1024 * 1024


class AttachedCommand:
    def __init__(
        self, writer: asyncio.StreamWriter, connection: Connection, end: Callable[[str], None]
    ) -> None:
        """`end` ends the daemon, for this reason."""
        self.requests: dict[int, asyncio.Task[None]] = {}
        # Until then it may still be reading the greeting, and must be sent nothing else.
        self.has_spoken = False
        self._writer = writer
        self._connection = connection
        self._end = end
        self._elicitation_ids = itertools.count(1)
        self._responses: dict[int, asyncio.Future[Json]] = {}

    async def serve(self, reader: asyncio.StreamReader) -> None:
        """Until the command has gone. Its open requests are then cancelled, and never sent again."""
        try:
            async for message in wire.messages(reader):
                self._on_message(message)
        finally:
            for request in self.requests.values():
                request.cancel()

    def notify(self, message: Json) -> None:
        if self._writer.transport.get_write_buffer_size() < _MAX_BACKLOG_BYTES:
            self._send(message)

    def _send(self, message: Json) -> None:
        if not self._writer.is_closing():
            self._writer.write(wire.encode({"jsonrpc": "2.0", **message}))

    def _on_message(self, message: Json) -> None:
        self.has_spoken = True
        if "method" not in message:
            if (response := self._responses.get(message["id"])) and not response.done():
                response.set_result(message.get("result") or {"action": "cancel"})
        elif message["method"] == "notifications/cancelled":
            if request := self.requests.get(message["params"]["requestId"]):
                request.cancel()
        elif "id" in message:
            request = self.requests[message["id"]] = asyncio.create_task(self._respond(message))
            request.add_done_callback(lambda _: self.requests.pop(message["id"]))

    async def _respond(self, request: Json) -> None:
        reply: Json
        try:
            reply = {"result": await self._forward(request["method"], request["params"])}
        except McpctlError as error:
            if isinstance(error, rpc_errors.SessionExpiredError):
                self._end("the server has forgotten its session")
            if isinstance(error, rpc_errors.ServerError) and error.rpc_error and error.status is None:
                reply = {"error": error.rpc_error}
            else:
                reply = {"failure": wire.describe(self._connection.explain(error))}
        except Exception as error:  # the command would otherwise wait until its timeout
            reply = {"failure": wire.describe(bugs.as_error(error))}
        self._send({"id": request["id"], **reply})
        with suppress(OSError):
            await self._writer.drain()

    async def _forward(self, method: str, params: Json) -> Json:
        token = message_shapes.field(params, "_meta", "progressToken")
        params = {key: value for key, value in params.items() if key != "_meta"}
        if method.endswith("/list"):
            return await self._connection.session.request(method, params)
        listener = Listener(partial(self._report_progress, token) if token else None, self._ask)
        # The command has its own deadline, at which it cancels the request.
        return await input_rounds.request(self._connection, method, params, listener, MAX_SECONDS)

    async def _report_progress(
        self, token: Any, done: float, total: float | None, message: str | None
    ) -> None:
        params = {"progressToken": token, "progress": done, "total": total, "message": message}
        self.notify({"method": "notifications/progress", "params": params})

    async def _ask(self, params: Json) -> Json:
        elicitation_id = next(self._elicitation_ids)
        response: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._responses[elicitation_id] = response
        self._send({"id": elicitation_id, "method": "elicitation/create", "params": params})
        try:
            return await response
        except asyncio.CancelledError:
            self._send({"method": "notifications/cancelled", "params": {"requestId": elicitation_id}})
            raise
        finally:
            del self._responses[elicitation_id]
