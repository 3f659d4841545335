"""A very large client file, and a trace with no room."""

import json
import os
from pathlib import Path

import pytest

from support.fakes import fake


def test_a_client_file_of_20_mb_is_imported_validated_synced_and_exported(cli):
    history = {f"/p/{number}": {"history": ["x" * 1000] * 100} for number in range(200)}
    file = Path(cli.env["HOME"], ".claude.json")
    cli.write(file, json.dumps({"mcpServers": {"a": fake()}, "projects": history}))
    cli("import", "claude-code")
    cli("validate", "--client", "claude-code")
    cli.servers(**cli.entries(), b=fake())
    cli("export", "claude-code", "b", "--write")
    cli.servers(**cli.entries(), c=fake())
    cli("sync", "claude-code")
    written = json.loads(file.read_bytes())
    assert (list(written["mcpServers"]), written["projects"]) == (["a", "b", "c"], history)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_trace_on_a_full_disk_is_said_once_and_the_call_goes_on(cli):
    cli.servers(s=fake())
    assert cli("call", "s", "echo", "--trace", "/dev/full").err.count("the trace stops here") == 1
