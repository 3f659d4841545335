"""What the gateway and the built-in servers share with the proxy, and servers that are down or want more."""

import json
import random
import sys

import pytest

from mcpctl.tools.for_clients import schema_repair
from mcpctl.tools.schema import validation
from support.fakes import counter, fake, pids
from support.harness import DEADLINE, wait_until
from support.wire import GATEWAY, Wire

SERVERS = pytest.mark.parametrize("kind", ["--gateway", "--mcp", "--qoder", "--whalecode"])
SAMPLING_SERVER = """
import json, sys
def send(**message): print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
results = {
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}},
    "tools/list": {"tools": [{"name": "t", "inputSchema": {"type": "object"}}]},
}
for message in map(json.loads, sys.stdin):
    if message.get("method") in results:
        send(id=message["id"], result=results[message["method"]])
    elif message.get("method") == "tools/call":
        call = message["id"]
        send(id="s", method="sampling/createMessage", params={"messages": [], "maxTokens": 1})
    elif "error" in message:
        send(id=call, result={"content": [{"type": "text", "text": "it failed"}], "isError": True})
    elif "id" in message:
        send(id=message["id"], error={"code": -32601, "message": "Method not found"})
"""


def ping(number):
    return {"jsonrpc": "2.0", "id": number, "method": "ping"}


def outcomes(result):
    replies = map(json.loads, result.out.splitlines())
    return [(reply["id"], reply.get("error", {}).get("code")) for reply in replies]


@SERVERS
def test_a_bom_a_malformed_line_and_a_batch_are_each_answered(cli, kind):
    lines = ["{broken", "\ufeff" + json.dumps(ping(1)), json.dumps([ping(2), ping(3)])]
    result = cli("serve", kind, stdin="\n".join(lines))
    assert outcomes(result) == [(None, -32700), (1, None), (2, None), (3, None)]


@pytest.mark.parametrize("items", [1001, 20_000_000])
def test_a_batch_over_the_limit_gets_one_refusal(cli, items):
    result = cli("serve", "--gateway", stdin=f"[{'{},' * (items - 1)}{{}}]\n{json.dumps(ping(1))}\n")
    assert outcomes(result) == [(None, -32600), (1, None)]
    assert "a batch may have 1,000 messages and 4 MiB" in result.out


def test_input_from_a_file_is_answered_and_ends_the_server(cli):
    with (
        cli.write(cli.root / "requests", json.dumps(ping(1))).open("rb") as requests,
        cli.start("serve", "--gateway", stdin=requests, new_python=True) as process,
    ):
        assert json.loads(process.communicate(timeout=30)[0])["result"] == {}
    assert process.returncode == 0


@SERVERS
def test_no_server_loads_the_sdk(cli, kind):
    result = cli(
        "serve", kind, new_python=True, env={"PYTHONPROFILEIMPORTTIME": "1"}, stdin=json.dumps(ping(1))
    )
    loaded = {line.rpartition("|")[2].strip() for line in result.err.splitlines()}
    assert "mcpctl.serving.stdio_server" in loaded
    assert not loaded & {"mcp", "mcp_types", "pydantic"}


@pytest.mark.parametrize("dialect", [{}, {"$schema": "http://json-schema.org/draft-07/schema#"}])
def test_a_schema_that_skips_the_validator_would_have_passed_it(dialect):
    chance = random.Random(1)
    keys = "type items title format pattern default const enum required minimum maximum minLength $ref"
    keys += " properties additionalProperties allOf anyOf oneOf description"

    def schema(depth):
        values = [None, True, -1.5, "string", "text", [], {}, [1, 1], ["a", "a"]]
        if depth:
            values += [inner := schema(depth - 1), [inner], {"a": inner}]
        return {key: chance.choice(values) for key in chance.sample(keys.split(), 3)}

    repaired = (schema_repair.repair(schema(2) | dialect, "", []) for _ in range(500))
    assert {validation.problem(each) for each in repaired if schema_repair.is_plainly_valid(each)} == {None}


@pytest.mark.parametrize("modern", [False, True])
def test_a_server_that_is_down_at_the_start_is_announced_once_it_is_up(cli, log, modern):
    options = cli.write(cli.root / "options.json", json.dumps({"log": str(log), "exit": 1}))
    late = fake()
    late["args"][1] = str(options)
    cli.servers(late=late)
    with Wire(cli.start(*GATEWAY), modern=modern) as client:
        if modern:
            listening = client.begin("subscriptions/listen", notifications={"toolsListChanged": True})
        assert client.names("mcp_late") == []
        started = len(pids(log))
        wait_until(lambda: len(pids(log)) > started + 1, "further tries")
        options.write_text("{}", "utf-8")
        wait_until(lambda: client.count("tools/list_changed"), "the notice")
        assert client.names("mcp_late") == ["mcp_late_echo"]
        assert client.text("mcp_late_echo") == "{}"
        if modern:
            client.send(method="notifications/cancelled", params={"requestId": listening.id})
    assert client.err.count("late: exited with status 1") == 1


def test_a_server_that_asks_for_sampling_is_named(cli):
    asking = {"resultType": "input_required", "inputRequests": {"a": {"method": "sampling/createMessage"}}}
    cli.servers(
        old={"command": sys.executable, "args": [str(cli.write(cli.root / "old.py", SAMPLING_SERVER))]},
        new=fake(protocol="2026-07-28", results={"tools/call": asking}),
    )
    with Wire(cli.start(*GATEWAY)) as client:
        own, cause = (block["text"] for block in client.call("mcp_old_t")["content"])
        assert "new: the server asks for sampling/createMessage" in client.text("mcp_new_echo")
    assert own == "it failed"
    assert cause.startswith("old: it asked for sampling/createMessage")
    assert "mcpctl proxy old" in cause


def test_the_first_result_after_a_restart_says_that_state_was_lost(cli, log):
    cli.servers(s=counter(log=log))
    with Wire(cli.start(*GATEWAY)) as client:
        assert "_meta" not in client.call("mcp_s_count")
        crashing = client.begin("tools/call", name="mcp_s_count", arguments={"sleep": "not a number"})
        assert crashing.result(DEADLINE)["result"]["isError"]
        assert "state was lost" in client.call("mcp_s_count")["_meta"]["mcpctl/notice"]
        assert "_meta" not in client.call("mcp_s_count")
