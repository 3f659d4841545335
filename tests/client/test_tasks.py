"""Calls that run as tasks: in revision 2025-11-25, and in the 2026 extension."""

import json
import signal

import pytest

from support.fakes import FORM, always, fake, on, sent
from support.harness import DEADLINE, posix_only, wait_until
from support.servers.fake import MODERN, tool

OLD = "2025-11-25"
DONE = {"content": [{"type": "text", "text": "done"}]}
QUESTION = {"q": {"method": "elicitation/create", "params": FORM}}
BROKEN = {"code": -32603, "message": "the disk is full"}

both_eras = pytest.mark.parametrize("protocol", [OLD, MODERN])


def state(status="working", message=None, **fields):
    poll = {"pollInterval": 1, "pollIntervalMs": 1}
    return {"taskId": "t1", "status": status, "statusMessage": message, **poll, **fields}


def running(protocol, *states, result=None, support="required", **options):
    """The options of a server whose task goes through these states. In 2025 it then has this result."""
    created = {"task": state()} if protocol == OLD else {"resultType": "task", **state()}
    script = {"tools/call": [created], "tasks/get": states, "tasks/update": [None], "tasks/cancel": [{}]}
    return {
        "protocol": protocol,
        "capabilities": {"tools": {}, "tasks": {"requests": {"tools": {"call": {}}}}},
        "tools": [tool("echo", execution={"taskSupport": support})],
        "script": script | ({"tasks/result": [result]} if result else {}),
        **options,
    }


def asking(protocol, **options):
    if protocol == OLD:
        return running(OLD, state(message="reading"), state("input_required"), ask=FORM, **options)
    waiting = state("input_required", inputRequests=QUESTION)
    return running(
        MODERN, state(message="reading"), waiting, waiting, state("completed", result=DONE), **options
    )


@both_eras
def test_a_task_shows_progress_asks_its_question_once_and_gives_its_result(cli, log, protocol):
    cli.servers(s=fake(**asking(protocol, log=log)))
    result = cli("call", "s", "echo", "--accept-defaults", "--verbose")
    answer = {"action": "accept", "content": {"name": "me"}}
    (call,) = sent(log, "tools/call")
    if protocol == OLD:
        assert (result.json, call["params"]["task"]) == (answer, {})
    else:
        assert result.out == "done\n"
        assert [each["params"]["inputResponses"] for each in sent(log, "tasks/update")] == [{"q": answer}]
        offered = call["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"]
        assert "io.modelcontextprotocol/tasks" in offered["extensions"]
    assert "progress 1 of ? reading" in result.err
    assert sent(log, "tasks/cancel") == []


def test_each_ending_of_a_task(web, call_each):
    def server(*states, intercept=None, **options):
        return web(intercept, **running(*states, **options))

    def silent(handler, _seen):
        return handler.wait_for_hang_up()

    completed, failed = state("completed", result=DONE), state("failed", "no space")
    at_once = {"tools/call": [{"resultType": "task", **completed}]}
    succeeding = {
        "old": server(OLD, state(), state("completed"), result=DONE),
        "new": server(MODERN, state(pollIntervalMs=None, ttlMs=None), completed),
        "at-once": web(protocol=MODERN, script=at_once),
        "hiccup": server(MODERN, completed, intercept=on("tasks/get", always(503), times=2)),
        "optional": server(OLD, support="optional", script={"tools/call": [DONE]}),
    }
    failing = {
        "old-failed": (server(OLD, failed, result={"error": BROKEN}), "[task-failed]"),
        "old-error": (server(OLD, state("failed"), result={"error": BROKEN}), "the disk is full"),
        "old-failed-result": (server(OLD, failed, result=DONE), "failed: done"),
        "old-cancelled": (server(OLD, state("cancelled", "by an admin")), "by an admin"),
        "old-cancelled-later": (
            server(OLD, state("input_required"), state("cancelled"), intercept=on("tasks/result", silent)),
            "[task-failed]",
        ),
        "old-forgotten": (server(OLD, intercept=on("tasks/get", always(404))), "[disconnected]"),
        "new-failed": (server(MODERN, failed), "no space"),
        "new-error": (server(MODERN, state("failed", error=BROKEN)), "the disk is full"),
        "new-failed-result": (server(MODERN, state("failed", result=DONE)), "failed: done"),
        "new-cancelled": (server(MODERN, state("cancelled")), "[task-failed]"),
        "new-no-result": (server(MODERN, state("completed")), "without a result"),
        "new-asks-after": (
            server(MODERN, state("completed", result={"resultType": "input_required", "requestState": "x"})),
            "[protocol-error]",
        ),
        "new-status": (server(MODERN, state("paused")), '"paused"'),
        "new-down": (server(MODERN, intercept=on("tasks/get", always(503))), "[http-503]"),
        "no-task-id": (web(protocol=MODERN, script={"tools/call": [{"resultType": "task"}]}), "no taskId"),
    }
    servers = succeeding | {name: server for name, (server, _) in failing.items()}
    texts = call_each(servers)
    assert {name: texts[name] for name in succeeding} == dict.fromkeys(succeeding, "done")
    for name, (_, words) in failing.items():
        assert texts[name].startswith("failed: "), name
        assert words in texts[name], name
    assert {server.steps.count("tools/call") for server in servers.values()} == {1}
    assert "task" not in servers["optional"].requests("tools/call")[0].message["params"]
    assert {seen.headers["Mcp-Name"] for seen in servers["new"].requests("tasks/get")} == {"t1"}
    assert "tasks/cancel" in servers["new-status"].steps


@posix_only
@both_eras
def test_ctrl_c_and_a_timeout_cancel_the_task(cli, web, log, protocol):
    remote = web(**running(protocol, state()))
    cli.servers(local=fake(**running(protocol, state(), log=log)), remote={"url": remote.url})
    with cli.start("call", "remote", "echo") as process:
        wait_until(lambda: "tasks/get" in remote.steps, "the task")
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=DEADLINE)
    assert process.returncode == 130
    assert [seen.message["params"]["taskId"] for seen in remote.requests("tasks/cancel")] == ["t1"]
    assert "within 1 s" in cli("call", "local", "echo", "--timeout", 1, code=1).err
    assert [each["params"]["taskId"] for each in sent(log, "tasks/cancel")] == ["t1"]


def test_the_gateway_relays_a_task_s_progress_questions_and_cancellation(web, gateway):
    endless = {"endless-old": web(**running(OLD, state())), "endless-new": web(**running(MODERN, state()))}
    answer = {"action": "accept", "content": {"name": "you"}}
    servers = endless | {"old": fake(**asking(OLD)), "new": fake(**asking(MODERN))}
    with gateway(servers, on_question=lambda _: answer) as client:
        for name, text in (("old", json.dumps(answer)), ("new", "done")):
            result = client.request("tools/call", name=f"mcp_{name}_echo", _meta={"progressToken": name})
            assert result["content"][0]["text"] == text
            told = [each["params"] for each in client.notifications if each["method"].endswith("progress")]
            assert [each["message"] for each in told if each["progressToken"] == name] == [
                "running as a task",
                "reading",
            ]
        assert len(client.questions) == 2
        for name, server in endless.items():
            call = client.begin("tools/call", name=f"mcp_{name}_echo")
            wait_until(lambda server=server: "tasks/get" in server.steps, "the task")
            client.send(method="notifications/cancelled", params={"requestId": call.id})
            wait_until(lambda server=server: "tasks/cancel" in server.steps, "the cancellation")


def test_a_server_that_only_has_us_poll_is_not_held_to_the_limit_on_questions(cli):
    again = {"resultType": "input_required", "requestState": "busy"}
    cli.servers(s=fake(protocol=MODERN, script={"tools/call": [*[again] * 100, DONE]}))
    assert cli("call", "s", "echo").out == "done\n"
