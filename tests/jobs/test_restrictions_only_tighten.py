"""No client can reach a tool that it could not reach before, unless a command asked for exactly that."""

import json
import random
import tomllib

import pytest

from support.harness import rounds

TOOLS = {"a", "b", "c"}
FILES = {"cursor": ".cursor/mcp.json", "gemini": ".gemini/settings.json"}
KEY = "Zx81kQp0vLm3Tt7YbN42"
STEPS = 14


def entries(cli, client, root=None):
    path = (root or cli.user_home) / FILES[client]
    return json.loads(path.read_text("utf-8"))["mcpServers"] if path.exists() else {}


def put(cli, client, **servers):
    cli.write(cli.user_home / FILES[client], json.dumps({"mcpServers": servers}))


def rule(cli, tool, action="deny", folder=None):
    cli.write((folder or cli.home) / "permissions.toml", f'[[rules]]\ntool = "{tool}"\naction = "{action}"\n')


def is_proxied(entry):
    return "proxy" in entry.get("args", ())


def ours(cli):
    return json.loads(cli.config.read_text("utf-8"))["servers"]["s"]


def reach(cli, client, denied):
    """From the files alone. A proxy entry obeys the server file and the rules."""
    if (entry := entries(cli, client).get("s")) is None:
        return set()
    tools = set(entry.get("includeTools", TOOLS)) - set(entry.get("excludeTools", ()))
    if not is_proxied(entry):
        return tools
    own = ours(cli)
    offered = set(own.get("enabled_tools") or TOOLS) - set(own.get("disabled_tools", ())) - denied
    return set() if own.get("disabled") else tools & offered


@pytest.mark.parametrize("seed", rounds(80))
def test_no_sequence_of_edits_and_syncs_widens_a_clients_reach(cli, seed):
    pick = random.Random(seed)
    cli.servers(s={"command": "one"})
    cli("sync", *FILES)
    allowed, denied, hidden_in_gemini, is_on = set(TOOLS), set(), set(), True
    for _ in range(STEPS):
        tool, client, command = pick.choice(sorted(TOOLS)), pick.choice(sorted(FILES)), pick.choice("xyz")
        step = pick.choice(["tool", "only", "switch", "rule", "own", "add", "import", "unset", "export"])
        if step == "tool":
            cli("disable", "s", "--tool", tool)
            allowed.discard(tool)
        elif step == "only" and not ours(cli).get("enabled_tools"):
            cli("set", "s", f"enabled_tools={tool}")
            allowed &= {tool}
        elif step == "switch":
            is_on = not is_on
            cli("enable" if is_on else "disable", "s")
        elif step == "rule" and not denied:
            rule(cli, f"mcp_s_{tool}{pick.choice(['', '*'])}")
            denied.add(tool)
        elif (
            step == "own"
            and (entry := entries(cli, "gemini").get("s"))
            and tool in reach(cli, "gemini", denied)
        ):
            put(cli, "gemini", s=entry | {"excludeTools": [*entry.get("excludeTools", ()), tool]})
            hidden_in_gemini.add(tool)
        elif step == "add":
            cli("add", "s", "--force", "--", command)
        elif step == "import":
            cli("import", "-", "--force", stdin=json.dumps({"mcpServers": {"s": {"command": command}}}))
        elif step == "unset":
            cli("set", "s", "--unset", "enabled_tools.0", code=None)
        elif step == "export":
            cli("export", client, "s", "--write", "--force")
            assert reach(cli, client, denied) <= (allowed - denied if is_on else set())
        cli("sync", "--force")
        for each in FILES:
            limit = allowed - denied - (hidden_in_gemini if each == "gemini" else set())
            assert reach(cli, each, denied) <= (limit if is_on else set()), (step, each)


@pytest.mark.parametrize("tool", ["mcp_s_a", "MCP_S_*", "mcp_*", "*", "mcp_read_resource"])
def test_a_rule_that_may_cover_a_server_brings_the_proxy(cli, tool):
    cli.servers(s={"command": "one"})
    rule(cli, tool, "ask")
    assert is_proxied(cli("export", "cursor", "--json").json["mcpServers"]["s"])


def test_a_repositorys_rule_holds_after_a_sync_from_elsewhere(cli):
    cli.servers(s={"command": "one"}, other={"command": "two"})
    rule(cli, "mcp_s_a", folder=cli.workspace / ".codewhale")
    cli("sync", "cursor")
    cli("sync", cwd=cli.user_home)
    assert [is_proxied(each) for each in entries(cli, "cursor").values()] == [True, False]


def test_a_denied_host_gets_the_proxy(cli):
    cli.servers(s={"url": "https://a.example/mcp"}, other={"url": "https://b.example/mcp"})
    cli.write(cli.home / "config.toml", '[network]\ndefault = "allow"\ndeny = ["a.example"]\n')
    cli("sync", "cursor")
    assert [is_proxied(each) for each in entries(cli, "cursor").values()] == [True, False]


def test_another_command_keeps_the_clients_filter_and_loses_its_approval(cli):
    cli.servers(s={"command": "one"})
    put(cli, "gemini", s={"command": "two", "trust": True, "excludeTools": ["a"]})
    cli("export", "gemini", "s", "--write", "--force")
    cli("sync", "gemini")
    assert entries(cli, "gemini")["s"] == {"command": "one", "excludeTools": ["a"]}


@pytest.mark.parametrize("name", ["API_KEY", "WIDGET"])
def test_a_key_is_refused_for_a_projects_file(cli, name):
    refused = cli("add", "s", "--project", "--env", f"{name}={KEY}", "--", "one", code=1)
    assert f"mcpctl secret set {name}" in refused.err
    assert KEY not in refused.text
    assert not (cli.workspace / ".codewhale" / "mcp.json").exists()


@pytest.mark.parametrize(
    "entry",
    [
        {"env": {"WIDGET": KEY}},
        {"args": ["-e", f"WIDGET={KEY}"]},
        {"args": [KEY]},
        {"args": [f"https://a.example/?k={KEY}"]},
        {"args": ["-v/home/me:/x"]},
        {"args": ["-c", "node /home/me/s.js"]},
        {"args": ["file:///home/me/x"]},
    ],
)
def test_what_is_private_is_exported_to_a_project_through_the_proxy(cli, entry):
    cli.servers(s={"command": "sh", **entry})
    cli("export", "cursor", "--write", "--project")
    assert is_proxied(entries(cli, "cursor", cli.workspace)["s"])


def test_export_uses_a_linked_clients_own_name(cli):
    cli.servers(s={"command": "one"})
    cli("sync", "cursor")
    cli("rename", "s", "new")
    cli("export", "cursor", "--write")
    assert list(entries(cli, "cursor")) == ["s"]


def test_a_clients_own_filter_comes_back_after_a_disable(cli):
    cli.servers(s={"command": "one"})
    cli("sync", "gemini")
    put(cli, "gemini", s={"command": "one", "excludeTools": ["a"]})
    for verb in ("disable", "enable"):
        cli(verb, "s")
        cli("sync", "--force")
    assert entries(cli, "gemini")["s"] == {"command": "one", "excludeTools": ["a"]}


@pytest.mark.parametrize("word", [f"ghcr.io/Acme/x@sha256:{'0a1b' * 16}", "NuGet.Mcp.Server@1.0.0-preview2"])
def test_a_pinned_package_is_no_key(cli, word):
    cli.servers(s={"command": "run", "args": [word]})
    cli("sync", "cursor")
    assert entries(cli, "cursor")["s"]["args"] == [word]


def test_a_key_for_a_container_is_refused_for_a_projects_file(cli):
    cli("add", "s", "--project", "--", "docker", "run", "-e", f"WIDGET={KEY}", "image", code=1)


@pytest.mark.parametrize("where", [(), ("--client", "gemini")])
def test_a_clients_own_filter_does_not_keep_a_disabled_server_there(cli, where):
    cli.servers(s={"command": "one", "disabled_tools": ["a"]})
    cli("sync", "gemini")
    put(cli, "gemini", s=entries(cli, "gemini")["s"] | {"includeTools": ["b"]})
    cli("disable", "s", *where)
    cli("sync")
    assert entries(cli, "gemini") == {}
    cli("enable", "s", *where)
    cli("sync")
    assert reach(cli, "gemini", set()) == {"b"}


def test_a_clients_off_switch_outlasts_a_forced_sync(cli):
    cli.servers(s={"command": "one"})
    cli("sync", "codex")
    file = cli.write(
        cli.user_home / ".codex/config.toml", '[mcp_servers.s]\ncommand = "two"\nenabled = false\n'
    )
    cli("sync", "--force")
    for change in ("disable s", "enable s", "set s command=three"):
        cli(*change.split())
        cli("sync")
    assert tomllib.loads(file.read_text("utf-8"))["mcp_servers"]["s"] == {
        "command": "three",
        "enabled": False,
    }
    assert cli("sync", "--check", "--json").json["clients"][0]["off"] == ["s"]


def test_a_damaged_list_of_repositories_lifts_no_rule(cli):
    cli.servers(s={"command": "one"})
    rule(cli, "mcp_s_a", folder=cli.workspace / ".codewhale")
    cli("sync", "cursor")
    cli.write(cli.home / "mcpctl/repositories-with-rules.json", "{")
    assert "repositories-with-rules.json" in cli("sync", cwd=cli.user_home, code=1).err
    assert is_proxied(entries(cli, "cursor")["s"])


def test_ejecting_writes_no_key_of_an_argument_into_a_project(cli):
    cli.servers(s={"command": "docker", "args": ["run", "-e", f"WIDGET={KEY}", "image"]})
    cli("export", "cursor", "--write", "--project")
    cli("sync", "--eject", "cursor", "--project", "--yes")
    assert entries(cli, "cursor", cli.workspace)["s"]["args"][2] == "WIDGET=${env:S_TOKEN}"
