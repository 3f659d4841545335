"""Seven real clients judge what mcpctl exports, imports and says of their files."""

import json

import pytest

from mcpctl.config.dialects.known_clients import DIALECTS
from support.harness import posix_only
from support.odd_files import ODD_FILES
from support.real_clients import NAMES, RealClient

pytestmark = posix_only

ARGUMENTS = ["two words", 'a"quote', "back\\slash", "é", "--flag=a&b"]


def approve_project(client):
    """Claude Code starts local servers only in a folder that the user trusts."""
    cli = client.cli
    cli.write(cli.user_home / ".claude" / "settings.json", '{"enableAllProjectMcpServers": true}')
    cli.write(
        client.user_file, json.dumps({"projects": {str(cli.workspace): {"hasTrustDialogAccepted": True}}})
    )


@pytest.mark.parametrize("odd", ODD_FILES, ids=str)
def test_the_client_gives_the_recorded_verdict(cli, odd):
    client = RealClient(odd.client, cli)
    if odd.client == "claude-code":
        approve_project(client)
    odd.write(cli, client.witness, client.origin)
    assert set(client.connect()) == odd.loaded, client.last.text


@pytest.mark.parametrize("name", NAMES)
def test_the_client_connects_to_an_export(cli, name):
    client = RealClient(name, cli)
    program, *witness = client.witness
    env = {"LITERAL": "a b=c", "PASSED_TOKEN": "${PASSED_TOKEN}"}
    cli.servers(
        local={
            "command": program,
            "args": [*witness, "local", *ARGUMENTS],
            "env": env,
            "execute_timeout": 90,
        },
        remote={
            "url": f"{client.origin}/remote",
            "headers": {"X-Team": "blue"},
            "env_headers": {"X-Region": "REGION"},
            "bearer_token_env_var": "PASSED_TOKEN",
        },
        off={"command": program, "args": [*witness, "off"], "disabled": True},
    )
    if name == "claude-code":
        approve_project(client)
    exported = cli("export", name, "--write")
    shell = {"PASSED_TOKEN": "passed-on", "REGION": "north", "OTHER_KEY": "other", "GITHUB_TOKEN": "made-up"}
    seen = client.connect(shell)

    assert set(seen) == {"local", "remote"}, client.last.text
    env, headers = seen["local"]["env"], seen["remote"]["headers"]
    assert (seen["local"]["args"], env["LITERAL"], headers["x-team"]) == (ARGUMENTS, "a b=c", "blue")
    arrived = (env["PASSED_TOKEN"], headers["x-region"], headers["authorization"])
    if name == "cline":
        assert arrived == ("${env:PASSED_TOKEN}", "${env:REGION}", "Bearer ${env:PASSED_TOKEN}")
        assert "as typed" in " ".join(exported.err.split())
    else:
        assert arrived == ("passed-on", "north", "Bearer passed-on")
    del shell["PASSED_TOKEN"]
    assert {key: env[key] for key in shell if key in env} == DIALECTS[name].inherited.of(shell)


@pytest.mark.parametrize("name", NAMES)
def test_the_client_reaches_keyed_servers_through_the_proxy(cli, name):
    """The clients that take a model on loopback also call a tool."""
    client, secret = RealClient(name, cli), "Zx81kQp0vLm3Tt7YbN42"
    program, *witness = client.witness
    cli.servers(
        local={
            "command": program,
            "args": [*witness, "local"],
            "env": {"KEY": "${KEY}", "B": "${SHELL_TOKEN}"},
        },
        remote={"url": f"{client.origin}/remote", "bearer_token_env_var": "KEY", "disabled_tools": ["look"]},
    )
    cli("secret", "set", "KEY", stdin=secret)
    if name == "claude-code":
        approve_project(client)
    cli("export", name, "--proxy", "--write")
    seen = client.connect({"SHELL_TOKEN": "passed-on", "MODEL_CALLS": "look"})

    assert {"local", "remote"} <= set(seen), client.last.text
    assert (seen["local"]["env"]["KEY"], seen["local"]["env"]["B"]) == (secret, "passed-on")
    assert seen["remote"]["headers"]["authorization"] == f"Bearer {secret}"
    if name in ("cline", "copilot"):
        assert seen["local call"]["env"]["KEY"] == secret, client.last.text
        assert "I have looked." in str(seen["model"]["results"])
        assert len([tool for tool in seen["model"]["tools"] if tool.endswith("look")]) == 1
    written = [
        path for path in cli.user_home.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()
    ]
    assert [path.name for path in written] == ["secrets.json"]
    assert secret not in client.last.text


@pytest.mark.parametrize("name", NAMES)
def test_the_client_has_exactly_the_synced_servers(cli, name):
    client = RealClient(name, cli)
    program, *witness = client.witness
    local = {
        each: {"command": program, "args": [*witness, each]} for each in ("kept", "off", "gone", "keyed")
    }
    local["keyed"]["env"] = {"API_KEY": "Zx81kQp0vLm3Tt7YbN42"}
    cli.servers(**local)
    if name == "claude-code":
        approve_project(client)
    cli("sync", name)
    assert set(client.connect()) == set(local), client.last.text

    cli("disable", "off")
    cli("remove", "gone")
    cli("add", "remote", "--url", f"{client.origin}/remote")
    cli("sync")
    assert set(client.connect()) == {"kept", "keyed", "remote"}, client.last.text
    cli("sync", "--check")


URL, HEADER = "http://127.0.0.1:9/mcp", "X-Team: blue"
_COMMAND = ("--", "node", "server.js", "two words")
_HTTP = ("remote", URL, "--transport", "http", "--header", HEADER)
ADDITIONS = {
    "claude-code": (("local", "--env", "A=b", *_COMMAND), _HTTP),
    "cline": (("local", "--yes", *_COMMAND), (*_HTTP, "--yes")),
    "codex": (("local", "--env", "A=b", *_COMMAND), ("remote", "--url", URL)),
    "copilot": (("local", "--env", "A=b", *_COMMAND), _HTTP),
    "gemini": (("local", *_COMMAND[1:], "--env", "A=b"), _HTTP),
    "opencode": (("local", "--env", "A=b", *_COMMAND), ("remote", "--url", URL, "--header", "X-Team=blue")),
    "qoder": (("local", "--env", "A=b", *_COMMAND), _HTTP),
}


@pytest.mark.parametrize("name", NAMES)
def test_what_the_client_adds_is_imported(cli, name):
    client = RealClient(name, cli)
    local, remote = ADDITIONS[name]
    for words in (local, remote):
        added = client.run("mcp", "add", *words)
        assert added.code == 0, added.text
    cli("trust")
    cli("import", name)
    entries = cli.entries()
    # A project's server may be tied to that project's folder.
    assert entries["local"].pop("cwd", str(cli.workspace)) == str(cli.workspace)
    assert entries == {
        "local": {"command": "node", "args": ["server.js", "two words"]}
        | ({"env": {"A": "b"}} if "--env" in local else {}),
        "remote": {"url": URL} | ({"headers": {"X-Team": "blue"}} if "--header" in remote else {}),
    }


SWITCHES = {
    "claude-code": ("work/.claude/settings.local.json", {"disabledMcpjsonServers": ["Off"]}),
    "copilot": ("home/.copilot/settings.json", {"disabledMcpServers": ["Off"]}),
    "gemini": ("home/.gemini/mcp-server-enablement.json", {"off": {"enabled": False}}),
}


@pytest.mark.parametrize("name", SWITCHES)
def test_a_switch_in_another_file_binds_the_client_and_the_import(cli, name):
    cli("trust")
    client = RealClient(name, cli)
    program, *witness = client.witness
    servers = {server: {"command": program, "args": [*witness, server]} for server in ("Off", "on")}
    file = client.user_file
    if name == "claude-code":
        approve_project(client)
        file = cli.workspace / ".mcp.json"
    cli.write(file, json.dumps({"mcpServers": servers}))
    path, switch = SWITCHES[name]
    cli.write(cli.root / path, json.dumps(switch))
    assert set(client.connect()) == {"on"}, client.last.text
    cli("import", name)
    assert [server for server, entry in cli.entries().items() if entry.get("disabled")] == ["Off"]
