"""Before 2026-07-28 a question names no call, so it may belong to any that is open."""

import json

import pytest

from support.fakes import crowded, events, sent
from support.harness import DEADLINE, wait_until
from support.wire import GATEWAY, Wire

FRONTS = pytest.mark.parametrize(("command", "tool"), [(("proxy", "s"), "do"), (GATEWAY, "mcp_s_do")])
ELICIT = "elicitation/create"
YES = {"action": "accept", "content": {}}
CAN_ASK = {"elicitation": {}}


class SlowPerson(Wire):
    """Answers only when told to."""

    def __init__(self, process):
        self.unsent = []
        super().__init__(process, lambda _: YES)

    def send(self, **message):
        if "result" in message:
            self.unsent.append(message)
        else:
            super().send(**message)

    def answer(self):
        super().send(**self.unsent.pop())


@pytest.fixture(autouse=True)
def server(cli, log):
    cli.servers(s=crowded({"shared": False, "required": True}, log=log))


def hold(client, log, tool):
    reply = client.begin("tools/call", name=tool, arguments={"hold": True})
    wait_until(lambda: sent(log, "tools/call"), "the call to arrive")
    return reply


def result_of(reply):
    return reply.result(DEADLINE)["result"]


def answer_in(result):
    return json.loads(result["content"][0]["text"])["answer"]


def test_a_question_outlasts_a_newer_call(cli, log):
    with SlowPerson(cli.start(*GATEWAY)) as client:
        asking = hold(client, log, "mcp_s_do")
        client.call("mcp_s_do", ask_for_held=ELICIT)
        wait_until(lambda: client.unsent, "the question")
        client.answer()
        assert answer_in(result_of(asking)) == YES


@FRONTS
def test_an_answer_counts_that_comes_with_a_call_which_has_ended(cli, log, command, tool):
    with Wire(cli.start(*command), modern=True, capabilities=CAN_ASK) as client:
        asking = hold(client, log, tool)
        newer = {"name": tool, "arguments": {"ask_for_held": ELICIT, "hold": True}}
        paused = result_of(client.begin("tools/call", **newer))
        client.call(tool, release=True)
        answers = dict.fromkeys(paused["inputRequests"], YES)
        client.request("tools/call", **newer, inputResponses=answers, requestState=paused["requestState"])
        assert answer_in(result_of(asking)) == YES


def test_the_server_is_told_when_no_call_is_left_for_its_question(cli, log):
    with SlowPerson(cli.start(*GATEWAY)) as client:
        asking = client.begin("tools/call", name="mcp_s_do", arguments={"ask": ELICIT})
        wait_until(lambda: client.unsent, "the question")
        client.send(method="notifications/cancelled", params={"requestId": asking.id})
        answers = wait_until(
            lambda: [each["result"] for each in events(log) if "result" in each], "an answer"
        )
        assert answers == [{"action": "cancel"}]
