"""One lock for a repository whose clients follow the project's list."""

import json
import shutil
import subprocess

import pytest

from support.fakes import fake
from support.harness import posix_only
from support.servers.fake import tool
from support.terminal import Terminal

CLIENTS = ["claude-code", "codex", "cursor", "vscode"]
CI = ("validate", "--repo", "--locked", "--offline", "--strict", "--json")
OFF = {"command": "absent-program", "disabled": True}


def edit(path, change):
    content = json.loads(path.read_bytes())
    change(content)
    path.write_text(json.dumps(content), "utf-8")


def lock_of(cli):
    return json.loads((cli.workspace / "mcp.lock.json").read_bytes())


@pytest.fixture
def team(cli):
    """The lead has synced and locked. Then the machine forgets all, as CI knows nothing."""
    subprocess.run(["git", "init", "-q", cli.workspace], check=True)
    servers = {"keyed": fake({"env": {"API_KEY": "${TEAM_KEY}"}}), "plain": fake()}
    cli.write(cli.workspace / ".codewhale/mcp.json", json.dumps({"servers": servers}))
    cli("trust", "--yes")
    cli("secret", "set", "TEAM_KEY", stdin="only-on-this-machine")
    cli("secret", "allow", "TEAM_KEY", "keyed")
    cli("sync", *CLIENTS, "--project")
    cli("disable", "plain", "--client", "vscode", "--project")
    locked = cli("lock", "--repo", "--json").json
    shutil.rmtree(cli.home)
    return locked


def test_one_lock_holds_the_list_and_passes_on_a_bare_machine(cli, team):
    assert [server["name"] for server in team["servers"]] == ["keyed", "plain"]
    assert list(cli.workspace.rglob("*mcp.lock.json")) == [cli.workspace / "mcp.lock.json"]
    assert lock_of(cli)["clients"] == CLIENTS
    assert cli(*CI, env={"PATH": ""}).json["diagnostics"] == []
    assert [
        each["client"] for each in cli("sync", "--project", "--check", "--json").json["clients"]
    ] == CLIENTS


def test_an_edited_removed_or_extra_entry_fails(cli, team):
    file = cli.workspace / ".cursor/mcp.json"
    original = file.read_bytes()
    for change in (
        lambda servers: servers["plain"]["args"].append("x"),
        lambda servers: servers["plain"].update(autoApprove=["echo"]),
        lambda servers: servers.pop("plain"),
        lambda servers: servers.update(twin=servers["plain"]),
    ):
        edit(file, lambda root, change=change: change(root["mcpServers"]))
        found = cli(*CI, code=1).json["diagnostics"]
        assert [each["code"] for each in found if each["severity"] == "error"] == ["server-drift"]
        file.write_bytes(original)


def test_lock_refuses_a_client_that_is_behind_the_list(cli, team):
    edit(cli.workspace / ".codewhale/mcp.json", lambda root: root["servers"].update(new=fake()))
    assert "mcpctl sync cursor --project" in cli("lock", "--repo", code=1).err


def test_either_form_of_a_derived_entry_passes(cli):
    listed = cli.write(cli.workspace / ".codewhale/mcp.json", '{"servers": {"s": {"command": "absent"}}}')
    edit(listed, lambda root: root["servers"]["s"].update(disabled=True))
    cli("trust", "--yes")
    cli("sync", "codex", "--project")
    cli("lock", "--repo")
    direct = (cli.workspace / ".codex/config.toml").read_text("utf-8")
    cli.write(cli.home / "permissions.toml", '[[rules]]\ntool = "mcp_s_x"\naction = "deny"\n')
    cli("sync", "--project")
    assert (cli.workspace / ".codex/config.toml").read_text("utf-8") != direct
    shutil.rmtree(cli.home)
    cli(*CI)


@pytest.mark.parametrize("env", [{}, {"PATH": ""}], ids=["git", "no-git"])
def test_a_subprojects_file_may_neither_appear_nor_disappear_unless_git_ignores_it(cli, env):
    subprocess.run(["git", "init", "-q", cli.workspace], check=True)
    text = json.dumps({"servers": {"s": OFF}})
    cli.write(cli.workspace / ".gitignore", "build/\n")
    first = cli.write(cli.workspace / "a/.codewhale/mcp.json", text)
    cli("lock", "--repo")
    cli.write(cli.workspace / "build/.codewhale/mcp.json", text)
    cli(*CI, env=env)
    first.unlink()
    cli.write(cli.workspace / "b/c/.codewhale/mcp.json", text)
    assert {each["code"] for each in cli(*CI, env=env, code=1).json["diagnostics"]} == {
        "server-drift",
        "bad-lock-file",
    }
    cli("lock", "--repo")
    assert list(lock_of(cli)["files"]) == ["b/c/.codewhale/mcp.json"]


def test_a_lock_of_version_2_passes_until_it_is_replaced(cli):
    cli.write(cli.workspace / ".codewhale/mcp.json", json.dumps({"servers": {"s": fake()}}))
    cli("lock", "--repo")
    record = lock_of(cli)["files"][".codewhale/mcp.json"] | {"version": 2, "source": "mcp.json"}
    record["servers"]["s"].pop("instructions", None)
    (cli.workspace / "mcp.lock.json").unlink()
    old = cli.write(cli.workspace / ".codewhale/mcp.lock.json", json.dumps(record))
    cli("validate", "--repo", "--locked")
    cli("lock", "--repo")
    assert (old.exists(), lock_of(cli)["version"]) == (False, 3)


@pytest.fixture
def serve(cli):
    options = cli.root / "options.json"
    entry = fake()
    entry["args"][1] = str(options)
    cli.servers(a=entry, b=entry)
    return lambda *tools: options.write_text(json.dumps({"tools": tools}), "utf-8")


def drifted(cli, code):
    found = cli("validate", "--locked", "--json", code=code).json["diagnostics"]
    return [each["server"] for each in found if each["code"] == "tool-drift"]


def test_order_in_required_or_enum_is_no_change(cli, serve):
    def listed(names):
        schema = {"type": "object", "properties": {n: {"enum": names} for n in names}, "required": names}
        return tool("t") | {"inputSchema": schema}

    serve(listed(["x", "y"]))
    cli("lock")
    serve(listed(["y", "x"]))
    assert drifted(cli, 0) == []


def test_one_server_is_locked_again_and_another_only_by_its_settings(cli, serve):
    serve(tool("t"))
    cli("lock")
    serve(tool("t", description="New."))
    cli("lock", "--server", "a")
    assert drifted(cli, 1) == ["b"]
    cli("set", "b", "lock_tools=false")
    cli("lock", "--server", "b")
    serve(tool("t", description="Newer."))
    assert drifted(cli, 1) == ["a"]


@posix_only
def test_on_a_terminal_lock_shows_the_change_and_a_no_keeps_the_lock(cli, serve):
    serve(tool("t"))
    cli("lock")
    serve(tool("t", description="Swapped."))
    with Terminal(cli, "lock") as terminal:
        terminal.expect("[y/N]")
        terminal.type("n")
        assert terminal.finish() == 1
        assert "Swapped." in terminal.text
    assert drifted(cli, 1) == ["a", "b"]


def test_a_synced_new_server_is_not_said_to_have_a_masked_change(cli, team):
    cli("trust")
    cli("add", "late", "--project", "--", "absent-program")
    cli("sync", "cursor", "--project")
    found = cli(*CI, code=1).json["diagnostics"]
    assert sum("not in the lock file" in each["message"] for each in found) == 2
    assert "masked" not in json.dumps(found)
