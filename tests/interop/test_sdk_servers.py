"""Servers on both official SDKs, in both eras and on every transport that each SDK has."""

from contextlib import contextmanager
from functools import partial

import pytest

from support import real

LEGACY, MODERN = "2025-11-25", "2026-07-28"
COMMANDS = {
    "python1": partial(real.python_script, "python_sdk1.py", "python-sdk1"),
    "python2": partial(real.python_script, "python_sdk2.py", "python"),
    "typescript1": partial(real.node_script, "typescript_sdk1.cjs", "@modelcontextprotocol/sdk"),
    "typescript2": partial(
        real.node_script, "typescript_sdk2.cjs", "@modelcontextprotocol/server", folder="node-sdk2"
    ),
}
SERVERS = [
    *((sdk, transport, LEGACY) for sdk in COMMANDS for transport in ("stdio", "http")),
    *((sdk, "sse", LEGACY) for sdk in ("python1", "python2", "typescript1")),
    *((sdk, transport, MODERN) for sdk in ("python2", "typescript2") for transport in ("stdio", "http")),
]


@contextmanager
def entry_of(command, transport):
    if transport == "stdio":
        yield {"command": command[0], "args": command[1:]}
        return
    with real.listening(command) as origin:
        yield {"url": origin + {"http": "/mcp", "sse": "/sse"}[transport]}


@pytest.mark.parametrize(("sdk", "transport", "revision"), SERVERS)
def test_listing_and_a_call_with_progress_and_a_question(cli, sdk, transport, revision):
    command = [*COMMANDS[sdk](), transport, *(["legacy"] if revision == LEGACY else [])]
    with entry_of(command, transport) as entry:
        cli.servers(s=entry)
        listed = cli("tools", "s", "--json").json
        called = cli("call", "s", "greet", "greeting=Hello", "--accept-defaults", "--verbose")
    (status,) = listed["servers"]
    assert (status["transport"], status["protocol"]) == (transport, revision)
    assert [tool["tool"] for tool in listed["tools"]] == ["greet"]
    assert called.out == "Hello, Ada\n"
    assert "Who are you?" in called.err
    assert "progress 1 of 2" in called.err
