"""A long-lived mcpctl leaves no helper and no zombie, and ends when its client has gone."""

import json
import os
import sys
from contextlib import suppress

import psutil
import pytest

from support.fakes import fake
from support.harness import DEADLINE, SERVERS, is_running, rounds, wait_until, worker_of
from support.wire import GATEWAY, Wire
from support.workspace import HELLO

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to mcpctl")

SPAWNER = {"command": sys.executable, "args": [str(SERVERS / "spawner.py")]}
# In the group; in its own session; also with no environment; and the child of such a one.
HELPERS = """
sleep 300 >/dev/null & echo $!
setsid sleep 300 >/dev/null & echo $!
env -i setsid sleep 300 >/dev/null 2>&1 & echo $!
setsid sh -c 'setsid sleep 300 >/dev/null & echo $!; exec sleep 300 >/dev/null' &
"""


def start_helpers(client, server):
    helpers = list(map(int, client.text(f"mcp_{server}_sh", script=HELPERS).split()))
    assert [is_running(pid) for pid in helpers] == [True] * 4
    return helpers


def zombies(process):
    found = []
    for child in worker_of(process).children():
        with suppress(psutil.NoSuchProcess):
            found += [child.pid] if child.status() == psutil.STATUS_ZOMBIE else []
    return found


@linux_only
def test_helpers_end_with_their_own_server_and_are_reaped(cli):
    servers = {"kept": SPAWNER} | {f"s{number}": SPAWNER for number in rounds(60)}
    cli.servers(**servers)
    with Wire(cli.start(*GATEWAY)) as client:
        kept = start_helpers(client, "kept")
        for number in rounds(60):
            name = f"s{number}"
            helpers = start_helpers(client, name)
            brief = client.text("mcp_kept_sh", script="sleep 0.01 & echo $!; setsid sleep 0.01 & echo $!")
            if number % 3 == 0:
                assert "signal 9" in client.text(f"mcp_{name}_sh", script="kill -9 $PPID")
            else:
                servers[name] = SPAWNER | {"disabled": True} if number % 3 == 1 else None
                edited = {"servers": {name: entry for name, entry in servers.items() if entry}}
                os.replace(cli.write(cli.root / "edited", json.dumps(edited)), cli.config)
            gone = [*helpers, *map(int, brief.split())]
            wait_until(lambda gone=gone: not any(map(psutil.pid_exists, gone)), "the helpers to be reaped")
            assert all(map(is_running, kept))
        wait_until(lambda: not zombies(client.process), "the last zombie to be reaped")
    assert not any(map(is_running, kept))


@pytest.mark.parametrize("flag", ["--gateway", "--mcp"] if os.environ.get("STRESS") else ["--mcp"])
def test_serve_ends_when_stdin_closes_while_stdout_is_full(cli, flag):
    cli.servers()
    requests = [{"id": 0, "method": "initialize", "params": HELLO}, {"method": "notifications/initialized"}]
    requests += [{"id": number, "method": "tools/list"} for number in range(1, 100)]
    # The SDK stops reading while it answers one of these.
    requests += [{"id": number, "method": "initialize", "params": HELLO} for number in range(100, 400)]
    with cli.start("serve", flag) as process:
        try:
            process.stdin.write(
                "".join(json.dumps({"jsonrpc": "2.0", **r}) + "\n" for r in requests).encode()
            )
            process.stdin.close()
            assert process.wait(DEADLINE) == 0
        finally:
            process.kill()


def test_a_refusal_that_is_added_while_an_ask_is_open_wins_over_the_answer(cli, log):
    servers = {name: fake(log=log) for name in ("filtered", "disabled", "removed", "denied", "untouched")}
    cli.servers(**servers)
    rules, deny = cli.home / "permissions.toml", '[[rules]]\ntool = "mcp_denied_*"\naction = "deny"\n'

    def change(name, entry):
        servers[name] = entry and servers[name] | entry
        cli.servers(**{name: entry for name, entry in servers.items() if entry})

    edits = {
        "filtered": (lambda: change("filtered", {"disabled_tools": ["echo"]}), "disabled_tools"),
        "disabled": (lambda: change("disabled", {"disabled": True}), "the disabling"),
        "removed": (lambda: change("removed", None), "the removal"),
        "denied": (lambda: cli.write(rules, deny), "your deny rule"),
    }
    pending = []

    def edit_and_approve(question):
        if pending:
            pending.pop()()
        (field,) = question["requestedSchema"]["properties"]
        return {"action": "accept", "content": {field: "always"}}

    with Wire(cli.start("serve", "--gateway", "--mode", "ask"), edit_and_approve) as client:
        for name, (edit, cause) in edits.items():
            pending.append(edit)
            assert f"is refused by {cause}" in client.text(f"mcp_{name}_echo")
        assert "tools/call" not in log.read_text("utf-8")
        assert rules.read_text("utf-8") == deny
        assert client.text("mcp_untouched_echo", n=1) == '{"n": 1}'
