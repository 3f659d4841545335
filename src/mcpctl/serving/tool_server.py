"""The `Handler` of mcpctl's own servers, which offer tools and nothing else, in every revision."""

import asyncio
import sys
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, redirect_stdout
from typing import Any, NamedTuple

from mcpctl import __version__
from mcpctl.base import processes
from mcpctl.base.text import Json
from mcpctl.policy.gate import Approver
from mcpctl.protocol import message_shapes, revisions, rpc_errors
from mcpctl.protocol.revisions import MODERN
from mcpctl.serving import downstream, stdio_server

_NOT_CACHED = {"ttlMs": 0, "cacheScope": "private"}
_TOOLS_CHANGED = "notifications/tools/list_changed"


class ToolCall(NamedTuple):
    name: str
    arguments: Json
    approver: Approver
    # Takes the parameters of an elicitation. It is declined if the client cannot show it.
    elicit: Callable[[Json], Awaitable[Json]]
    # Takes progress, total and message. None if the client wants no progress.
    report: Callable[[float, float | None, str | None], Awaitable[None]] | None


class ToolServer(ABC):
    has_started = True
    failure = None
    announces_changes = False
    _client: downstream.Client

    def __init__(self, name: str) -> None:
        self._info = {"name": name, "version": __version__}
        self._is_initialized = False
        # The ids of the open `subscriptions/listen` requests that ask for changes of the tools.
        self._listeners: list[Any] = []

    @abstractmethod
    async def instructions(self) -> str | None: ...

    @abstractmethod
    async def list_tools(self) -> list[Json]: ...

    @abstractmethod
    async def call_tool(self, call: ToolCall) -> Json: ...

    async def run(self) -> None:
        await asyncio.Event().wait()

    def serve(self, lifespan: AbstractAsyncContextManager[Any]) -> None:
        """Serve one client, then stop all child processes. Raises `Interrupted` after a signal."""

        async def main() -> None:
            with downstream.on_stdio() as self._client:
                self._client.replaces_surrogates = True
                async with lifespan:
                    failure = await stdio_server.serve(self._info["name"], self._client, self)
            if failure:
                raise failure

        # A stray print must not land between two messages.
        with redirect_stdout(sys.stderr):
            processes.run(main())

    @property
    def version(self) -> str:
        """The revision that the client speaks."""
        return self._client.client_info.version

    def announce_tools_changed(self) -> None:
        if self.version != MODERN:
            self._client.notify(_TOOLS_CHANGED, {})
        for listener in self._listeners:
            self._client.notify(_TOOLS_CHANGED, {"_meta": {revisions.SUBSCRIPTION_KEY: listener}})

    def notify(self, method: str, params: Json) -> None:  # noqa: B027
        """Most of these servers need no notification of a client."""

    def start_anew(self) -> None:
        self._listeners = []

    async def request(
        self, request: Json, ask: Callable[[Json], Awaitable[Json]], approver: Approver
    ) -> Json:
        method, is_modern = request["method"], self.version == MODERN
        if method == (revisions.DISCOVER if is_modern else revisions.INITIALIZE):
            result = await self._greeting()
        elif method == "ping" and not is_modern:
            result = {}
        elif method == revisions.LISTEN and is_modern and self.announces_changes:
            result = await self._listen(request)
        elif method not in ("tools/list", "tools/call"):
            raise rpc_errors.refusal(rpc_errors.METHOD_NOT_FOUND, "Method not found", data=method)
        elif not (is_modern or self._is_initialized):
            raise _invalid("Received request before initialization was complete")
        elif method == "tools/list":
            result = {"tools": await self.list_tools()} | (_NOT_CACHED if is_modern else {})
        else:
            result = await self.call_tool(self._call_in(request, ask, approver))
        if not is_modern:
            return result
        meta = result.get("_meta", {}) | {revisions.SERVER_INFO_KEY: self._info}
        return result | {"resultType": "complete", "_meta": meta}

    async def _greeting(self) -> Json:
        result: Json = {"capabilities": {"tools": {"listChanged": self.announces_changes}}}
        if self.version == MODERN:
            result |= {"supportedVersions": [MODERN], **_NOT_CACHED}
        else:
            result |= {"protocolVersion": self.version, "serverInfo": self._info}
            self._is_initialized = True
        instructions = await self.instructions()
        return result | ({"instructions": instructions} if instructions else {})

    async def _listen(self, request: Json) -> Json:
        """It lasts until the client cancels it."""
        is_wanted = message_shapes.field(request, "params", "notifications", "toolsListChanged") is True
        acknowledgement = {
            "_meta": {revisions.SUBSCRIPTION_KEY: request["id"]},
            "notifications": {"toolsListChanged": True} if is_wanted else {},
        }
        self._client.notify("notifications/subscriptions/acknowledged", acknowledgement)
        listeners = self._listeners if is_wanted else []
        listeners.append(request["id"])
        try:
            return await asyncio.Future[Json]()
        finally:
            listeners.remove(request["id"])

    def _call_in(self, request: Json, ask: Callable[[Json], Awaitable[Json]], approver: Approver) -> ToolCall:
        params = request["params"]
        name, arguments = params.get("name"), params.get("arguments")
        if not isinstance(name, str) or not isinstance(arguments, dict | None):
            raise _invalid('Invalid request parameters: "name" must be a string, and "arguments" an object')
        # A state that this server gave out resumes its call, and never comes here.
        if params.get("requestState") is not None:
            raise _invalid("requestState is unknown, used or expired; start the call again")
        token = message_shapes.field(params, "_meta", "progressToken")

        async def report(done: float, total: float | None, message: str | None) -> None:
            fields = {"progressToken": token, "progress": done, "total": total, "message": message}
            self._client.notify("notifications/progress", _without_nulls(fields))

        async def elicit(asked: Json) -> Json:
            if not self._client.can_elicit(request, is_url=asked.get("mode") == "url"):
                return {"action": "decline"}
            try:
                answer = await ask({"method": "elicitation/create", "params": asked})
            except rpc_errors.ServerError:
                answer = {}
            is_valid = answer.get("action") in ("accept", "decline", "cancel")
            return _without_nulls(answer) if is_valid else {"action": "decline"}

        return ToolCall(name, arguments or {}, approver, elicit, None if token is None else report)


def _invalid(message: str) -> rpc_errors.ServerError:
    return rpc_errors.refusal(rpc_errors.INVALID_PARAMS, message)


def _without_nulls(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}
