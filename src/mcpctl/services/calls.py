"""The only route to a server's tools, resources and prompts. Every request here passes the gate first."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, TypeVar

from mcpctl.base.text import Json, is_encodable
from mcpctl.client import cache, catalog, rounds
from mcpctl.client.catalog import Tool
from mcpctl.client.connection import Connection
from mcpctl.client.pool import MAX_AT_ONCE, Pool
from mcpctl.client.protocol import Listener, OnProgress
from mcpctl.client.status import Status, disabled_error
from mcpctl.config.model import Config, Server
from mcpctl.errors import Diagnostic, McpctlError, did_you_mean
from mcpctl.policy.gate import READ_ONLY, Approver, Gate, Subject
from mcpctl.tools import names, schema_shape

T = TypeVar("T")

Kind = Literal["resources", "resourceTemplates", "prompts"]

# The method, the name that rules know it by, and the key that each item must have.
_LISTS = {
    "resources": ("resources/list", "list_mcp_resources", "uri"),
    "resourceTemplates": ("resources/templates/list", "list_mcp_resource_templates", "uriTemplate"),
    "prompts": ("prompts/list", "list_mcp_prompts", "name"),
}


@dataclass(frozen=True)
class CallHandlers:
    """Whoever makes a call, as the gate and the server can reach them."""

    approver: Approver
    # Takes the server's name and its question.
    on_input: Callable[[str, Json], Awaitable[Json]]
    on_progress: OnProgress | None = None


@dataclass(frozen=True)
class ResourcesAndPrompts:
    """What one server lists beside its tools."""

    status: Status
    items: dict[Kind, list[Json]] = field(default_factory=dict)
    warnings: list[Diagnostic] = field(default_factory=list)


def owners(config: Config, name: str) -> list[Server]:
    """The servers that could have a tool of this full name."""
    if found := [server for server in config.servers.values() if names.could_own(server.name, name)]:
        return found
    hint = did_you_mean(name, config.servers) if not name.startswith("mcp_") else None
    if name in ("file_read", "search"):
        hint = f"run `mcpctl add-self`, then `mcpctl call codewhale {name}`"
    hint = hint or "write mcp_SERVER_TOOL, or SERVER TOOL; `mcpctl tools` lists them"
    raise McpctlError("unknown-tool", f'no server could have a tool named "{name}"', hint)


def subjects(config: Config, name: str, tool: str | None) -> list[Subject]:
    """What the name could mean, as far as that can be told without starting a server."""
    if tool is not None:
        return [Subject.of_tool(config.server(name), tool)]
    if name in (*READ_ONLY, "execute_tools"):
        return [Subject(name)]
    return [_guess(config, server, name) for server in owners(config, name)]


def _guess(config: Config, server: Server, name: str) -> Subject:
    # A safe form cannot be read backwards.
    entry = cache.read(config.paths, server)
    known = (Subject.of_tool(server, tool["name"]) for tool in (entry.tools if entry else ()))
    tool = name.removeprefix(names.full_name(server.name, ""))
    return next((subject for subject in known if name in subject.spellings), Subject(name, server, tool))


@dataclass(frozen=True)
class Caller:
    pool: Pool
    gate: Gate

    async def find(self, name: str, tool: str | None = None) -> Tool:
        """A tool by its full name, or by its server and its own name. It starts only servers that could own it."""
        config = self.gate.config
        candidates = [config.server(name)] if tool is not None else owners(config, name)
        servers = [server for server in candidates if server.enabled]
        if not servers:
            raise disabled_error(candidates[0])
        guesses = (
            [Subject.of_tool(servers[0], tool)]
            if tool is not None
            else [_guess(config, s, name) for s in servers]
        )
        # No server is started for a call that is bound to be refused. A guess at a safe form may be wrong.
        refusals = [self.gate.refusal(guess) for guess in guesses]
        if all(refusals) and refusals[0] and not names.looks_like_stand_in(guesses[0].name):
            raise refusals[0]
        outcomes = await asyncio.gather(
            *(self.pool.get(server) for server in servers), return_exceptions=True
        )
        statuses = [outcome.status for outcome in outcomes if isinstance(outcome, Connection)]
        wanted = name if tool is None else names.full_name(name, tool)

        def is_wanted(listed: Tool) -> bool:
            return listed.own_name == tool if tool is not None else wanted in (listed.name, listed.safe_name)

        found = [listed for status in statuses for listed in status.tools if is_wanted(listed)]
        if len(found) > 1:
            collision = catalog.collision(wanted, found)
            raise McpctlError(collision.code, collision.message, "call one as `mcpctl call SERVER TOOL`")
        # A filtered tool is found too, so that the gate can say what hides it.
        if found := found or [listed for status in statuses for listed in status.listed if is_wanted(listed)]:
            return found[0]
        for server, outcome in zip(servers, outcomes, strict=True):
            if isinstance(outcome, BaseException):
                raise _blame(server, outcome)
        raise _unknown_tool(statuses, tool or name, by_own_name=tool is not None)

    async def call(
        self, tool: Tool, arguments: Json, handlers: CallHandlers, timeout: float | None = None
    ) -> Json:
        server = self.gate.config.server(tool.server)
        await self.gate.admit(Subject.of_tool(server, tool.own_name), arguments, handlers.approver)
        params = {"name": tool.own_name, "arguments": arguments}
        return await self._request(server, "tools/call", params, handlers, timeout or server.timeouts.execute)

    async def read(
        self, server: Server, uri: str, handlers: CallHandlers, timeout: float | None = None
    ) -> Json:
        await self.gate.admit(Subject("mcp_read_resource", server), {"uri": uri}, handlers.approver)
        return await self._request(
            server, "resources/read", {"uri": uri}, handlers, timeout or server.timeouts.read
        )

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
        _check_prompt(await self._list(server, "prompts", []), name, arguments)
        return await self._request(
            server, "prompts/get", params, handlers, timeout or server.timeouts.execute
        )

    def freely_listed(self, kinds: Sequence[Kind]) -> list[Kind]:
        return [kind for kind in kinds if self.gate.decide(Subject(_LISTS[kind][1])).action == "allow"]

    async def offers(
        self, servers: Sequence[Server], kinds: Sequence[Kind], handlers: CallHandlers, *, keep: bool = False
    ) -> list[ResourcesAndPrompts]:
        """A server that fails costs only its own list. Without `keep`, each is closed once it has answered."""
        for kind in kinds:
            await self.gate.admit(
                Subject(_LISTS[kind][1]), {"servers": [s.name for s in servers]}, handlers.approver
            )
        slots = asyncio.Semaphore(MAX_AT_ONCE)

        async def of(server: Server) -> ResourcesAndPrompts:
            async with slots:
                try:
                    offers = ResourcesAndPrompts((await self.pool.get(server)).status)
                    for kind in kinds:
                        offers.items[kind] = await self._list(server, kind, offers.warnings)
                except McpctlError as error:
                    offers = ResourcesAndPrompts(Status.failed(server, error))
                if not keep and (closing := self.pool.drop(server.name)):
                    await asyncio.wait([closing])
                return offers

        return await asyncio.gather(*map(of, servers))

    async def _list(self, server: Server, kind: Kind, warnings: list[Diagnostic]) -> list[Json]:
        method, _, identity = _LISTS[kind]

        async def fetch(connection: Connection) -> list[Json]:
            try:
                async with asyncio.timeout(server.timeouts.read):
                    items, found = await catalog.list_all(connection.peer, server.name, method, kind)
            except TimeoutError as error:
                message = f"no answer to {method} within {server.timeouts.read:g} s"
                raise McpctlError("timeout", message, 'raise its "read_timeout"') from error
            sound = [item for item in items if isinstance(item, dict) and isinstance(item.get(identity), str)]
            if len(sound) < len(items):
                message = f'{len(items) - len(sound)} of the {kind} are left out for lack of a "{identity}"'
                found.append(server.finding("warning", "invalid-item", message, "tell the server's author"))
            warnings.extend(found)
            return list({item[identity]: item for item in sound}.values())

        return await self._on_a_live_session(server, fetch)

    async def _request(
        self, server: Server, method: str, params: Json, handlers: CallHandlers, seconds: float
    ) -> Json:
        if server.transport_name != "stdio" and not is_encodable(params):
            message = "an argument holds half of a surrogate pair, which cannot be sent over HTTP"
            raise McpctlError("bad-arguments", message, "do not cut a text inside an emoji")
        listener = Listener(handlers.on_progress, partial(handlers.on_input, server.name))
        try:
            return await self._on_a_live_session(
                server, lambda c: rounds.request(c, method, params, listener, seconds)
            )
        except McpctlError as error:
            raise _blame(server, error) from error

    async def _on_a_live_session(self, server: Server, job: Callable[[Connection], Awaitable[T]]) -> T:
        """A request for a forgotten session has not run, which makes it the only one that is sent twice."""
        # By name, as the configuration may have been reloaded while the user was being asked.
        async with self.pool.using(server.name) as connection:
            try:
                return await job(connection)
            except McpctlError as error:
                if error.code != "session-expired":
                    raise
                if await self.pool.get(self.pool.config.server(server.name)) is connection:
                    self.pool.drop(server.name)
        async with self.pool.using(server.name) as connection:
            return await job(connection)


def _blame(server: Server, error: BaseException) -> BaseException:
    if not isinstance(error, McpctlError) or error.code == "disabled":
        return error
    return error.after(server.name)


def _unknown_tool(statuses: list[Status], name: str, *, by_own_name: bool) -> McpctlError:
    for status in statuses:
        own_name = name if by_own_name else name.removeprefix(names.full_name(status.server.name, ""))
        for warning in status.warnings:
            if warning.code == "invalid-tool" and f'tool "{own_name}" ' in warning.message:
                return McpctlError(warning.code, warning.message, warning.hint)
    known = [tool.own_name if by_own_name else tool.name for status in statuses for tool in status.tools]
    hint = did_you_mean(name, known) or f"`mcpctl tools {statuses[0].server.name}` lists them"
    return McpctlError("unknown-tool", f'there is no tool named "{name}"', hint)


def _check_prompt(prompts: list[Json], name: str, given: dict[str, str]) -> None:
    by_name = {prompt["name"]: prompt for prompt in prompts}
    if name not in by_name:
        hint = did_you_mean(name, by_name) or "`mcpctl prompts` lists them"
        raise McpctlError("unknown-prompt", f'there is no prompt named "{name}"', hint)
    from mcpctl.tools.arguments import check

    check(schema_shape.of_prompt(by_name[name]), given)
