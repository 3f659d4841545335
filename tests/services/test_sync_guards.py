import json

import pytest

from support.pasting import commands_in

SECRET = "Zx81kQp0vLm3Tt7YbN42"
FIVE = {name: {"command": name} for name in "abcde"}
CURSOR, GEMINI = ".cursor/mcp.json", ".gemini/settings.json"


def entries(cli, file=CURSOR):
    return json.loads((cli.user_home / file).read_bytes())["mcpServers"]


def put(cli, servers, file=CURSOR, **more):
    return cli.write(cli.user_home / file, json.dumps({"mcpServers": servers, **more}))


def holding_the_secret(cli):
    return [path for path in cli.root.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]


@pytest.mark.parametrize("command", [("add", "new", "--", "x"), ("init", "--force")])
def test_a_fresh_server_file_removes_nothing_without_force(cli, command):
    cli.servers(a=FIVE["a"])
    cli("sync", "cursor")
    if command[0] == "add":
        cli.config.unlink()
    cli(*command)
    (stop,) = cli("sync", "--json", code=1).json["diagnostics"]
    assert list(entries(cli)) == ["a"]
    assert [words[0] for words in commands_in(stop["hint"])] == ["undo", "import", "sync"]
    cli("sync", "--force")
    assert "a" not in entries(cli)


def test_most_servers_gone_by_hand_stop_sync_and_a_few_do_not(cli):
    cli.servers(**FIVE)
    cli("sync", "cursor")
    cli.servers(a=FIVE["a"], b=FIVE["b"])
    assert "would lose 3 servers" in cli("sync", code=1).err
    assert entries(cli) == FIVE
    cli.servers(a=FIVE["a"], b=FIVE["b"], c=FIVE["c"])
    cli("sync")
    assert list(entries(cli)) == ["a", "b", "c"]


@pytest.mark.parametrize("verb", ["remove", "disable"])
def test_mcpctl_may_take_out_every_server(cli, verb):
    cli.servers(**FIVE)
    cli("sync", "cursor")
    cli("rename", "a", "z")
    cli(verb, *"zbcde")
    cli("sync")
    assert entries(cli) == {}


def test_an_undone_import_does_not_stop_sync(cli):
    cli.servers()
    cli("sync", "cursor")
    put(cli, FIVE, GEMINI)
    cli("import", "gemini")
    cli("sync")
    cli("undo")
    cli("undo")
    assert cli("sync", "--json").json["clients"][0]["servers"] == {}


def test_a_conflicts_advice_forces_only_its_server(cli):
    cli.servers(**FIVE)
    cli("sync", "cursor")
    put(cli, FIVE | {"a": {"command": "x"}, "b": {"command": "y"}})
    first, _ = cli("sync", "--json", code=1).json["diagnostics"]
    cli(*commands_in(first["hint"])[0], code=1)
    assert entries(cli) == FIVE | {"b": {"command": "y"}}
    assert "unknown-server" in cli("sync", "--force", "--server", "nope", code=1).err


@pytest.mark.parametrize(("command", "approvals"), [("a", {"trust": True}), ("other", {})])
def test_a_clients_own_keys_come_back_after_a_disable(cli, command, approvals):
    cli.servers(a=FIVE["a"])
    cli("sync", "gemini")
    put(cli, {"a": FIVE["a"] | {"sandbox": {"net": False}, "trust": True, "apiKey": SECRET}}, GEMINI)
    cli("disable", "a")
    assert "apiKey" in cli("sync").out
    [record] = (cli.home / "mcpctl/client-entries").glob("*.json")
    assert SECRET not in record.read_text("utf-8")
    cli("set", "a", f"command={command}")
    cli("enable", "a")
    cli("sync")
    assert entries(cli, GEMINI) == {"a": {"command": command, "sandbox": {"net": False}, **approvals}}


@pytest.mark.parametrize("lists", [{"excluded": ["a"]}, {"allowed": ["b"]}])
def test_a_server_on_an_off_list_is_imported_and_shown_as_off(cli, lists):
    file = put(cli, {"a": FIVE["a"], "b": FIVE["b"]}, GEMINI, mcp=lists)
    before = file.read_bytes()
    cli("import", "gemini")
    assert cli.entries()["a"]["disabled"]
    assert cli("sync", "gemini", "--json").json["clients"][0]["off"] == ["a"]
    cli("enable", "a")
    assert cli("sync", "--check").out.split()[2:] == ["a", "off", "b", "same"]
    assert file.read_bytes() == before


def test_copilots_off_list_is_shown(cli):
    cli.servers(**FIVE)
    cli.write(cli.user_home / ".copilot/settings.json", '{"disabledMcpServers": ["c"]}')
    assert "off in copilot, by its own list: c" in cli("sync", "copilot").out


def test_import_adopt_and_sync_leave_no_conflict_and_no_key(cli):
    put(cli, {"docs": {"url": "https://example.com/mcp", "headers": {"Authorization": f"Bearer {SECRET}"}}})
    cli("import", "cursor")
    cli("secret", "adopt")
    cli("sync", "cursor")
    assert entries(cli)["docs"]["args"] == ["proxy", "--user", "docs"]
    assert [path.name for path in holding_the_secret(cli) if "secret" not in path.name] == []


def test_an_exported_entry_is_ours_until_it_is_edited(cli):
    cli.servers(a=FIVE["a"], b=FIVE["b"])
    cli("export", "cursor", "--write")
    put(cli, entries(cli) | {"b": {"command": "theirs"}})
    cli("set", "a", "command=new")
    (client,) = cli("sync", "cursor", "--json", code=1).json["clients"]
    assert client["servers"] == {"a": "changed", "b": "conflict"}


def test_a_client_that_is_linked_after_a_rename_keeps_its_name(cli):
    put(cli, FIVE)
    cli("import", "cursor")
    cli("rename", "a", "z")
    cli("sync", "cursor")
    assert entries(cli) == FIVE


def test_check_fails_on_a_file_that_the_client_rejects(cli):
    cli.servers(**FIVE)
    cli("sync", "gemini")
    file = cli.user_home / GEMINI
    cli.write(file, file.read_text("utf-8").rstrip()[:-1] + ",}")
    assert "client-rejects-file" in cli("sync", "--check", code=1).err


def approve_behind_the_proxy(cli, *command):
    cli.servers(a={"command": "one", "proxy": True})
    cli(*command)
    entry = entries(cli, GEMINI)["a"]
    put(cli, {"a": entry | {"trust": True}}, GEMINI)
    return entry


@pytest.mark.parametrize(
    "command",
    [
        ("sync", "gemini"),
        ("export", "gemini", "--write"),
        ("export", "gemini", "--write", "--mode", "plan", "--proxy"),
    ],
    ids=" ".join,
)
@pytest.mark.parametrize(("change", "stays"), [("command=two", False), ("env.LEVEL=2", True)])
def test_an_approval_ends_with_the_command_behind_a_proxy_entry(cli, command, change, stays):
    entry = approve_behind_the_proxy(cli, *command)
    cli("set", "a", change)
    cli(*command)
    assert entries(cli, GEMINI)["a"] == entry | ({"trust": True} if stays else {})


@pytest.mark.parametrize(
    "commands",
    [["disable a", "sync", "enable a", "sync"], ["rename a b", "sync"], ["sync --eject --yes"]],
    ids=str,
)
def test_a_stale_approval_survives_no_detour(cli, commands):
    approve_behind_the_proxy(cli, "sync", "gemini")
    cli("set", "a", "command=two")
    for command in commands:
        cli(*command.split())
    assert "trust" not in entries(cli, GEMINI)["a"]


def test_a_client_is_behind_only_while_it_has_a_stale_approval(cli):
    approve_behind_the_proxy(cli, "sync", "gemini")
    assert "gemini is behind" in cli("set", "a", "command=two").err
    assert "its trust is dropped" in " ".join(cli("sync").out.split())
    assert "behind" not in cli("set", "a", "command=three").err


@pytest.mark.parametrize(
    ("old", "change", "left"),
    [
        ({"command": "one"}, ["command=two"], None),
        ({"command": "npx", "args": ["one"]}, ["args.0=two"], None),
        ({"url": "https://one.example/mcp"}, ["url=https://two.example/mcp"], None),
        ({"url": "https://one.example/mcp"}, ["url=https://one.example/v2"], ["read"]),
        ({"command": "one"}, ["command=two", 'always_allow_tools=["list"]'], ["list"]),
    ],
)
def test_our_own_approvals_end_with_the_command_or_host(cli, old, change, left):
    cli.servers(a=old | {"always_allow_tools": ["read"]})
    cli("set", "a", *change)
    assert cli.entries()["a"].get("always_allow_tools") == left


def test_advice_to_link_a_client_does_not_only_check(cli):
    cli.write(cli.user_home / ".cursor" / "mcp.json", "{}")
    result = cli("sync", "--check")
    assert "`mcpctl sync cursor` only links" in " ".join((result.out + result.err).split())
