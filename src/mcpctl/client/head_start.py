"""Starting local servers before the rest of the client is imported, so that both load at once."""

from collections.abc import Sequence
from contextlib import suppress

from mcpctl.base import programs
from mcpctl.base.processes import Child, make_way_for
from mcpctl.client.daemon import records
from mcpctl.config.launch.launch import Launch, prepare
from mcpctl.config.model import Config, Server
from mcpctl.config.transport_settings import Stdio
from mcpctl.errors import McpctlError

# Fewer than are connected to at once, so that each of them is taken in the loop's next turns.
_MAX_SERVERS = 8

_started: dict[str, tuple[Launch, Child]] = {}


async def give(config: Config, servers: Sequence[Server]) -> None:
    """Only for servers that the caller connects to next. Connecting meets any failure again, and reports it."""
    for server in servers[:_MAX_SERVERS]:
        with suppress(McpctlError, OSError, ValueError):
            if isinstance(server.transport, Stdio) and _starts_plainly(config, server, server.transport):
                server.require_valid()
                launch = prepare(server, server.transport, config.paths.workspace)
                await make_way_for(server.name)
                _started[server.name] = launch, await _start(server.name, launch)


def _starts_plainly(config: Config, server: Server, stdio: Stdio) -> bool:
    """Not if it may be a daemon's, or needs a secret or an env file, either of which may ask the user."""
    return (
        server.enabled
        and not (stdio.env_file or server.stored.records or server.name in _started)
        and not (server.shared or server.keep_alive or records.of(config.paths, server))
    )


async def _start(name: str, launch: Launch) -> Child:
    child = Child.unread(server=name)
    argv, env = programs.safe_command(launch.argv, launch.env, launch.cwd)
    await child.start(argv, env=env, cwd=launch.cwd)
    return child


async def take_or_start(name: str, launch: Launch) -> Child:
    """The server's process, with its output still unread. Raises OSError or ValueError if it cannot start."""
    early, child = _started.pop(name, (None, None))
    if child and early == launch and not child.stopping:
        return child
    if child:
        await child.stop()
    return await _start(name, launch)
