import pytest

from support.fakes import entries_of
from support.harness import DEADLINE
from support.wire import GATEWAY, Wire


@pytest.fixture
def gateway(cli):
    """Starts a gateway for a table of servers. As they are required, each is connected once and kept."""

    def start(servers, on_question=None):
        settings = {"required": True, "execute_timeout": 30}
        cli.servers(**{name: settings | entry for name, entry in entries_of(servers).items()})
        return Wire(cli.start(*GATEWAY), on_question)

    return start


@pytest.fixture
def call_each(gateway):
    """Calls `echo` on each server, all in one process. Gives each result's text, after "failed: " if it failed."""

    def call(servers):
        with gateway(servers) as client:
            replies = {
                name: client.begin("tools/call", name=f"mcp_{name}_echo", arguments={}) for name in servers
            }
            results = {name: reply.result(DEADLINE)["result"] for name, reply in replies.items()}
        return {
            name: ("failed: " if result.get("isError") else "") + result["content"][0]["text"]
            for name, result in results.items()
        }

    return call
