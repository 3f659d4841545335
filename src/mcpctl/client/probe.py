"""The handshake of both protocol eras, and plain requests, over stdio and without the SDK's import time."""

import asyncio
import itertools
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from mcpctl.base.text import Json
from mcpctl.client import protocol
from mcpctl.client.protocol import ConnectAttempt, Handshake, ServerError
from mcpctl.client.transports.stdio import Channel
from mcpctl.config.launch import Launch
from mcpctl.errors import McpctlError

log = logging.getLogger(__name__)

SILENCE_SECONDS = 1.0
_DISCOVER, _INITIALIZE = "server/discover", "initialize"


class Probe:
    handshake: Handshake

    def __init__(self, name: str, channel: Channel) -> None:
        self.channel = channel
        self.on_tools_changed: Callable[[], None] = lambda: None
        self._name = name
        # Apart from the small numbers that the SDK uses if it takes the channel over.
        self._ids = itertools.count(1_000_000_001)
        self._replies: dict[str, asyncio.Future[Json]] = {}
        channel.on_message = self._receive

    @property
    def failure(self) -> McpctlError | None:
        return self.channel.failure.result() if self.channel.failure.done() else None

    async def request(self, method: str, params: Json) -> Json:
        if self.handshake.protocol == protocol.MODERN:
            params = {**params, "_meta": protocol.MODERN_META}
        reply = self._send(method, params)
        await self._wait([reply])
        return _result(method, reply.result())

    def tool_fault(self, tool: Json) -> str | None:
        return None

    async def shake_hands(self, trace: ConnectAttempt, meanwhile: Callable[[], object]) -> None:
        """Try one era, add the other after a refusal or a second of silence, and take the first success."""
        untried: list[tuple[str, Json]] = [
            (_DISCOVER, {"_meta": protocol.MODERN_META}),
            (_INITIALIZE, protocol.INITIALIZE_PARAMS),
        ]
        # A server known to dislike discover gets it only if it refuses initialize.
        silence = None if trace.ignores_discover else SILENCE_SECONDS
        if trace.ignores_discover:
            untried.reverse()
        waiting: dict[str, asyncio.Future[Json]] = {}
        refusals: dict[str, McpctlError] = {}
        while untried or waiting:
            if untried:
                method, params = untried.pop(0)
                waiting[method] = self._send(method, params)
                meanwhile()
            await self._wait(list(waiting.values()), silence if untried else None)
            for method in [method for method, reply in waiting.items() if reply.done()]:
                read = Handshake.from_discover if method == _DISCOVER else Handshake.from_initialize
                try:
                    self.handshake = read(_result(method, waiting.pop(method).result()))
                except McpctlError as refusal:
                    log.info("%s: %s", self._name, refusal.message)
                    refusals[method] = refusal
                    continue
                if method == _INITIALIZE:
                    self.channel.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
                trace.ignores_discover = method == _INITIALIZE and _DISCOVER not in refusals
                return
            if _INITIALIZE in refusals:
                trace.first_error = refusals[_INITIALIZE]
        # A server that does not know initialize is a new one, so its answer to discover says more.
        is_new = (
            isinstance(old := refusals[_INITIALIZE], ServerError)
            and old.rpc_code == protocol.METHOD_NOT_FOUND
        )
        raise refusals[_DISCOVER if is_new else _INITIALIZE]

    def _send(self, method: str, params: Json) -> "asyncio.Future[Json]":
        log.info("%s: sending %s", self._name, method)
        request_id = next(self._ids)
        reply = self._replies[str(request_id)] = asyncio.get_running_loop().create_future()
        self.channel.send({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params})
        return reply

    async def _wait(self, replies: "list[asyncio.Future[Json]]", timeout: float | None = None) -> None:
        events: list[asyncio.Future[Json] | asyncio.Future[McpctlError]] = [*replies, self.channel.failure]
        await asyncio.wait(events, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        if self.channel.failure.done() and not any(reply.done() for reply in replies):
            raise self.channel.failure.result()

    def _receive(self, message: Json) -> None:
        if "method" not in message:
            if reply := self._replies.pop(str(message.get("id")), None):
                reply.set_result(message)
        elif "id" in message:
            answers: dict[str, Json] = {"ping": {}, "elicitation/create": {"action": "decline"}}
            if (answer := answers.get(str(message["method"]))) is not None:
                self.channel.send({"jsonrpc": "2.0", "id": message["id"], "result": answer})
            else:
                error = {"code": protocol.METHOD_NOT_FOUND, "message": "Method not found"}
                self.channel.send({"jsonrpc": "2.0", "id": message["id"], "error": error})


def _result(method: str, reply: Json) -> Json:
    if reply.get("error") is not None:
        raise protocol.rpc_error(method, reply["error"])
    if not isinstance(result := reply.get("result"), dict):
        raise protocol.protocol_error(f"the answer to {method} holds no result")
    return result


@asynccontextmanager
async def open_probe(
    name: str,
    launch: Launch,
    trace: ConnectAttempt,
    *,
    grace: float,
    meanwhile: Callable[[], object] = lambda: None,
) -> AsyncIterator[Probe]:
    """Start the server and shake hands. `meanwhile` does work that can overlap the server's start."""
    while True:
        channel = Channel(name, trace)
        probe = Probe(name, channel)
        await channel.start(launch)
        patience = 0.0
        try:
            try:
                await probe.shake_hands(trace, meanwhile)
            except McpctlError as error:
                if error.code != "exited" or trace.ignores_discover:
                    raise
                log.info("%s: %s; it may be too old for %s", name, error.message, _DISCOVER)
                trace.ignores_discover = True
                continue
            trace.first_error = None
            patience = grace
            yield probe
            return
        finally:
            await channel.close(grace=patience)
