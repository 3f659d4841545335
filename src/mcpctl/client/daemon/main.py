"""The program that `starting.py` runs in the background. It takes its order on stdin, and reports on stdout."""

import asyncio
import json
import logging
import os
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mcpctl import masking
from mcpctl.base import hints, processes, terminal
from mcpctl.base.async_helpers import in_daemon_thread
from mcpctl.base.paths import Paths
from mcpctl.base.text import Json
from mcpctl.client import trace
from mcpctl.client.connect import connect
from mcpctl.client.connection import ConnectMode
from mcpctl.client.daemon import starting, wire
from mcpctl.client.daemon.daemon import Daemon
from mcpctl.client.daemon.switchboard import SHARED_CLIENT_INFO
from mcpctl.config.load import load
from mcpctl.config.model import Config, Server
from mcpctl.errors import Code, Interrupted, McpctlError
from mcpctl.protocol.revisions import OWN_CLIENT_INFO
from mcpctl.secrets import values


def _report(**message: Json) -> None:
    with suppress(OSError):
        sys.stdout.buffer.write(wire.encode(message))
        sys.stdout.buffer.flush()


def _load(order: Json) -> tuple[Config, Server]:
    hints.keep_options(order["hint_options"])
    given: Json = {
        name: Path(value) if isinstance(value, str) and name not in ("chosen_file", "client") else value
        for name, value in order["paths"].items()
    }
    config = load(Paths(**given))
    hints.keep_chosen_file(config.paths.chosen_file)
    server = config.server(order["server"])
    if wire.fingerprint(config, server) != order["fingerprint"]:
        raise McpctlError(Code.DEFINITION_CHANGED, "its definition changed during the start", "try again")
    for value in (order["secrets"] or {}).values():
        values.remember(value)
    return config, replace(server, stored=replace(server.stored, values=order["secrets"]))


async def _hold(order: Json) -> None:
    config, server = _load(order)
    if order["trace"]:
        trace.sink = lambda record: _report(trace=record)
    holding = asyncio.current_task()
    assert holding

    async def end_with_the_starter() -> None:
        await in_daemon_thread(lambda: os.read(0, 1))
        holding.cancel()

    watching = asyncio.create_task(end_with_the_starter())
    own_info = SHARED_CLIENT_INFO if server.shared else OWN_CLIENT_INFO
    async with connect(config, server, ConnectMode.FOLLOW, own_info=own_info) as connection:
        starting.require_keepable(connection)
        daemon = Daemon(config, connection, order["idle"])

        def on_ready() -> None:
            watching.cancel()
            trace.sink = None
            _report(ready=daemon.facts)

        await daemon.run(on_ready)
    await processes.make_way_for(server.name)
    daemon.clean_up()


def main() -> None:
    terminal.is_taken = True
    logging.disable()
    try:
        processes.run(_hold(json.loads(sys.stdin.buffer.readline())))
    except McpctlError as error:
        # The starter does not know the login's tokens, so it cannot mask them.
        _report(failure=masking.mask_data(wire.describe(error)))
    except OSError as error:
        _report(failure=wire.describe(McpctlError(Code.OS_ERROR, f"it cannot be kept running: {error}")))
    except (Interrupted, asyncio.CancelledError):
        pass


if __name__ == "__main__":
    with suppress(Interrupted, KeyboardInterrupt):
        try:
            main()
        finally:
            processes.finish()
    os._exit(0)
