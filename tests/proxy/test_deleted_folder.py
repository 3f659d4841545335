"""The folder where a client has started the proxy or the gateway is deleted, and may come back."""

import json
import shutil

import pytest

from support.fakes import counter
from support.harness import posix_only
from support.wire import GATEWAY, Wire

pytestmark = posix_only
FRONTS = pytest.mark.parametrize(("command", "tool"), [(("proxy", "s"), "count"), (GATEWAY, "mcp_s_count")])


def make_anew(folder):
    folder.rmdir()
    folder.mkdir()


@FRONTS
@pytest.mark.parametrize("settings", [{"lazy": True}, {"shared": True}, {}])
def test_a_server_starts_in_the_new_folder(cli, command, tool, settings):
    cli.servers(s=counter(settings))
    with Wire(cli.start(*command)) as filling_the_cache:
        filling_the_cache.names()
    with Wire(cli.start(*command)) as client:
        client.names()
        make_anew(cli.workspace)
        cli.servers(s=counter(settings | {"env": {"KEY": "edited"}}))
        assert json.loads(client.text(tool)) == {"count": 1, "cwd": str(cli.workspace), "key": "edited"}


def test_a_program_runs(cli):
    cli.servers()
    with Wire(cli.start(*GATEWAY)) as client:
        cli.workspace.rmdir()
        assert client.call("execute_tools", code="return 1")["structuredContent"]["body"]["return"] == 1


@FRONTS
def test_a_start_says_that_the_folder_is_gone(cli, command, tool):
    cli.servers(s=counter())
    with Wire(cli.start(*command)) as client:
        cli.workspace.rmdir()
        cli.servers(s=counter({"env": {"KEY": "edited"}}))
        assert f"its folder {cli.workspace} no longer exists" in json.dumps(client.call(tool))


@FRONTS
def test_the_rules_hold_of_a_repository_that_is_cloned_again(cli, command, tool):
    def clone():
        for folder in (".git", "sub"):
            (cli.workspace / folder).mkdir(parents=True)
        rule = '[[rules]]\ntool = "mcp_s_count"\naction = "deny"'
        cli.write(cli.workspace / ".codewhale" / "permissions.toml", rule)

    cli.servers(s=counter({"cwd": str(cli.root)}))
    clone()
    with Wire(cli.start(*command, cwd=cli.workspace / "sub")) as client:
        shutil.rmtree(cli.workspace)
        client.names()
        clone()
        assert "the repository deny rule" in client.text(tool)
