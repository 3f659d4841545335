"""Picking tools from a listing, by name or by a search."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mcpctl.base import hints
from mcpctl.config.model import Config
from mcpctl.errors import Code, McpctlError, closest, did_you_mean
from mcpctl.tools import names

if TYPE_CHECKING:
    from mcpctl.client.catalog import Tool
    from mcpctl.client.status import ConnectResults


def _is_named(tool: "Tool", name: str) -> bool:
    others = (prefix + tool.own_name for prefix in names.other_prefixes(tool.server))
    return name in (tool.own_name, tool.name, tool.safe_name, *others)


def named(connected: "ConnectResults", name: str) -> "list[Tool]":
    """One for each server that has it. Empty if a server that failed may be the one."""
    tools = [tool for status in connected.statuses for tool in status.tools]
    if (found := [tool for tool in tools if _is_named(tool, name)]) or not connected.ok:
        return found
    for status in connected.statuses:
        for tool in status.listed:
            if _is_named(tool, name):
                owner = next(
                    (other for other in status.server.same_target_servers if not other.offers(tool.own_name)),
                    status.server,
                )
                hint = owner.advise_switch("turn it on", "enable", tool.own_name)
                raise McpctlError(Code.UNKNOWN_TOOL, f'the tool "{name}" is turned off', hint)
    hint = did_you_mean(name, (tool.own_name for tool in tools)) or "--brief lists them"
    raise McpctlError(Code.UNKNOWN_TOOL, f'there is no tool named "{name}"', hint)


def search(tools: "Sequence[Tool]", query: str) -> "list[Tool]":
    """Best first, and a tool of exactly that name before all others."""
    from mcpctl.tools.search import Index

    wanted = query.strip().casefold()
    exact = {tool.name: tool for tool in tools if wanted in (tool.own_name.casefold(), tool.name.casefold())}
    ranked = Index((tool, tool.name, tool.definition) for tool in tools).search(query)
    return [*exact.values(), *(tool for tool in ranked if tool.name not in exact)]


def refuse_tool_as_server(config: Config, words: Sequence[str]) -> None:
    """`mcpctl tools git git_log` takes both words for servers. Say how to show a tool."""
    servers = [word for word in words if word in config.servers]
    for word in (word for word in words if word not in config.servers):
        owners = [name for name in servers or config.servers if _has_cached_tool(config, name, word)]
        if owners or (servers and not closest(word, config.servers.keys() - set(servers))):
            line = hints.command("tools", (owners or servers)[-1], "--tool", hints.word_or("TOOL", word))
            raise McpctlError(
                Code.UNKNOWN_SERVER, f'there is no server named "{word}"', f"for a tool, run {line}"
            )


def _has_cached_tool(config: Config, server: str, word: str) -> bool:
    from mcpctl.client import cache

    entry = cache.read(config.paths, config.servers[server])
    prefixes = ("", names.full_name(server, ""), *names.other_prefixes(server))
    return any(word == start + tool["name"] for tool in (entry.tools if entry else ()) for start in prefixes)
