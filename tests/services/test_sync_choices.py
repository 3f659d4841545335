"""Not every server in every client."""

import json

import pytest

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
