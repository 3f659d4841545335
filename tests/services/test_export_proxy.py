import json
import tomllib

import pytest

from support.fakes import fake
from support.projects import named, write_project
from support.wire import Wire


@pytest.fixture
def entry(cli):
    """A configured server with a stored secret, two variables and a literal key."""
    entry = fake({"env": {"A": "${STORED}", "B": "${PLAIN}", "C": "${LEVEL:-1}", "TOKEN": "hunter2-x9"}})
    cli.servers(s=entry)
    cli("secret", "set", "STORED", stdin="Zx81kQp0vLm3Tt7YbN42")
    return entry


@pytest.mark.usefixtures("entry")
def test_an_exported_entry_runs_the_server_with_no_key_in_it(cli):
    written = cli("export", "claude-code", "--proxy", "--json").json["mcpServers"]["s"]
    assert written["env"] == {"PLAIN": "${PLAIN}", "LEVEL": "${LEVEL:-}"}
    assert (written["command"], written["args"]) == (cli.program, ["proxy", "--user", "s"])
    with Wire(cli.start(*written["args"], env={"PLAIN": "x"})) as client:
        assert client.names() == ["echo"]


@pytest.mark.usefixtures("entry")
def test_codex_is_told_to_pass_on_the_variables_that_the_proxy_needs(cli):
    codex = tomllib.loads(cli("export", "codex", "--proxy").out)["mcp_servers"]["s"]
    assert {"PLAIN", "DBUS_SESSION_BUS_ADDRESS"} <= set(codex["env_vars"])


@pytest.mark.usefixtures("entry")
def test_for_a_client_without_variables_the_hint_is_to_store_them(cli):
    assert "`mcpctl secret set PLAIN`" in cli("export", "claude-desktop", "--proxy").err


@pytest.mark.usefixtures("entry")
def test_a_projects_file_names_mcpctl_without_a_path(cli):
    cli("export", "cursor", "--proxy", "--project", "--write")
    assert (
        json.loads((cli.workspace / ".cursor/mcp.json").read_bytes())["mcpServers"]["s"]["command"]
        == "mcpctl"
    )


def test_the_own_list_is_never_replaced_by_proxy_entries(cli, entry):
    cli("export", "codewhale", "--proxy", "--write", "--force", code=2)
    assert cli.entries() == {"s": entry}


def test_export_names_the_proxy_wherever_it_would_help(cli):
    cli.servers(
        stored=fake({"env": {"KEY": "${STORED}"}}),
        variable=fake({"env": {"KEY": "${PLAIN}"}}),
        remote={"url": "https://example.com/mcp"},
        slow=fake({"read_timeout": 5}),
    )
    cli("secret", "set", "STORED", stdin="value")

    def named(client):
        found = cli("export", client, "--dry-run", "--json").json["diagnostics"]
        return {
            each["server"]
            for each in found
            if f"export {client} {each['server']} --proxy" in str(each["hint"])
        }

    assert named("claude-desktop") == {"stored", "variable", "remote"}
    assert named("cursor") == {"stored"}


def test_a_projects_server_in_your_own_client_file_starts_in_its_project(cli):
    write_project(cli, db=named("first"))
    cli("trust")
    cli("export", "cursor", "db", "--write")
    written = json.loads((cli.user_home / ".cursor/mcp.json").read_bytes())["mcpServers"]["db"]
    words = written["args"][written["args"].index("proxy") :]
    with Wire(cli.start(*words, cwd=cli.user_home)) as client:
        assert json.loads(client.text("count"))["cwd"] == str(cli.workspace)
