"""While a client is connected, no change elsewhere sends its calls to another server, account or folder."""

import json

import pytest

from support.oauth import log_in
from support.projects import named, write_project
from support.wire import Wire

GATEWAY = ("serve", "--gateway", "--allow", "mcp_*")


def who(wire, tool="count"):
    return json.loads(wire.text(tool))["key"]


def test_the_gateway_does_not_fall_back_to_your_server_on_a_branch_without_the_projects(cli):
    cli.servers(db=named("user"))
    write_project(cli, db=named("project"))
    cli("trust")
    with Wire(cli.start(*GATEWAY)) as wire:
        assert who(wire, "mcp_db_count") == "project"
        (cli.workspace / ".codewhale" / "mcp.json").unlink()
        assert "restart the gateway" in wire.text("mcp_db_count")
        assert wire.names("mcp_db") == []
        write_project(cli, db=named("project"))
        assert who(wire, "mcp_db_count") == "project"


def test_the_gateway_does_not_swap_your_server_for_one_that_the_project_gains(cli):
    cli.servers(db=named("user"))
    with Wire(cli.start(*GATEWAY)) as wire:
        assert who(wire, "mcp_db_count") == "user"
        write_project(cli, db=named("project"), new=named("new"))
        cli("trust")
        assert "restart the gateway" in wire.text("mcp_db_count")
        assert who(wire, "mcp_new_count") == "new"


@pytest.mark.parametrize("lazy", [False, True])
def test_a_proxy_does_not_serve_the_server_that_takes_its_renamed_ones_name(cli, lazy):
    cli.servers(git=named("work", lazy=lazy), other=named("personal"))
    with Wire(cli.start("proxy", "git")):
        pass  # fills a lazy server's cache
    with Wire(cli.start("proxy", "git")) as wire:
        cli("rename", "git", "work")
        cli("rename", "other", "git")
        assert 'renamed to "work"' in wire.call("count")["error"]["message"]
        cli("undo", "--yes")
        cli("undo", "--yes")
        assert who(wire) == "work"


def test_a_proxy_does_not_change_accounts_when_two_on_one_url_swap_names(cli, docs):
    cli.servers(git={"url": docs.url}, other={"url": docs.url})
    log_in(cli, "git")
    log_in(cli, "other")
    with Wire(cli.start("proxy", "git")) as wire:
        cli("rename", "git", "work")
        cli("rename", "other", "git")
        assert 'renamed to "work"' in wire.call("echo")["error"]["message"]
    assert not docs.requests("tools/call")


class Editor(Wire):
    """A client that starts mcpctl outside any workspace, and names its folders as roots."""

    def __init__(self, cli, *words):
        cli.servers(s=named("${workspaceFolder}"))
        self.folders = [cli.workspace]
        super().__init__(
            cli.start(*words, cwd=cli.user_home),
            lambda _: {"roots": [{"uri": folder.as_uri()} for folder in self.folders]},
            capabilities={"roots": {"listChanged": True}},
        )

    def open(self, *folders):
        self.folders = folders
        self.send(method="notifications/roots/list_changed")


def test_a_proxy_serves_a_root_only_while_the_client_has_it_open(cli):
    (other := cli.root / "other").mkdir()
    with Editor(cli, "proxy", "s") as editor:
        assert who(editor) == str(cli.workspace)
        editor.open(other)
        assert "which the client has closed" in editor.call("count")["error"]["message"]
        editor.open(other, cli.workspace)
        assert who(editor) == str(cli.workspace)


def test_the_gateway_moves_to_the_next_root_when_the_client_closes_its_own(cli):
    (other := cli.root / "other").mkdir()
    with Editor(cli, *GATEWAY) as editor:
        assert who(editor, "mcp_s_count") == str(cli.workspace)
        editor.open(other, cli.workspace)
        assert who(editor, "mcp_s_count") == str(cli.workspace)
        editor.open(other)
        assert who(editor, "mcp_s_count") == str(other)
        editor.open()
        assert "bad-workspace" in editor.text("mcp_s_count")
