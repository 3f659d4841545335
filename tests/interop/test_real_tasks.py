"""server-everything's `simulate-research-query`, which runs only as a task and asks a question half-way."""

from contextlib import nullcontext

import pytest

from support import real
from support.wire import GATEWAY, Wire

TOOL = "mcp_ev_simulate-research-query"


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_task_called_directly(cli, transport):
    with nullcontext() if transport == "stdio" else real.everything_at(transport) as url:
        cli("add", "ev", "--", *([url] if url else real.everything()))
        called = cli("call", TOOL, "topic=python", "ambiguous=true", "--verbose")
    assert called.out.startswith("# Research Report: python (User declined")
    assert "multiple interpretations" in called.err
    assert "Generating report" in called.err


def test_a_task_through_the_gateway(cli):
    def answer(_question):
        return {"action": "accept", "content": {"interpretation": "snake"}}

    cli("add", "ev", "--", *real.everything())
    arguments = {"topic": "python", "ambiguous": True}
    with Wire(cli.start(*GATEWAY), answer) as client:
        result = client.request("tools/call", name=TOOL, arguments=arguments, _meta={"progressToken": "p"})
    assert result["content"][0]["text"].startswith("# Research Report: python (snake)")
    (question,) = client.questions
    assert "multiple interpretations" in question["message"]
    progress = [each["params"] for each in client.notifications if each["method"] == "notifications/progress"]
    assert "Generating report..." in [each.get("message") for each in progress]
