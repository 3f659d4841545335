"""Not every server in every client."""

import json

import pytest

from support.harness import posix_only

CURSOR, CLAUDE = ".cursor/mcp.json", ".claude.json"


def read(cli, file):
    return json.loads((cli.user_home / file).read_text("utf-8"))


def names(cli, file):
    return sorted(read(cli, file).get("mcpServers", {}))


def block(cli, folder):
    return read(cli, CLAUDE)["projects"][str(folder)]["mcpServers"]


@pytest.fixture
def folders(cli):
    """Two projects of Claude Code's, each with its own server called "db"."""
    one, two = cli.root / "one", cli.root / "two"
    cli.write(cli.user_home / CLAUDE, json.dumps({"projects": {str(one): {"history": [1]}}}))
    cli.servers()
    cli("sync", "claude-code")
    (record,) = cli.user_home.rglob("sync/user/claude-code.json")
    choices = {"db": {"project": str(one)}, "db-two": {"name": "db", "project": str(two)}}
    cli.write(record, json.dumps(json.loads(record.read_text("utf-8")) | {"choices": choices}))
    servers = {"db": {"command": "one", "cwd": str(one)}, "db-two": {"command": "two", "cwd": str(two)}}
    cli.servers(git={"command": "git"}, **servers)
    cli("sync", "cursor", "claude-code")
    return one, two


def test_a_projects_server_is_only_in_its_block(cli, folders):
    assert [block(cli, each) for each in folders] == [
        {"db": {"type": "stdio", "command": command}} for command in ("one", "two")
    ]
    assert names(cli, CLAUDE) == names(cli, CURSOR) == ["git"]
    assert read(cli, CLAUDE)["projects"][str(folders[0])]["history"] == [1]
    cli("sync", "--check")


def test_a_projects_entry_follows_changes_and_undo(cli, folders):
    cli("set", "db-two", "command=new")
    cli("remove", "db")
    cli("sync", "--check", code=1)
    cli("sync")
    assert (block(cli, folders[0]), block(cli, folders[1])["db"]["command"]) == ({}, "new")
    cli("undo", "--yes")
    assert [block(cli, each)["db"]["command"] for each in folders] == ["one", "two"]


def test_an_edit_in_a_projects_block_is_a_conflict(cli, folders):
    path = cli.user_home / CLAUDE
    cli.write(path, path.read_text("utf-8").replace('"two"', '"edited"'))
    assert 'server "db-two" was edited in claude-code (as "db")' in cli("sync", code=1).err
    cli("sync", "--force", "--server", "db-two")
    assert block(cli, folders[1])["db"]["command"] == "two"


def test_another_client_gets_a_projects_server_once_it_is_enabled_there(cli, folders):
    cli("enable", "db", "--client", "cursor")
    cli("sync")
    assert (names(cli, CURSOR), names(cli, CLAUDE)) == (["db", "git"], ["git"])


@pytest.fixture
def linked(cli):
    cli.servers(git={"command": "git"}, jira={"command": "jira", "tags": ["work"]})
    cli("sync", "cursor", "claude-code")


def ours(cli):
    return {
        name: each["command"] for name, each in json.loads(cli.config.read_text("utf-8"))["servers"].items()
    }


def test_a_server_can_be_off_in_one_client(cli, linked):
    assert "cursor is behind" in cli("disable", "git", "--client", "cursor").err
    cli("sync")
    assert (names(cli, CURSOR), names(cli, CLAUDE)) == (["jira"], ["git", "jira"])
    assert cli("sync", "--check").out.splitlines()[1].split() == ["git", "same", "off"]
    cli("enable", "git", "--client", "cursor")
    cli("sync")
    assert names(cli, CURSOR) == ["git", "jira"]


def test_only_a_linked_client_has_a_switch(cli, linked):
    assert "mcpctl sync codex" in cli("disable", "git", "--client", "codex", code=2).err


def test_a_link_keeps_its_tags_until_they_are_cleared(cli, linked):
    cli("sync", "cursor", "--tag", "work")
    cli("sync")
    assert (names(cli, CURSOR), names(cli, CLAUDE)) == (["jira"], ["git", "jira"])
    cli("sync", "cursor", "--no-tags")
    assert names(cli, CURSOR) == ["git", "jira"]


def test_a_misspelt_tag_empties_no_client(cli, linked):
    assert 'did you mean "work"' in cli("sync", "cursor", "--tag", "wrok", code=1).err
    assert names(cli, CURSOR) == ["git", "jira"]


def test_a_tag_chooses_what_is_listed_and_switched(cli, linked):
    assert json.loads(cli("disable", "--tag", "work", "--json").out)["disabled"] == ["jira"]
    (listed,) = json.loads(cli("list", "--tag", "work", "--json").out)["servers"]
    assert (listed["name"], listed["tags"], listed["enabled"]) == ("jira", ["work"], False)
    assert [each["name"] for each in json.loads(cli("tools", "--tag", "work", "--json").out)["servers"]] == [
        "jira"
    ]
    cli("disable", code=2)


def test_tags_survive_a_replacement(cli, linked):
    cli("add", "jira", "--force", "--", "other")
    assert json.loads(cli("get", "jira", "--json").out)["tags"] == ["work"]


def answer(cli, letter):
    from support.terminal import Terminal

    with Terminal(cli, "sync") as terminal:
        terminal.expect("Keep which?")
        terminal.type(letter)
        return terminal.finish()


@posix_only
@pytest.mark.parametrize("is_foreign", [False, True])
@pytest.mark.parametrize(
    ("letter", "in_list", "in_cursor"),
    [
        ("m", {"db": "mine"}, {"db": "mine"}),
        ("t", {"db": "theirs"}, {"db": "theirs"}),
        ("b", {"db": "mine", "db-cursor": "theirs"}, {"db": "theirs", "db-2": "mine"}),
    ],
)
def test_a_conflict_is_settled_on_a_terminal(cli, is_foreign, letter, in_list, in_cursor):
    cli.servers(**{} if is_foreign else {"db": {"command": "mine"}})
    cli("sync", "cursor")
    cli.servers(db={"command": "mine"})
    cli.write(cli.user_home / CURSOR, json.dumps({"mcpServers": {"db": {"command": "theirs"}}}))
    assert answer(cli, letter) == 0
    assert ours(cli) == in_list
    assert {name: each["command"] for name, each in read(cli, CURSOR)["mcpServers"].items()} == in_cursor
    cli("sync", "--check")


@posix_only
def test_keeping_a_deletion_turns_the_server_off_in_that_client(cli, linked):
    cli.write(cli.user_home / CURSOR, json.dumps({"mcpServers": {"jira": {"command": "jira"}}}))
    assert answer(cli, "") == 1
    assert answer(cli, "t") == 0
    assert (names(cli, CURSOR), names(cli, CLAUDE)) == (["jira"], ["git", "jira"])
    cli("sync", "--check")


@posix_only
def test_both_sides_of_a_projects_conflict_stay_in_its_block(cli, folders):
    path = cli.user_home / CLAUDE
    cli.write(path, path.read_text("utf-8").replace('"two"', '"edited"'))
    assert answer(cli, "b") == 0
    assert {name: each["command"] for name, each in block(cli, folders[1]).items()} == {
        "db": "edited",
        "db-two": "two",
    }
    assert names(cli, CLAUDE) == names(cli, CURSOR) == ["git"]


@pytest.mark.parametrize("unlink", [["--forget"], ["--eject", "--yes"]], ids=["forget", "eject"])
@pytest.mark.parametrize("origin", ["imported", "link-only"])
def test_unlinking_claude_code_gives_no_other_client_a_projects_server(cli, origin, unlink):
    path, db = cli.user_home / CLAUDE, {"command": "first"}
    cli.write(path, json.dumps({"projects": {str(cli.workspace): {"mcpServers": {"db": db}}}}))
    cli.servers(git={"command": "git"})
    cli("import", "claude-code")
    cli("sync", "cursor", "claude-code")
    if origin == "link-only":
        # The link alone then knows the project.
        (cli.home / "mcpctl" / "origins.json").unlink()
    cli("sync", "claude-code", *unlink)
    cli("sync")
    assert names(cli, CURSOR) == ["git"]
