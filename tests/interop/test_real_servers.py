"""A new user's first commands, with mcpctl installed from a wheel, against servers that others wrote."""

import pytest

from support import real
from support.harness import ROOT, Cli

MODERN = "2026-07-28"
EVERYTHING_TOOLS = {"mcp_everything_echo", "mcp_everything_get-sum", "mcp_everything_get-tiny-image"}


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    return real.install_wheel(tmp_path_factory.mktemp("wheel").resolve())


@pytest.fixture
def cli(tmp_path, installed):
    return Cli(tmp_path.resolve(), program=installed)


def add_local(cli, name, command):
    program, *args = command
    cli("mcp", "add", name, "--command", program, *(word for arg in args for word in ("--arg", arg)))


def discover(cli, name):
    """The server's status and its tools' names. A sound server must draw no warning."""
    found = cli("mcp", "tools", name, "--json").json
    (status,) = found["servers"]
    assert (status["state"], found["diagnostics"]) == ("connected", [])
    return status, {tool["name"] for tool in found["tools"]}


def listed_names(result):
    return {line.partition("(")[0] for line in result.out.splitlines() if line.startswith("mcp_")}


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


def test_the_current_sdk_over_stdio(cli):
    add_local(cli, "sdk", real.SDK_SERVER)
    status, names = discover(cli, "sdk")
    assert (status["transport"], status["protocol"]) == ("stdio", MODERN)
    assert names == {"mcp_sdk_add", "mcp_sdk_shout"}


def test_the_current_sdk_over_http(cli):
    with real.sdk_server_at() as url:
        cli("mcp", "add", "sdk", "--url", url)
        status, names = discover(cli, "sdk")
    assert (status["transport"], status["protocol"]) == ("http", MODERN)
    assert names == {"mcp_sdk_add", "mcp_sdk_shout"}


def test_add_self(cli):
    cli("add-self")
    assert cli.entries()["codewhale"]["command"] == cli.program
    names = listed_names(cli("tools", "codewhale"))
    assert names == {"mcp_codewhale_file_read", "mcp_codewhale_search"}


def test_the_wheel_holds_the_completion_scripts(cli):
    assert cli("completions", "zsh").out == (ROOT / "completions" / "_mcpctl").read_text()
