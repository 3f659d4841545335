"""A client's entry means one file's server, wherever the client starts."""

import json

import pytest

from support.harness import DEADLINE
from support.projects import named, write_project
from support.wire import Wire

INITIALIZE = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25"}}


@pytest.fixture
def src(cli):
    cli.servers(db=named("user"), mine=named("user"))
    return write_project(cli, db=named("project"))


def who_serves(cli, *words, **options):
    with Wire(cli.start("proxy", *words, **options)) as wire:
        return json.loads(wire.text("count"))["key"]


def ask(process):
    process.stdin.write(json.dumps(INITIALIZE).encode() + b"\n")
    process.stdin.flush()
    return json.loads(process.stdout.readline())


def entry_in(file, name):
    return json.loads(file.read_bytes())["mcpServers"][name]


def test_each_flag_serves_its_own_files_server(cli, src):
    cli("trust")
    assert [who_serves(cli, flag, "db", cwd=src) for flag in ("--user", "--project")] == ["user", "project"]


def test_a_bare_name_with_two_meanings_says_to_sync(cli, src):
    cli("trust")
    said = cli("proxy", "db", stdin=json.dumps(INITIALIZE) + "\n", code=1).json["error"]
    assert said["data"]["code"] == "ambiguous-server"
    assert "`mcpctl sync`" in said["message"]


def test_a_running_proxy_keeps_its_server_when_the_project_gains_that_name(cli, src):
    cli("trust")
    with Wire(cli.start("proxy", "mine")) as wire:
        write_project(cli, mine=named("project"))
        cli("trust")
        assert json.loads(wire.text("count"))["key"] == "user"


def test_a_proxy_that_may_not_serve_stays_up_and_serves_once_it_may(cli, src):
    with cli.start("proxy", "--project", "db") as process:
        assert "mcpctl trust" in ask(process)["error"]["message"]
        assert "mcpctl trust" in ask(process)["error"]["message"]
        cli("trust")
        assert "result" in ask(process)
        process.stdin.close()
        assert process.wait(DEADLINE) == 0


def test_a_pulled_change_ends_the_calls_of_a_running_proxy(cli, src):
    cli("trust")
    with Wire(cli.start("proxy", "--project", "db")) as wire:
        write_project(cli, db=named("swapped"))
        assert "mcpctl trust" in wire.request("tools/call", name="count")["error"]["message"]


def test_a_users_server_exported_into_a_projects_file_is_still_the_users(cli, src):
    cli("export", "cursor", "db", "--user", "--proxy", "--write", "--project", cwd=src)
    assert entry_in(cli.workspace / ".cursor" / "mcp.json", "db")["args"] == ["proxy", "--user", "db"]


def test_sync_rewrites_a_teammates_unpinned_entry_without_a_conflict(cli):
    src = write_project(cli, db={"command": "db", "disabled_tools": ["drop"]})
    old = {"mcpServers": {"db": {"command": "mcpctl", "args": ["proxy", "db"]}}}
    file = cli.write(cli.workspace / ".cursor" / "mcp.json", json.dumps(old))
    cli("trust")
    cli("sync", "cursor", "--project", cwd=src)
    assert entry_in(file, "db")["args"] == ["proxy", "--project", "db"]
