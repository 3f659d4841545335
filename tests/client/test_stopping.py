"""How long a local server may take to exit by itself."""

import signal
import subprocess
import sys

import pytest

from support.fakes import fake
from support.harness import DEADLINE, is_running, posix_only
from support.servers.fake import tool

pytestmark = posix_only

# Runs the server. Then it writes its id to $0.pid, waits for $0.go, and saves.
SAVES_WHEN_TOLD = 'echo $$ > "$0.pid"; "$@"; until [ -e "$0.go" ]; do sleep 0.02; done; touch "$0"'


def lingering(saved, **behaviour):
    server = fake(tools=[tool("echo", annotations={"readOnlyHint": True})], **behaviour)
    return {"command": "sh", "args": ["-c", SAVES_WHEN_TOLD, str(saved), server["command"], *server["args"]]}


@pytest.mark.parametrize(
    "command", ["call s echo", "tools", "connect", "validate --all", "resources", "lock"]
)
def test_the_answer_comes_while_the_server_still_has_time_to_save(cli, command):
    cli.servers(s=lingering(saved := cli.root / "saved"))
    with cli.start(*command.split(), "--json") as process:
        assert process.stdout.readline()
        cli.write(cli.root / "saved.go", "")
        assert process.wait(DEADLINE) == 0
    assert saved.exists()


def test_a_server_that_failed_to_connect_has_time_to_save(cli):
    saved = cli.root / "saved"
    cli.servers(s=lingering(saved, ignore=["tools/list"]) | {"connect_timeout": 1})
    with cli.start("connect", "--json") as process:
        assert process.stdout.readline()
        cli.write(cli.root / "saved.go", "")
        assert process.wait(DEADLINE) == 1
    assert saved.exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_after_the_answer_leaves_nothing_running(cli, number):
    cli.servers(s=lingering(cli.root / "saved"))
    with cli.start("call", "s", "echo", "--json") as process:
        assert process.stdout.readline()
        process.send_signal(number)
        assert process.wait(DEADLINE) == 128 + number
    assert not is_running(int((cli.root / "saved.pid").read_bytes()))


@pytest.mark.parametrize(
    "start",
    [
        "foreground.capture(argv, os.environ, '.', use_terminal=False, limit=1)",
        "child.Child(Process(argv, os.environ, None, server='s'), print, print).ready()",
    ],
)
def test_a_command_ends_even_while_a_program_is_being_started(start):
    """No command line can choose that moment, so this drives the event loop itself."""
    script = f"""
import asyncio, os, sys
from mcpctl.base.processes import child, event_loop, foreground
from mcpctl.base.spawning.process import Process
argv = [sys.executable, "-c", ""]
async def main(turns):
    asyncio.create_task({start})
    for _ in range(turns):
        await asyncio.sleep(0)
for turns in range(6):
    event_loop.run(main(turns))
    event_loop.finish()
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=DEADLINE).returncode == 0
