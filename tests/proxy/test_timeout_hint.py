"""A timeout's hint names only what the user can change."""

import json

import pytest

from support.fakes import fake
from support.wire import GATEWAY, Wire


@pytest.fixture(autouse=True)
def server(cli):
    cli.servers(s=fake({"execute_timeout": 1}, ignore=["tools/call"]))


@pytest.mark.parametrize(("command", "tool"), [(("proxy", "s"), "echo"), (GATEWAY, "mcp_s_echo")])
def test_a_client_is_told_the_setting_and_no_option(cli, command, tool):
    with Wire(cli.start(*command)) as client:
        said = json.dumps(client.call(tool))
    assert ("execute_timeout=" in said, "--timeout" in said) == (True, False)


def test_a_program_is_told_the_setting_and_no_option(cli):
    said = cli("run", "-", "--allow", "*", stdin='await tools.call("mcp_s_echo")', code=1).err
    assert ("execute_timeout=" in said, "--timeout" in said) == (True, False)


def test_the_option_is_named_where_it_was_given(cli):
    assert "pass a larger --timeout" in cli("call", "s", "echo", "--timeout", 0.1, code=1).err
