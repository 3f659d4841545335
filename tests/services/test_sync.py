import json
import tomllib

import pytest

from support.fakes import fake
from support.pasting import commands_in, paste
from support.wire import Wire

SECRET = "Zx81kQp0vLm3Tt7YbN42"
FILES = {
    "cursor": ".cursor/mcp.json",
    "codex": ".codex/config.toml",
    "gemini": ".gemini/settings.json",
    "cline": ".cline/data/settings/cline_mcp_settings.json",
}
GIT = {"command": "uvx", "args": ["mcp-server-git"]}
DOCS = {"url": "https://example.com/mcp"}


def entries(cli, client):
    text = (cli.user_home / FILES[client]).read_text("utf-8")
    return tomllib.loads(text).get("mcp_servers", {}) if client == "codex" else json.loads(text)["mcpServers"]


def put(cli, client, servers):
    return cli.write(cli.user_home / FILES[client], json.dumps({"mcpServers": servers}, indent=2))


def states(cli, *args, **options):
    return {
        each["client"]: each["servers"] for each in cli("sync", "--json", *args, **options).json["clients"]
    }


def snapshot(cli):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in cli.root.rglob("*") if path.is_file()
    }


@pytest.fixture
def linked(cli):
    """Cursor and Codex are in step with two servers, and Cursor has one of its own."""
    cli.servers(git=GIT, docs=DOCS)
    put(cli, "cursor", {"mine": {"command": "x"}})
    cli("sync", "cursor", "codex")


def test_without_a_link_sync_names_a_client_that_it_found(cli):
    cli.servers(git=GIT, docs=DOCS)
    put(cli, "cursor", {"mine": {"command": "x"}})
    assert "`mcpctl sync cursor`" in cli("sync").err


def test_the_first_sync_adds_every_server(cli):
    cli.servers(git=GIT, docs=DOCS)
    put(cli, "cursor", {"mine": {"command": "x"}})
    assert states(cli, "cursor", "codex") == {
        name: {"git": "added", "docs": "added"} for name in ("cursor", "codex")
    }


@pytest.mark.usefixtures("linked")
def test_a_sync_of_clients_that_are_in_step_writes_nothing(cli):
    before = snapshot(cli)
    assert "in step, 2 servers" in cli("sync").out
    cli("sync", "--check")
    assert snapshot(cli) == before


@pytest.mark.usefixtures("linked")
def test_every_kind_of_edit_arrives_and_says_so(cli):
    edits = [("add", "new", "--", "node"), ("set", "git", "env.A=b"), ("disable", "docs"), ("remove", "new")]
    for edit in edits:
        assert "codex, cursor are behind: run `mcpctl sync`." in cli(*edit).err
        before = snapshot(cli)
        assert cli("sync", "--check", code=1).out.split()[:3] == ["SERVER", "codex", "cursor"]
        assert "+++" in cli("sync", "--dry-run").out
        assert snapshot(cli) == before
        cli("sync")
    assert entries(cli, "cursor") == {"mine": {"command": "x"}, "git": GIT | {"env": {"A": "b"}}}
    assert entries(cli, "codex") == {"git": GIT | {"env": {"A": "b"}}, "docs": DOCS | {"enabled": False}}


@pytest.mark.usefixtures("linked")
def test_an_edit_that_no_client_gets_leaves_none_behind(cli):
    assert "behind" not in cli("set", "git", "description=mine").err
    assert states(cli) == {name: {"git": "same", "docs": "same"} for name in ("cursor", "codex")}


@pytest.mark.usefixtures("linked")
def test_a_server_that_is_enabled_again_returns_to_each_client(cli):
    cli("disable", "docs")
    cli("sync")
    assert "behind" in cli("enable", "docs").err
    assert states(cli) == {
        "codex": {"git": "same", "docs": "changed"},
        "cursor": {"git": "same", "docs": "added"},
    }


@pytest.mark.usefixtures("linked")
def test_a_forgotten_client_keeps_its_entries(cli):
    cli("sync", "cursor", "--forget")
    cli("remove", "git", "docs")
    assert states(cli) == {"codex": {"git": "removed", "docs": "removed"}}
    assert set(entries(cli, "cursor")) == {"mine", "git", "docs"}


@pytest.mark.usefixtures("linked")
def test_codewhale_is_no_client_to_sync(cli):
    cli("sync", "codewhale", code=2)


def test_a_key_or_a_filter_goes_through_the_proxy(cli):
    cli.servers(
        literal=fake({"env": {"API_KEY": SECRET}}),
        stored=fake({"env": {"KEY": "${KEY}"}}),
        filtered=fake({"disabled_tools": ["echo"]}),
    )
    cli("sync", "cursor", "gemini")
    assert "behind" in cli("secret", "set", "KEY", stdin=SECRET[::-1]).err
    assert "through mcpctl proxy: it uses the stored secret KEY" in cli("sync").out
    for name, entry in entries(cli, "cursor").items():
        assert (entry["command"], entry["args"]) == (cli.program, ["proxy", "--user", name])
    assert entries(cli, "gemini")["filtered"]["excludeTools"] == ["echo"]
    with Wire(cli.start(*entries(cli, "cursor")["filtered"]["args"])) as client:
        assert client.names() == []
    assert [path for path, (data, _) in snapshot(cli).items() if SECRET.encode() in data] == [cli.config]

    before = cli.entries()
    assert cli("import", "cursor", "--force").out.count("own proxy or gateway") == 3
    assert cli.entries() == before


def test_a_conflict_is_shown_and_either_side_can_win(cli):
    cli.servers(git=GIT | {"read_timeout": 7}, docs=DOCS, gone=GIT)
    cli("sync", "cursor", "codex")
    edited = {"command": "uvx", "args": ["other"], "env": {"API_KEY": SECRET}}
    put(cli, "cursor", {"git": edited, "gone": GIT})
    cli("remove", "gone")

    said = cli("sync", code=1).text
    assert 'args: ["mcp-server-git"] in mcpctl, ["other"] in cursor' in said
    assert '"docs" was deleted in cursor' in said
    assert SECRET not in said
    assert entries(cli, "cursor") == {"git": edited}
    assert set(entries(cli, "codex")) == {"git", "docs"}

    cli("import", "cursor", "git", "--force")
    assert cli.entries()["git"] == edited | {"read_timeout": 7}
    assert states(cli, code=1)["cursor"] == {"git": "changed", "docs": "conflict"}
    assert states(cli, "--force")["cursor"] == {"git": "same", "docs": "added"}


def test_the_clients_own_keys_stay_and_its_rewriting_is_no_conflict(cli):
    cli.servers(git=GIT, docs=DOCS | {"oauth": {"client_id": "a"}})
    cli("sync", "cline", "gemini")
    own = {"autoApprove": ["git_log"], "disabled": False, "timeout": 60}
    put(cli, "cline", entries(cli, "cline") | {"git": {"transport": {"type": "stdio", **GIT}, **own}})
    gemini = entries(cli, "gemini")
    gemini["docs"]["oauth"]["enabled"] = gemini["docs"]["trust"] = True
    put(cli, "gemini", gemini)
    cli("sync", "--check")
    cli("set", "git", "env.A=new")
    cli("set", "docs", "oauth.client_id=b")
    cli("sync")
    assert entries(cli, "cline")["git"] == {
        "type": "stdio",
        "command": "uvx",
        "args": GIT["args"],
        "env": {"A": "new"},
        "autoApprove": ["git_log"],
    }
    assert entries(cli, "gemini")["docs"] == DOCS | {
        "type": "http",
        "trust": True,
        "oauth": {"enabled": True, "clientId": "b"},
    }


def test_an_identical_entry_is_adopted_and_another_is_left(cli):
    cli.servers(git=GIT, docs=DOCS)
    put(cli, "cursor", {"git": GIT, "docs": {"url": "https://other.example.com"}})
    assert states(cli, "cursor", code=1)["cursor"] == {"git": "same", "docs": "conflict"}
    cli("remove", "git", "docs")
    cli("sync", "--force")
    assert list(entries(cli, "cursor")) == ["docs"]


@pytest.mark.parametrize(
    "text",
    [
        None,
        "",
        "{}",
        '{"severs": {}}',
        '{"servers": []}',
        '{"servers": {"git": {"args": 1}}}',
        '{"servers": {"mcpServers": {"git": {}}}}',
        '{"servers": {}, "git": {"command": "uvx"}}',
        '{"servers": {"a": {"command": "a", "disabled": true, "git": {"command": "uvx"}}}}',
        "{",
    ],
)
def test_a_missing_or_faulty_source_removes_nothing(cli, text):
    cli.servers(git=GIT)
    cli("sync", "cursor")
    cli.config.unlink()
    if text is not None:
        cli.write(cli.config, text)
    cli("sync", "--force", code=1)
    assert entries(cli, "cursor") == {"git": GIT}


def test_only_the_users_own_file_is_the_source(cli):
    cli.servers(git=GIT)
    other = cli.write(cli.workspace / ".codewhale/mcp.json", json.dumps({"servers": {"docs": DOCS}}))
    cli("trust")
    assert states(cli, "cursor") == {"cursor": {"git": "added"}}
    cli("sync", "--config", other, code=2)
    assert "not-removed" in cli("sync", env={"CODEWHALE_MCP_CONFIG": str(other)}, code=1).err
    assert "git" in entries(cli, "cursor")


@pytest.mark.parametrize("record", [None, "", '{"version": 1}'])
def test_without_its_record_sync_deletes_nothing(cli, record):
    cli.servers(git=GIT, docs=DOCS)
    cli("sync", "cursor")
    (path,) = (cli.home / "mcpctl" / "sync").rglob("*.json")
    assert json.loads(path.read_bytes())["version"] == 2
    path.unlink()
    if record is not None:
        cli.write(path, record)
        assert "mcpctl sync cursor --forget" in cli("sync", code=1).err
        cli("sync", "cursor", "--forget")
    cli("remove", "git")
    assert states(cli, "cursor", "--force") == {"cursor": {"docs": "same"}}
    assert set(entries(cli, "cursor")) == {"git", "docs"}


def test_a_broken_file_stops_only_its_client(cli):
    cli.servers(git=GIT)
    cli.write(cli.user_home / FILES["codex"], "[mcp_servers")
    assert "codex was not synced" in cli("sync", "codex", "cursor", code=1).err
    assert entries(cli, "cursor") == {"git": GIT}
    cli.write(cli.user_home / FILES["codex"], "")
    assert states(cli)["codex"] == {"git": "added"}


def test_removing_from_toml_keeps_every_comment(cli):
    cli.servers(git=GIT)
    text = '[mcp_servers.git] # mine\r\ncommand = "uvx"\r\nargs = [\r\n'
    text += '  "mcp-server-git", # why\r\n]\r\n\r\n# next\r\n[tui]\r\na = 1\r\n'
    file = cli.write(cli.user_home / FILES["codex"], text)
    cli("sync", "codex")
    cli("remove", "git")
    cli("sync")
    assert file.read_bytes() == b"# mine\r\n# why\r\n\r\n# next\r\n[tui]\r\na = 1\r\n"


def test_a_project_is_synced_portably_and_checked_without_trust(cli):
    cli.servers(personal=GIT)
    servers = {
        "git": GIT,
        "home": {"command": "x", "args": ["${userHome}/a"]},
        "docs": DOCS | {"bearer_token_env_var": "KEY"},
    }
    cli.write(cli.workspace / ".codewhale/mcp.json", json.dumps({"servers": servers}))
    file = cli.write(cli.workspace / ".mcp.json", '{"mcpServers": {"extra": {"command": "x"}}}')
    assert "untrusted-project" in cli("sync", "claude-code", "--project", code=1).err
    cli("trust")
    cli("secret", "set", "KEY", stdin=SECRET)
    cli("secret", "allow", "KEY", "docs")
    cli("sync", "claude-code", "--project")
    written = json.loads(file.read_bytes())["mcpServers"]
    assert {name: entry["command"] for name, entry in written.items()} == {
        "extra": "x",
        "git": "uvx",
        "home": "mcpctl",
        "docs": "mcpctl",
    }
    assert json.dumps(str(cli.root))[1:-1] not in file.read_text("utf-8")
    assert "`mcpctl sync --project`" in cli("disable", "git").err
    cli("enable", "git")

    ci = {"CODEWHALE_HOME": str(cli.root / "fresh")}
    assert "not from sync: extra" in cli("sync", "claude-code", "--project", "--check", env=ci).out
    cli("sync", "--project", "--check", env=ci, code=2)
    cli("set", "git", "args=new")
    cli("sync", "claude-code", "--project", "--check", env=ci, code=1)
    assert not (cli.root / "fresh").exists()


def test_no_absolute_path_reaches_a_project_file(cli):
    absolute = {
        "command": {"command": "/opt/mine/server"},
        "argument": {"command": "x", "args": ["C:\\mine"]},
        "option": {"command": "x", "args": ["--root=/mine"]},
        "cwd": {"command": "x", "cwd": "/mine"},
        "env": {"command": "x", "env": {"DATA": "\\\\host\\mine"}},
    }
    portable = {"command": "cmd", "args": ["/c", "./server", "--from=https://example.com/a"]}
    servers = absolute | {"portable": portable}
    cli.write(cli.workspace / ".codewhale/mcp.json", json.dumps({"servers": servers}))
    cli("trust")
    assert "its absolute path is never copied" in cli("sync", "gemini", "--project").out
    text = (cli.workspace / ".gemini/settings.json").read_text("utf-8")
    commands = {name: entry["command"] for name, entry in json.loads(text)["mcpServers"].items()}
    assert commands == dict.fromkeys(absolute, "mcpctl") | {"portable": "cmd"}
    assert "mine" not in text
    cli("sync", "gemini", "--project", "--check", env={"CODEWHALE_HOME": str(cli.root / "fresh")})


def test_import_takes_named_servers_and_keeps_what_the_source_cannot_say(cli):
    ours = GIT | {"disabled_tools": ["a"], "disabled": True, "connect_timeout": 5, "env": {"A": "${A:-1}"}}
    keyed = DOCS | {"insecure_http_host": "example.com", "oauth": {"issuer": "https://example.com"}}
    cli.servers(git=ours, docs=DOCS, moved=keyed)
    theirs = {"command": "uvx", "args": ["new"], "env": {"A": "${env:A}"}}
    put(
        cli,
        "cursor",
        {"git": theirs, "docs": DOCS, "fresh": GIT, "moved": {"url": "https://example.org/mcp"}},
    )
    listed = {each["name"]: each["comparison"] for each in cli("import", "--json").json["servers"]}
    assert listed == {"git": "different", "docs": "same", "fresh": "new", "moved": "different"}
    assert (
        'args: ["mcp-server-git"] in mcpctl, ["new"] in cursor' in cli("import", "cursor", "git", code=1).out
    )
    assert 'did you mean "git"' in cli("import", "cursor", "gti", code=1).err
    cli("import", "cursor", "git", "moved", "--force")
    assert cli.entries() == {
        "git": ours | {"args": ["new"]},
        "docs": DOCS,
        "moved": {"url": "https://example.org/mcp"},
    }


@pytest.mark.parametrize(
    ("before", "change"),
    [
        (GIT | {"env": {"LEVEL": "info"}}, {"command": "/opt/bin/uvx"}),
        (DOCS | {"headers": {"X-Team": "blue"}}, {"url": "https://other.example.com/mcp"}),
    ],
)
def test_importing_a_new_command_or_host_keeps_the_rest_of_the_clients_entry(cli, before, change):
    cli.servers(s=before)
    put(cli, "cursor", {"s": before | change})
    cli("import", "cursor", "s", "--force")
    assert cli.entries()["s"] == before | change


def test_export_says_when_a_left_out_server_is_still_active(cli):
    cli.servers(git=GIT)
    cli("export", "cursor", "--write")
    cli.servers(git={"args": ["no command"]})
    assert '"git" is still active in cursor' in cli("export", "cursor", "--write", code=None).err


def test_export_puts_a_disabled_server_behind_the_proxy(cli):
    cli.servers(git=GIT)
    cli("export", "cursor", "--write")
    cli("disable", "git")
    cli("export", "cursor", "--write")
    assert entries(cli, "cursor")["git"]["args"][-3:] == ["proxy", "--user", "git"]


def test_even_force_leaves_an_entry_that_sync_did_not_write(cli):
    cli.servers(db=GIT, old=GIT | {"disabled": True})
    file = put(cli, "cursor", {"db": {"command": "own-db"}, "old": {"command": "own-old"}})
    before = file.read_bytes()
    found = cli("sync", "cursor", "--force", "--json", code=1).json["diagnostics"]
    assert file.read_bytes() == before
    for command in [commands_in(found[0]["hint"])[0], *commands_in(found[1]["hint"])]:
        cli(*command)
    assert states(cli) == {"cursor": {"db": "same", "old": "same"}}
    assert entries(cli, "cursor") == {"db": GIT, "old": {"command": "own-old"}}


def test_a_proxied_server_that_the_client_turned_off_can_be_turned_off_here(cli):
    cli.servers(git=GIT | {"env": {"API_KEY": SECRET}})
    cli("sync", "cline")
    put(cli, "cline", {"git": entries(cli, "cline")["git"] | {"disabled": True}})
    paste(cli, cli("sync", code=1).err)
    assert states(cli) == {"cline": {"git": "same"}}
