"""Passing another client's requests to a server, whichever revision each of the two speaks."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Protocol

from mcpctl.base.text import Json
from mcpctl.client.connection import Connection
from mcpctl.client.rpc import input_rounds
from mcpctl.client.rpc.session import Listener, OnRequest
from mcpctl.errors import Code, McpctlError
from mcpctl.protocol import message_shapes, revisions, rpc_errors
from mcpctl.protocol.revisions import MODERN, ClientInfo
from mcpctl.proxy import told, translation
from mcpctl.proxy.client_view import ClientView

_MAY_ASK = ("tools/call", "prompts/get", "resources/read")
# Older revisions lack some types of content, such as `resource_link`.
_ALL_CONTENT_SINCE = "2025-06-18"
_ABOVE_WARNING = ("error", "critical", "alert", "emergency")


class OtherClient(Protocol):
    client_info: ClientInfo

    async def ask(self, request: Json) -> Json: ...

    def notify(self, method: str, params: Json) -> None: ...

    def log(self, line: str) -> None: ...


class Relay:
    """It outlasts a connection, so that a server can be started or reached again after a break."""

    def __init__(self, client: OtherClient) -> None:
        self._client = client
        # How often the server has said that its tools changed.
        self.tool_changes = 0
        self.start_anew()

    def start_anew(self) -> None:
        """For a client that has been told nothing yet."""
        self.view = ClientView(self._client.notify, lambda: self._is_client_modern)
        self.connection: Connection | None = None
        self._replaying: asyncio.Task[None] | None = None
        # For the next result, if the client takes no log.
        self._notice: str | None = None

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
        self.tool_changes += method == "notifications/tools/list_changed"
        if method in told.FLAGS and self.connection and self.connection.list_keeper:
            self.connection.list_keeper.changed.set()
        if self.view.subscriptions.route(method, params):
            return
        # A 2026-07-28 client gets no log unless it asks for one.
        if method != "notifications/message" or not self._is_client_modern or self.view.told.log_level:
            self._client.notify(method, params)

    def announce_other_tools(self) -> None:
        if self.view.told.handshake:
            self.view.subscriptions.announce("notifications/tools/list_changed")

    def announce_other_lists(self) -> None:
        for kind in sorted({method.partition("/")[0] for method in self.view.told.lists}):
            self.view.subscriptions.announce(f"notifications/{kind}/list_changed")

    def notify(self, method: str, params: Json) -> None:
        """Pass on a notification of the client. 2026-07-28 has none."""
        if self.connection and self.connection.session.is_modern == self._is_client_modern:
            self.connection.session.in_background(self.connection.session.notify(method, params))

    async def adopt(self, connection: Connection) -> None:
        """Returns once the connection knows what the client has asked of earlier ones."""
        if connection is not self.connection:
            earlier, self.connection = self.connection, connection
            if earlier and earlier.loss:
                self._say_state_is_lost(earlier.loss)
            self._replaying = connection.session.in_background(self.view.replay(connection))
        if self._replaying and not self._replaying.done():
            await asyncio.wait([self._replaying])

    def _say_state_is_lost(self, text: str) -> None:
        self._client.log(f"mcpctl: {text}")
        level = self.view.told.log_level
        if level in _ABOVE_WARNING or (self._is_client_modern and not level):
            self._notice = text
        else:
            self._client.notify(
                "notifications/message", {"level": "warning", "logger": "mcpctl", "data": text}
            )

    async def listen(self, request: Json) -> Json:
        """Call this after `adopt`. It keeps no connection from being replaced."""
        assert self.connection
        return await self.view.subscriptions.listen(self.connection, request["id"], request["params"])

    async def request(
        self,
        connection: Connection,
        request: Json,
        ask: OnRequest,
        sift: Callable[[Json], Json] = lambda same: same,
    ) -> Json:
        """The result, in the client's revision. `ask` takes the server's own requests meanwhile.

        `sift` gets the result as the server gave it, and returns what the client may have.
        """
        method, params, session, view = request["method"], request["params"], connection.session, self.view
        needs_translation = session.is_modern != self._is_client_modern
        await self.adopt(connection)
        if method in (revisions.INITIALIZE, revisions.DISCOVER):
            view.told.handshake = connection.handshake
            return translation.handshake_result(
                connection.handshake._replace(result=sift(connection.handshake.result)),
                self.client_info,
                connection.status.server.name,
            )
        level = told.level_in(method, params)
        if level and level != view.told.log_level:
            view.told.log_level = level
            if self._is_client_modern:
                await view.send_log_level(connection)
        if not self._is_client_modern:
            view.subscriptions.note(connection, method, params)
        if method == "logging/setLevel" and "logging" not in connection.handshake.capabilities:
            return translation.result_for(self.client_info, method, {})
        leaves_tasks = not needs_translation
        if needs_translation:
            if method in ("ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"):
                return translation.result_for(self.client_info, method, {})
            params = translation.params_for(
                params, is_modern=session.is_modern, log_level=view.told.log_level
            )
            if (
                method == "tools/call"
                and "tasks" in connection.handshake.capabilities
                and not connection.status.listed
            ):
                await connection.list_tools()  # to know which tools must be asked for a task
        elif session.is_modern and method == "tools/call":
            leaves_tasks = self._declared(request, "extensions", revisions.TASKS_EXTENSION)
            params = translation.with_tasks(params)
        send = partial(
            input_rounds.request,
            connection,
            method,
            params,
            Listener(None, lambda asked: ask({"method": "elicitation/create", "params": asked}), ask),
            leaves_tasks=leaves_tasks,
            leaves_unknown=not needs_translation,
        )
        result = await (self._asking_for_urls(send, request, ask) if self._is_client_modern else send())
        view.told.note_list(method, params, result)
        if connection.list_keeper and params.get("cursor") is None and result.get("nextCursor") is None:
            items = result.get(revisions.LIST_KEYS[method]) if method in revisions.LIST_KEYS else None
            if isinstance(items, list):
                connection.list_keeper.note(method, items)
        if self._notice and isinstance(meta := result.get("_meta", {}), dict):
            result, self._notice = result | {"_meta": meta | {revisions.NOTICE_KEY: self._notice}}, None
        result = translation.result_for(self.client_info, method, sift(result))
        # Only these servers do not know the client's revision.
        if (version := self.client_info.version) < _ALL_CONTENT_SINCE and (
            method in ("tools/call", "prompts/get") and (session.is_modern or connection.status.server.shared)
        ):
            return translation.with_content_for(version, result)
        return result

    def _declared(self, request: Json, *capability: str) -> bool:
        declared = message_shapes.field(request, "params", "_meta", revisions.CAPABILITIES_KEY)
        return message_shapes.field(declared or self.client_info.capabilities, *capability) is not None

    async def _asking_for_urls(
        self, send: Callable[[], Awaitable[Json]], request: Json, ask: OnRequest
    ) -> Json:
        """2026-07-28 has no error -32042. With it, a server says that it has not run the request."""
        for _ in range(input_rounds.MAX_ROUNDS):
            try:
                return await send()
            except rpc_errors.ServerError as error:
                if error.rpc_code != rpc_errors.URL_NEEDED:
                    raise
                refusal = McpctlError(Code.SERVER_ERROR, error.said or "the server needs a visit", error.hint)
                questions = translation.url_questions(error.rpc_error)
            if (
                not questions
                or request["method"] not in _MAY_ASK
                or not self._declared(request, "elicitation", "url")
            ):
                break
            if any(answer.get("action") != "accept" for answer in await asyncio.gather(*map(ask, questions))):
                break
        raise refusal
