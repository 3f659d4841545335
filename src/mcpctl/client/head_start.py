"""Starting local servers before asyncio and the rest of the client are imported, so that both load at once."""

from collections.abc import Sequence
from contextlib import suppress

from mcpctl.base import programs
from mcpctl.base.spawning import signals
from mcpctl.base.spawning.process import Process, unclaimed
from mcpctl.client.daemon import records
from mcpctl.config.launch.launch import Launch, prepare
from mcpctl.config.model import Config, Server
from mcpctl.config.transport_settings import Stdio
from mcpctl.errors import McpctlError

# Fewer than are connected to at once, so that each of them is taken in the loop's next turns.
_MAX_SERVERS = 8

_started: dict[str, tuple[Launch, Process]] = {}


def give(config: Config, servers: Sequence[Server]) -> None:
    """Only for servers that the caller connects to next. Connecting meets any failure again, and reports it."""
    # After an event loop, all is imported already, and a server's last process may still be stopping.
    if signals.are_caught():
        return
    signals.catch()
    for server in servers[:_MAX_SERVERS]:
        with suppress(McpctlError, OSError, ValueError):
            if isinstance(server.transport, Stdio) and _starts_plainly(config, server, server.transport):
                server.require_valid()
                launch = prepare(server, server.transport, config.paths.workspace)
                _started[server.name] = launch, _start(server.name, launch)


def _starts_plainly(config: Config, server: Server, stdio: Stdio) -> bool:
    """Not if it may be a daemon's, or needs a secret or an env file, either of which may ask the user."""
    return (
        server.enabled
        and not (stdio.env_file or server.stored.records)
        and not (server.shared or server.keep_alive or records.of(config.paths, server))
    )


def _start(name: str, launch: Launch) -> Process:
    argv, env = programs.safe_command(launch.argv, launch.env, launch.cwd)
    return Process(argv, env, launch.cwd, server=name)


async def take_or_start(name: str, launch: Launch) -> Process:
    """Raises OSError or ValueError if the server cannot start."""
    from mcpctl.base.processes.child import make_way_for, stop_unclaimed

    early, process = _started.pop(name, (None, None))
    if process and process in unclaimed:
        if early == launch:
            return process
        stop_unclaimed(process)
        await make_way_for(name)
    return _start(name, launch)
