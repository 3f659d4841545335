"""How long a local server may take to exit by itself."""

import pytest

from support.fakes import fake
from support.harness import posix_only
from support.servers.fake import tool

pytestmark = posix_only

# Runs the server, and a second after its exit creates the file $0.
SAVES_LATE = '"$@"; sleep 1; touch "$0"'


@pytest.mark.parametrize(("annotations", "is_waited_for"), [({}, True), ({"readOnlyHint": True}, False)])
def test_a_server_gets_time_to_save_unless_the_tool_only_reads(cli, annotations, is_waited_for):
    server, saved = fake(tools=[tool("echo", annotations=annotations)]), cli.root / "saved"
    cli.servers(
        s={"command": "sh", "args": ["-c", SAVES_LATE, str(saved), server["command"], *server["args"]]}
    )
    cli("call", "s", "echo")
    assert saved.exists() == is_waited_for
