"""The only route to a server's tools, resources and prompts. Every request here passes the gate first."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import field, replace
from functools import partial
from typing import TYPE_CHECKING, Literal, TypeVar

from mcpctl.base import hints
from mcpctl.base.frozen import frozen
from mcpctl.base.json_values.json_strings import is_encodable
from mcpctl.base.paths import Paths, lock_stamps
from mcpctl.base.text import Json
from mcpctl.client import cached_lists, catalog, connect_many
from mcpctl.client.catalog import Catalog, Tool
from mcpctl.client.connection import Connection
from mcpctl.client.pool import Pool
from mcpctl.client.rpc import input_rounds
from mcpctl.client.rpc.session import Listener, OnProgress
from mcpctl.client.status import Status
from mcpctl.config.model import Server
from mcpctl.errors import Code, Diagnostic, McpctlError, did_you_mean
from mcpctl.policy.gate import Approver, Gate, Subject
from mcpctl.protocol.revisions import OWN_CLIENT_INFO
from mcpctl.protocol.rpc_errors import SessionExpiredError
from mcpctl.services.calls import owners
from mcpctl.tools import names
from mcpctl.tools.schema import summary

if TYPE_CHECKING:
    from mcpctl.services.calls.lock_guard import LockGuard

T = TypeVar("T")

Kind = Literal["resources", "resourceTemplates", "prompts"]

# For each kind: the MCP method, the helper tool that permission rules name, and the items' ID key.
_LISTS = {
    "resources": ("resources/list", "list_mcp_resources", "uri"),
    "resourceTemplates": ("resources/templates/list", "list_mcp_resource_templates", "uriTemplate"),
    "prompts": ("prompts/list", "list_mcp_prompts", "name"),
}


@frozen
class CallHandlers:
    """A front end's callbacks: approve a call, answer a server's elicitation, show progress."""

    approver: Approver
    # Takes the server's name and the elicitation's parameters.
    on_input: Callable[[str, Json], Awaitable[Json]]
    on_progress: OnProgress | None = None
    # Takes the server's name and the method of a request that it made in vain.
    on_unoffered: Callable[[str, str], None] | None = None


@frozen
class ResourcesAndPrompts:
    """One server's resources, resource templates and prompts."""

    status: Status
    items: dict[Kind, list[Json]] = field(default_factory=dict)
    warnings: list[Diagnostic] = field(default_factory=list)


def lock_of(paths: Paths, server: Server) -> "LockGuard | None":
    """The lock as it is now, if one holds the server's tools."""
    if not (stamps := lock_stamps(server.origin.path)):
        return None
    from mcpctl.services.calls import lock_guard

    return lock_guard.of(paths, server, stamps)


def held_to_lock(paths: Paths, status: Status) -> Status:
    lock = lock_of(paths, status.server)
    return lock.held(status) if lock else status


async def current_tools(connection: Connection) -> dict[str, Json]:
    """The definitions that the server lists now, by name."""
    server = connection.status.server
    try:
        async with asyncio.timeout(server.timeouts.read):
            listed = await catalog.list_tools(connection.session, connection.handshake)
    except TimeoutError as error:
        message = f"no answer to tools/list within {server.timeouts.read:g} s, so the lock cannot be checked"
        raise McpctlError(Code.TIMEOUT, message, server.advise_more_time("read")) from error
    return {tool.own_name: tool.definition for tool in listed.tools}


@frozen
class Caller:
    pool: Pool
    gate: Gate

    async def find(self, name: str, tool: str | None = None) -> Tool:
        """A tool by its full name, or by its server and its own name. It starts only servers that could own it."""
        config = self.gate.config
        servers = owners.to_start(self.gate, name, tool)
        outcomes = await asyncio.gather(
            *(self.pool.get(server) for server in servers), return_exceptions=True
        )
        live = [outcome.status for outcome in outcomes if isinstance(outcome, Connection)]
        statuses = [held_to_lock(config.paths, status) for status in live]
        wanted = name if tool is None else names.full_name(name, tool)

        def is_wanted(listed: Tool) -> bool:
            return listed.own_name == tool if tool is not None else wanted in (listed.name, listed.safe_name)

        found = [listed for status in statuses for listed in status.tools if is_wanted(listed)]
        for collision in Catalog(found).collisions.values():
            lines = (
                hints.command("call", each.server, hints.word_or("TOOL", each.own_name)) for each in found
            )
            raise McpctlError(collision.code, collision.message, f"call one as {' or '.join(lines)}")
        # Also find tools that a filter or the lock hides, so that the refusal can say which.
        if found := found or [listed for status in live for listed in status.listed if is_wanted(listed)]:
            self._require_locked(found[0])
            return found[0]
        for server, outcome in zip(servers, outcomes, strict=True):
            if isinstance(outcome, BaseException):
                raise _with_server_name(server, outcome)
        raise _unknown_tool(statuses, tool or name, by_own_name=tool is not None)

    async def call(
        self, tool: Tool, arguments: Json, handlers: CallHandlers, timeout: float | None = None
    ) -> Json:
        server = self.gate.config.server(tool.server)
        self._require_locked(tool)
        await self.gate.admit(Subject.of_tool(server, tool.own_name), arguments, handlers.approver)
        params = {"name": tool.own_name, "arguments": arguments}
        return await self._request(server, "tools/call", params, handlers, timeout)

    def _require_locked(self, tool: Tool) -> None:
        server = self.gate.config.server(tool.server)
        if server.offers(tool.own_name) and (lock := lock_of(self.gate.config.paths, server)):
            lock.require(tool.own_name, tool.definition)

    async def _require_still_locked(self, connection: Connection, server: Server, name: str) -> None:
        """The tool may have come from the cache or from an earlier connection, or have changed since."""
        if not (lock := lock_of(self.gate.config.paths, server)):
            return
        if connection.has_current_tools:
            listed = (tool.definition for tool in connection.status.listed if tool.own_name == name)
            lock.require(name, next(listed, None))
        else:
            lock.require(name, (await current_tools(connection)).get(name))

    async def watch_stderr(self, tool: Tool) -> Callable[[], str]:
        """Gives what the tool's server writes from now on. That is complete once the server has exited."""
        async with self.pool.using(tool.server) as connection:
            stderr = connection.session.attempt.stderr
        return partial(stderr.excerpt, since=stderr.size)

    async def read(
        self, server: Server, uri: str, handlers: CallHandlers, timeout: float | None = None
    ) -> Json:
        await self.gate.admit(Subject("mcp_read_resource", server), {"uri": uri}, handlers.approver)
        return await self._request(server, "resources/read", {"uri": uri}, handlers, timeout)

    async def prompt(
        self,
        server: Server,
        name: str,
        arguments: dict[str, str],
        handlers: CallHandlers,
        timeout: float | None = None,
    ) -> Json:
        params = {"name": name, "arguments": arguments}
        await self.gate.admit(Subject("mcp_get_prompt", server), params, handlers.approver)
        _check_prompt_arguments(server, await self._list(server, "prompts", []), name, arguments)
        return await self._request(server, "prompts/get", params, handlers, timeout)

    def allowed_kinds(self, kinds: Sequence[Kind]) -> list[Kind]:
        """The kinds that the gate allows to be listed without asking."""
        return [kind for kind in kinds if self.gate.decide(Subject(_LISTS[kind][1])).action == "allow"]

    async def list_resources_and_prompts(
        self,
        servers: Sequence[Server],
        kinds: Sequence[Kind],
        handlers: CallHandlers,
        *,
        keep_open: bool = False,
        spares_lazy: bool = False,
    ) -> list[ResourcesAndPrompts]:
        """A failing server does not affect the others. Without `keep_open`, each is closed after its response.

        With `spares_lazy`, the cache answers for a lazy server that is not running.
        """
        for kind in kinds:
            await self.gate.admit(
                Subject(_LISTS[kind][1]), {"servers": [s.name for s in servers]}, handlers.approver
            )

        async def list_one(server: Server) -> ResourcesAndPrompts:
            if spares_lazy and (cached := self._cached_listing(server, kinds)):
                return cached
            try:
                async with self.pool.using(server.name) as connection:
                    listing = _empty_listing(connection)
                for kind in kinds:
                    listing.items[kind] = await self._list(server, kind, listing.warnings)
            except McpctlError as error:
                listing = ResourcesAndPrompts(Status.failed(server, error))
            if not keep_open and (closing := self.pool.drop(server.name)):
                await asyncio.wait([closing])
            return listing

        return await connect_many.for_each(servers, list_one)

    def _cached_listing(self, server: Server, kinds: Sequence[Kind]) -> ResourcesAndPrompts | None:
        if not server.lazy or self.pool.is_open(server.name):
            return None
        cached = cached_lists.read(self.pool.config, server, OWN_CLIENT_INFO)
        if not cached or any(_LISTS[kind][0] not in cached.items for kind in kinds):
            return None
        listing = ResourcesAndPrompts(Status.idle(server))
        for kind in kinds:
            listing.items[kind] = _valid(server, kind, cached.items[_LISTS[kind][0]] or [], listing.warnings)
        return listing

    async def _list(self, server: Server, kind: Kind, warnings: list[Diagnostic]) -> list[Json]:
        method = _LISTS[kind][0]

        async def fetch(connection: Connection) -> list[Json]:
            try:
                async with asyncio.timeout(server.timeouts.read):
                    items, found = await catalog.list_all(
                        connection.session, connection.handshake, method, kind
                    )
            except TimeoutError as error:
                message = f"no answer to {method} within {server.timeouts.read:g} s"
                raise McpctlError(Code.TIMEOUT, message, server.advise_more_time("read")) from error
            if connection.list_keeper:
                connection.list_keeper.note(method, items)
            warnings.extend(found)
            return _valid(server, kind, items, warnings)

        return await self.with_connection(server, fetch)

    async def _request(
        self, server: Server, method: str, params: Json, handlers: CallHandlers, timeout: float | None
    ) -> Json:
        if server.transport_name != "stdio" and not is_encodable(params):
            message = "an argument holds half of a surrogate pair, which cannot be sent over HTTP"
            raise McpctlError(Code.BAD_ARGUMENTS, message, "do not cut a text inside an emoji")
        listener = Listener(
            handlers.on_progress,
            partial(handlers.on_input, server.name),
            on_unoffered=handlers.on_unoffered and partial(handlers.on_unoffered, server.name),
        )

        async def send(connection: Connection) -> Json:
            if method == "tools/call":
                await self._require_still_locked(connection, server, params["name"])
            return await input_rounds.request(connection, method, params, listener, timeout)

        try:
            return await self.with_connection(server, send)
        except McpctlError as error:
            raise _with_server_name(server, error) from error

    async def with_connection(self, server: Server, job: Callable[[Connection], Awaitable[T]]) -> T:
        """Retries once if the HTTP session has expired. That is safe, as the server did not run the request."""
        # Look the server up by name: the config may have been reloaded during an approval prompt.
        async with self.pool.using(server.name) as connection:
            try:
                return await job(connection)
            except SessionExpiredError:
                self.pool.drop_if_current(connection)
        async with self.pool.using(server.name) as connection:
            try:
                return await job(connection)
            except SessionExpiredError as error:
                raise error.if_repeated from None


def _valid(server: Server, kind: Kind, items: list[Json], warnings: list[Diagnostic]) -> list[Json]:
    id_key = _LISTS[kind][2]
    valid = [item for item in items if isinstance(item, dict) and isinstance(item.get(id_key), str)]
    if len(valid) < len(items):
        message = f'{len(items) - len(valid)} of the {kind} are left out for lack of a "{id_key}"'
        warnings.append(server.finding("warning", Code.INVALID_ITEM, message, "tell the server's author"))
    return list({item[id_key]: item for item in valid}.values())


def _empty_listing(connection: Connection) -> ResourcesAndPrompts:
    """A server whose list of tools failed may still have resources and prompts."""
    status = connection.status
    if not status.error:
        return ResourcesAndPrompts(status)
    warning = status.error.with_prefix(status.server.name).as_diagnostic("warning", status.server.name)
    connected = replace(status, state="connected", protocol=connection.handshake.protocol, error=None)
    return ResourcesAndPrompts(connected, warnings=[warning])


def _with_server_name(server: Server, error: BaseException) -> BaseException:
    if not isinstance(error, McpctlError) or error.code in (
        Code.DISABLED,
        Code.AMBIGUOUS_SERVER,
        Code.TOOL_DRIFT,
    ):
        return error
    return error.with_prefix(server.name)


def _unknown_tool(statuses: list[Status], name: str, *, by_own_name: bool) -> McpctlError:
    for status in statuses:
        own_name = name if by_own_name else name.removeprefix(names.full_name(status.server.name, ""))
        if warning := status.left_out.get(own_name):
            return McpctlError(warning.code, warning.message, warning.hint)
    known = [tool.own_name if by_own_name else tool.name for status in statuses for tool in status.tools]
    hint = did_you_mean(name, known) or f"{statuses[0].server.command('tools')} lists them"
    return McpctlError(Code.UNKNOWN_TOOL, f'there is no tool named "{name}"', hint)


def _check_prompt_arguments(server: Server, prompts: list[Json], name: str, given: dict[str, str]) -> None:
    by_name = {prompt["name"]: prompt for prompt in prompts}
    if name not in by_name:
        hint = did_you_mean(name, by_name) or f"{server.command('prompts')} lists them"
        raise McpctlError(Code.UNKNOWN_PROMPT, f'there is no prompt named "{name}"', hint)
    from mcpctl.tools.arguments import check

    check(summary.of_prompt(by_name[name]), given)
