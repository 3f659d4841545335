"""`proxy`: one configured server on stdio."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack

from mcpctl.base.paths import Paths, display_path
from mcpctl.base.text import Json
from mcpctl.client import targets
from mcpctl.config.launch import client_workspace
from mcpctl.errors import Code, McpctlError
from mcpctl.policy import modes
from mcpctl.policy.gate import Approver
from mcpctl.protocol import revisions, rpc_errors
from mcpctl.proxy import early_greeting
from mcpctl.proxy.idle import IdleProxy
from mcpctl.proxy.pinning import load_for_client, root_for
from mcpctl.proxy.relayed_calls import RelayedCalls
from mcpctl.serving import downstream, recursion_check, roots, stdio_server


async def serve(
    find_paths: Callable[[], Paths], name: str, mode: modes.Name | None, idle: IdleProxy | None
) -> None:
    """Raises McpctlError at the end if the server could never be reached."""
    with downstream.on_stdio() as client:
        async with AsyncExitStack() as stack:
            proxy = _Proxy(find_paths, name, mode, client, stack, idle)
            failure = await stdio_server.serve(name, client, proxy, idle)
    if failure:
        raise failure.with_prefix(name)


class _Proxy:
    """Until it may serve, it answers each request with the reason. A client shows that, but not an exit."""

    def __init__(
        self,
        find_paths: Callable[[], Paths],
        name: str,
        mode: modes.Name | None,
        client: downstream.Client,
        stack: AsyncExitStack,
        idle: IdleProxy | None,
    ) -> None:
        self._find_paths, self._name, self._mode = find_paths, name, mode
        self._client, self._stack, self._idle = client, stack, idle
        self._calls: RelayedCalls | None = None
        self._is_serving = asyncio.Event()
        self._refusal: McpctlError | None = None
        self._root = roots.TakenRoot()
        self._finding_root = asyncio.Lock()
        # The client's `initialize`, if it was answered without the server, and then the server's own result.
        self._early_request: Json | None = None
        self._real_greeting: Json | None = None
        self._try_to_serve()
        # A proxy that has started itself must end, or the chain would never.
        if self._refusal and self._refusal.code is Code.GATEWAY_LOOP:
            raise self._refusal

    def _paths(self) -> Paths:
        paths = self._find_paths()
        return paths.moved_to(self._root.folder) if self._root.folder else client_workspace.at_start(paths)

    @property
    def _needs_root(self) -> bool:
        return self._refusal is not None and self._refusal.hint == client_workspace.HINT

    def _try_to_serve(self) -> None:
        try:
            config = self._idle.config if self._idle else load_for_client(self._paths, self._name)
            server = config.server(self._name)
            targets.require_usable(server)
            if recursion_check.is_own_ancestor(f"{server.origin.path}\0{server.name}"):
                message = f'the proxy for "{server.name}" has started itself'
                raise McpctlError(
                    Code.GATEWAY_LOOP, message, "that entry must start the server, not `mcpctl proxy`"
                )
            self._calls, self._refusal = RelayedCalls(config, server, self._mode, self._client), None
            if self._idle:
                self._calls.take_over(self._idle)
        except McpctlError as error:
            self._refusal = error
        else:
            self._stack.push_async_exit(self._calls)
            self._is_serving.set()

    @property
    def has_started(self) -> bool:
        return self._calls is None or self._calls.has_started

    @property
    def failure(self) -> McpctlError | None:
        return self._calls.failure if self._calls else self._refusal

    async def request(
        self, request: Json, ask: Callable[[Json], Awaitable[Json]], approver: Approver
    ) -> Json:
        if not self._calls:
            self._try_to_serve()
        if self._needs_root and roots.are_offered(self._client, request):
            if request["method"] == revisions.INITIALIZE:
                self._early_request = request
                return early_greeting.result(self._name, self._client.client_info.version)
            if request["method"] == "ping":
                return {}
            await self._take_root(request, ask)
        if request["method"] != "ping" and await self._root.is_closed(self._client, request, ask):
            message = f"it serves {display_path(self._paths().workspace)}, which the client has closed"
            raise McpctlError(Code.BAD_WORKSPACE, message, "restart it in the client")
        if self._refusal:
            raise self._refusal
        assert self._calls
        if self._early_request:
            if self._real_greeting is None:
                self._real_greeting = await self._calls.request(self._early_request, ask, approver)
            if (empty := early_greeting.stand_in(request["method"], self._real_greeting)) is not None:
                return empty
        return await self._calls.request(request, ask, approver)

    async def _take_root(self, request: Json, ask: Callable[[Json], Awaitable[Json]]) -> None:
        if request["method"] == revisions.DISCOVER and self._refusal:
            # In 2026-07-28 only a call can ask for roots, so this sends the client on to `initialize`.
            raise rpc_errors.refusal(rpc_errors.METHOD_NOT_FOUND, self._refusal.describe())
        async with self._finding_root:
            if self._needs_root and (folders := await roots.folders(self._client, request, ask)):
                self._root.folder = root_for(self._find_paths(), self._name, folders)
                self._try_to_serve()

    def notify(self, method: str, params: Json) -> None:
        self._root.note(method)
        if self._calls:
            self._calls.notify(method, params)

    def start_anew(self) -> None:
        if self._calls:
            self._calls.start_anew()

    async def run(self) -> None:
        await self._is_serving.wait()
        assert self._calls
        await self._calls.run()
