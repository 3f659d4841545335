"""A lazy server's lists may be built from its client's roots."""

import sys

import pytest

from support.harness import SERVERS
from support.wire import Wire


@pytest.fixture(autouse=True)
def server(cli):
    cli.servers(s={"command": sys.executable, "args": [str(SERVERS / "rooted.py")], "lazy": True})


def list_in(cli, name, *, names_workspace=True):
    """The names of the resources, and whether the server ran, for a client that has this folder open."""
    (folder := cli.root / name).mkdir(exist_ok=True)
    env = {"MCPCTL_CLIENT_WORKSPACE": str(folder)} if names_workspace else {}
    process = cli.start("proxy", "--user", "s", env=env, cwd=cli.user_home)
    roots = {"roots": [{"uri": folder.as_uri(), "name": name}]}
    with Wire(process, lambda _: roots, capabilities={"roots": {}}) as client:
        listed = client.request("resources/list")["resources"]
        client.names()
    return [each["name"] for each in listed], bool(client.questions)


@pytest.mark.parametrize("names_workspace", [True, False])
def test_a_client_never_gets_the_lists_of_another_workspace(cli, names_workspace):
    list_in(cli, "a", names_workspace=names_workspace)
    assert list_in(cli, "b", names_workspace=names_workspace) == (["b"], True)


def test_each_workspace_has_its_own_cached_lists(cli):
    list_in(cli, "a")
    list_in(cli, "b")
    assert [list_in(cli, "a"), list_in(cli, "b")] == [(["a"], False), (["b"], False)]
