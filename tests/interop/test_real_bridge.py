"""supergateway, which takes `server/discover` for the handshake and then cannot `initialize`."""

import pytest

from support import real
from support.harness import posix_only

pytestmark = posix_only

# Adds a line to the file $0, then becomes the command.
COUNT_START = 'echo started >> "$0"; exec "$@"'


@pytest.mark.parametrize(("transport", "flag"), [("http", "--streamableHttp"), ("sse", "--sse")])
def test_supergateway_connects_and_later_starts_only_once(cli, log, transport, flag):
    bridge = real.node_peer("supergateway", oldest=20, folder="node-sdk2")
    with real.everything_at(transport) as url:
        cli.servers(ev={"command": "sh", "args": ["-c", COUNT_START, str(log), *bridge, flag, url]})
        assert "mcp_ev_get-sum" in cli("tools", "ev").out
        log.unlink()
        assert cli("call", "ev", "get-sum", "a=2", "b=3").out == "The sum of 2 and 3 is 5.\n"
    assert log.read_text(encoding="utf-8") == "started\n"
