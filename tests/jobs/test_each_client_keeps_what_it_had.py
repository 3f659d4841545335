"""A merge takes nothing from a client and loosens nothing, by `setup` or by `import` and `sync`."""

import json

import pytest

from support.projects import named
from support.wire import Wire

FILES = {
    "cursor": ".cursor/mcp.json",
    "gemini": ".gemini/settings.json",
    "windsurf": ".codeium/windsurf/mcp_config.json",
    "claude-code": ".claude.json",
}
WORK, HOME = "Zx81kQp0vLm3Tt7YbN42work", "Qr55mVa9sKd1Hh6UcE70home"
PLAIN = {"command": "npx", "args": ["-y", "pkg"]}


def put(cli, client, **servers):
    cli.write(cli.user_home / FILES[client], json.dumps({"mcpServers": servers}))


def content(cli, client):
    return json.loads((cli.user_home / FILES[client]).read_text("utf-8"))


def entries(cli, client):
    return content(cli, client).get("mcpServers", {})


def proxy_of(cli, client):
    words = entries(cli, client)["s"]["args"]
    return Wire(cli.start(*words[words.index("proxy") :]))


@pytest.fixture(params=["setup", "import"])
def merge(request, cli):
    def run():
        clients = [name for name, file in FILES.items() if (cli.user_home / file).exists()]
        if request.param == "setup":
            cli("setup", "--yes")
        else:
            for client in (each for each in clients if any(content(cli, each).values())):
                cli("import", client)
            cli("sync", *clients)
        cli("sync", "--check")

    return run


@pytest.fixture
def filtered(cli):
    put(cli, "cursor", s=PLAIN)
    put(cli, "gemini", s=PLAIN | {"excludeTools": ["a"], "includeTools": ["a", "b", "c"]})
    put(cli, "windsurf", s=PLAIN | {"disabledTools": ["b"]})


@pytest.fixture
def proxied(cli):
    server = named("user")
    server["env"] = server.get("env", {}) | {"API_KEY": WORK}
    put(cli, "cursor", s=server)
    put(cli, "gemini", s=server | {"excludeTools": ["count"]})
    put(cli, "claude-code")


def test_direct_entries_keep_their_filters_and_the_list_has_all(cli, filtered, merge):
    before = [entries(cli, client) for client in ("cursor", "gemini", "windsurf")]
    merge()
    assert [entries(cli, client) for client in ("cursor", "gemini", "windsurf")] == before
    ours = json.loads(cli.config.read_text("utf-8"))["servers"]["s"]
    assert (set(ours["disabled_tools"]), ours["enabled_tools"]) == ({"a", "b"}, ["a", "b", "c"])


def test_proxy_entries_keep_their_filters_and_a_newcomer_has_all(cli, proxied, merge):
    merge()
    for client, has_it in {"cursor": True, "gemini": False, "claude-code": False}.items():
        with proxy_of(cli, client) as wire:
            assert ("count" in wire.names()) == has_it, client


@pytest.mark.parametrize(
    "line", [("disable", "s", "--tool", "count"), ("set", "s", 'disabled_tools=["count"]')]
)
def test_hiding_a_tool_that_the_list_hides_already_binds_a_running_proxy(cli, proxied, line):
    cli("setup", "--yes")
    with proxy_of(cli, "cursor") as wire:
        assert wire.text("count")
        cli(*line)
        assert "count" not in wire.names()


def test_a_tool_that_is_disabled_later_is_the_only_one_that_a_client_loses(cli, filtered):
    cli("setup", "--yes")
    cli("rename", "s", "t")
    cli("disable", "t", "--tool", "c")
    cli("enable", "t", "--tool", "d")
    cli("sync")
    assert entries(cli, "windsurf")["s"] == PLAIN | {"disabledTools": ["b", "c"]}


def test_a_filter_of_the_list_binds_a_client_that_is_merged_later(cli, merge):
    cli.servers(s=PLAIN | {"disabled_tools": ["mine"]})
    put(cli, "gemini", s=PLAIN | {"excludeTools": ["a"]})
    put(cli, "windsurf", s=PLAIN)
    merge()
    assert entries(cli, "windsurf")["s"]["disabledTools"] == ["mine"]
    assert set(entries(cli, "gemini")["s"]["excludeTools"]) == {"a", "mine"}


def test_a_later_clients_filter_takes_nothing_from_a_linked_one(cli):
    cli.servers(s=PLAIN)
    cli("sync", "windsurf")
    put(cli, "gemini", s=PLAIN | {"excludeTools": ["a"]})
    cli("setup", "--yes")
    assert entries(cli, "windsurf")["s"] == PLAIN


def test_a_server_that_is_added_anew_spares_no_client(cli, filtered):
    cli("setup", "--yes")
    cli("remove", "s")
    cli.servers(s=PLAIN | {"disabled_tools": ["a", "b"]})
    cli("sync")
    assert entries(cli, "windsurf")["s"]["disabledTools"] == ["a", "b"]


def test_eject_loses_no_restriction_that_the_client_never_had(cli, proxied):
    cli("setup", "--yes")
    assert "loses" not in cli("sync", "--eject", "cursor", "--yes").out


def test_a_client_is_not_given_the_other_account_until_it_is_enabled(cli, merge):
    put(cli, "cursor", work=PLAIN | {"env": {"TOKEN": WORK}})
    put(cli, "gemini", home=PLAIN | {"env": {"TOKEN": HOME}})
    merge()
    assert (list(entries(cli, "cursor")), list(entries(cli, "gemini"))) == (["work"], ["home"])
    cli("enable", "home", "--client", "cursor")
    cli("sync")
    assert list(entries(cli, "cursor")) == ["work", "home"]


def test_one_projects_server_goes_to_that_project_only(cli, merge):
    folder = str(cli.workspace)
    cli.write(
        cli.user_home / ".claude.json", json.dumps({"projects": {folder: {"mcpServers": {"db": PLAIN}}}})
    )
    put(cli, "cursor")
    merge()
    assert json.loads(cli.config.read_text("utf-8"))["servers"]["db"]["cwd"] == folder
    assert list(content(cli, "claude-code")["projects"][folder]["mcpServers"]) == ["db"]
    assert entries(cli, "claude-code") == entries(cli, "cursor") == {}


def test_the_plan_does_not_promise_a_client_the_other_account(cli):
    put(cli, "cursor", work=PLAIN | {"env": {"TOKEN": WORK}})
    put(cli, "gemini", home=PLAIN | {"env": {"TOKEN": HOME}})
    cli("import", "cursor")
    cli("import", "gemini")
    cli("sync", "cursor", "gemini")
    put(cli, "windsurf", other={"command": "other"})
    rows = {line.split()[0]: line.split()[1:] for line in cli("setup", "--dry-run").out.splitlines() if line}
    assert (rows["home"][0], rows["work"][1]) == ("-", "-")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (PLAIN | {"env": {"TOKEN": WORK}}, PLAIN | {"env": {"TOKEN": HOME}}),
        ({"command": "db", "args": ["shop"]}, {"command": "db", "args": ["blog"]}),
    ],
)
def test_two_accounts_of_one_name_become_two_servers(cli, merge, one, other):
    put(cli, "cursor", s=one)
    put(cli, "gemini", s=other)
    merge()
    listed = json.loads(cli.config.read_text("utf-8"))["servers"]
    assert (len(listed), listed["s-gemini"].get("args")) == (2, other.get("args"))
    assert list(entries(cli, "cursor")) == list(entries(cli, "gemini")) == ["s"]
    cli("sync", "--check")


def test_importing_a_namesake_again_never_replaces_the_other_account(cli):
    put(cli, "cursor", s=PLAIN | {"env": {"TOKEN": WORK}})
    put(cli, "gemini", s=PLAIN | {"env": {"TOKEN": HOME}})
    for client in ("cursor", "gemini", "gemini"):
        cli("import", client)
    put(cli, "gemini", s=PLAIN | {"env": {"TOKEN": HOME + "2"}})
    cli("import", "gemini", "--force")
    listed = json.loads(cli.config.read_text("utf-8"))["servers"]
    assert {name: each["env"]["TOKEN"] for name, each in listed.items()} == {
        "s": WORK,
        "s-gemini": HOME + "2",
    }


@pytest.mark.parametrize("name", ["s", "t"])
@pytest.mark.parametrize("order", [("cursor", "windsurf"), ("windsurf", "cursor")])
@pytest.mark.parametrize("last", ["import", "setup"])
def test_a_server_that_one_client_has_off_is_off_only_there(cli, name, order, last):
    put(cli, "cursor", s=PLAIN)
    put(cli, "windsurf", **{name: PLAIN | {"disabled": True}})
    cli("import", order[0])
    cli(*(("import", order[1]) if last == "import" else ("setup", "--yes")))
    cli("sync", *order)
    assert (entries(cli, "cursor"), entries(cli, "windsurf")) == ({"s": PLAIN}, {})
    (ours,) = json.loads(cli.config.read_text("utf-8"))["servers"]
    cli("enable", ours, "--client", "windsurf")
    cli("sync")
    assert entries(cli, "windsurf") == {name: PLAIN}


def test_an_import_does_not_turn_on_what_the_user_turned_off(cli):
    put(cli, "windsurf", s=PLAIN | {"disabled": True})
    put(cli, "cursor", s=PLAIN)
    for line in ("import windsurf", "enable s", "disable s", "import cursor"):
        cli(*line.split())
    assert json.loads(cli.config.read_text("utf-8"))["servers"]["s"]["disabled"]


def test_a_server_that_a_client_has_twice_is_left_there_once(cli, merge):
    put(cli, "cursor", pkg=PLAIN, twin=PLAIN | {"args": ["pkg"]})
    merge()
    assert list(entries(cli, "cursor")) == ["pkg"]


def test_an_entry_that_its_client_would_skip_is_mended(cli, merge):
    put(cli, "claude-code", docs={"url": "https://mcp.example.com/mcp"})
    merge()
    assert entries(cli, "claude-code")["docs"]["type"] == "http"
    cli("sync", "--check")


def test_of_two_twins_the_one_that_is_on_keeps_its_name(cli, merge):
    put(cli, "windsurf", pkg=PLAIN | {"disabled": True}, used=PLAIN)
    merge()
    assert [name for name, each in entries(cli, "windsurf").items() if not each.get("disabled")] == ["used"]


def test_the_plan_knows_what_a_client_called_a_server_that_was_merged_earlier(cli):
    put(cli, "cursor", notes={"command": "fs", "args": ["a"]})
    cli("setup", "--yes")
    cli("rename", "notes", "mine")
    put(cli, "gemini", notes={"command": "fs", "args": ["b"]})
    planned = cli("setup", "--dry-run", "--json").json["clients"]
    done = cli("setup", "--yes", "--json").json["clients"]
    assert planned[0]["servers"] == done[0]["servers"] == {"mine": "same", "notes": "left-out"}
