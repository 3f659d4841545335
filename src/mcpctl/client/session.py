"""A server behind the SDK's session, giving the same raw JSON and the same errors as the probe."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, cast

import anyio
import mcp_types as types
from mcp import ClientSession, MCPError
from mcp.client import ClientRequestContext, MCPMessage, SendNext
from mcp.shared.inbound import find_invalid_x_mcp_header
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from mcpctl.base.text import Json
from mcpctl.client import catalog, protocol
from mcpctl.client.protocol import Handshake, OnInput, OnProgress, decline
from mcpctl.client.transports.stdio import Channel
from mcpctl.errors import McpctlError

log = logging.getLogger(__name__)

_CANCELLATION_SECONDS = 1
_LISTS = ("tools", "resources", "resourceTemplates", "prompts", "content", "contents", "messages")
# The SDK rejects a whole result for one bad item. It gets this empty one to check, valid for every method.
_STAND_IN: Json = {
    **{key: [] for key in _LISTS},
    **protocol.INITIALIZE_PARAMS,
    "serverInfo": protocol.CLIENT_INFO,
    "resultType": "complete",
    "ttlMs": 0,
    "cacheScope": "private",
}


@dataclass
class Exchange:
    """One request under way. The transport notes here what the SDK would drop, such as the HTTP status."""

    result: Json = field(default_factory=dict)
    failure: McpctlError | None = None
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    cancellation_sent: anyio.Event = field(default_factory=anyio.Event)


current_exchange: ContextVar[Exchange | None] = ContextVar("current_exchange", default=None)


class Session:
    handshake: Handshake

    def __init__(
        self, name: str, streams: Any, *, over_http: bool, broken: Callable[[], McpctlError | None]
    ) -> None:
        """`broken` says why the whole connection has ended, if it has."""
        self._name = name
        self._over_http = over_http
        self._broken = broken
        self.on_tools_changed: Callable[[], None] = lambda: None
        self._askers: list[OnInput] = []
        self.sdk = ClientSession(
            streams[0],
            streams[1],
            client_info=types.Implementation.model_validate(protocol.CLIENT_INFO),
            elicitation_callback=self._elicit,
            message_handler=self._notice,
            middleware=[self._keep_raw_result],
            validate_tool_results=False,
        )

    @property
    def failure(self) -> McpctlError | None:
        return self._broken()

    def adopt(self, handshake: Handshake) -> None:
        self.handshake = handshake
        agreed = _STAND_IN | {
            "protocolVersion": handshake.protocol,
            "supportedVersions": [handshake.protocol],
        }
        kind = types.DiscoverResult if handshake.protocol == protocol.MODERN else types.InitializeResult
        self.sdk.adopt(kind.model_validate(agreed))

    async def discover(self) -> None:
        result = await self._exchange("server/discover", lambda: self.sdk.send_discover(protocol.MODERN))
        self.adopt(Handshake.from_discover(result))

    async def initialize(self) -> None:
        self.adopt(Handshake.from_initialize(await self.request("initialize", protocol.INITIALIZE_PARAMS)))
        await self.sdk.send_notification(types.InitializedNotification())

    async def request(self, method: str, params: Json) -> Json:
        if method == "tools/list":
            # Only this way does the SDK learn which arguments it must repeat in headers.
            paging = types.PaginatedRequestParams(cursor=params.get("cursor"))
            return await self._exchange(method, lambda: self.sdk.list_tools(params=paging))
        request = types.Request[Json, str](method=method, params=params)
        return await self._exchange(method, lambda: self.sdk.send_request(request, types.Result))

    async def call(
        self, method: str, params: Json, on_progress: OnProgress | None, on_input: OnInput
    ) -> Json:
        request = types.Request[Json, str](method=method, params=params)
        progress = cast(Any, on_progress)

        async def send() -> None:
            try:
                await self.sdk.send_request(request, types.Result, progress_callback=progress)
            except anyio.get_cancelled_exc_class():
                # The SDK has queued a cancellation, which closing the connection next would drop.
                exchange = current_exchange.get()
                if exchange and not exchange.failure and self._over_http and not self._mirrors_arguments:
                    with anyio.move_on_after(_CANCELLATION_SECONDS, shield=True):
                        await exchange.cancellation_sent.wait()
                raise

        self._askers.append(on_input)
        try:
            return await self._exchange(method, send)
        finally:
            self._askers.remove(on_input)

    def tool_fault(self, tool: Json) -> str | None:
        return find_invalid_x_mcp_header(tool["inputSchema"]) if self._mirrors_arguments else None

    @property
    def _mirrors_arguments(self) -> bool:
        return self._over_http and self.handshake.protocol == protocol.MODERN

    async def _exchange(self, method: str, send: Callable[[], Awaitable[object]]) -> Json:
        log.info("%s: sending %s", self._name, method)
        with _new_exchange() as exchange:
            try:
                with exchange.scope:
                    await send()
                    return exchange.result
            except MCPError as error:
                cause = exchange.failure or self._broken() or _translate(method, error)
                raise cause from error
            except Exception as error:
                # The SDK raises a failure of OAuth as it is.
                if exchange.failure is None:
                    raise
                raise exchange.failure from error
            raise exchange.failure or protocol.protocol_error(f"{method} was abandoned")

    async def _keep_raw_result(self, message: MCPMessage[Any], call_next: SendNext) -> Json:
        result = await call_next(message)
        if message.is_notification or (exchange := current_exchange.get()) is None:
            return result
        exchange.result = result
        tools = result.get("tools")
        if message.method != "tools/list" or not self._mirrors_arguments or not isinstance(tools, list):
            return _STAND_IN
        sound = [tool for tool in tools if catalog.tool_fault(tool, protocol.MODERN) is None]
        return _STAND_IN | {"tools": [{key: tool[key] for key in ("name", "inputSchema")} for tool in sound]}

    async def _notice(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self.on_tools_changed()

    async def _elicit(
        self, context: ClientRequestContext, params: types.ElicitRequestParams
    ) -> types.ElicitResult:
        # Before 2026-07-28, nothing says which call a question belongs to. The newest is the likeliest.
        ask = self._askers[-1] if self._askers else decline
        answer = await ask(params.model_dump(by_alias=True, mode="json", exclude_none=True))
        return types.ElicitResult.model_validate(answer)


@contextmanager
def _new_exchange() -> Iterator[Exchange]:
    exchange = Exchange()
    token = current_exchange.set(exchange)
    try:
        yield exchange
    finally:
        current_exchange.reset(token)


def _translate(method: str, error: MCPError) -> McpctlError:
    if error.code == types.CONNECTION_CLOSED and type(error) is not MCPError:
        message = f"the connection ended before the answer to {method}"
        return McpctlError(
            "disconnected",
            message,
            "the request may have run, so it was not sent again; see the server's own log",
        )
    if error.code == types.PARSE_ERROR:
        return protocol.protocol_error(f"the answer to {method} is not valid JSON-RPC")
    return protocol.rpc_error(method, error.error.model_dump())


class _ChannelWriter:
    """The SDK's write stream, straight onto the child's stdin."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    async def send(self, item: SessionMessage) -> None:
        self._channel.send(item.message.model_dump(by_alias=True, mode="json", exclude_unset=True))

    async def aclose(self) -> None:
        """The channel's owner closes it."""

    async def __aenter__(self) -> "_ChannelWriter":
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self.aclose()


@asynccontextmanager
async def take_over(name: str, channel: Channel, handshake: Handshake) -> AsyncIterator[Session]:
    """Continue with the SDK on a channel where the probe has shaken hands."""
    inbox, read_stream = anyio.create_memory_object_stream[SessionMessage](float("inf"))

    def deliver(message: Json) -> None:
        try:
            parsed = types.jsonrpc_message_adapter.validate_python(message, by_name=False)
        except ValidationError:
            if "method" in message or not isinstance(message.get("id"), int | str):
                return
            # The request would otherwise wait for ever.
            error = types.ErrorData(code=types.PARSE_ERROR, message="invalid reply")
            parsed = types.JSONRPCError(jsonrpc="2.0", id=message["id"], error=error)
        inbox.send_nowait(SessionMessage(parsed))

    def broken() -> McpctlError | None:
        return channel.failure.result() if channel.failure.done() else None

    channel.on_message = deliver
    channel.failure.add_done_callback(lambda _: inbox.close())
    session = Session(name, (read_stream, _ChannelWriter(channel)), over_http=False, broken=broken)
    with inbox:
        async with session.sdk:
            session.adopt(handshake)
            try:
                yield session
            finally:
                channel.on_message = lambda _message: None
