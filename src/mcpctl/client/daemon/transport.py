"""The transport from a command, a proxy or a gateway to a daemon."""

import asyncio
import socket

from mcpctl import masking
from mcpctl.base.text import Json
from mcpctl.client.connect_attempt import ConnectAttempt
from mcpctl.client.daemon import wire
from mcpctl.client.transports.base import Receiver
from mcpctl.errors import Code, McpctlError


class DaemonTransport:
    def __init__(self, link: socket.socket, attempt: ConnectAttempt) -> None:
        self._link = link
        self._attempt = attempt
        self._stderr = attempt.stderr = attempt.new_stderr_log()
        # For each open request: its failure, or None once its response has come.
        self._outcomes: dict[int, asyncio.Future[McpctlError | None]] = {}
        self._reading: asyncio.Task[None] | None = None

    async def open(self, receiver: Receiver) -> None:
        reader, self._writer = await asyncio.open_connection(sock=self._link, limit=wire.MAX_LINE_BYTES)
        self._reading = asyncio.create_task(self._read(reader, receiver))

    async def send(self, message: Json) -> None:
        self._writer.write(wire.encode(message))
        if "id" in message and "method" in message:
            outcome = self._outcomes[message["id"]] = asyncio.get_running_loop().create_future()
            try:
                if failure := await outcome:
                    raise failure
            finally:
                del self._outcomes[message["id"]]

    async def listen(self) -> None:
        """Every message comes over the one socket."""

    async def close(self) -> None:
        """The daemon cancels whatever this command still has open."""
        if self._reading:
            self._reading.cancel()
            self._writer.close()

    async def _read(self, reader: asyncio.StreamReader, receiver: Receiver) -> None:
        ending = None
        async for message in wire.messages(reader):
            if "stderr" in message:
                self._stderr.feed(f"{message['stderr']}\n".encode(errors="replace"))
            elif "to_mask" in message:
                masking.remember(*message["to_mask"])
            elif "gap" in message:
                self._attempt.on_gap()
            elif "ended" in message:
                ending, self._attempt.lost = message["ended"], wire.error_in(message["ended"])
            elif "failure" in message:
                is_ending = message["failure"] == ending
                self._settle(
                    message["id"], self._attempt.lost if is_ending else wire.error_in(message["failure"])
                )
            else:
                receiver.on_message(message)
                if "method" not in message:
                    self._settle(message["id"], None)
        hint = "a request may have run, so it was not sent again"
        receiver.on_end(
            McpctlError(Code.DISCONNECTED, "the kept server was stopped, and its state is lost", hint)
        )
        for request_id in self._outcomes:
            self._settle(request_id, None)

    def _settle(self, request_id: int, failure: McpctlError | None) -> None:
        if (outcome := self._outcomes.get(request_id)) and not outcome.done():
            outcome.set_result(failure)
