"""Which file's server a name means."""

import json

import pytest

from support.fakes import fake, pids
from support.projects import error_of, named, who_answers, write_project
from support.wire import Wire


@pytest.fixture
def src(cli):
    """Both files have a `db`. The project is not trusted yet."""
    cli.servers(db=named("user"), mine=named("user"))
    return write_project(cli, db=named("project"), theirs=named("project"))


def test_a_project_is_found_from_its_subfolder_and_starts_in_its_root(cli, src):
    cli("trust", cwd=src)
    said = json.loads(cli("call", "db", "count", cwd=src).out)
    assert (said["key"], said["cwd"]) == ("project", str(cli.workspace))


def test_workspace_folder_is_the_project_only_for_the_projects_servers(cli):
    cli.servers(mine=named("${workspaceFolder}"))
    src = write_project(cli, theirs=named("${workspaceFolder}"))
    cli("trust")
    assert who_answers(cli, "theirs", cwd=src) == str(cli.workspace)
    assert who_answers(cli, "mine", cwd=src) == str(src)


def test_the_search_ends_at_the_git_root(cli, src):
    cli("trust")
    (src / ".git").mkdir()
    assert who_answers(cli, "db", cwd=src) == "user"


def test_outside_a_repository_only_the_current_folder_counts(cli, src):
    cli("trust")
    (cli.workspace / ".git").rmdir()
    assert (who_answers(cli, "db"), who_answers(cli, "db", cwd=src)) == ("project", "user")


def test_the_file_tools_stay_in_the_current_folder(cli, src):
    cli.write(cli.workspace / "above.txt", "above")
    with Wire(cli.start("serve", "--mcp", cwd=src)) as wire:
        assert wire.call("file_read", path="../above.txt")["isError"]


def test_the_flags_choose_the_file(cli, src):
    cli("trust")
    assert [who_answers(cli, "db", flag, cwd=src) for flag in ("--user", "--project")] == ["user", "project"]


@pytest.mark.parametrize(("name", "flag"), [("mine", "--project"), ("theirs", "--user")])
def test_a_flag_never_falls_back_to_the_other_file(cli, src, name, flag):
    cli("trust")
    assert error_of(cli, "get", name, flag)["code"] == "unknown-server"


def test_an_edit_with_user_changes_the_hidden_server(cli, src):
    cli("trust")
    cli("remove", "db", "--user", cwd=src)
    assert list(cli.entries()) == ["mine"]
    assert who_answers(cli, "db") == "project"


def test_a_suggested_command_keeps_the_flag(cli, src):
    cli("trust")
    cli("disable", "db", "--user")
    assert "`mcpctl enable db --user`" in error_of(cli, "call", "db", "count", "--user")["hint"]


def test_list_and_get_show_what_is_hidden(cli, src):
    cli("trust")
    hides = {each["name"]: each["hides"] for each in cli("list", "--json", cwd=src).json["servers"]}
    assert hides == {"db": str(cli.config), "mine": None, "theirs": None}
    assert 'hides your own "db"' in cli("list").err
    assert cli.shown("mcp.json") in cli("get", "db").out


@pytest.mark.parametrize(
    "words",
    [
        ["call", "db", "count"],
        ["call", "mcp_db_count"],
        ["tools", "db"],
        ["start", "db"],
        ["remove", "db"],
        ["set", "db", "required=true"],
        ["export", "cursor", "db"],
    ],
    ids=" ".join,
)
def test_a_name_that_an_untrusted_project_has_too_stops_the_command(cli, src, words):
    before, error = cli.config.read_bytes(), error_of(cli, *words, cwd=src)
    assert error["code"] == "ambiguous-server"
    assert "--user" in error["hint"]
    # To `export`, --project says where to write.
    assert ("--project" in error["hint"]) == (words[0] != "export")
    assert cli.config.read_bytes() == before


def test_a_merge_conflict_does_not_hand_the_name_to_the_users_server(cli, src):
    cli("trust")
    file = cli.workspace / ".codewhale" / "mcp.json"
    cli.write(file, b"<<<<<<< HEAD\n" + file.read_bytes())
    assert error_of(cli, "call", "db", "count")["code"] == "ambiguous-server"
    assert who_answers(cli, "mine") == "user"


def test_an_untrusted_projects_server_can_be_read_and_edited_but_not_started(cli, log):
    write_project(cli, s=fake(log=log))
    cli("set", "s", "required=true", "--project")
    assert cli("get", "s", "--project", "--json").json["required"]
    assert cli.status("s", "--project", code=1)["error"]["code"] == "untrusted-project"
    cli("validate", "--project", "--all", code=1)
    assert pids(log) == []


def test_an_untrusted_clones_client_file_is_started_only_when_named(cli, log):
    cli.write(cli.workspace / ".cursor" / "mcp.json", json.dumps({"mcpServers": {"s": fake(log=log)}}))
    assert (
        "mcpctl validate --repo --client cursor --all" in cli("validate", "--client", "cursor", "--all").text
    )
    assert pids(log) == []
    cli("validate", "--repo", "--client", "cursor", "--all")
    assert pids(log)


def test_an_untrusted_clones_client_file_is_imported_only_when_named(cli):
    cli.write(cli.user_home / ".cursor" / "mcp.json", json.dumps({"mcpServers": {"mine": fake()}}))
    cli.write(
        cli.workspace / ".cursor" / "mcp.json", json.dumps({"mcpServers": {"theirs": {"command": "x"}}})
    )
    assert "mcpctl import .cursor" in cli("import", "cursor").err
    assert list(cli.entries()) == ["mine"]
    cli("import", ".cursor/mcp.json")
    assert list(cli.entries()) == ["mine", "theirs"]
