"""One process for all clients."""

import json
from contextlib import ExitStack

import psutil
import pytest

from support.fakes import FORM, HANG, crowded, events, fake, on, pids, sent
from support.harness import DEADLINE, is_running, posix_only, wait_until
from support.servers.fake import MODERN
from support.wire import GATEWAY, INFO, META, Wire

OLD = "2025-11-25"
ELICIT = "elicitation/create"


@pytest.fixture
def join(cli, log):
    """Starts a client of the shared server, which leaves when the test ends."""
    cli.servers(s=crowded(log=log))
    with ExitStack() as stack:

        def start(*words, env=None, cwd=None, **client):
            process = cli.start(*(words or ("proxy", "s")), env=env, cwd=cwd)
            return stack.enter_context(Wire(process, **client))

        yield start
    cli("stop", "--all")


def do(client, **arguments):
    return json.loads(client.text("do", **arguments))


def hold(client, log, **params):
    before = len(sent(log, "tools/call"))
    reply = client.begin("tools/call", name="do", arguments={"hold": True, "n": before}, **params)
    wait_until(lambda: len(sent(log, "tools/call")) > before, "the call to arrive")
    return reply


def outcome(reply):
    return json.loads(reply.result(DEADLINE)["result"]["content"][0]["text"])


def heard(client, method):
    return [each["params"] for each in client.notifications if each["method"] == f"notifications/{method}"]


def listed(cli):
    (server,) = cli("list", "--json").json["servers"]
    return server["running"], server["clients"]


def daemon_of(cli):
    (file,) = cli.home.glob("mcpctl/kept/*.json")
    return json.loads(file.read_bytes())["processes"][0][0]


def leave(client):
    client.process.stdin.close()
    client.process.wait(DEADLINE)


def accept(name):
    return lambda _: {"action": "accept", "content": {"name": name}}


def test_proxies_a_gateway_and_a_command_use_one_process(cli, log, join):
    served_by = [do(join())["pid"], do(join(modern=True))["pid"]]
    gateway = join(*GATEWAY)
    served_by.append(json.loads(gateway.text("mcp_s_do"))["pid"])
    assert listed(cli) == (True, 3)
    assert "running, 3 clients" in cli("list").out
    served_by.append(json.loads(cli("call", "s", "do").out)["pid"])
    assert served_by == pids(log) * 4


def test_it_ends_with_its_last_client_and_that_is_no_loss(cli, log, join):
    first, last = join(), join()
    daemon = daemon_of(cli)
    leave(first)
    assert [do(last)["pid"]] == pids(log)
    leave(last)
    wait_until(lambda: not any(map(is_running, [daemon, *pids(log)])), "the daemon and the server to end")
    assert listed(cli) == (False, 0)
    assert not list(cli.home.glob("mcpctl/kept/*.json"))
    assert cli("call", "s", "do").err == ""


@pytest.mark.parametrize("by", ["start", "keep_alive"])
def test_it_can_be_held_without_a_client(cli, log, join, by):
    client = join()
    if by == "start":
        assert cli("start", "s", "--json").json["servers"][0]["result"] == "running"
    else:
        cli("set", "s", "keep_alive=true")
        leave(join())
    leave(client)
    with pytest.raises(psutil.TimeoutExpired):
        psutil.Process(pids(log)[0]).wait(1.5)
    assert listed(cli) == (True, 0)


def test_another_folder_or_value_gets_a_process_of_its_own(cli, log, join):
    cli.servers(s=crowded({"env": {"WHO": "${WHO}"}}, log=log))
    (other := cli.root / "other").mkdir()
    ada, bob = {"WHO": "ada"}, {"WHO": "bob"}
    clients = [join(env=ada), join(env=bob), join(env=ada, cwd=other), join(env=bob)]
    cli("start", "s", env=ada)
    assert [pids(log).index(do(client)["pid"]) for client in clients] == [0, 1, 2, 1]


def test_another_inherited_account_gets_a_process_of_its_own(log, join):
    clients = [join(env={"AWS_PROFILE": profile}) for profile in ("prod", "dev", "prod")]
    assert [pids(log).index(do(client)["pid"]) for client in clients] == [0, 1, 0]


def test_each_call_passes_its_own_clients_gate(log, join):
    free, planning = join(), join("proxy", "s", "--mode", "plan")
    assert "refused by Plan mode" in planning.text("do")
    assert do(free, n=1)["n"] == 1
    assert len(sent(log, "tools/call")) == 1


def test_equal_ids_and_progress_tokens_stay_apart(log, join):
    clients = [join(), join()]
    replies = [hold(client, log, _meta={"progressToken": "same"}) for client in clients]
    assert replies[0].id == replies[1].id
    do(clients[0], release=True)
    assert [outcome(reply)["n"] for reply in replies] == [0, 1]
    for number, client in enumerate(clients):
        assert heard(client, "progress") == [{"progressToken": "same", "progress": number}]


@pytest.mark.parametrize("how", ["cancelled", "killed"])
def test_only_the_call_of_a_client_that_gives_up_is_cancelled(log, join, how):
    quitter, other = join(), join()
    given_up, kept = hold(quitter, log), hold(other, log)
    if how == "killed":
        quitter.process.kill()
    else:
        quitter.send(method="notifications/cancelled", params={"requestId": given_up.id})
    (cancelled,) = wait_until(lambda: sent(log, "notifications/cancelled"), "the cancellation")
    assert cancelled["params"]["requestId"] == sent(log, "tools/call")[0]["id"]
    do(other, release=True)
    assert outcome(kept)["n"] == 1


@pytest.mark.parametrize("revision", [OLD, MODERN])
def test_each_client_hears_of_its_own_resources(cli, log, join, revision):
    cli.servers(s=crowded(log=log, protocol=revision))
    old, new = join(), join(modern=True)
    old.request("resources/subscribe", uri="x://a")
    listening = new.begin("subscriptions/listen", notifications={"resourceSubscriptions": ["x://ab"]})
    wait_until(lambda: new.count("subscriptions/acknowledged"), "the acknowledgement")
    do(old, touch=["x://a", "x://ab"])
    do(new)
    assert heard(old, "resources/updated") == [{"uri": "x://a"}]
    meta = {f"{META}subscriptionId": listening.id}
    assert heard(new, "resources/updated") == [{"uri": "x://ab", "_meta": meta}]
    new.send(method="notifications/cancelled", params={"requestId": listening.id})


def test_a_subscription_lasts_until_its_last_client_ends_it(log, join):
    first, last = join(), join()
    for client in (first, last):
        client.request("resources/subscribe", uri="x://a")
    first.request("resources/unsubscribe", uri="x://a")
    do(last, touch=["x://a"])
    do(first)
    assert (first.count("resources/updated"), last.count("resources/updated")) == (0, 1)
    assert not sent(log, "resources/unsubscribe")
    leave(last)
    wait_until(lambda: sent(log, "resources/unsubscribe"), "the end of the subscription")


def test_each_client_keeps_its_revision(cli, log, join):
    assert join().greeting["protocolVersion"] == OLD
    assert join(modern=True).greeting["supportedVersions"] == [MODERN]
    oldest = Wire(cli.start("proxy", "s"))
    greeting = oldest.request("initialize", protocolVersion="2024-11-05", capabilities={}, clientInfo=INFO)
    oldest.__exit__()
    assert (greeting["protocolVersion"], len(pids(log))) == ("2024-11-05", 1)


def test_a_question_and_a_log_go_to_the_client_that_called(join):
    ada, bob = join(on_question=accept("ada")), join(on_question=accept("bob"), modern=True)
    bystander = join()
    assert do(ada, ask=ELICIT, log="mine")["answer"]["content"] == {"name": "ada"}
    assert do(bob, ask=ELICIT)["answer"]["content"] == {"name": "bob"}
    assert do(bystander, ask=ELICIT)["answer"] == {"action": "decline"}
    assert (ada.count("message"), bystander.count("message")) == (1, 0)


@pytest.mark.parametrize(("mode", "other"), [("form", "url"), ("url", "form")])
def test_a_client_is_asked_only_in_a_mode_that_it_has_declared(join, mode, other):
    questions = {"form": FORM, "url": {"mode": "url", "url": "https://example.invalid", "message": "?"}}
    client = join(on_question=accept("ada"), capabilities={"elicitation": {mode: {}}})
    answers = [do(client, ask=ELICIT, question=questions[each])["answer"] for each in (mode, other)]
    assert [answer["action"] for answer in answers] == ["accept", "decline"]


@pytest.mark.parametrize(("is_shared", "revision"), [(True, OLD), (False, MODERN)])
def test_content_that_a_clients_revision_lacks_becomes_text(cli, is_shared, revision):
    link = {"type": "resource_link", "uri": "x://a", "name": "a"}
    results = {
        "tools/call": {"content": [link]},
        "prompts/get": {"messages": [{"role": "user", "content": link}]},
    }
    cli.servers(s=fake({"shared": is_shared}, protocol=revision, results=results))
    oldest = Wire(cli.start("proxy", "s"))
    oldest.request("initialize", protocolVersion="2024-11-05", capabilities={}, clientInfo=INFO)
    blocks = [
        *oldest.call("echo")["content"],
        oldest.request("prompts/get", name="p")["messages"][0]["content"],
    ]
    oldest.__exit__()
    assert [json.loads(block["text"]) for block in blocks] == [link, link]


def test_sampling_goes_to_a_caller_that_offers_it(join):
    able = join(on_question=lambda _: {"model": "m"}, capabilities={"sampling": {}})
    assert do(able, ask="sampling/createMessage")["answer"] == {"model": "m"}
    assert "declined" in do(join(), ask="sampling/createMessage")["answer"]["message"]


@pytest.mark.parametrize("is_abandoned", [False, True])
def test_a_question_that_may_be_anothers_is_declined(log, join, is_abandoned):
    ada, bob = join(on_question=accept("ada")), join(on_question=accept("bob"))
    reply = hold(ada, log)
    if is_abandoned:
        ada.send(method="notifications/cancelled", params={"requestId": reply.id})
        wait_until(lambda: sent(log, "notifications/cancelled"), "the cancellation")
    assert do(bob, ask=ELICIT)["answer"] == {"action": "decline"}
    do(bob, release=True)
    assert ada.questions == bob.questions == []


def test_a_question_just_behind_a_result_is_not_put_to_another_client(log, join):
    ada, bob = join(on_question=accept("ada")), join(on_question=accept("bob"))
    hold(bob, log)
    do(ada)
    ada.request("ping", say=[{"id": "late", "method": ELICIT, "params": FORM}])
    (answer,) = wait_until(lambda: [each for each in events(log) if each.get("id") == "late"], "the answer")
    do(bob, release=True)
    assert (answer["result"], bob.questions) == ({"action": "decline"}, [])


def test_a_log_just_behind_a_result_is_not_sent_to_another_client(log, join):
    ada, bob = join(), join()
    hold(bob, log)
    do(ada)
    ada.request("ping", say=[{"method": "notifications/message", "params": {"level": "error", "data": "x"}}])
    do(bob, release=True)
    assert heard(bob, "message") == []


def test_over_http_the_stream_tells_whose_question_it_is(cli, web, join):
    def answer(handler, seen):
        if seen.message["params"]["arguments"]:
            question = {"jsonrpc": "2.0", "id": "q", "method": ELICIT, "params": FORM}
            return handler.stream(question, keep_open=True)
        return handler.stream(keep_open=True)

    server = web(on("tools/call", answer), protocol=OLD)
    cli.servers(s={"url": server.url, "shared": True})
    ada, bob = join(on_question=accept("ada")), join(on_question=accept("bob"))
    waiting = ada.begin("tools/call", name="echo", arguments={})
    wait_until(lambda: server.requests("tools/call"), "the first call")
    asking = bob.begin("tools/call", name="echo", arguments={"ask": True})
    (answered,) = wait_until(lambda: [each for each in server.seen if "result" in each.message], "the answer")
    assert answered.message["result"]["content"] == {"name": "bob"}
    for client, reply in ((ada, waiting), (bob, asking)):
        client.send(method="notifications/cancelled", params={"requestId": reply.id})


@pytest.mark.parametrize("revision", [OLD, MODERN])
def test_it_is_offered_no_roots(cli, log, join, revision):
    cli.servers(s=crowded(log=log, protocol=revision))
    client = join(on_question=lambda _: {"roots": []}, capabilities={"roots": {}}, modern=revision == MODERN)
    assert do(client, ask="roots/list")["answer"]["code"] == -32601
    assert '"roots"' not in log.read_text("utf-8")


def test_a_task_belongs_to_its_client(log, join):
    owner, other = join(), join()
    task = owner.request("tools/call", name="do", arguments={}, task={})["task"]
    assert (owner.request("tasks/list")["tasks"], other.request("tasks/list")["tasks"]) == ([task], [])
    assert "no such task" in other.request("tasks/result", taskId=task["taskId"])["error"]["message"]
    leave(owner)
    wait_until(lambda: sent(log, "tasks/cancel"), "the task's cancellation")


@posix_only
def test_a_stalled_client_holds_up_no_other(log, join):
    stalled, other = join(), join()
    reply = stalled.begin("tools/call", name="do", arguments={"hold": True, "big": "x" * 3_000_000})
    wait_until(lambda: sent(log, "tools/call"), "the call to arrive")
    (process := psutil.Process(stalled.process.pid)).suspend()
    try:
        do(other, release=True)
        assert do(other, n=2)["n"] == 2
    finally:
        process.resume()
    assert len(outcome(reply)["big"]) == 3_000_000


@posix_only
def test_it_outlives_the_process_that_started_it(cli, log, join):
    starter, other = join(), join()
    psutil.Process(daemon_of(cli)).parent().kill()
    starter.process.wait(DEADLINE)
    assert [do(other)["pid"]] == pids(log)


def test_a_lazy_server_is_shared_from_its_first_call(cli, log, join):
    cli.servers(s=crowded({"lazy": True}, log=log))
    with Wire(cli.start("proxy", "s")) as filling_the_cache:
        filling_the_cache.names()
    wait_until(lambda: not is_running(pids(log)[0]), "the server to end")
    clients = [join(), join()]
    assert [client.names() for client in clients] == [["do"], ["do"]]
    assert listed(cli) == (False, 0)
    assert [do(client)["pid"] for client in clients] == pids(log)[1:] * 2


def test_after_a_killed_daemon_the_next_request_starts_one_other(cli, log, join):
    first, second = join(), join()
    second.request("resources/subscribe", uri="x://a")
    replies = [hold(first, log), hold(second, log)]
    psutil.Process(daemon_of(cli)).kill()
    assert all("error" in reply.result(DEADLINE) for reply in replies)
    assert do(first)["pid"] == do(second, touch=["x://a"])["pid"] == pids(log)[1]
    assert (len(sent(log, "tools/call")), second.count("resources/updated")) == (4, 1)
    assert not is_running(pids(log)[0])


def test_the_request_right_after_a_crash_reaches_a_new_process(cli, log, join):
    cli.servers(s=fake({"shared": True}, log=log, exit_on=["prompts/get"]))
    client, other = join(), join()
    assert "state was lost" in client.request("prompts/get", name="p")["error"]["message"]
    assert other.text("echo", n=1) == client.text("echo", n=1) == '{"n": 1}'
    assert (len(sent(log, "prompts/get")), len(pids(log))) == (1, 2)
    assert "exited with status 4" in heard(other, "message")[0]["data"]


def test_a_failed_start_is_told_with_its_cause(cli):
    cli.servers(s={"command": "no-such-program", "shared": True})
    with Wire(cli.start("proxy", "s")) as client:
        assert "no-such-program" in client.greeting["error"]["message"]


def test_clients_that_wait_for_a_start_share_its_failure(cli, log):
    cli.servers(s=fake({"shared": True, "connect_timeout": 3}, log=log, **HANG))
    clients = [Wire(cli.start("proxy", "s")) for _ in range(3)]
    hello = {"protocolVersion": OLD, "capabilities": {}, "clientInfo": INFO}
    replies = [client.begin("initialize", **hello) for client in clients]
    errors = [reply.result(DEADLINE)["error"]["message"] for reply in replies]
    for client in clients:
        client.__exit__()
    assert all("no answer within 3 s" in error for error in errors)
    assert len(pids(log)) == 1


def test_a_start_is_tried_again_after_its_failure(cli):
    options = cli.write(cli.root / "options.json", '{"exit": 3}')
    entry = fake({"shared": True})
    cli.servers(s=entry | {"args": [entry["args"][0], str(options)]})
    cli("call", "s", "echo", code=1)
    cli.write(options, "{}")
    cli("call", "s", "echo")


def test_a_start_does_not_wait_for_that_of_another_folder(cli, log):
    cli.servers(s=fake({"shared": True, "connect_timeout": 10 * DEADLINE}, log=log, wait_for=cli.root / "go"))
    (other := cli.root / "other").mkdir()
    calls = [cli.start("call", "s", "echo", cwd=folder) for folder in (cli.workspace, other)]
    try:
        wait_until(lambda: len(pids(log)) == 2, "both starts")
    finally:
        (cli.root / "go").touch()
        for call in calls:
            call.communicate(timeout=DEADLINE)


def test_export_and_sync_give_it_a_proxy_entry(cli):
    cli.servers(s=crowded())
    assert "proxy" in json.loads(cli("export", "cursor").out)["mcpServers"]["s"]["args"]
    cli("sync", "cursor")
    written = json.loads((cli.user_home / ".cursor/mcp.json").read_bytes())
    assert "proxy" in written["mcpServers"]["s"]["args"]
