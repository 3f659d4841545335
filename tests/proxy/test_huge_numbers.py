"""1e999 is JSON. Python reads it as infinity, and `Infinity` is not JSON."""

import json

import pytest

from support.fakes import fake, on
from support.harness import DEADLINE
from support.wire import INFO

ARGUMENTS = '{"a": [1e999, -1e999], "text": "\\"Infinity"}'
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": INFO}


def ask(cli, method, params="{}"):
    """The proxy's response to one request, as it was written."""
    hello = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO})
    with cli.start("proxy", "s") as process:
        for line in (hello, f'{{"jsonrpc": "2.0", "id": 2, "method": "{method}", "params": {params}}}'):
            process.stdin.write(f"{line}\n".encode())
            process.stdin.flush()
            response = process.stdout.readline().decode()
        process.communicate(timeout=DEADLINE)
    return response


def call(cli):
    return ask(cli, "tools/call", f'{{"name": "echo", "arguments": {ARGUMENTS}}}')


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_local_server_gets_the_number(cli, is_shared):
    script = """
import json, sys
for line in sys.stdin:
    if "id" in (message := json.loads(line)):
        result = {"protocolVersion": "2025-11-25", "capabilities": {}, "tools": [], "line": line}
        body = {"error": {"code": -32601, "message": "no"}} if "discover" in line else {"result": result}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **body}), flush=True)
"""
    cli.servers(s=fake({"shared": is_shared, "args": [str(cli.write(cli.root / "repeat.py", script))]}))
    assert ARGUMENTS in json.loads(call(cli))["result"]["line"]


def test_a_remote_server_gets_the_number(cli, web):
    bodies = []
    cli.servers(s={"url": web(on("tools/call", lambda handler, _: bodies.append(handler.body))).url})
    call(cli)
    assert ARGUMENTS in bodies[0].decode()


def test_a_list_from_the_cache_is_json(cli):
    tools = '[{"name": "echo", "inputSchema": {"type": "object", "maximum": 1e999}}]'
    listed = f'{{"jsonrpc": "2.0", "id": $ID, "result": {{"tools": {tools}}}}}\n'
    cli.servers(s=fake({"lazy": True}, raw={"tools/list": listed}))
    live, cached = ask(cli, "tools/list"), ask(cli, "tools/list")
    assert "Infinity" not in cached
    assert json.loads(cached) == json.loads(live)


def test_a_program_gets_the_number(cli):
    result = '{"jsonrpc": "2.0", "id": $ID, "result": {"content": [], "structuredContent": {"n": 1e999}}}\n'
    cli.servers(s=fake(raw={"tools/call": result}))
    code = 'return String((await tools.call("mcp_s_echo")).content.structuredContent.n)'
    assert cli("run", "-", "--allow", "*", stdin=code).out == "Infinity\n"
