"""A kept or shared server whose login only the daemon reads."""

import pytest

from support.fakes import either, on
from support.harness import DEADLINE, wait_until
from support.oauth import log_in
from support.wire import Wire


def repeat_the_token(handler, seen):
    token = seen.headers["Authorization"].removeprefix("Bearer ")
    error = {"code": -32603, "message": f"upstream refused {token} for this project"}
    return handler.answer(200, {"jsonrpc": "2.0", "id": seen.message["id"], "error": error})


@pytest.fixture
def shared(cli, web, guard):
    def start(step, act):
        server = web(either(guard, on(step, act)))
        cli.servers(s={"url": server.url, "shared": True})
        log_in(cli, "s")
        return server

    return start


def test_a_proxy_masks_a_token_that_was_refreshed_after_it_joined(cli, shared, guard, provider):
    shared("tools/call", repeat_the_token)
    with Wire(cli.start("proxy", "s")) as client:
        guard.rejected.add(provider.control()["last_token"])
        said = client.call("echo")["error"]["message"]
    assert "upstream refused" in said
    assert provider.control()["last_token"] not in said


def test_a_trace_masks_a_token_that_was_refreshed_during_the_command(cli, shared, guard, provider):
    shared("tools/call", repeat_the_token)
    cli("start", "s")
    guard.rejected.add(provider.control()["last_token"])
    cli("--trace", trace := cli.root / "trace.log", "call", "s", "echo", code=1)
    assert "upstream refused" in trace.read_text("utf-8")
    assert provider.control()["last_token"] not in trace.read_text("utf-8")


def test_a_proxy_masks_the_token_in_a_failed_start(cli, docs, provider):
    cli("set", "docs", "shared=true")
    log_in(cli, "docs")
    docs.intercept = on("initialize", repeat_the_token)
    with Wire(cli.start("proxy", "docs")) as client:
        said = client.greeting["error"]["message"]
    assert "upstream refused" in said
    assert provider.control()["last_token"] not in said


def test_a_call_that_a_logout_cuts_off_names_the_logout_and_may_have_run(cli, shared):
    server = shared("tools/call", lambda handler, _: handler.wait_for_hang_up())
    with Wire(cli.start("proxy", "s")) as client:
        reply = client.begin("tools/call", name="echo", arguments={})
        wait_until(lambda: server.requests("tools/call"), "the call")
        cli("logout", "s")
        said = reply.result(DEADLINE)["error"]["message"]
    assert "you logged out" in said
    assert "may have run" in said
