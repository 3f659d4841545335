"""A client's file is judged, read and written as that client would have it."""

import json
import sys

import pytest

from support.harness import Cli
from support.odd_files import ODD_FILES
from support.real_clients import NAMES, USER_FILES

LOCAL = {"command": sys.executable}


def write(cli, path, **servers):
    return cli.write(path, json.dumps({"mcpServers": servers}))


def findings(report, code):
    return {(found["server"], found["severity"]) for found in report["diagnostics"] if found["code"] == code}


def disabled(cli):
    return {name for name, entry in cli.entries().items() if entry.get("disabled")}


@pytest.mark.parametrize("client", NAMES)
def test_our_verdicts_are_those_recorded_from_the_client(cli, client):
    odd_files = {}
    for odd in (odd for odd in ODD_FILES if odd.client == client):
        (folder := cli.root / odd.label).mkdir()
        odd_files[str(odd.write(Cli(folder), [sys.executable], "http://127.0.0.1:9"))] = odd
    report = cli("validate", *odd_files, "--json", code=1).json
    for path, odd in odd_files.items():
        refusals = [
            found
            for found in report["diagnostics"]
            if found["file"] == path and found["code"] in ("client-rejects-file", "client-skips-server")
        ]
        assert all(found["severity"] == "error" and client in found["message"] for found in refusals)
        on = {s["name"] for s in report["servers"] if s["source"] == path and s["state"] != "disabled"}
        assert on, odd
        rejected = any(found["code"] == "client-rejects-file" for found in refusals)
        assert (set() if rejected else on - {found["server"] for found in refusals}) == odd.loaded_names, odd


def test_a_reference_that_the_client_does_not_fill_in_is_named(cli):
    forms = {"plain": "${A}", "env": "${env:A}", "braces": "{env:A}", "folder": "${workspaceFolder}"}
    servers = {name: LOCAL | {"env": {"B": text}} for name, text in forms.items()}
    servers["shell"] = {"command": "pwsh", "args": ["-c", "echo ${env:A} ${A}"]}
    expected = {
        ".mcp.json": {("env", "error"), ("braces", "error"), ("folder", "error")},
        ".cursor/mcp.json": {("plain", "warning"), ("braces", "warning")},
        "cline_mcp_settings.json": {(name, "warning" if name == "env" else "error") for name in forms},
    }
    for name, named in expected.items():
        report = cli("validate", write(cli, cli.workspace / name, **servers), "--json", code=None).json
        assert findings(report, "client-variable") == named


def test_import_and_unowned_files_stay_lenient(cli):
    text = '// Ours.\n{"mcpServers": {"a": {"url": "https://a.invalid/mcp", "autoApprove": []},}}'
    cli("validate", cli.write(cli.workspace / "snippet.json", text))
    cli("import", cli.write(cli.workspace / ".mcp.json", text))
    assert list(cli.entries()) == ["a"]


def test_a_plugins_file_needs_no_root_key(cli):
    (cli.workspace / ".claude-plugin").mkdir()
    cli("validate", cli.write(cli.workspace / ".mcp.json", json.dumps({"a": LOCAL})), "--strict")


def test_claude_code_is_switched_by_its_settings_only(cli):
    file = write(cli, cli.workspace / ".mcp.json", marked=LOCAL | {"disabled": True}, listed={"command": "x"})
    cli.write(cli.workspace / ".claude/settings.local.json", '{"disabledMcpjsonServers": ["listed"]}')
    report = cli("validate", file, "--json").json
    assert {server["name"]: server["state"] != "disabled" for server in report["servers"]} == {
        "marked": True,
        "listed": False,
    }
    assert findings(report, "unused-key") == {("marked", "warning")}
    cli("import", file)
    assert disabled(cli) == {"marked", "listed"}


@pytest.mark.parametrize(
    ("client", "variable", "value", "file"),
    [
        ("cline", "CLINE_DIR", "", "data/settings/cline_mcp_settings.json"),
        ("cline", "CLINE_DATA_DIR", "", "settings/cline_mcp_settings.json"),
        ("cline", "CLINE_MCP_SETTINGS_PATH", "any.json", "any.json"),
        ("copilot", "COPILOT_HOME", "", "mcp-config.json"),
    ],
)
def test_a_variable_moves_the_clients_file(cli, client, variable, value, file):
    path = write(cli, cli.root / "moved" / file, a=LOCAL | {"env": {"PORT": 1}})
    env = {variable: str(cli.root / "moved" / value)}
    cli("import", client, env=env)
    assert list(cli.entries()) == ["a"]
    assert f"{client} " in cli("validate", path, env=env, code=1).text


def test_geminis_home_switches_and_timeout(cli):
    home = cli.root / "moved" / ".gemini"
    write(cli, home / "settings.json", Off={"command": "x"}, on={"command": "y", "timeout": 90000})
    cli.write(home / "mcp-server-enablement.json", '{"off": {"enabled": false}, "on": {"enabled": true}}')
    cli("import", "gemini", env={"GEMINI_CLI_HOME": str(home.parent)})
    assert disabled(cli) == {"Off"}
    assert cli.entries()["on"] == {"command": "y", "connect_timeout": 90, "execute_timeout": 90}


def test_clines_transport_object(cli):
    local = {"transport": {"type": "stdio", **LOCAL, "args": ["-V"]}}
    url, client = "https://a.invalid/mcp", {"oauthClient": {"clientId": "c1"}}
    remote = {"transport": {"type": "streamableHttp", "url": url}, **client}
    file = write(cli, cli.user_home / USER_FILES["cline"], local=local, remote=remote)
    cli("validate", file, "--strict")
    cli("import", "cline")
    assert cli.entries() == {
        "local": LOCAL | {"args": ["-V"]},
        "remote": {"url": url, "oauth": {"client_id": "c1"}},
    }
    before = file.read_bytes()
    cli("export", "cline", "--write")
    assert file.read_bytes() == before


def test_copilots_form_is_recognised_in_a_paste(cli):
    local = {"type": "local", "command": "x", "env": {"A": "pa$sword"}, "tools": ["*"], "timeout": 5000}
    remote = {
        "url": "https://a.invalid/mcp",
        "headers": {"Authorization": "Bearer $DOCS_KEY"},
        "tools": ["find"],
    }
    cli("import", "-", stdin=json.dumps({"mcpServers": {"local": local, "remote": remote}}))
    assert cli.entries() == {
        "local": {"command": "x", "env": {"A": "pa$sword"}, "connect_timeout": 5, "execute_timeout": 5},
        "remote": {"url": remote["url"], "bearer_token_env_var": "DOCS_KEY", "enabled_tools": ["find"]},
    }


@pytest.mark.parametrize("client", ["gemini", "qoder", "copilot", "opencode"])
def test_export_warns_of_text_that_looks_like_a_variable_and_shares_one_timeout(cli, client):
    cli.servers(
        literal={"command": "x", "env": {"A": "pa$sword{env:B}"}},
        reference={"command": "x", "env": {"A": "${B}", "PRICE": "5$"}},
        starts={"command": "x", "connect_timeout": 60},
        calls={"command": "x", "execute_timeout": 5},
    )
    warnings = " ".join(cli("export", client, "--write").err.split())
    assert 'the text in "env.A"' in warnings
    assert "sword" not in warnings
    assert '"reference"' not in warnings
    (entries,) = json.loads((cli.user_home / USER_FILES[client]).read_bytes()).values()
    assert (entries["starts"]["timeout"], entries["calls"]["timeout"]) == (1_800_000, 30_000)
