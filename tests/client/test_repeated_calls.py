"""A call that may have run is not sent again, even if its error looks like a lost session or token."""

import pytest

from support.fakes import either, on
from support.oauth import log_in
from support.wire import Wire

LOG_LINE = {"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": "paid"}}


def error_for(seen, code, message):
    return {"jsonrpc": "2.0", "id": seen.message["id"], "error": {"code": code, "message": message}}


def refuse(status, code, message, **headers):
    return lambda handler, seen: handler.answer(status, error_for(seen, code, message), **headers)


def error_after_a_log_line(handler, seen):
    return handler.stream(LOG_LINE, error_for(seen, -32000, "Unauthorized"))


def result_after_a_log_line(handler, seen):
    result = {"isError": True, "content": [{"type": "text", "text": "Sign in to pay"}]}
    result["_meta"] = {"mcp/www_authenticate": ['Bearer error="invalid_token"']}
    return handler.stream(LOG_LINE, {"jsonrpc": "2.0", "id": seen.message["id"], "result": result})


MAYBE_THE_TOKEN = [
    (error_after_a_log_line, "Unauthorized"),
    (result_after_a_log_line, "Sign in to pay"),
    (refuse(200, -32000, "Token for Salesforce has expired"), "Token for Salesforce"),
    (refuse(400, -32000, "Token for Salesforce has expired"), "Token for Salesforce"),
    (refuse(400, -32000, "Card declined", WWW_Authenticate="Bearer"), "Card declined"),
]
MAYBE_THE_SESSION = [
    (refuse(400, -32602, "Checkout session cs_1 has expired"), "Checkout session cs_1"),
    (refuse(404, -32000, "Customer 7 not found"), "Customer 7"),
]


@pytest.fixture
def failing_once(cli, web, guard):
    def start(act):
        server = web(either(guard, on("tools/call", act, times=1)))
        cli.servers(s={"url": server.url})
        log_in(cli, "s")
        return server

    return start


@pytest.mark.parametrize(("act", "words"), MAYBE_THE_TOKEN + MAYBE_THE_SESSION)
def test_a_call_that_may_have_run_fails_once_with_the_servers_words(cli, failing_once, act, words):
    server = failing_once(act)
    assert words in cli("call", "s", "echo", code=1).text
    assert len(server.requests("tools/call")) == 1


@pytest.mark.parametrize("act", [act for act, _ in MAYBE_THE_TOKEN])
def test_the_next_call_gets_a_new_token_if_the_error_may_be_about_the_old_one(cli, failing_once, act):
    server = failing_once(act)
    with Wire(cli.start("proxy", "s")) as client:
        client.call("echo")
        assert client.text("echo") == "{}"
    first, second = (seen.headers["Authorization"] for seen in server.requests("tools/call"))
    assert first != second


@pytest.mark.parametrize("sse", [None, 405])
def test_a_tools_own_404_costs_no_session(cli, web, sse):
    server = web(on("tools/call", refuse(404, -32000, "Customer 7 not found"), times=1), sse=sse)
    cli.servers(s={"url": server.url})
    with Wire(cli.start("proxy", "s")) as client:
        handshakes = server.steps.count("initialize")
        assert client.call("echo")["error"]["message"] == "Customer 7 not found"
        assert client.text("echo") == "{}"
    assert server.steps.count("initialize") == handshakes


def forgetful(web, message):
    """A server that forgets its session at the first call, and refuses with each request's own id."""

    def intercept(handler, seen):
        calls, session = handler.server.requests("tools/call"), seen.headers["Mcp-Session-Id"]
        is_forgotten = calls and "id" in seen.message and session == calls[0].headers["Mcp-Session-Id"]
        return is_forgotten and refuse(404, -32000, message.format(session))(handler, seen)

    return web(intercept)


def test_the_next_call_gets_a_new_session_if_the_old_one_is_really_gone(cli, web):
    cli.servers(s={"url": forgetful(web, "Please reconnect").url})
    with Wire(cli.start("proxy", "s")) as client:
        assert client.call("echo")["error"]["message"] == "Please reconnect"
        assert client.text("echo") == "{}"


@pytest.mark.parametrize("message", ["Bad Request: No valid session ID provided", "Session {} not found"])
def test_a_call_is_sent_again_if_the_server_plainly_names_its_lost_session(cli, web, message):
    cli.servers(s={"url": forgetful(web, message).url})
    assert cli("call", "s", "echo").json == {}
