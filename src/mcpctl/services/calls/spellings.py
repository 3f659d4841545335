"""SERVER.TOOL and mcp__SERVER__TOOL, as other programs spell a tool. Each comes down to a server and its tool."""

from collections.abc import Sequence

from mcpctl.base import hints
from mcpctl.client import cache
from mcpctl.client.catalog import Tool
from mcpctl.config.model import Config
from mcpctl.errors import Code, McpctlError
from mcpctl.services.calls.gated_calls import Caller
from mcpctl.tools.names import Meaning


async def find(caller: Caller, name: str, meanings: Sequence[Meaning]) -> Tool:
    """Only a server that answers and lacks the tool is ruled out, so a failure never sends the call elsewhere."""
    outcomes: dict[Meaning, Tool | McpctlError] = {}
    for meaning in meanings:
        try:
            outcomes[meaning] = await caller.find(*meaning)
        except McpctlError as error:
            outcomes[meaning] = error
    left = [m for m, found in outcomes.items() if isinstance(found, Tool) or found.code != Code.UNKNOWN_TOOL]
    outcome = outcomes[_only(name, left or meanings[:1], "call")]
    if isinstance(outcome, McpctlError):
        raise outcome
    return outcome


def from_cache(config: Config, name: str, meanings: Sequence[Meaning]) -> Meaning:
    """The same choice, without starting a server."""

    def is_possible(server: str, tool: str | None) -> bool:
        entry = cache.read(config.paths, config.server(server)) if tool else None
        return entry is None or any(listed["name"] == tool for listed in entry.tools)

    return _only(name, [each for each in meanings if is_possible(*each)] or meanings, "policy")


def _only(name: str, meanings: Sequence[Meaning], command: str) -> Meaning:
    if len(meanings) == 1:
        return meanings[0]
    lines = (hints.command(command, server, hints.word_or("TOOL", tool)) for server, tool in meanings if tool)
    raise McpctlError(
        Code.TOOL_COLLISION,
        f'"{name}" could mean more than one tool',
        f"name one, as in {' or '.join(lines)}",
    )
