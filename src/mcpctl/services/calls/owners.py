"""Whose tool a name could be, worked out without starting a server."""

from mcpctl.base import hints
from mcpctl.config.model import Config, Server
from mcpctl.errors import Code, McpctlError, closest
from mcpctl.policy.gate import READ_ONLY, Gate, Subject
from mcpctl.tools import names


def possible_owners(config: Config, name: str) -> list[Server]:
    """The servers that could have a tool of this full name."""
    if found := [server for server in config.servers.values() if names.could_own(server.name, name)]:
        return found
    server = name.split("__")[1] if name.startswith("mcp__") else name.partition(".")[0]
    close = None if server.startswith("mcp_") else closest(server, config.servers)
    hint = close and f'did you mean the server "{close}"?'
    if name in ("file_read", "search"):
        hint = f"run {hints.command('add-self')}, then {hints.command('call', 'codewhale', name)}"
    hint = hint or next((f"{notice.message}: {notice.hint}" for notice in config.notices), None)
    hint = hint or f"write mcp_SERVER_TOOL, or SERVER TOOL; {hints.command('tools')} lists them"
    raise McpctlError(Code.UNKNOWN_TOOL, f'no server could have a tool named "{name}"', hint)


def possible_subjects(config: Config, name: str, tool: str | None) -> list[Subject]:
    """The tools that the name could refer to, worked out without starting a server."""
    if tool is not None:
        return [Subject.of_tool(config.server(name), tool)]
    if name in (*READ_ONLY, "execute_tools"):
        return [Subject(name)]
    return [_guess_subject(config, config.server(each.name), name) for each in possible_owners(config, name)]


def _guess_subject(config: Config, server: Server, name: str) -> Subject:
    from mcpctl.client import cache

    # A shortened name ends in a hash, so look the tool up in the cache.
    entry = cache.read(config.paths, server)
    known = (Subject.of_tool(server, tool["name"]) for tool in (entry.tools if entry else ()))
    tool = name.removeprefix(names.full_name(server.name, ""))
    return next((subject for subject in known if name in subject.spellings), Subject(name, server, tool))


def to_start(gate: Gate, name: str, tool: str | None) -> list[Server]:
    """The servers to ask for this tool. Raises McpctlError if there are none, or the gate would refuse it."""
    config = gate.config
    candidates = [config.server(name)] if tool is not None else possible_owners(config, name)
    servers = [server for server in candidates if server.enabled]
    if not servers:
        from mcpctl.client.status import disabled_error

        raise disabled_error(candidates[0])
    guesses = (
        [Subject.of_tool(servers[0], tool)]
        if tool is not None
        else [_guess_subject(config, s, name) for s in servers]
    )
    # Start no server for a call that will be refused. A name that ends in a hash cannot be judged yet.
    refusals = [gate.refusal(guess) for guess in guesses]
    if all(refusals) and refusals[0] and not names.looks_like_stand_in(guesses[0].name):
        raise refusals[0]
    return servers
