"""An MCP server whose tools never change."""

import itertools
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any

from mcpctl.base.text import Json, printable
from mcpctl.errors import did_you_mean
from mcpctl.protocol import rpc_errors
from mcpctl.serving.tool_server import ToolCall, ToolServer
from mcpctl.tools.tool_json import Progress

_Call = Callable[[str, Json, Progress], Awaitable[Json]]


def serve(
    name: str,
    definitions: Mapping[str, Json],
    call: _Call,
    *,
    instructions: str | None = None,
    lifespan: AbstractAsyncContextManager[Any] | None = None,
    refusals: Mapping[str, tuple[int, str]] | None = None,
) -> None:
    """Block until the client disconnects. `refusals` has the JSON-RPC error for each disabled tool."""
    _StaticServer(name, definitions, call, instructions, refusals or {}).serve(lifespan or nullcontext())


class _StaticServer(ToolServer):
    def __init__(
        self,
        name: str,
        definitions: Mapping[str, Json],
        call: _Call,
        instructions: str | None,
        refusals: Mapping[str, tuple[int, str]],
    ) -> None:
        super().__init__(name)
        self._definitions, self._call = definitions, call
        self._instructions, self._refusals = instructions, refusals

    async def instructions(self) -> str | None:
        return self._instructions

    async def list_tools(self) -> list[Json]:
        return [{"name": name, **tool} for name, tool in self._definitions.items()]

    async def call_tool(self, call: ToolCall) -> Json:
        if call.name in self._refusals:
            raise rpc_errors.refusal(*self._refusals[call.name])
        if call.name not in (names := self._definitions):
            hint = did_you_mean(call.name, names) or f"the tools are {', '.join(names)}"
            message = printable(f'there is no tool "{call.name}"; {hint}')
            raise rpc_errors.refusal(rpc_errors.INVALID_PARAMS, message)
        steps = itertools.count(1)

        async def progress(message: str) -> None:
            if call.report:
                await call.report(next(steps), None, message)

        return await self._call(call.name, call.arguments, progress)
