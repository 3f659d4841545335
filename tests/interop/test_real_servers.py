"""A new user's first commands, with mcpctl installed from a wheel, against servers that others wrote."""

import pytest

from cli.test_installed import add_local, discover, listed_names
from cli.test_installed import cli as cli
from cli.test_installed import installed as installed
from support import real

EVERYTHING_TOOLS = {"mcp_everything_echo", "mcp_everything_get-sum", "mcp_everything_get-tiny-image"}


def test_the_product_page(cli):
    command = real.git_server()
    real.output_of("git", "init", cli.workspace, env=cli.env)
    with real.sdk_server_at() as url:
        cli("mcp", "init")
        add_local(cli, "git", [*command, "--repository", cli.workspace])
        cli("mcp", "add", "docs", "--url", url)

        listing = cli("mcp", "list").out
        assert "mcp-server-git" in listing
        assert url in listing
        assert cli("mcp", "validate", "--json").json["ok"]
        assert "2 connected" in cli("mcp", "validate", "--all").text
        names = listed_names(cli("mcp", "tools"))
    assert {"mcp_git_git_status", "mcp_git_git_log", "mcp_docs_add"} <= names


def test_everything_over_stdio(cli):
    add_local(cli, "everything", [*real.everything(), "stdio"])
    status, names = discover(cli, "everything")
    assert status["transport"] == "stdio"
    assert names >= EVERYTHING_TOOLS


@pytest.mark.parametrize("transport", ["http", "sse"])
def test_everything_by_its_url_alone(cli, transport):
    with real.everything_at(transport) as url:
        cli("mcp", "add", "everything", "--url", url)
        status, names = discover(cli, "everything")
        report = cli("mcp", "validate", "--all").text
    assert status["transport"] == transport
    assert names >= EVERYTHING_TOOLS
    assert ("fell back from Streamable HTTP" in report) == (transport == "sse")
