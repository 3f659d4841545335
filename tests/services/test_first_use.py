"""What a new user is told about secrets and about the servers in other clients."""

import json
import sys

import pytest

from support.harness import posix_only
from support.terminal import Terminal

KEY, OTHER_KEY = "Zx81kQp0vLm3Tt7YbN42", "Qw72jRn1uKl4Ss8XcM53"


def test_secret_get_prints_the_value_alone(cli):
    cli("secret", "set", "KEY", stdin=KEY)
    done = cli("secret", "get", "KEY", env={"KEY": "from-the-shell"})
    assert (done.out, done.err) == (f"{KEY}\n", "")
    assert cli("secret", "get", "KEY", "--json").json == {"name": "KEY", "value": KEY}


def test_secret_get_runs_a_stored_command(cli):
    cli("secret", "set", "KEY", "--", sys.executable, "-c", f"print('{KEY}')")
    assert cli("secret", "get", "KEY").out == f"{KEY}\n"


def test_secret_get_of_an_unknown_name_prints_no_value(cli):
    done = cli("secret", "get", "KEY", code=1)
    assert not done.out
    assert "mcpctl secret set KEY" in done.err


def test_secret_list_shows_what_enabled_servers_lack(cli):
    env = {"A": "${LACKING}", "B": "${IN_SHELL}", "C": "${OPTIONAL:-x}"}
    cli.servers(a={"command": "x", "env": env}, b={"command": "x", "env": {"A": "${OFF}"}, "disabled": True})
    assert cli("secret", "list", "--json", env={"IN_SHELL": "1"}).json["missing_secrets"] == ["LACKING"]
    assert "LACKING  missing  a" in cli("secret", "list", env={"IN_SHELL": "1"}).out


def test_an_empty_list_offers_setup_only_if_a_client_has_servers(cli):
    cli.write(cli.user_home / ".cursor/mcp.json", "{broken")
    assert "setup" not in cli("list").err
    projects = {"/elsewhere": {"mcpServers": {"a": {"command": "x"}}}}
    cli.write(cli.user_home / ".claude.json", json.dumps({"projects": projects}))
    assert "in claude-code. `mcpctl setup`" in cli("list").err


def test_validate_finds_keys_in_every_project_of_claude_code(cli):
    block = {"mcpServers": {"db": {"command": sys.executable, "env": {"API_KEY": KEY}}}}
    projects = dict.fromkeys(("/one", "/two", str(cli.workspace)), block)
    cli.write(cli.user_home / ".claude.json", json.dumps(block | {"projects": projects}, indent=2))
    done = cli("validate", "--client", "claude-code", "--json")
    assert len({each["line"] for each in done.json["diagnostics"] if each["code"] == "literal-secret"}) == 4
    assert KEY not in done.out


@pytest.mark.parametrize(
    ("server", "entry", "name"),
    [
        (
            "context7",
            {"url": "https://example.com", "headers": {"CONTEXT7_API_KEY": KEY}},
            "CONTEXT7_API_KEY",
        ),
        ("tavily-mcp", {"url": f"https://example.com/?tavilyApiKey={KEY}"}, "TAVILY_API_KEY"),
        ("io.github.acme/docs-mcp-server", {"command": "x", "args": ["--token", KEY]}, "DOCS_TOKEN"),
        ("db", {"command": "x", "args": [f"postgres://app:{KEY}@localhost/app"]}, "DB_PASSWORD"),
    ],
)
def test_an_adopted_key_gets_a_short_name(cli, server, entry, name):
    cli.servers(**{server: entry})
    assert [each["name"] for each in cli("secret", "adopt", "--json").json["secrets"]] == [name]


def test_two_accounts_get_names_that_tell_them_apart(cli):
    keys = {"github-work": OTHER_KEY, "github": KEY}
    cli.servers(**{name: {"command": "x", "env": {"GITHUB_TOKEN": key}} for name, key in keys.items()})
    moved = cli("secret", "adopt", "--json").json["secrets"]
    assert [each["name"] for each in moved] == ["GITHUB_WORK_TOKEN", "GITHUB_TOKEN"]


@posix_only
def test_list_keeps_the_packages_name_at_80_columns(cli):
    long = {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-sequential-thinking"]}
    image = {
        "command": "docker",
        "args": ["run", "-i", "--rm", "-v", "/a:/b", "-e", "A" * 40, "ghcr.io/acme/docs"],
    }
    docs = {"url": "https://example.com/mcp", "scopes": ["read"]}
    cli.servers(**{"sequential-thinking": long, "image": image, "docs": docs})
    with Terminal(cli, "list", env={"COLUMNS": "80"}) as terminal:
        terminal.finish()
    assert "server-sequential-thinking" in terminal.text
    assert "ghcr.io/acme/docs" in terminal.text
    assert max(map(len, terminal.text.splitlines())) <= 80


@posix_only
def test_list_keeps_the_programs_name_at_the_end_of_a_long_path(cli):
    cli.servers(git={"command": "/opt/" + "folder/" * 12 + "mcp-server-git"})
    with Terminal(cli, "list", env={"COLUMNS": "80"}) as terminal:
        terminal.finish()
    assert "… mcp-server-git" in terminal.text
