"""Starting a daemon, unless the server has one."""

import asyncio
import json
import os
import subprocess
import sys
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from mcpctl.base import files, hints, processes
from mcpctl.base.async_helpers import in_daemon_thread
from mcpctl.base.text import Json
from mcpctl.client import targets, trace
from mcpctl.client.connect import connect
from mcpctl.client.connection import Connection, ConnectMode
from mcpctl.client.daemon import control, records, sameness, wire
from mcpctl.config.model import Config, Server
from mcpctl.config.secrets import stored_secrets
from mcpctl.errors import Code, McpctlError

IDLE_SECONDS = 30 * 60
KILLED = "its background process was killed, or the machine has restarted"
_POLL_SECONDS = 0.05
# A proxy notices an edit within 2 s, and a daemon outlasts its last client by 0.4 s.
_LEAVING_SECONDS = 5

Result = Literal["started", "restarted", "running"]


class Started(NamedTuple):
    server: Server
    result: Result
    # The daemon's response to a greeting.
    facts: Json
    # Why an earlier daemon is no longer there, if there was one.
    lost_because: str | None = None


def why_outdated(config: Config, server: Server, facts: Json) -> str | None:
    if facts["version"] != wire.VERSION:
        return "another version of mcpctl started it"
    if facts["fingerprint"] != wire.fingerprint(config, server):
        folder_id = sameness.working_folder_id(config.paths, server)
        if facts["entry_digest"] == wire.entry_digest(server) and facts["folder_id"] != folder_id:
            return "its folder has been moved or deleted since it was started"
        return "its definition, variables, certificates or login have changed since it was started"
    return None


async def start(config: Config, server: Server, idle: float | None = None) -> Started:
    """A daemon of an earlier definition is replaced. One that is up to date only takes the new `idle`.

    Those that serve other folders, or other clients of a shared server, are left alone.
    """
    targets.require_usable(server)
    lost_because = None
    result: Result = "started"
    is_working = False
    fingerprint = wire.fingerprint(config, server)
    async with in_turn(config, server):
        earlier = []
        current = None
        for record in sameness.daemons_for(config.paths, server):
            try:
                facts = control.ask(record, fingerprint=fingerprint, idle=idle, default_idle=IDLE_SECONDS)
                outdated = facts and why_outdated(config, server, facts)
            except OSError:
                facts, outdated = None, "it no longer answered"
            if facts and not outdated and not current:
                current = facts
            elif not (facts and server.shared and (facts.get("clients") or not control.is_held(facts))):
                earlier.append(record)
                is_working = is_working or bool(facts)
                if record.ended != records.UNUSED:
                    lost_because = outdated or record.ended or KILLED
                result = "restarted" if outdated else result
        if current:
            await _stop(earlier)
            return Started(server, "running", current)
        unlocked = await stored_secrets.unlock(server)
        if is_working:
            await _try_out(config, unlocked)
        await _stop(earlier)
        await make_way_for(config, server)
        facts = await spawn(config, unlocked, idle or IDLE_SECONDS)
    return Started(server, result, facts, lost_because)


async def _stop(daemons: list[records.Record]) -> None:
    for record in daemons:
        await in_daemon_thread(partial(control.stop, record))


async def make_way_for(config: Config, server: Server) -> None:
    """Wait for each process of a local server that is about to end, as it has yet to save and release its locks."""
    if server.transport_name != "stdio":
        return
    await processes.make_way_for(server.name)
    deadline = (started := time.monotonic()) + _LEAVING_SECONDS
    for record in sameness.daemons_for(config.paths, server):
        with suppress(OSError):
            ask = partial(control.ask, record, seconds=1)
            while facts := await in_daemon_thread(ask):
                is_current = facts.get("entry_digest") == wire.entry_digest(server)
                if control.is_held(facts) or (is_current and facts.get("clients")):
                    break
                if facts.get("is_busy"):
                    if time.monotonic() > started + max(server.timeouts.connect, _LEAVING_SECONDS):
                        raise targets.still_busy_error()
                    deadline = time.monotonic() + _LEAVING_SECONDS
                elif time.monotonic() > deadline:
                    break
                await asyncio.sleep(_POLL_SECONDS)
            else:
                await in_daemon_thread(partial(control.wait_for_exit, record))


def require_keepable(connection: Connection) -> None:
    """A server that only refuses to list its tools may still have resources or prompts."""
    if (error := connection.status.error) and error.code != Code.SERVER_ERROR:
        raise error


async def _try_out(config: Config, server: Server) -> None:
    """This process is not the one to keep: that must start after the earlier one has saved its data."""
    try:
        async with connect(config, server, ConnectMode.FOLLOW) as connection:
            require_keepable(connection)
    except McpctlError as error:
        left = (
            f"the earlier one is left running; if two cannot run at once, run {server.command('stop')} first"
        )
        error.hint = f"{error.hint}\n{left}" if error.hint else left
        raise


@asynccontextmanager
async def in_turn(config: Config, server: Server) -> AsyncIterator[None]:
    """This waits as long as the other start takes, which its own timeout bounds. Other folders do not wait."""
    folders = sameness.in_effect(server, sameness.of_caller(config.paths, server))
    stem = records.stem_for(config.paths, server)
    path = stem.with_name(f"{stem.name}-{files.digest(json.dumps(folders))[:12]}")
    with ExitStack() as held:
        while True:
            with files.writing(path), suppress(McpctlError):
                held.enter_context(files.locked(path, seconds=0))
                break
            await asyncio.sleep(_POLL_SECONDS)
        yield


async def spawn(config: Config, server: Server, idle: float | None) -> Json:
    """Secrets go by pipe. If that closes before the daemon is ready, the daemon ends."""
    order = {
        "paths": {
            name: str(value) if isinstance(value, Path) else value
            for name, value in vars(config.paths).items()
        },
        "hint_options": hints.options_in_use(),
        "server": server.name,
        "fingerprint": wire.fingerprint(config, server),
        "secrets": server.stored.values,
        "idle": idle,
        "trace": trace.sink is not None,
    }
    # -P keeps the current folder off the module path. The name is only for people who read `ps`.
    argv = [
        sys.executable,
        "-P",
        "-m",
        "mcpctl.client.daemon.main",
        hints.word_or("SERVER", server.name),
    ]
    daemon = processes.start_detached(argv, os.environ, piped=True)
    assert daemon.stdin
    try:
        with suppress(OSError), daemon.stdin:
            daemon.stdin.write(wire.encode(order))
            daemon.stdin.flush()
            if facts := await _until_ready(daemon):
                return facts
        raise McpctlError(Code.SPAWN_FAILED, "the background process ended before it was ready", "try again")
    except BaseException:
        await in_daemon_thread(daemon.wait)
        raise


async def _until_ready(daemon: "subprocess.Popen[bytes]") -> Json | None:
    assert daemon.stdout
    while line := await in_daemon_thread(daemon.stdout.readline):
        report = json.loads(line)
        if "failure" in report:
            raise wire.error_in(report["failure"])
        if "ready" in report:
            return dict(report["ready"])
        if trace.sink:
            trace.sink(report["trace"])
    return None
