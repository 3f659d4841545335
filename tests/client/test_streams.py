"""What happens between a request and its answer: resumption, cancellation, and when a request is sent again."""

import json
import signal
import threading

import pytest

from support.fakes import FORM, always, either, entries_of, event_bytes, fake, on, sent
from support.harness import DEADLINE, posix_only, wait_until
from support.servers.fake import MODERN


def refusal(request_id, code, message):
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}


def call_reply(handler):
    return handler.reply(handler.server.requests("tools/call")[-1])


def resumptions(server):
    return [seen.headers["Last-Event-ID"] for seen in server.requests("GET") if seen.headers["Last-Event-ID"]]


def test_a_stream_is_resumed_and_an_answer_is_taken_wherever_it_arrives(web, call_each):
    def resumable(first, *later, **options):
        """`first` is all that the POST gets. Each of `later` answers one GET: with a status, or with events."""

        def resume(handler, seen):
            if not seen.headers["Last-Event-ID"]:
                return False
            step = later[min(len(resumptions(handler.server)), len(later)) - 1]
            if isinstance(step, int):
                return handler.answer(step)
            return handler.stream(step.replace("$JSON", json.dumps(call_reply(handler))))

        return web(either(on("tools/call", lambda h, _: h.stream(first)), on("GET", resume)), **options)

    def answer_on_stream(then):
        def act(handler, seen):
            handler.server.outbox.put(event_bytes(handler.reply(seen)))
            return then(handler)

        return on("tools/call", act)

    def standing_stream(handler, _seen):
        return handler.answer(200, iter(handler.server.outbox.get, None), "text/event-stream")

    primed, answer = "id: a\nretry: 10\ndata:\n\n", "id: z\ndata: $JSON\n\n"
    working = {
        "primed": resumable(primed, answer),
        "no-data": resumable("retry: 10\n\nid: a\n\n", answer),
        "cut-off": resumable(primed + 'id: b\ndata: {"jsonrpc": "2.0", "res', answer),
        "polled": resumable(primed, *(f"id: {number}\ndata:\n\n" for number in range(4)), answer),
        "hiccup": resumable(primed, 503, answer),
        "on-get": web(either(answer_on_stream(lambda h: h.answer(202)), on("GET", standing_stream))),
        "sse-post-hangs": web(answer_on_stream(lambda h: h.wait_for_hang_up()), sse=405),
    }
    lost = {
        "fruitless": resumable(primed, 503),
        "forgotten": resumable(primed, 404),
        "no-id": resumable(": nothing\n\n", answer),
        "new": resumable(primed, answer, protocol=MODERN),
    }
    texts = call_each(working | lost)
    assert {name: texts[name] for name in working} == dict.fromkeys(working, "{}")
    assert [name for name in lost if "[disconnected]" not in texts[name]] == []
    assert {
        name: resumptions(server) for name, server in (working | lost).items() if resumptions(server)
    } == {
        "primed": ["a"],
        "no-data": ["a"],
        "cut-off": ["a"],
        "polled": ["a", "0", "1", "2", "3"],
        "hiccup": ["a", "a"],
        "fruitless": ["a", "a", "a"],
        "forgotten": ["a"],
    }
    assert {server.steps.count("tools/call") for server in (working | lost).values()} == {1}


def test_only_a_call_that_was_turned_away_is_sent_again(web, call_each, tmp_path):
    def once(act, **options):
        return web(on("tools/call", act, times=1), **options)

    def scripted(result, **options):
        return web(script={"tools/call": [result]}, **options)

    progress = {"jsonrpc": "2.0", "method": "notifications/progress", "params": {"progress": 1}}
    gone = refusal(None, -32000, "Session not found")
    own_code = {"error": {"code": -32020, "message": "out of paper"}}
    turned_away = {
        "lost-200": once(always(200, gone)),
        "lost-400": once(always(400, gone)),
        "lost-401": once(always(401, "Session not found", None)),
        "lost-401-bare": once(always(401)),
        "lost-sse": once(always(404), sse=405),
    }
    may_have_run = {
        "after-progress": (once(lambda h, _: h.stream(progress, gone)), "Session not found"),
        "tool-session": (
            once(
                lambda h, seen: h.answer(400, refusal(seen.message["id"], -32603, "browser session expired"))
            ),
            "browser session expired",
        ),
        "gateway-error": (once(always(502, gone)), "[http-502]"),
        "hung-up": (once(lambda h, _: True), "[disconnected]"),
        "own-code": (scripted(own_code), "out of paper"),
        "no-question": (scripted({"resultType": "input_required"}, protocol=MODERN), "does not say what"),
        "unknown-type": (scripted({"resultType": "stream"}, protocol=MODERN), '"stream"'),
        "unknown-type-old": (scripted({"resultType": 7, "content": []}), '"7"'),
    }
    on_stdio = {
        "null-id": ({"raw": {"tools/call": json.dumps(refusal(None, -32603, "locked")) + "\n"}}, "locked"),
        "id-zero": ({"raw": {"tools/call": '{"jsonrpc": "2.0", "id": 0, "result": {"a": 1}}\n'}}, "the id 0"),
        "own-code-stdio": ({"script": {"tools/call": [own_code]}, "protocol": MODERN}, "out of paper"),
    }
    texts = call_each(
        turned_away
        | {name: server for name, (server, _) in may_have_run.items()}
        | {name: fake(log=tmp_path / name, **options) for name, (options, _) in on_stdio.items()}
    )
    for name, server in turned_away.items():
        assert (name, texts[name], server.steps.count("tools/call")) == (name, "{}", 2)
    for name, (server, words) in (may_have_run | on_stdio).items():
        calls = sent(tmp_path / name, "tools/call") if name in on_stdio else server.requests("tools/call")
        assert (name, len(calls), texts[name][:6]) == (name, 1, "failed")
        assert words in texts[name]


def test_a_timeout_cancels_on_each_transport_and_a_late_answer_is_not_the_next_call_s(web, gateway, tmp_path):
    hung_up = threading.Event()

    def hang(handler, _seen):
        handler.stream(": open\n\n", keep_open=True)
        return hung_up.set() or True

    def answer_both(handler, seen):
        return handler.stream(handler.reply(handler.server.requests("tools/call")[0]), handler.reply(seen))

    silent = on("tools/call", lambda h, _: h.wait_for_hang_up(), times=1)
    remote = {
        "http-old": web(either(silent, on("tools/call", answer_both))),
        "http-new": web(on("tools/call", hang), protocol=MODERN),
        "sse": web(on("tools/call", always(202)), sse=405),
    }
    local = {
        name: fake(log=tmp_path / name, ignore=["tools/call"], protocol=protocol)
        for name, protocol in (("stdio-old", "2025-06-18"), ("stdio-new", MODERN))
    }
    servers = {name: entry | {"execute_timeout": 1.5} for name, entry in entries_of(remote | local).items()}
    with gateway(servers) as client:
        replies = [client.begin("tools/call", name=f"mcp_{name}_echo", arguments={}) for name in servers]
        for reply in replies:
            assert "[timeout]" in reply.result(DEADLINE)["result"]["content"][0]["text"]
        assert hung_up.wait(DEADLINE)
        assert client.text("mcp_http-old_echo", turn=2) == '{"turn": 2}'
    assert "notifications/cancelled" not in remote["http-new"].steps
    for name in ("http-old", "sse"):
        (cancellation,) = remote[name].requests("notifications/cancelled")
        assert (
            cancellation.message["params"]["requestId"]
            == remote[name].requests("tools/call")[0].message["id"]
        )
    for name in local:
        (call,) = sent(tmp_path / name, "tools/call")
        assert call["id"] in [
            each["params"]["requestId"] for each in sent(tmp_path / name, "notifications/cancelled")
        ]


@posix_only
@pytest.mark.parametrize(
    ("options", "last_steps"),
    [
        ({}, ["notifications/cancelled", "DELETE"]),
        ({"sse": 405}, ["tools/call", "notifications/cancelled"]),
        ({"protocol": MODERN}, ["tools/list", "tools/call"]),
    ],
)
def test_ctrl_c_cancels_over_http(cli, web, options, last_steps):
    server = web(on("tools/call", lambda h, _: h.wait_for_hang_up()), **options)
    cli.servers(s={"url": server.url})
    with cli.start("call", "s", "echo") as process:
        wait_until(lambda: "tools/call" in server.steps, "the call")
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=DEADLINE) == (b"", b"")
    assert (process.returncode, server.steps[-2:]) == (130, last_steps)


def test_a_handshake_is_never_cancelled(cli, log):
    cli.servers(s=fake({"connect_timeout": 1.5}, log=log, ignore=["server/discover", "initialize"]))
    assert cli.status("s", code=1)["error"]["code"] == "timeout"
    assert sent(log, "notifications/cancelled") == []


def test_requests_on_the_standing_stream_are_answered(cli, web):
    def replies():
        return {seen.message["id"]: seen.message for seen in server.requests("POST")}

    def stream(handler, _seen):
        return handler.answer(200, iter(server.outbox.get, None), "text/event-stream")

    def ask_first(_handler, _seen):
        for number, method in enumerate(["ping", "roots/list", "elicitation/create"]):
            server.outbox.put(event_bytes({"jsonrpc": "2.0", "id": number, "method": method, "params": FORM}))
        wait_until(lambda: len(replies()) == 3, "the replies")

    server = web(either(on("GET", stream), on("tools/call", ask_first)))
    cli.servers(s={"url": server.url})
    assert cli("call", "s", "echo", "--accept-defaults").json == {}
    assert replies()[0]["result"] == {}
    assert replies()[1]["error"]["code"] == -32601
    assert replies()[2]["result"] == {"action": "accept", "content": {"name": "me"}}
