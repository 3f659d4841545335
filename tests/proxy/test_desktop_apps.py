"""Entries as a desktop app starts them: in /, with only HOME and the system's PATH."""

import json
import shutil
import subprocess
import sys

import pytest

from support.fakes import counter
from support.harness import ROOT, posix_only
from support.oauth import log_in
from support.projects import named, write_project
from support.wire import GATEWAY, Wire

pytestmark = posix_only

PASSWORD = "Zx81kQp0vLm3Tt7YbN42"
IN_WORKSPACE = {"env": {"KEY": "${workspaceFolder}"}}
FORMS = pytest.mark.parametrize(
    ("words", "tool"),
    [(("proxy", "--user", "s"), "count"), (GATEWAY, "mcp_s_count")],
)


def start(cli, *command, roots=None, **env):
    # The backend keeps the test away from the real keyring.
    bare = {name: cli.env[name] for name in ("HOME", "PYTHON_KEYRING_BACKEND")} | {"PATH": "/usr/bin:/bin"}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen(command, env=bare | env, cwd="/", **pipes)
    answer = {"roots": [{"uri": folder.as_uri()} for folder in roots or ()]}
    return Wire(process, roots and (lambda _: answer), capabilities=roots and {"roots": {}})


def key_of(wire, tool="count"):
    with wire:
        return json.loads(wire.text(tool))["key"]


def cursor_entry(folder, name="s"):
    return json.loads((folder / ".cursor" / "mcp.json").read_bytes())["mcpServers"][name]


def shell_with_launcher(cli, name="nvm", says=None):
    """Like nvm's: a launcher whose `#!` line needs the runtime beside it. The server's key is `says`."""
    folder = cli.root / name
    script = f'#!/bin/sh\nKEY="{says or name}" exec "{sys.executable}" "$@"\n'
    cli.write(folder / "my-runtime", script).chmod(0o755)
    cli.write(folder / "my-launcher", '#!/usr/bin/env sh\nexec my-runtime "$@"\n').chmod(0o755)
    return {"PATH": f"{folder}:/usr/bin:/bin"}


@FORMS
def test_a_server_gets_the_path_and_the_network_of_the_shell(cli, words, tool):
    cli.servers(s=counter({"command": "my-launcher"}))
    shell = shell_with_launcher(cli, says="$https_proxy $NODE_EXTRA_CA_CERTS")
    cli("export", "zed", env=shell | {"https_proxy": "http://127.0.0.1:9", "NODE_EXTRA_CA_CERTS": "ca.pem"})
    assert key_of(start(cli, cli.program, *words), tool) == f"http://127.0.0.1:9 {cli.workspace}/ca.pem"


def test_a_server_gets_the_private_feeds_of_the_shell(cli):
    cli.servers(s=counter({"command": "my-launcher"}))
    shell = shell_with_launcher(cli, says="$UV_INDEX $NPM_CONFIG_USERCONFIG")
    cli("export", "zed", env=shell | {"UV_INDEX": "https://feed.test", "NPM_CONFIG_USERCONFIG": "npmrc"})
    assert key_of(start(cli, cli.program, "proxy", "s")) == f"https://feed.test {cli.workspace}/npmrc"


def test_a_variable_that_the_client_passes_wins_in_either_case(cli):
    cli.servers(s=counter({"command": "my-launcher"}))
    shell = shell_with_launcher(cli, says="$https_proxy$HTTPS_PROXY")
    cli("sync", "cursor", env=shell | {"https_proxy": "http://127.0.0.1:9"})
    assert key_of(start(cli, cli.program, "proxy", "s", HTTPS_PROXY="own")) == "own"


def test_each_sync_refreshes_the_record_and_is_no_step_for_undo(cli):
    cli.servers(s=counter({"command": "my-launcher", "proxy": True}))
    cli("sync", "cursor", env=shell_with_launcher(cli, "old"))
    steps = cli("undo", "--list").out.count("sync")
    cli("sync", env=shell_with_launcher(cli, "new"))
    cli("sync", env={"PATH": "/usr/bin:/bin"})
    entry = cursor_entry(cli.user_home)
    assert key_of(start(cli, entry["command"], *entry["args"])) == "new"
    assert cli("undo", "--list").out.count("sync") == steps


@pytest.mark.parametrize("has_keyring", [True, False])
def test_the_password_of_a_proxy_url_is_never_stored_in_plain_text(cli, has_keyring):
    keyring = {
        "PYTHON_KEYRING_BACKEND": "file_keyring.FileKeyring",
        "PYTHONPATH": str(ROOT / "tests" / "release"),
        "KEYRING_FILE": str(cli.root / "keyring.json"),
    }
    keyring, url = keyring if has_keyring else {}, f"http://me:{PASSWORD}@127.0.0.1:9"
    cli.servers(s=counter({"command": "my-launcher"}))
    shell = shell_with_launcher(cli, says="$https_proxy") | keyring | {"https_proxy": url}
    said = cli("sync", "cursor", env=shell).text
    assert ("without its password" in said) != has_keyring
    stored = [path.read_text() for path in cli.user_home.rglob("*") if path.is_file()]
    assert PASSWORD not in "".join([said, *stored])
    got = key_of(start(cli, cli.program, "proxy", "s", **keyring))
    assert got == (url if has_keyring else "http://127.0.0.1:9")


def test_a_direct_entry_starts_in_the_app_and_is_the_same_from_any_shell(cli):
    cli.servers(s=counter({"command": "my-launcher"}))
    cli("sync", "cursor", env=shell_with_launcher(cli, "old"))
    entry = cursor_entry(cli.user_home)
    assert key_of(start(cli, entry["command"], *entry["args"], **entry["env"])) == "old"
    for shell in (shell_with_launcher(cli, "new"), {"PATH": "/usr/bin:/bin"}):
        cli("sync", "--check", env=shell)
        cli("export", "cursor", "--write", env=shell)
    cli("import", "cursor", "--force")
    assert (cursor_entry(cli.user_home), cli.entries()["s"]["command"]) == (entry, "my-launcher")


def test_a_direct_entry_whose_program_has_gone_is_written_again(cli):
    cli.servers(s=counter({"command": "my-launcher"}))
    cli("sync", "cursor", env=shell_with_launcher(cli, "old"))
    shutil.rmtree(cli.root / "old")
    cli("sync", env=shell_with_launcher(cli, "new"))
    assert cursor_entry(cli.user_home)["command"] == str(cli.root / "new" / "my-launcher")


@FORMS
@pytest.mark.parametrize("given", [None, "/", "home", "${workspaceFolder}", ""])
def test_an_unknown_workspace_is_refused(cli, words, tool, given):
    cli.servers(s=counter(IN_WORKSPACE))
    env = {} if given is None else {"MCPCTL_CLIENT_WORKSPACE": given.replace("home", str(cli.user_home))}
    with start(cli, cli.program, *words, **env) as wire:
        assert "--workspace FOLDER" in json.dumps(wire.call(tool))


@FORMS
def test_the_workspace_comes_from_the_clients_roots(cli, words, tool):
    cli.servers(s=counter(IN_WORKSPACE))
    (folder := cli.root / "a b").mkdir()
    assert key_of(start(cli, cli.program, *words, roots=[cli.user_home, folder]), tool) == str(folder)


def test_a_list_that_the_early_handshake_promised_in_vain_is_empty(cli):
    cli.servers(s=counter(IN_WORKSPACE))
    with start(cli, cli.program, "proxy", "s", roots=[cli.workspace]) as wire:
        assert (wire.request("prompts/list"), wire.names()) == ({"prompts": []}, ["count"])


@pytest.mark.parametrize(
    ("flag", "name", "tool"), [("--proxy", "s", "count"), ("--gateway", "mcpctl", "mcp_s_count")]
)
def test_an_editor_fills_in_the_workspace(cli, flag, name, tool):
    cli.servers(s=counter(IN_WORKSPACE))
    cli("export", "cursor", flag, "--write", "--mode", "full-access")
    entry = cursor_entry(cli.user_home, name)
    env = {
        key: value.replace("${workspaceFolder}", str(cli.workspace)) for key, value in entry["env"].items()
    }
    assert key_of(start(cli, entry["command"], *entry["args"], **env), tool) == str(cli.workspace)


@pytest.mark.parametrize(
    ("flag", "name", "tool"), [("--proxy", "s", "count"), ("--gateway", "mcpctl", "mcp_s_count")]
)
def test_a_repositorys_rule_holds_in_an_editor_that_starts_its_servers_elsewhere(cli, flag, name, tool):
    cli.servers(s=counter())
    rule = '[[rules]]\ntool = "mcp_s_count"\naction = "deny"\n'
    cli.write(cli.workspace / ".codewhale" / "permissions.toml", rule)
    cli("export", "cursor", flag, "--write", "--mode", "full-access")
    entry = cursor_entry(cli.user_home, name)
    env = {
        key: value.replace("${workspaceFolder}", str(cli.workspace)) for key, value in entry["env"].items()
    }
    with start(cli, entry["command"], *entry["args"], **env) as wire:
        assert "repository deny rule" in wire.text(tool)


def test_a_projects_entry_holds_no_path_and_finds_its_project_and_its_shell(cli):
    server = {"command": "my-launcher", "args": ["counter.py", "{}"]}
    write_project(cli, s=server | {"proxy": True}, direct=server)
    for name in ("counter.py", "fake.py"):
        shutil.copy(ROOT / "tests" / "support" / "servers" / name, cli.workspace)
    cli("trust")
    cli("sync", "cursor", "--project", env=shell_with_launcher(cli))
    cli("export", "cursor", "--gateway", "--project", "--write")
    assert "/" not in (cli.workspace / ".cursor" / "mcp.json").read_text()
    entry = cursor_entry(cli.workspace)
    assert entry["env"] == {"MCPCTL_CLIENT_WORKSPACE": "${workspaceFolder}"}
    assert (
        key_of(start(cli, cli.program, *entry["args"], MCPCTL_CLIENT_WORKSPACE=str(cli.workspace))) == "nvm"
    )
    assert key_of(start(cli, cli.program, *entry["args"], roots=[cli.root / "nvm", cli.workspace])) == "nvm"


def test_two_open_projects_with_that_server_are_refused(cli):
    for root in (roots := [cli.workspace, cli.root / "other"]):
        write_project(cli, root, s=named(root.name))
    with start(cli, cli.program, "proxy", "--project", "s", roots=roots) as wire:
        assert wire.call("count")["error"]["data"]["code"] == "ambiguous-server"


def test_a_login_brings_a_proxy_entry_and_a_logout_no_conflict(cli, docs):
    cli("sync", "cursor")
    assert "cursor is behind" in log_in(cli, "docs").result.err
    cli("sync")
    entry = cursor_entry(cli.user_home, "docs")
    with start(cli, entry["command"], *entry["args"]) as wire:
        assert wire.names()
    assert "cursor is behind" in cli("logout", "docs").err
    cli("sync")
    assert cursor_entry(cli.user_home, "docs") == {"url": docs.url}


def test_proxy_false_leaves_the_login_to_the_client(cli, docs):
    log_in(cli, "docs")
    cli("set", "docs", "proxy=false")
    cli("sync", "cursor")
    assert cursor_entry(cli.user_home, "docs") == {"url": docs.url}


def test_proxy_false_fails_the_client_that_would_lose_a_restriction(cli):
    cli.servers(s=counter({"proxy": False, "disabled_tools": ["count"]}))
    assert "--unset proxy" in cli("sync", "cursor", "codex", code=1).err
    assert not (cli.user_home / ".cursor" / "mcp.json").exists()
    assert (cli.user_home / ".codex" / "config.toml").exists()


def test_sync_keeps_an_exported_proxy_entry(cli):
    cli.servers(s=counter())
    cli("sync", "cursor")
    cli("export", "cursor", "--proxy", "--write")
    cli("sync", "--check")
    assert "proxy" in cursor_entry(cli.user_home)["args"]


def test_sync_says_that_the_policy_never_refuses_proxied_calls(cli):
    cli.servers(s=counter({"proxy": True}), direct=counter())
    cli.write(cli.home / "config.toml", 'approval_policy = "never"\n')
    assert "refuses each call to s that" in cli("sync", "cursor").err


def test_validate_adds_no_advice_of_its_own_to_the_proxys(cli):
    cli.servers(s=counter({"env": {"KEY": "${ONLY_IN_SHELL}"}}))
    cli.env["ONLY_IN_SHELL"] = "a-value"
    cli("sync", "claude-desktop")
    said = cli("validate", "--client", "claude-desktop", "--all", code=1).text
    assert "mcpctl secret set ONLY_IN_SHELL" in said
    assert "to pass it on" not in said
