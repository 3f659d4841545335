"""Passing another client's requests to a server, whichever revision each of the two speaks."""

import asyncio
from collections.abc import Callable
from typing import Protocol

from mcpctl.base.text import Json
from mcpctl.client.connection import Connection
from mcpctl.client.rpc import input_rounds
from mcpctl.client.rpc.session import Listener, OnRequest
from mcpctl.protocol import message_shapes, revisions
from mcpctl.protocol.revisions import MODERN, ClientInfo
from mcpctl.proxy import translation
from mcpctl.proxy.subscriptions import Subscriptions

# These may get their response only when the work that they started has ended.
_LONG_REQUESTS = ("tools/call", "prompts/get", "tasks/result")


class OtherClient(Protocol):
    client_info: ClientInfo

    async def ask(self, request: Json) -> Json: ...

    def notify(self, method: str, params: Json) -> None: ...

    def log(self, line: str) -> None: ...


class Relay:
    """It outlasts a connection, so that a remote server can be reached again after a break."""

    def __init__(self, client: OtherClient) -> None:
        self._client = client
        self._subscriptions = Subscriptions(client.notify)
        self._log_level: str | None = None
        self._connection: Connection | None = None
        # Called with each new connection.
        self.on_connect: Callable[[Connection], None] = lambda _connection: None

    @property
    def client_info(self) -> ClientInfo:
        return self._client.client_info

    @property
    def _is_client_modern(self) -> bool:
        return self.client_info.version == MODERN

    async def on_request(self, request: Json) -> Json:
        return await self._client.ask(request)

    def on_stderr(self, line: str) -> None:
        self._client.log(line)

    def on_notification(self, method: str, params: Json) -> None:
        if self._subscriptions.route(method, params, only_if_asked_for=self._is_client_modern):
            return
        # A 2026-07-28 client gets no log unless it asks for one.
        if method != "notifications/message" or not self._is_client_modern or self._log_level:
            self._client.notify(method, params)

    def announce_other_tools(self) -> None:
        if self._connection and self._connection.handshake.announces_tool_changes:
            self._subscriptions.announce(
                "notifications/tools/list_changed", is_client_modern=self._is_client_modern
            )

    def notify(self, method: str, params: Json) -> None:
        """Pass on a notification of the client. 2026-07-28 has none."""
        if self._connection and self._connection.session.is_modern == self._is_client_modern:
            self._connection.session.in_background(self._connection.session.notify(method, params))

    async def request(self, connection: Connection, request: Json, ask: OnRequest) -> Json:
        """The result, in the client's revision. `ask` takes the server's own requests meanwhile."""
        method, params, session = request["method"], request["params"], connection.session
        needs_translation = session.is_modern != self._is_client_modern
        if connection is not self._connection:
            self._connection = connection
            self.on_connect(connection)
            if not self._is_client_modern:
                self._subscriptions.follow_for_older_client(connection)
        if method in (revisions.INITIALIZE, revisions.DISCOVER):
            return translation.handshake_result(
                connection.handshake, self.client_info, connection.status.server.name
            )
        if method == revisions.LISTEN:
            return await self._subscriptions.listen(connection, request["id"], params)
        level = (
            params.get("level")
            if method == "logging/setLevel"
            else message_shapes.field(params, "_meta", revisions.LOG_LEVEL_KEY)
        )
        if level and level != self._log_level:
            self._log_level = level
            if (
                self._is_client_modern
                and needs_translation
                and "logging" in connection.handshake.capabilities
            ):
                await asyncio.wait(
                    [session.in_background(session.request("logging/setLevel", {"level": level}))], timeout=1
                )
        if not self._is_client_modern:
            self._subscriptions.note(connection, method, params)
        if needs_translation:
            if method in ("ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"):
                return translation.result_for(self.client_info, method, {})
            params = translation.params_for(params, is_modern=session.is_modern, log_level=self._log_level)
            if (
                method == "tools/call"
                and "tasks" in connection.handshake.capabilities
                and not connection.status.listed
            ):
                await connection.list_tools()  # to know which tools must be asked for a task
        timeouts = connection.status.server.timeouts
        result = await input_rounds.request(
            connection,
            method,
            params,
            Listener(None, lambda asked: ask({"method": "elicitation/create", "params": asked}), ask),
            timeouts.execute if method in _LONG_REQUESTS else timeouts.read,
            leaves_tasks=not needs_translation,
        )
        return translation.result_for(self.client_info, method, result)
