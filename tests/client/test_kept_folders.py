"""Whom a kept server serves."""

import json

import pytest

from support.fakes import counter, fake
from support.harness import posix_only
from support.projects import error_of, named, write_project
from support.wire import Wire


@pytest.fixture
def other(cli):
    (cli.root / "other").mkdir()
    return cli.root / "other"


def call(cli, *args, **options):
    said = json.loads(cli("call", "s", "count", *args, **options).out)
    return said["count"], said["cwd"]


def is_kept(cli, *args, **options):
    return cli("list", "--json", *args, **options).json["servers"][0]["running"]


@pytest.mark.parametrize("entry", [{}, {"cwd": "."}, {"keep_alive": True}])
def test_another_folder_is_refused_until_it_starts_its_own(cli, other, entry):
    cli.servers(s=counter(entry))
    cli("start", "s")
    error = error_of(cli, "call", "s", "count", cwd=other)
    assert (error["code"], str(cli.workspace) in error["message"]) == ("kept-elsewhere", True)
    assert "`mcpctl start s`" in error["hint"]
    assert "cwd=FOLDER" in error["hint"]
    assert (is_kept(cli), is_kept(cli, cwd=other)) == (True, False)
    assert "not for this folder" in cli("list", cwd=other).err
    cli("start", "s", cwd=other)
    assert [call(cli), call(cli, cwd=other)] == [(1, str(cli.workspace)), (1, str(other))]
    assert cli("stop", "s", "--json", cwd=cli.root).json == {"stopped": ["s", "s"]}


def test_a_program_in_another_folder_is_refused_too(cli, other):
    cli.servers(s=counter())
    cli("start", "s")
    program = 'return await tools.call("mcp_s_count", {})'
    assert "kept running in" in cli("run", "-", "--allow", "mcp_*", stdin=program, cwd=other, code=1).text


def test_with_a_cwd_one_replaces_those_of_all_folders(cli, other):
    cli.servers(s=counter())
    cli("start", "s")
    cli("start", "s", cwd=other)
    cli("set", "s", f"cwd={cli.root}")
    cli("start", "s")
    assert [call(cli), call(cli, cwd=other)] == [(1, str(cli.root)), (2, str(cli.root))]
    assert cli("stop", "s", "--json").json == {"stopped": ["s"]}


def test_workspace_folder_ties_even_a_remote_server_or_one_with_a_cwd(cli, other, web):
    url = web().url
    cli.servers(
        local=named("${workspaceFolder}", cwd=str(cli.root)),
        remote={"url": url, "headers": {"X-Root": "${workspaceFolder}"}},
        free={"url": url},
    )
    cli("start", "local", "remote", "free")
    found = cli("connect", "--json", cwd=other, code=None).json["servers"]
    codes = {each["name"]: each["error"] and each["error"]["code"] for each in found}
    assert codes == {"local": "kept-elsewhere", "remote": "kept-elsewhere", "free": None}
    cli("call", "local", "count", "--workspace", cli.workspace, cwd=other)


def test_a_project_that_lost_its_trust_is_not_served_but_can_be_stopped(cli):
    cli.servers(s=named("user"))
    write_project(cli, s=named("project"))
    cli("trust")
    cli("start", "s")
    cli("start", "s", "--user")
    write_project(cli, s=named("project"), pulled=named("project"))
    assert error_of(cli, "call", "s", "count", "--project")["code"] == "untrusted-project"
    assert error_of(cli, "stop", "s")["code"] == "ambiguous-server"
    assert cli("stop", "s", "--project", "--json").json == {"stopped": ["s"]}
    assert is_kept(cli, "--user")


@pytest.mark.parametrize("broken", [{"command": "no-such-program"}, fake(exit=3)])
def test_a_start_after_an_edit_that_cannot_work_leaves_the_working_server(cli, broken):
    cli.servers(s=counter())
    cli("start", "s")
    call(cli)
    cli.servers(s=broken)
    assert "left running" in cli("start", "s", code=1).err
    cli.servers(s=counter())
    assert call(cli)[0] == 2


def replace_the_folder(cli):
    cli.workspace.rename(cli.root / "old")
    cli.workspace.mkdir()


@posix_only
def test_a_kept_server_does_not_serve_a_new_folder_at_its_old_path(cli):
    cli.servers(s=counter())
    cli("start", "s")
    replace_the_folder(cli)
    assert "its folder has been moved" in error_of(cli, "call", "s", "count")["message"]
    cli("start", "s")
    assert call(cli) == (1, str(cli.workspace))


@posix_only
def test_a_new_folder_at_a_shared_servers_old_path_gets_its_own_process(cli):
    cli.servers(s=counter({"shared": True}))
    with Wire(cli.start("proxy", "s")):
        replace_the_folder(cli)
        assert call(cli) == (1, str(cli.workspace))
