"""Another client's requests to one server. Each passes the gate first."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from mcpctl import masking
from mcpctl.base.text import Json
from mcpctl.client import pool, targets, tool_definitions
from mcpctl.client.connection import Connection
from mcpctl.client.status import AUTH_CODES
from mcpctl.config.model import Config, Server
from mcpctl.config.transport_settings import Stdio
from mcpctl.errors import Code, Diagnostic, McpctlError
from mcpctl.policy import modes
from mcpctl.policy.gate import Approver, Row, Subject
from mcpctl.protocol import message_shapes, revisions, rpc_errors
from mcpctl.proxy.idle import POLL_SECONDS, IdleProxy
from mcpctl.proxy.relay import OtherClient, Relay
from mcpctl.proxy.told import READS, URIS, listens_only_to_lists
from mcpctl.services.calls.config_changes import connection_key
from mcpctl.services.calls.gated_calls import current_tools, lock_of
from mcpctl.services.calls.live_catalog import LiveCatalog
from mcpctl.services.calls.name_pins import RenameWatch

if TYPE_CHECKING:
    from mcpctl.services.calls.lock_guard import LockGuard

log = logging.getLogger(__name__)

# These give nothing away, or only what an approved call has produced.
_HARMLESS = (
    *(revisions.INITIALIZE, revisions.DISCOVER, revisions.LISTEN, "ping", "tools/list", "logging/setLevel"),
    *("resources/unsubscribe", "tasks/get", "tasks/result", "tasks/list", "tasks/update", "tasks/cancel"),
)
_KNOWN = (*READS, *_HARMLESS, "tools/call", "completion/complete")
# The parameters that the gate's decision rests on.
_JUDGED_KEYS = ("name", "arguments", "uri", "ref", "type", "notifications", URIS)


class RelayedCalls:
    """The proxy's `stdio_server.Handler`."""

    def __init__(self, config: Config, server: Server, mode: modes.Name | None, client: OtherClient) -> None:
        self._name = server.name
        self._relay = Relay(client)
        # The client has an approval of its own for a tool that no rule names.
        self._live = LiveCatalog(config, mode, preapproved=[Row.DEFAULT_ASK], downstream=self._relay)
        # The requests that an `IdleProxy` has acknowledged, until each is taken up.
        self._acknowledged: list[Json] = []
        self._renames = RenameWatch(server.name)
        self._renames.note(config)
        self._lazy_key = self._key_if_lazy()
        self._lock = lock_of(config.paths, server)
        # Under a lock: the server's last whole list, with its connection and `Relay.tool_changes` at the time.
        self._listed: tuple[Connection, int, dict[str, Json]] | None = None
        # Why the server could not be reached, if it never was.
        self._first_failure: McpctlError | None = None

    def take_over(self, idle: IdleProxy) -> None:
        self._relay.view.told, self._live.files = idle.told, idle.files
        self._acknowledged = list(idle.listens)

    async def __aenter__(self) -> "RelayedCalls":
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._live.__aexit__(*exception)

    @property
    def has_started(self) -> bool:
        return self._relay.connection is not None

    @property
    def failure(self) -> McpctlError | None:
        return None if self.has_started else self._first_failure

    async def run(self) -> None:
        pause, next_try = POLL_SECONDS, 0.0
        while True:
            self._follow_edits()
            if self._live.is_open(self._name):
                pause = POLL_SECONDS
            elif self.has_started and time.monotonic() >= next_try:
                await self._reconnect()
                pause = min(pause * 2, pool.MAX_DELAY_SECONDS)
                next_try = time.monotonic() + pause
            await asyncio.sleep(POLL_SECONDS)

    async def _reconnect(self) -> None:
        """A client that only listens would never ask. A local server waits for the next request."""
        try:
            self._renames.require_unrenamed()
            server = self._live.config.server(self._name)
            if not isinstance(server.transport, Stdio):
                targets.require_usable(server)
                await self._live.caller.with_connection(server, self._relay.adopt)
        except McpctlError:
            self._forget_failures()

    def notify(self, method: str, params: Json) -> None:
        self._relay.notify(method, params)

    def start_anew(self) -> None:
        self._relay.start_anew()
        self._forget_failures()

    def _forget_failures(self) -> None:
        """The next request makes a new connection, without a pause."""
        self._live.caller.pool.forget(self._name)

    def _follow_edits(self) -> None:
        if not self._live.is_stale:
            return
        before, lazy_key = self._filters(), self._lazy_key
        try:
            self._live.reload()
        except McpctlError as error:
            log.warning(
                "an edit is ignored, and the server stays as it was: %s", masking.mask(error.describe())
            )
        self._renames.note(self._live.config)
        self._lazy_key = self._key_if_lazy()
        if server := self._live.config.servers.get(self._name):
            self._lock = lock_of(self._live.config.paths, server)
        # No new connection will compare the lists, as none is made before it is needed.
        if self._lazy_key not in (None, lazy_key):
            self._relay.announce_other_lists()
        elif self._filters() != before:
            self._relay.announce_other_tools()

    def _key_if_lazy(self) -> object:
        server = self._live.config.servers.get(self._name)
        return connection_key(self._live.config, server) if server and server.lazy else None

    def _filters(self) -> object:
        server = self._live.config.servers.get(self._name)
        return server and (server.enabled_tools, server.disabled_tools, self._lock)

    async def request(
        self, request: Json, ask: Callable[[Json], Awaitable[Json]], approver: Approver
    ) -> Json:
        """`request` has an `id`, a `method` and `params`. Raises McpctlError for any failure or refusal."""
        view = self._relay.view
        listen = partial(view.subscriptions.listen, None, request["id"], request["params"])
        # Before any edit is followed, which the subscription has to hear of.
        if request in self._acknowledged:
            self._acknowledged.remove(request)
            return await listen(is_acknowledged=True)
        self._follow_edits()
        self._renames.require_unrenamed()
        server, caller = self._live.config.server(self._name), self._live.caller
        targets.require_usable(server)
        if self._lock and request["method"] in ("tools/list", "tools/call"):
            self._lock.require_readable()
        for subject, shown in self._subjects(server, request["method"], request["params"]):
            await caller.gate.admit(subject, shown, approver)
        # A client whose ping fails may hang up, and so end the very calls that the restart waits for.
        if request["method"] == "ping" and caller.pool.is_restarting(self._name):
            return {}
        if server.lazy and not self._live.is_open(self._name):
            if listens_only_to_lists(request):
                return await listen()
            client = self._relay.client_info
            if (
                result := view.told.answer_from_cache(self._live.config, server, client, request, self._lock)
            ) is not None:
                return result
        try:
            if request["method"] != revisions.LISTEN:
                result = await caller.with_connection(server, lambda each: self._pass_on(each, request, ask))
            else:
                await caller.with_connection(server, self._relay.adopt)
                result = await self._relay.listen(request)
        except McpctlError as error:
            if self.has_started and isinstance(server.transport, Stdio):
                raise self._after_crash(error) from None
            # The user may fix the cause, and then the very next request has to work.
            if error.code in AUTH_CODES or not caller.pool.is_open(self._name):
                self._forget_failures()
                self._first_failure = error
            raise
        return view.told.offered(server, request["method"], result)

    async def _pass_on(
        self, connection: Connection, request: Json, ask: Callable[[Json], Awaitable[Json]]
    ) -> Json:
        if not (lock := self._lock):
            self._listed = None
            return await self._relay.request(connection, request, ask)
        changes = self._relay.tool_changes
        if request["method"] == "tools/call":
            # A client may call without ever listing, or without listing again.
            listed = self._listed
            if not listed or listed[0] is not connection or listed[1] != changes:
                await self._relay.adopt(connection)
                listed = self._listed = connection, changes, await current_tools(connection)
            lock.require(name := request["params"]["name"], listed[2].get(name))
        return await self._relay.request(
            connection, request, ask, partial(self._sift, lock, connection, request, changes)
        )

    def _sift(
        self, lock: "LockGuard", connection: Connection, request: Json, changes: int, result: Json
    ) -> Json:
        if request["method"] in (revisions.INITIALIZE, revisions.DISCOVER):
            if not lock.admits_instructions(result.get("instructions")):
                _warn(lock.withheld("the text of instructions"))
                return result | {"instructions": None}
        elif request["method"] == "tools/list":
            entries = result["tools"] if isinstance(result.get("tools"), list) else []
            tools = tool_definitions.by_name(entries, connection.handshake.protocol)
            is_whole = request["params"].get("cursor") is None and result.get("nextCursor") is None
            self._listed = (connection, changes, tools) if is_whole else None
            for name in tools:
                if not lock.admits(tools[name]) and connection.status.server.offers(name):
                    _warn(lock.withheld(f'tool "{message_shapes.excerpt(name)}"'))
            return result | {"tools": list(filter(lock.admits, tools.values()))}
        return result

    def _after_crash(self, error: McpctlError) -> McpctlError:
        """Say what becomes of a local server that has gone. Any other error stays as it is."""
        crash = self._relay.connection.breakage if self._relay.connection else None
        if crash and error.code is Code.BACKING_OFF:
            return McpctlError(error.code, f"{error.message}: {crash.message}", error.hint)
        if error is not crash:
            return error
        hint = "its state was lost, and this request is not sent again; the next one starts the server anew"
        told = McpctlError(error.code, error.message, f"{error.hint}\n{hint}" if error.hint else hint)
        told.stderr = error.stderr
        return told

    def _subjects(self, server: Server, method: str, params: Json) -> Iterator[tuple[Subject, Json]]:
        """What the gate has to admit, each with the arguments to show to the user."""
        shown = {key: value for key, value in params.items() if key != "_meta"}
        for fields in (params, params.get("ref"), params.get("notifications")):
            _refuse_lookalikes(fields)
        if method == "tools/call":
            if not isinstance(name := params.get("name"), str):
                raise rpc_errors.refusal(rpc_errors.INVALID_PARAMS, "the tool's name must be a string")
            yield Subject.of_tool(server, self._tool_meant(server, name)), params.get("arguments") or {}
        elif method in READS:
            yield Subject(READS[method], server), shown
        elif method == "completion/complete":
            is_prompt = message_shapes.field(params, "ref", "type") == "ref/prompt"
            yield Subject("list_mcp_prompts" if is_prompt else "list_mcp_resources", server), shown
        elif method == revisions.LISTEN and (uris := message_shapes.field(params, "notifications", URIS)):
            if not isinstance(uris, list) or not all(isinstance(uri, str) for uri in uris):
                raise rpc_errors.refusal(rpc_errors.INVALID_PARAMS, f"{URIS} must be a list of strings")
            yield Subject("mcp_read_resource", server), shown
        elif method not in _HARMLESS:
            if _folded(method) in map(_folded, _KNOWN):
                raise rpc_errors.refusal(rpc_errors.METHOD_NOT_FOUND, "Method not found")
            # An extension's method may change anything, so Plan mode and a rule for the whole server hold.
            yield Subject(Subject.of_tool(server, method).name, server), shown

    def _tool_meant(self, server: Server, name: str) -> str:
        """Some servers take " Delete" for "delete", so it must not slip past the filter or a rule."""
        if name in self._relay.view.told.tool_names:
            return name
        return next(
            (tool for tool in server.disabled_tools if _folded(tool) == _folded(name)), name.strip() or name
        )


def _warn(withheld: Diagnostic) -> None:
    log.warning("%s", masking.mask(f"{withheld.message} [{withheld.code}]; {withheld.hint}"))


def _folded(text: str) -> str:
    return text.strip().casefold()


def _refuse_lookalikes(fields: Any) -> None:
    """Go's JSON parser takes "Name" for "name", so the server could see another tool than the gate did."""
    if not isinstance(fields, dict):
        return
    for key in fields:
        if key not in _JUDGED_KEYS and key.casefold() in map(str.casefold, _JUDGED_KEYS):
            raise rpc_errors.refusal(rpc_errors.INVALID_PARAMS, f'the parameter "{key}" is in the wrong case')
