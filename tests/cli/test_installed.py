"""mcpctl installed from a wheel, against its own server and one on the Python SDK."""

import pytest

from support import real
from support.harness import ROOT, Cli

MODERN = "2026-07-28"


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
    assert cli("completions", "zsh").out == (ROOT / "completions" / "_mcpctl").read_text("utf-8")
