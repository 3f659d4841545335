"""From several clients' files to one list in one command, and back."""

import json
import os
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from support.fakes import fake
from support.harness import posix_only
from support.terminal import Terminal
from support.wire import Wire

FILES = {
    "cursor": ".cursor/mcp.json",
    "gemini": ".gemini/settings.json",
    "claude-code": ".claude.json",
    "windsurf": ".codeium/windsurf/mcp_config.json",
}
WORK, HOME = "Zx81kQp0vLm3Tt7YbN42work", "Qr55mVa9sKd1Hh6UcE70home"
URL = "https://mcp.example.com/mcp"


def npx(*args, **more):
    return {"command": "npx", "args": list(args), **more}


def github(key):
    return npx("-y", "server-github", env={"GITHUB_TOKEN": key})


def put(cli, client, **servers):
    cli.write(cli.user_home / FILES[client], json.dumps({"mcpServers": servers}))


def content(cli, client):
    return json.loads((cli.user_home / FILES[client]).read_text("utf-8"))


def entries(cli, client):
    return content(cli, client)["mcpServers"]


def ours(cli):
    return json.loads(cli.config.read_text("utf-8"))["servers"]


def snapshot(cli):
    found = (path for root in (cli.user_home, cli.home) for path in root.rglob("*"))
    return {path: path.read_bytes() for path in found if path.is_file()}


def holders(cli, key):
    return {path.name for path, data in snapshot(cli).items() if key.encode() in data} - {"secrets.json"}


def set_up(cli, **options):
    done = cli("setup", "--yes", "--json", **options).json
    cli("sync", "--check", **options)
    return done


@pytest.fixture
def accounts(cli):
    put(cli, "cursor", github=github(WORK), notes=npx("-y", "notes"))
    put(cli, "gemini", github=github(HOME))
    put(cli, "claude-code", gh=npx("server-github", env={"GITHUB_TOKEN": WORK}))


@pytest.fixture
def codewhale(cli, tmp_path):
    cli.write(program := tmp_path / "bin" / ("codewhale.cmd" if os.name == "nt" else "codewhale"), "")
    program.chmod(0o755)
    cli.env["PATH"] = os.pathsep.join([str(program.parent), cli.env["PATH"]])
    cli.servers(old=github(HOME))
    put(cli, "cursor", docs=npx("docs", env={"DOCS_TOKEN": WORK}))


SPELLINGS = [
    (npx("-y", "pkg"), npx("pkg")),
    (npx("-y", "pkg"), npx("--yes", "pkg@latest")),
    (npx("-y", "pkg"), {"command": "cmd", "args": ["/c", "npx", "-y", "pkg"]}),
    ({"command": "git"}, {"command": shutil.which("git")}),
    ({"url": URL}, {"url": URL + "/"}),
    ({"url": URL}, npx("-y", "mcp-remote", URL)),
    ({"command": "node", "args": [".a/s.js"]}, {"command": "node", "args": ["./.a/s.js"]}),
    (npx("fs", "${workspaceFolder}/data"), npx("fs", "./data/")),
]


@pytest.mark.parametrize(("plain", "other"), SPELLINGS)
def test_the_same_server_is_merged_and_each_client_keeps_its_name(cli, plain, other):
    put(cli, "cursor", one=other)
    put(cli, "windsurf", two=plain)
    sources = [{"client": "cursor", "name": "one"}, {"client": "windsurf", "name": "two"}]
    assert set_up(cli)["servers"] == [{"name": "one", "from": sources}]
    assert ours(cli) == {"one": plain}
    assert (list(entries(cli, "cursor")), list(entries(cli, "windsurf"))) == (["one"], ["two"])


@pytest.mark.parametrize(("plain", "other"), SPELLINGS)
def test_import_merges_the_same_way(cli, plain, other):
    cli.servers(one=plain, unrelated=npx("unrelated"))
    put(cli, "cursor", two=other)
    put(cli, "windsurf", one=other)
    cli("import", "cursor")
    cli("import", "windsurf")
    assert ours(cli) == {"one": plain, "unrelated": npx("unrelated")}


def test_import_of_a_name_creates_it(cli):
    cli.servers(one=npx("pkg"))
    put(cli, "cursor", two=npx("pkg"))
    cli("import", "cursor", "two")
    assert list(ours(cli)) == ["one", "two"]


@pytest.mark.parametrize(
    ("one", "other", "names"),
    [
        (npx("fs", "/srv/notes"), npx("fs", "/srv/code"), ["s-notes", "s-code"]),
        (npx("pkg@1.2.3"), npx("pkg@2.0.0"), ["s-1-2-3", "s-2-0-0"]),
        (npx("pg", "postgres://db/shop"), npx("pg", "postgres://db/blog"), ["s-shop", "s-blog"]),
        (github(WORK), github(HOME), ["s-cursor", "s-gemini"]),
    ],
)
def test_what_differs_stays_apart_under_names_that_say_how(cli, one, other, names):
    put(cli, "cursor", s=one)
    put(cli, "gemini", s=other)
    set_up(cli)
    assert list(ours(cli)) == names
    assert list(entries(cli, "cursor")) == list(entries(cli, "gemini")) == ["s"]


def test_two_logins_to_one_address_stay_apart(cli):
    put(cli, "cursor", work={"url": URL}, home={"url": URL})
    set_up(cli)
    assert list(ours(cli)) == ["work", "home"]


def test_each_client_keeps_its_account_and_gets_the_other_servers(cli, accounts):
    set_up(cli)
    proxied = {
        client: {name: entry["args"][-1] for name, entry in entries(cli, client).items()}
        for client in ("cursor", "gemini", "claude-code")
    }
    assert proxied == {
        "cursor": {"github": "github-cursor", "notes": "notes"},
        "gemini": {"github": "github-gemini", "notes": "notes"},
        "claude-code": {"gh": "github-cursor", "notes": "notes"},
    }


def test_no_file_and_no_backup_holds_a_key(cli, accounts):
    assert len(set_up(cli)["secrets"]) == 2
    assert holders(cli, WORK) == holders(cli, HOME) == set()


def test_a_second_run_changes_nothing(cli, accounts):
    set_up(cli)
    before = snapshot(cli)
    assert "nothing was changed" in cli("setup").out
    assert snapshot(cli) == before


def test_one_undo_takes_it_all_back(cli, accounts):
    before = snapshot(cli)
    set_up(cli)
    cli("undo", "--yes")
    assert before.items() <= snapshot(cli).items()
    assert not cli.config.exists()


@pytest.mark.parametrize(("flags", "code"), [(["--dry-run"], 0), (["--dry-run", "--json"], 0), ([], 2)])
def test_nothing_is_written_or_shown_without_a_yes(cli, accounts, flags, code):
    before = snapshot(cli)
    result = cli("setup", *flags, code=code)
    assert "notes" in result.out
    assert WORK not in result.out + result.err
    assert snapshot(cli) == before


def test_a_later_client_with_a_stored_key_joins_that_server(cli, accounts):
    set_up(cli)
    names = list(ours(cli))
    put(cli, "windsurf", hub=github(HOME))
    set_up(cli)
    assert list(ours(cli)) == names
    assert set(entries(cli, "windsurf")) == {"hub", "notes"}
    assert holders(cli, HOME) == set()


def test_an_added_server_has_the_filters_of_all_its_sources(cli):
    put(cli, "gemini", s=npx("pkg", excludeTools=["a"]))
    put(cli, "windsurf", s=npx("pkg", disabledTools=["b"]))
    cli.write(codex := cli.user_home / ".codex/config.toml", "")
    set_up(cli)
    assert set(tomllib.loads(codex.read_text("utf-8"))["mcp_servers"]["s"]["disabled_tools"]) == {"a", "b"}


def test_a_client_keeps_its_switch_and_what_is_off_everywhere_stays_off(cli):
    put(cli, "cursor", s=npx("pkg"))
    put(cli, "windsurf", s=npx("pkg", disabled=True), old=npx("old", disabled=True))
    set_up(cli)
    assert list(entries(cli, "cursor")) == ["s"]
    assert all(entry["disabled"] for entry in entries(cli, "windsurf").values())
    assert ours(cli)["old"]["disabled"]


def test_a_server_that_one_client_has_twice_is_left_there_once(cli):
    put(cli, "cursor", github=github(WORK), gh=github(WORK))
    set_up(cli)
    assert list(ours(cli)) == list(entries(cli, "cursor")) == ["github"]
    assert holders(cli, WORK) == set()


def test_a_projects_own_entry_stays_in_that_project(cli, tmp_path):
    folders = {str(tmp_path / "shop"): WORK, str(tmp_path / "blog"): HOME}
    blocks = {folder: {"mcpServers": {"github": github(key)}} for folder, key in folders.items()}
    cli.write(cli.user_home / ".claude.json", json.dumps({"projects": blocks}))
    put(cli, "cursor")
    set_up(cli)
    assert {name: entry["cwd"] for name, entry in ours(cli).items()} == dict(
        zip(["github-shop", "github-blog"], folders, strict=True)
    )
    after = content(cli, "claude-code")
    assert [block["mcpServers"]["github"]["args"][-1] for block in after["projects"].values()] == [*ours(cli)]
    assert not after.get("mcpServers")
    assert entries(cli, "cursor") == {}
    assert holders(cli, WORK) == set()
    assert "nothing was changed" in cli("setup").out


def test_a_client_that_cannot_be_read_is_named_and_left_alone(cli, accounts):
    cli.write(broken := cli.user_home / FILES["windsurf"], '{"mcpServers": {')
    assert "windsurf is left alone" in cli("setup", "--yes", code=1).err
    assert broken.read_text("utf-8") == '{"mcpServers": {'
    assert "windsurf" not in cli("sync", "--check").out


def test_an_entry_that_cannot_be_imported_stays_with_its_name(cli):
    put(cli, "cursor", s=npx("pkg"))
    put(cli, "claude-code", s=(socket := {"type": "ws", "url": "wss://mcp.example.com"}))
    assert len(set_up(cli)["diagnostics"]) == 1
    assert entries(cli, "claude-code")["s"] == socket


def test_yes_leaves_the_keys_that_codewhale_reads(cli, codewhale):
    assert "The keys of old stay" in cli("setup", "--yes").out
    assert ours(cli)["old"] == github(HOME)
    assert holders(cli, WORK) == set()


@posix_only
def test_codewhales_keys_move_if_the_user_agrees(cli, codewhale):
    with Terminal(cli, "setup") as terminal:
        terminal.expect("[y/N/all]")
        terminal.type("all\n")
        terminal.expect("secret run")
    assert ours(cli)["old"]["env"] == {"GITHUB_TOKEN": "${GITHUB_TOKEN}"}


def test_it_ends_with_what_is_left_to_do(cli):
    put(cli, "cursor", docs={"url": URL}, s=npx("pkg", env={"KEY": "${env:NOT_SET_YET}"}))
    said = cli("setup", "--yes").out
    assert all(step in said for step in ("mcpctl login docs", "mcpctl secret set NOT_SET_YET"))


def test_a_client_with_an_account_in_one_project_is_not_given_the_other(cli, tmp_path):
    blocks = {str(tmp_path): {"mcpServers": {"gh": github(WORK)}}}
    cli.write(cli.user_home / ".claude.json", json.dumps({"projects": blocks}))
    put(cli, "cursor", github=github(HOME))
    set_up(cli)
    assert not content(cli, "claude-code").get("mcpServers")


def test_the_key_of_an_entry_that_is_off_moves_too(cli):
    put(cli, "cursor", s=github(WORK))
    put(cli, "windsurf", s=github(WORK) | {"disabled": True}, old=github(HOME) | {"disabled": True})
    set_up(cli)
    assert holders(cli, WORK) == holders(cli, HOME) == set()


def test_a_key_in_a_setting_that_only_the_client_knows_is_named(cli):
    put(cli, "cursor", s=npx("pkg", apiKey=WORK))
    assert 'cursor still has a key in "apiKey" of "s"' in cli("setup", "--yes").err


def test_what_import_brought_in_is_not_added_again(cli, accounts):
    cli("import", "cursor")
    cli("secret", "adopt")
    cli("import", "claude-code")
    set_up(cli)
    assert list(ours(cli)) == ["github", "notes", "github-gemini"]


@posix_only
@pytest.mark.parametrize("number", [12, 40])
def test_the_plan_fits_one_screen(cli, number):
    for at, client in enumerate(FILES):
        put(cli, client, **{f"{client}-server-{n}": github(f"{WORK}{n}") for n in range(at, number, 4)})
    cli.write(cli.user_home / ".codex/config.toml", "")
    with Terminal(cli, "setup", env={"COLUMNS": "80"}) as terminal:
        terminal.expect("[y/N]")
        lines = terminal.text.splitlines()
    assert len(lines) < 24
    assert max(map(len, lines)) <= 80
    assert sum(line.split()[0].count("-server-") for line in lines) == min(number, 16)


def test_a_first_sync_points_to_setup(cli, accounts):
    assert "`mcpctl setup`" in cli("sync").err


def test_without_codewhale_its_warnings_print_only_where_they_decide(cli):
    nowhere = {"PATH": str(cli.root)}
    added = cli("add", "s", "--", sys.executable, "${workspaceFolder}", env=nowhere)
    assert "Codewhale" not in added.text + cli("validate", env=nowhere).text
    assert "Codewhale" in cli("validate", "--strict", env=nowhere, code=1).text
    assert cli("validate", "--json", env=nowhere).json["diagnostics"][0]["code"] == "codewhale-compat"


def test_with_codewhale_its_warnings_print(cli, codewhale):
    cli.servers(s=npx("${workspaceFolder}"))
    assert "Codewhale does not expand" in cli("validate").out


def test_two_entries_of_one_name_are_shown_under_their_files(cli):
    put(cli, "claude-code", s=fake())
    cli.write(cli.workspace / ".mcp.json", json.dumps({"mcpServers": {"s": fake()}}))
    cli.write(cli.workspace / ".codewhale/mcp.json", "{}")
    cli("trust")
    lines = cli("validate", "--client", "claude-code", "--all").out.splitlines()
    above = [os.path.basename(lines[at - 1]) for at, line in enumerate(lines) if "✓ s " in line]
    assert sorted(above) == [".claude.json", ".mcp.json"]


def test_a_missing_secret_is_asked_for_once(cli):
    put(cli, "cursor", s=npx("pkg", env={"API_TOKEN": "${env:API_TOKEN}"}))
    for line in (("setup", "cursor", "claude-desktop", "--yes"), ("sync",)):
        assert cli(*line).text.count("secret set API_TOKEN") == 1


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".cursor/mcp.json", '{"mcpServers": {"s": {"command": "x"}},\n"more": 1 // GITHUB_TOKEN=KEY\n}'),
        (".codex/config.toml", '[mcp_servers.s]\n# GITHUB_TOKEN = "KEY"\ncommand = "x"\n'),
    ],
)
def test_a_key_that_stays_in_a_comment_is_named(cli, file, text):
    cli.write(cli.user_home / file, text.replace("KEY", WORK))
    said = cli("setup", "--yes").text
    assert f"{file}:2:" in said
    assert "a secret is written out in a comment" in said
    assert WORK not in said


def test_a_server_that_a_client_has_with_and_without_a_sandbox_stays_twice(cli):
    put(cli, "cursor", s=npx("pkg"), safe=npx("pkg", sandboxEnabled=True))
    set_up(cli)
    assert entries(cli, "cursor") == {"s": npx("pkg"), "safe": npx("pkg", sandboxEnabled=True)}


@pytest.mark.parametrize(
    ("client", "login"),
    [("claude-code", {"headersHelper": "sso-token"}), ("gemini", {"authProviderType": "google_credentials"})],
)
def test_an_entry_that_only_its_client_can_log_in_to_stays_there(cli, client, login):
    entry = {"type": "http", "url": URL, "headers": {"X-Api-Key": WORK}, **login}
    put(cli, client, api=entry, notes=npx("notes"))
    (warning,) = set_up(cli)["diagnostics"]
    assert "only that client can log in" in warning["message"]
    assert entries(cli, client)["api"] == entry
    assert list(ours(cli)) == ["notes"]


def test_a_clients_second_file_with_servers_is_named(cli):
    put(cli, "windsurf", notes=npx("notes"))
    second = cli.write(
        cli.user_home / ".codeium/mcp_config.json", json.dumps({"mcpServers": {"b": npx("b")}})
    )
    (warning,) = set_up(cli)["diagnostics"]
    assert (warning["file"], "mcpctl import" in warning["hint"]) == (str(second), True)


@posix_only
def test_a_file_that_two_clients_share_is_written_for_one(cli):
    put(cli, "windsurf", docs={"serverUrl": URL})
    (link := cli.user_home / FILES["cursor"]).parent.mkdir()
    link.symlink_to(cli.user_home / FILES["windsurf"])
    assert [each["client"] for each in set_up(cli)["clients"]] == ["windsurf"]
    assert "shares its file with windsurf" in cli("sync", "cursor", code=1).err


def test_the_lock_covers_a_tool_that_only_one_client_has(cli):
    entry = fake({"env": {"API_KEY": WORK}})
    put(cli, "cursor", s=entry)
    put(cli, "gemini", s=entry | {"excludeTools": ["echo"]})
    set_up(cli)
    cli("lock")
    cli("validate", "--locked")
    words = entries(cli, "cursor")["s"]["args"]
    with Wire(cli.start(*words[words.index("proxy") :])) as client:
        assert client.names() == ["echo"]


def test_vs_code_goes_on_asking_for_a_key_until_it_is_stored(cli):
    entry = {"type": "http", "url": URL, "headers": {"Authorization": "Bearer ${input:tok}"}}
    cli("init")
    file = Path(cli("sync", "vscode", "--json").json["clients"][0]["file"])
    cli.write(file, json.dumps({"servers": {"docs": entry}}))
    set_up(cli)
    assert json.loads(file.read_bytes())["servers"] == {"docs": entry}
    assert "behind" not in cli("set", "docs", "description=x").err
    cli("secret", "set", "TOK", stdin=WORK)
    cli("sync")
    assert "proxy" in json.loads(file.read_bytes())["servers"]["docs"]["args"]


@posix_only
def test_a_conflict_is_settled_on_the_spot(cli):
    put(cli, "cursor", github=github(WORK))
    set_up(cli)
    put(cli, "cursor", github=github(HOME))
    with Terminal(cli, "setup") as terminal:
        terminal.expect("Keep which?")
        terminal.type("b\n")
        assert terminal.finish() == 0
    assert len(ours(cli)) == 2
    cli("sync", "--check")
