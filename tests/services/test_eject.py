import json
import subprocess
import sys
import tomllib

import pytest

from support.harness import posix_only

KEY = "Zx81kQp0vLm3Tt7YbN42"
KEYED = {"command": "server", "env": {"API_KEY": "${DB_KEY}"}}
DOCS = {"url": "https://example.com/mcp", "bearer_token_env_var": "DB_KEY"}


def file_of(cli, client):
    return cli.root / cli("sync", client, "--check", "--json", code=None).json["clients"][0]["file"]


def entries(file):
    text = file.read_text("utf-8")
    return tomllib.loads(text)["mcp_servers"] if file.suffix == ".toml" else json.loads(text)["mcpServers"]


def link(cli, client, **servers):
    cli.servers(**servers)
    cli("secret", "set", "DB_KEY", stdin=KEY)
    cli("sync", client)
    return file_of(cli, client)


def test_entries_get_the_clients_variables_which_are_listed(cli):
    file = link(cli, "cursor", db=KEYED, docs=DOCS)
    assert "DB_KEY  `mcpctl secret get DB_KEY`" in cli("sync", "--eject").out
    assert entries(file)["db"] == {"command": "server", "env": {"API_KEY": "${env:DB_KEY}"}}
    assert entries(file)["docs"]["headers"] == {"Authorization": "Bearer ${env:DB_KEY}"}
    assert "No client is linked" in cli("sync").err


def test_codex_gets_the_variable_under_the_name_that_the_server_reads(cli):
    file = link(cli, "codex", db=KEYED)
    assert "API_KEY  `mcpctl secret get DB_KEY`" in cli("sync", "--eject").out
    assert entries(file)["db"]["env_vars"] == ["API_KEY"]


def test_keys_are_written_only_when_asked_for_and_never_shown(cli):
    file = link(cli, "codex", db=KEYED, docs=DOCS)
    before = file.read_bytes()
    assert KEY not in cli("sync", "--eject", "--with-secrets", "--dry-run").text
    assert file.read_bytes() == before
    assert KEY not in cli("sync", "--eject", "--with-secrets").text
    assert entries(file)["db"]["env"] == {"API_KEY": KEY}
    assert entries(file)["docs"]["http_headers"] == {"Authorization": f"Bearer {KEY}"}


def test_keys_in_the_server_file_become_variables_that_stay_apart(cli):
    one, two = ({"command": "x", "env": {"API_KEY": key}} for key in (KEY, KEY[::-1]))
    file = link(cli, "gemini", one=one, two=two)
    assert cli("sync", "--eject", "--json").json["variables"] == ["API_KEY", "TWO_API_KEY"]
    assert [each["env"]["API_KEY"] for each in entries(file).values()] == ["${API_KEY}", "${TWO_API_KEY}"]


def test_a_client_without_variables_keeps_its_working_entry_until_keys_may_be_written(cli):
    file = link(cli, "claude-desktop", db=KEYED, docs=DOCS)
    assert "--with-secrets" in cli("sync", "--eject", code=1).err
    assert "proxy" in entries(file)["db"]["args"]
    cli("sync", "--eject", "--with-secrets")
    assert entries(file)["db"]["env"]["API_KEY"] == KEY
    assert entries(file)["docs"]["args"][:3] == ["-y", "mcp-remote", DOCS["url"]]


def test_losing_a_restriction_needs_a_yes(cli):
    file = link(cli, "cursor", db={"command": "x", "disabled_tools": ["drop"]})
    assert 'loses "disabled_tools" (drop)' in cli("sync", "--eject", code=2).out
    assert "proxy" in entries(file)["db"]["args"]
    cli("sync", "--eject", "--yes")
    assert entries(file)["db"]["command"] == "x"


def test_the_clients_name_keys_and_switches_stay(cli):
    file = link(cli, "cline", db=KEYED)
    cli("rename", "db", "database")
    own = {"autoApprove": ["read"], "disabled": True}
    cli.write(file, json.dumps({"mcpServers": {"db": entries(file)["db"] | own}}))
    cli("sync", "--eject")
    assert entries(file)["db"].items() >= (own | {"command": "server"}).items()


def test_a_projects_entry_of_claude_code_stays_in_its_block(cli):
    cli.servers(db=KEYED | {"cwd": str(cli.workspace)})
    block = {"mcpServers": {"mine": {"command": "mcpctl", "args": ["proxy", "--user", "db"]}}}
    file = cli.write(cli.user_home / ".claude.json", json.dumps({"projects": {str(cli.workspace): block}}))
    cli("sync", "--eject")
    expected = {"mcpServers": {"mine": {"type": "stdio", **KEYED}}}
    assert json.loads(file.read_bytes()) == {"projects": {str(cli.workspace): expected}}


@posix_only
def test_a_server_starts_in_its_folder_though_the_client_has_no_cwd(cli):
    where = {
        "command": sys.executable,
        "args": ["-c", "import os; print(os.getcwd())"],
        "cwd": str(cli.workspace),
    }
    file = link(cli, "claude-code", db=where)
    cli("sync", "--eject")
    entry = entries(file)["db"]
    assert subprocess.check_output([entry["command"], *entry["args"]], text=True) == f"{cli.workspace}\n"


@pytest.mark.parametrize("flags", [(), ("--with-secrets",)])
def test_one_undo_brings_the_entries_and_the_link_back(cli, flags):
    file = link(cli, "cursor", db=KEYED)
    before = file.read_bytes()
    cli("sync", "--eject", *flags)
    cli("undo", "--yes")
    assert file.read_bytes() == before
    assert "in step" in cli("sync").out


def test_linking_again_is_no_conflict(cli):
    file = link(cli, "cursor", db=KEYED)
    cli("sync", "--eject", "--with-secrets")
    cli("sync", "cursor")
    assert KEY not in file.read_text("utf-8")


def test_a_projects_file_never_gets_a_key(cli):
    servers = {"db": {"command": "x", "env": {"API_KEY": KEY}}}
    cli.write(cli.workspace / ".codewhale/mcp.json", json.dumps({"servers": servers}))
    cli("trust", "--yes")
    cli("sync", "claude-code", "--project")
    cli("sync", "--eject", "--project", "--with-secrets", code=2)
    cli("sync", "--eject", "--project")
    assert entries(cli.workspace / ".mcp.json")["db"]["env"] == {"API_KEY": "${API_KEY}"}


def test_a_gateway_entry_is_mentioned(cli):
    link(cli, "cursor", db=KEYED)
    cli("export", "cursor", "--gateway", "--write")
    assert "still needs mcpctl, as it is its gateway" in cli("sync", "--eject").err


def test_forget_warns_of_the_proxy_entries_that_it_leaves(cli):
    link(cli, "cursor", db=KEYED, plain={"command": "x"})
    warning = cli("sync", "cursor", "--forget").err
    assert "still runs db through mcpctl" in warning
    assert "mcpctl sync --eject cursor" in warning


def test_sync_names_a_missing_secret(cli):
    cli.servers(db=KEYED)
    assert "mcpctl secret set DB_KEY" in cli("sync", "cursor").err
    assert cli("sync", "--json").json["missing_secrets"] == ["DB_KEY"]
