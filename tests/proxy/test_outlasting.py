"""The proxy goes on when its server crashes, its stream dies or its file is half-saved."""

import json
import threading

import psutil
import pytest

from mcpctl.masking import bugs
from support.fakes import either, fake, on, pids, sent
from support.harness import DEADLINE, wait_until
from support.oauth import log_in
from support.projects import named, write_project
from support.provider import Reply
from support.servers.fake import MODERN, tool
from support.wire import META, Wire

OLD = "2025-11-25"
CAN = {"tools": {}, "resources": {"subscribe": True}, "logging": {}}
DONE = {"content": [{"type": "text", "text": "done"}]}
# Fills an emptied file again once mcpctl has read it that many times.
SLOW_SAVER = """
import os, sys

empty_reads = []

def save(event, arguments):
    if event == "open" and str(arguments[0]) == {file!r} and not os.path.getsize({file!r}):
        empty_reads.append(arguments)
        if len(empty_reads) == {reads} + 1:
            with open({file!r}, "wb") as file:
                file.write({whole!r})

sys.addaudithook(save)
"""


def proxy(cli, *options, **client):
    return Wire(cli.start("proxy", "s", *options), **client)


def test_a_crash_fails_the_call_once_and_the_next_request_restores_the_rest(cli, log):
    results = {"resources/subscribe": {}, "logging/setLevel": {}}
    cli.servers(s=fake(log=log, exit_on=["tools/call"], capabilities=CAN, results=results))
    with proxy(cli) as client:
        client.request("logging/setLevel", level="info")
        client.request("resources/subscribe", uri="file:///a")
        client.names()
        said = client.call("echo")["error"]["message"]
        assert "exited with status 4" in said
        assert "state was lost" in said
        assert client.names() == ["echo"]
    assert "state was lost" in client.notifications[0]["params"]["data"]
    assert client.count("tools/list_changed") == 0
    counts = [len(sent(log, each)) for each in ("tools/call", "logging/setLevel", "resources/subscribe")]
    assert counts == [1, 2, 2]


def test_a_server_that_keeps_crashing_gets_a_growing_pause(cli, log):
    cli.servers(s=fake(log=log, exit_on=["tools/call"]))
    with proxy(cli) as client:
        errors = [client.call("echo")["error"] for _ in range(6)]
    assert errors[-1]["data"]["code"] == "backing-off"
    assert "status 4" in errors[-1]["message"]
    assert len(pids(log)) == 5


@pytest.mark.parametrize("modern", [False, True])
@pytest.mark.parametrize("revision", [OLD, MODERN])
def test_other_tools_after_a_restart_are_announced(cli, log, modern, revision):
    options = {"log": str(log), "protocol": revision, "subscriptions": True, "exit_on": ["prompts/get"]}
    file = cli.write(cli.root / "options.json", json.dumps(options))
    entry = fake()
    cli.servers(s=entry | {"args": [entry["args"][0], str(file)]})
    with proxy(cli, modern=modern) as client:
        assert client.greeting["capabilities"]["tools"]["listChanged"]
        if modern:
            listening = client.begin("subscriptions/listen", notifications={"toolsListChanged": True})
            wait_until(lambda: client.count("subscriptions/acknowledged"), "the acknowledgement")
        client.names()
        cli.write(file, json.dumps(options | {"tools": [tool("new")]}))
        client.request("prompts/get", name="p")
        result = client.call("new")
        wait_until(lambda: client.count("tools/list_changed"), "the announcement")
        if modern:
            assert "state was lost" in result["_meta"]["mcpctl/notice"]
            assert client.count("subscriptions/acknowledged") == 1
            assert not listening.done()
            client.send(method="notifications/cancelled", params={"requestId": listening.id})


def test_a_silent_sse_stream_is_pinged_and_replaced(cli, web):
    server = web(sse=405)
    cli.servers(s={"url": server.url, "read_timeout": 1})
    with proxy(cli) as client:
        client.names()
        server.brain.pages = {"first": {"tools": [tool("new")]}}
        silent, server.outbox = server.outbox, type(server.outbox)()
        wait_until(lambda: client.count("tools/list_changed"), "a new connection")
        assert server.requests("ping")
        assert client.names() == ["new"]
    silent.put(None)


@pytest.mark.parametrize("text", ["", '{"servers": {"s": {"comm', '{"servers": {"s": {"args": 1}}}'])
def test_a_broken_server_file_keeps_the_server_running(cli, log, text):
    cli.servers(s=fake(log=log))
    with proxy(cli) as client:
        cli.write(cli.home / "mcp.json", text)
        assert client.text("echo", a=1) == '{"a": 1}'
        assert psutil.pid_exists(*pids(log))


@pytest.mark.parametrize("text", ["", '{"servers": {"s'])
def test_a_half_saved_project_file_keeps_running_but_a_changed_one_needs_trust(cli, text):
    write_project(cli, s=named("first"))
    cli("trust")
    with proxy(cli, "--project") as client:
        cli.write(cli.workspace / ".codewhale" / "mcp.json", text)
        assert json.loads(client.text("count"))["key"] == "first"
        write_project(cli, s=named("second"))
        assert "mcpctl trust" in client.call("count")["error"]["message"]
        cli("trust")
        assert json.loads(client.text("count"))["key"] == "second"


@pytest.mark.parametrize("scope", ["user", "project"])
@pytest.mark.parametrize("reads", [1, 2])
def test_a_save_that_ends_just_after_the_proxy_has_read_the_file_costs_no_state(cli, scope, reads):
    cli.servers(s=named("own"))
    write_project(cli, s=named("first"))
    cli("trust")
    file = (cli.home if scope == "user" else cli.workspace / ".codewhale") / "mcp.json"
    saver = SLOW_SAVER.format(file=str(file), whole=file.read_bytes(), reads=reads)
    env = {"PYTHONPATH": str(cli.write(cli.root / "saver" / "sitecustomize.py", saver).parent)}
    with Wire(cli.start("proxy", f"--{scope}", "s", env=env, new_python=True)) as client:
        before = json.loads(client.text("count"))
        cli.write(file, "")
        assert json.loads(client.text("count")) == before | {"count": before["count"] + 1}


def test_a_request_passes_a_hundred_open_streams(cli, web):
    release = threading.Event()
    server = web(on("tools/call", lambda handler, seen: not release.wait(DEADLINE)))
    server.socket.listen(128)
    cli.servers(s={"url": server.url})
    with proxy(cli) as client:
        calls = [client.begin("tools/call", name="echo") for _ in range(110)]
        wait_until(lambda: len(server.requests("tools/call")) == len(calls), "every call")
        assert client.names() == ["echo"]
        release.set()
        assert all("result" in call.result(DEADLINE) for call in calls)


def test_a_clients_extension_and_the_tasks_extension_both_reach_the_server(cli, log):
    cli.servers(s=fake(log=log, protocol=MODERN))
    with proxy(cli, modern=True, capabilities={"extensions": {"acme/ui": {}}}) as client:
        client.call("echo")
    for request in (*sent(log, "server/discover"), *sent(log, "tools/call")):
        declared = request["params"]["_meta"][f"{META}clientCapabilities"]
        assert declared["extensions"].keys() == {"acme/ui", f"{META}tasks"}


@pytest.mark.parametrize("action", ["accept", "decline"])
def test_a_needed_url_becomes_a_question_for_a_modern_client(cli, action):
    asked = {"mode": "url", "message": "Pay", "url": "https://example.com/pay"}
    error = {"code": -32042, "message": "Visit", "data": {"elicitations": [asked | {"elicitationId": "1"}]}}
    cli.servers(s=fake(script={"tools/call": [{"error": error}, DONE]}))
    can = {"elicitation": {"url": {}}}
    with proxy(cli, on_question=lambda _: {"action": action}, modern=True, capabilities=can) as client:
        result = client.call("echo")
    assert client.questions == [asked]
    if action == "accept":
        assert result["content"] == DONE["content"]
    else:
        assert result["error"]["code"] == -32603
        assert asked["url"] in result["error"]["message"]


def test_a_server_that_answers_by_polling_may_be_quiet_for_long(cli, web):
    def intercept(handler, seen):
        if seen.step == "tools/call":
            return handler.stream("id: 1\nretry: 10\ndata:\n\n")
        if not seen.headers["Last-Event-ID"]:
            return False
        is_due = handler.server.steps.count("GET") > 7
        return handler.stream(*[handler.reply(handler.server.requests("tools/call")[0])] * is_due)

    cli.servers(s={"url": web(intercept).url})
    with proxy(cli) as client:
        assert client.text("echo", a=1) == '{"a": 1}'


def test_code_that_an_upgrade_took_away_is_no_bug():
    error = bugs.as_error(ModuleNotFoundError("gone", name="mcpctl.client.gone"))
    assert "upgraded" in error.message
    assert "restart" in error.hint


LOG_LINE = {"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": "back"}}


def test_notifications_go_on_after_a_500_while_the_stream_reconnects(cli, web):
    def stream(handler, _seen):
        number = handler.server.steps.count("GET")
        if number == 1:
            return handler.stream("retry: 10\n\n")
        return handler.answer(500) if number == 2 else handler.stream(LOG_LINE, keep_open=True)

    cli.servers(s={"url": web(on("GET", stream)).url})
    with proxy(cli) as client:
        wait_until(lambda: client.count("message"), "a notification")


def test_notifications_go_on_after_an_outage_of_the_provider_while_the_stream_reconnects(
    cli, web, guard, provider
):
    def stream(handler, seen):
        if guard.rejected:
            return handler.stream(LOG_LINE, keep_open=True)
        guard.rejected.add(seen.headers["Authorization"].removeprefix("Bearer "))
        return handler.stream("retry: 10\n\n")

    def fail_once(_request):
        provider.endpoints["POST", "/token"] = provider.token
        return Reply(status=503)

    cli.servers(s={"url": (server := web(guard)).url})
    log_in(cli, "s")
    provider.endpoints["POST", "/token"] = fail_once
    server.intercept = either(guard, on("GET", stream))
    with proxy(cli) as client:
        wait_until(lambda: client.count("message"), "a notification")
