import json
import sys

import pytest

from support.fakes import FORM, events, fake, methods, on, pids, sent
from support.harness import SERVERS, is_running, posix_only, wait_until
from support.oauth import log_in
from support.servers.fake import MODERN, tool
from support.wire import META, Wire

OLD = "2025-06-18"
BOTH_SIDES = pytest.mark.parametrize(
    ("modern", "revision"), [(False, OLD), (False, MODERN), (True, OLD), (True, MODERN)]
)
READS = {
    "resources/read": {"contents": []},
    "prompts/get": {"messages": []},
    "resources/list": {"resources": []},
}


def asking(revision, **entry):
    return {"command": sys.executable, "args": [str(SERVERS / "asking.py"), revision], **entry}


def proxy(cli, *options, name="s", env=None, **client):
    return Wire(cli.start("proxy", name, *options, env=env), **client)


def rules(cli, **actions):
    text = "".join(f'[[rules]]\ntool = "{name}"\naction = "{action}"\n' for name, action in actions.items())
    cli.write(cli.home / "permissions.toml", text)


def answer_roots_or_sampling(params):
    return {"model": "m", "role": "assistant"} if "maxTokens" in params else {"roots": [{"uri": "file:///a"}]}


@pytest.fixture
def capable(cli, modern, revision):
    """A client with roots and sampling, whose proxy leads to a server that asks for both."""
    cli.servers(s=asking(revision))
    capabilities = {"roots": {}, "sampling": {}}
    with proxy(cli, on_question=answer_roots_or_sampling, modern=modern, capabilities=capabilities) as client:
        yield client
    assert client.process.returncode == 0


@BOTH_SIDES
def test_each_side_sees_the_others_name_and_capabilities(capable, modern):
    info = capable.greeting["_meta"][f"{META}serverInfo"] if modern else capable.greeting["serverInfo"]
    assert info == {"name": "asking", "version": "7"}
    seen = json.loads(capable.text("who"))
    assert (seen["info"]["name"], seen["capabilities"].keys() - {"extensions"}) == (
        "test",
        {"roots", "sampling"},
    )


@BOTH_SIDES
def test_roots_and_sampling_pass_through(capable):
    assert json.loads(capable.text("ask")) == {
        "roots": answer_roots_or_sampling({}),
        "sample": answer_roots_or_sampling({"maxTokens": 5}),
    }


@BOTH_SIDES
def test_progress_and_the_result_arrive_in_the_clients_own_terms(capable, modern):
    result = capable.request("tools/call", name="who", _meta={"progressToken": "mine"})
    assert result.get("resultType") == ("complete" if modern else None)
    assert capable.notifications[-1]["params"]["progressToken"] == "mine"


@BOTH_SIDES
def test_an_unknown_method_passes_through_with_its_result_or_error(capable):
    assert capable.request("acme/custom", x=1)["got"] == 1
    assert capable.request("acme/other")["error"] == {
        "code": -32601,
        "message": "Method not found",
        "data": "as sent",
    }


@BOTH_SIDES
def test_changes_reach_a_client_that_asked_for_them(cli, modern, revision):
    cli.servers(s=asking(revision))
    with proxy(cli, modern=modern) as client:
        if modern:
            wanted = {"toolsListChanged": True, "resourceSubscriptions": ["file:///a"]}
            listening = client.begin("subscriptions/listen", notifications=wanted)
            wait_until(lambda: client.count("subscriptions/acknowledged"), "the acknowledgement")
        else:
            assert client.request("resources/subscribe", uri="file:///a") == {}
        client.call("announce")
        assert (client.count("tools/list_changed"), client.count("resources/updated")) == (1, 1)
        if modern:
            ids = {each["params"]["_meta"][f"{META}subscriptionId"] for each in client.notifications}
            assert ids == {listening.id}
            client.send(method="notifications/cancelled", params={"requestId": listening.id})


@pytest.mark.parametrize("modern", [False, True])
def test_it_reaches_the_servers_that_tools_reaches(cli, web, modern):
    too_new = {"code": -32602, "message": "Unsupported protocol version"}
    servers = {
        "exits": fake(exit_on=["server/discover"]),
        "old": fake(protocol="2024-11-05", newest="2024-11-05", too_new=too_new, banner="hello\n"),
        "odd": fake(tools=[tool("echo", description=None, inputSchema={}), {"name": 1}], capabilities={}),
        "sse": {"url": web(sse=405).url},
        "new": {"url": web(protocol=MODERN).url},
    }
    cli.servers(**servers)
    for name in servers:
        with proxy(cli, name=name, modern=modern) as client:
            assert "tools" in client.greeting["capabilities"], name
            (listed,) = client.request("tools/list")["tools"]
            assert listed["inputSchema"] == {"type": "object"}
            assert None not in listed.values()
            assert client.text("echo", a=1) == '{"a": 1}'


@pytest.fixture
def restricted(cli, log):
    """A client of a proxy with one tool filtered out, and with one tool and the resources denied."""
    tools = [tool(name) for name in ("echo", "off", "denied")]
    cli.servers(s=fake({"disabled_tools": ["off"]}, tools=tools, log=log, results=READS))
    rules(cli, mcp_s_denied="deny", mcp_read_resource="deny")
    with proxy(cli) as client:
        yield client
    assert len(pids(log)) == 1


def test_a_filtered_or_denied_tool_never_reaches_the_server(restricted, log):
    assert restricted.names() == ["echo", "denied"]
    for name, why in {"off": "disabled_tools", " OFF": "disabled_tools", "denied": "deny rule"}.items():
        assert why in restricted.text(name)
    assert restricted.text("echo", a=1) == '{"a": 1}'
    assert [each["params"]["name"] for each in sent(log, "tools/call")] == ["echo"]


def test_a_rule_against_resources_stops_reads_and_subscriptions_but_not_prompts(restricted):
    assert "deny rule" in restricted.request("resources/read", uri="file:///a")["error"]["message"]
    assert "deny rule" in restricted.request("resources/subscribe", uri="file:///a")["error"]["message"]
    assert restricted.request("prompts/get", name="p") == {"messages": []}


def test_a_tool_that_is_disabled_meanwhile_is_refused(cli, restricted, log):
    assert restricted.text("echo", a=1) == '{"a": 1}'
    cli("disable", "s", "--tool", "echo")
    assert restricted.call("echo")["isError"]
    assert restricted.request("prompts/get", name="p") == {"messages": []}
    assert [each["params"]["name"] for each in sent(log, "tools/call")] == ["echo"]


def test_a_rules_file_that_breaks_meanwhile_stops_requests(cli, restricted):
    assert restricted.request("prompts/get", name="p") == {"messages": []}
    cli.write(cli.home / "permissions.toml", "[[rules")
    assert "unusable rules file" in restricted.request("prompts/get", name="p")["error"]["message"]
    assert "unusable rules file" in restricted.request("acme/custom")["error"]["message"]


def test_plan_mode_never_and_a_managed_rule_refuse(cli, log):
    cli.servers(s=fake(log=log, results=READS))
    with proxy(cli, "--mode", "plan") as client:
        assert "Plan mode" in client.text("echo")
        assert "Plan mode" in client.request("acme/write")["error"]["message"]
        assert client.request("resources/list") == {"resources": []}
    managed = cli.write(cli.root / "managed.toml", '[[rules]]\ntool = "mcp_s_*"\naction = "ask"\n')
    with proxy(cli, "--mode", "full-access", env={"MCPCTL_MANAGED_POLICY": str(managed)}) as client:
        assert "nobody to ask" in client.text("echo")
    cli.write(cli.home / "config.toml", 'approval_policy = "never"')
    with proxy(cli) as client:
        assert '"never"' in client.text("echo")
    assert "tools/call" not in methods(log)


@BOTH_SIDES
def test_an_ask_rule_is_put_to_the_clients_user_once_a_call(cli, log, modern, revision):
    cli.servers(s=fake(log=log, protocol=revision, ask=FORM))
    rules(cli, mcp_s_echo="ask")
    answers = iter(
        [{"action": "decline"}, {"action": "accept"}, {"action": "accept", "content": {"name": "A"}}]
    )
    with proxy(cli, on_question=lambda _: next(answers), modern=modern) as client:
        assert "not approved" in client.text("echo")
        assert "tools/call" not in methods(log)
        assert json.loads(client.text("echo"))["content"] == {"name": "A"}
    assert ["Allow" in question["message"] for question in client.questions] == [True, True, False]


def test_the_server_sees_only_what_the_gate_judged(cli, log):
    cli.servers(s=fake({"disabled_tools": ["off"]}, log=log))

    def call(number, params='"name": "off"', method="tools/call"):
        return f'{{"jsonrpc": "2.0", "id": {number}, "method": "{method}", "params": {{{params}}}}}'

    lines = [
        f"[{call(1)}, {call(2, '@name@: @echo@')}]",
        call(3, '"name": "off", "name": "echo"'),
        call(4, '"name": "echo", "Name": "off"'),
        call(5, method="Tools/Call"),
        call(6, '"name": ["off"]'),
        call("null"),
        call(7).replace('"method"', '"method": "ping", "Method"'),
        "{",
    ]
    said = cli("proxy", "s", stdin="\n".join(lines).replace("@", '"')).out
    replies = {reply["id"]: reply for reply in map(json.loads, said.splitlines())}
    assert replies[1]["result"]["isError"]
    assert [replies[n]["error"]["code"] for n in (4, 5, 6, None)] == [-32602, -32601, -32602, -32700]
    assert [each["params"] for each in sent(log, "tools/call")] == [{"name": "echo"}] * 2
    assert not any("Method" in event for event in events(log))


def test_a_stored_secret_reaches_the_server_and_no_output(cli):
    secret = "Zx81kQp0vLm3Tt7YbN42"
    cli.servers(
        s=asking(OLD, env={"KEY": "${KEY}"}), noisy=fake({"env": {"KEY": "${KEY}"}}, stderr="key $KEY\n")
    )
    with proxy(cli, env={"KEY": "${env:KEY}"}) as client:
        assert "`mcpctl secret set KEY`" in client.greeting["error"]["message"]
        cli("secret", "set", "KEY", stdin=secret)
        assert json.loads(client.text("key")) == secret
    with proxy(cli, name="noisy") as client:
        pass
    assert client.err == "key ***\n"


@pytest.mark.usefixtures("docs")
def test_a_needed_login_is_an_error_and_works_as_soon_as_it_is_made(cli):
    with proxy(cli, name="docs") as client:
        assert "`mcpctl login docs`" in client.greeting["error"]["message"]
        log_in(cli, "docs")
        assert client.names() == ["echo"]
        cli("logout", "docs")
        assert "`mcpctl login docs`" in client.call("echo")["error"]["message"]


def test_a_forgotten_session_is_opened_again_as_the_same_client(cli, web):
    server = web(on("tools/call", lambda handler, seen: handler.answer(404), times=1))
    cli.servers(s={"url": server.url})
    with proxy(cli) as client:
        assert client.text("echo", a=1) == '{"a": 1}'
    assert [seen.message["params"]["clientInfo"]["name"] for seen in server.requests("initialize")] == [
        "test"
    ] * 2


def test_an_unknown_name_is_an_error(cli):
    assert 'no server named "x"' in cli("proxy", "x", code=1).err


@posix_only
@pytest.mark.parametrize("how", ["end of input", "signal"])
def test_it_ends_with_its_client_and_leaves_nothing(cli, log, how):
    cli.servers(s=fake(log=log, ignore=["tools/call"], grandchildren=["own-session"]))
    with proxy(cli) as client:
        call = client.begin("tools/call", name="echo")
        wait_until(lambda: sent(log, "tools/call"), "the call")
        client.send(method="notifications/cancelled", params={"requestId": call.id})
        wait_until(lambda: sent(log, "notifications/cancelled"), "the cancellation")
        if how == "signal":
            client.process.terminate()
    assert not any(map(is_running, pids(log)))


def test_an_entry_that_starts_itself_is_refused(cli):
    cli.servers(s={"command": cli.program, "args": ["proxy", "s"]})
    assert "has started itself" in cli("connect", "s", code=1).out


def test_a_client_that_gives_up_on_discover_gets_a_refusal_for_it_and_then_its_handshake(cli):
    cli.servers(s=fake())
    about = {"clientInfo": {"name": "test", "version": "1"}, "protocolVersion": "2025-11-25"}
    modern = {f"{META}{key}": value for key, value in (about | {"protocolVersion": MODERN}).items()}
    requests = [
        {"jsonrpc": "2.0", "id": 1, "method": "server/discover", "params": {"_meta": modern}},
        {"jsonrpc": "2.0", "id": 2, "method": "initialize", "params": about | {"capabilities": {}}},
    ]
    with cli.start("proxy", "s") as process:
        process.stdin.write("".join(f"{json.dumps(request)}\n" for request in requests).encode())
        process.stdin.flush()
        refusal, handshake = (json.loads(process.stdout.readline()) for _ in requests)
    assert (refusal["id"], refusal["error"]["code"]) == (1, -32601)
    assert (handshake["id"], handshake["result"]["protocolVersion"]) == (2, about["protocolVersion"])
