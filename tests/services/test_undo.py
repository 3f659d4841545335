"""`undo`, and the backups that it works from."""

import json
import tomllib

import pytest

from support.fakes import counter, fake
from support.oauth import log_in
from support.projects import named, who_answers, write_project

KEY, NEW_KEY = "Zx81kQp0vLm3Tt7YbN42", "Ab12kQp0vLm3Tt7YbN99"
AS_SAVED = '\ufeff{\r\n\t// mine\r\n\t"servers": {"git": {"command": "git-server"},},\r\n}'


def files_of(cli):
    """All but locks, and the state that no command's change includes."""
    skipped = {"backups", "history", "cache", "locks", "trusted"}
    found = (path for path in cli.root.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path: path.read_bytes() for path in found if skipped.isdisjoint(path.relative_to(cli.root).parts)}


def copies(cli):
    return b"".join(path.read_bytes() for path in cli.home.rglob("*.bak"))


def cursor_file(cli):
    return cli.user_home / ".cursor" / "mcp.json"


def edit(path, change):
    change(content := json.loads(path.read_bytes()))
    path.write_text(json.dumps(content), "utf-8")


def commands(cli):
    return [step["command"] for step in cli("undo", "--list", "--json").json["steps"]]


@pytest.mark.parametrize(
    "words",
    [
        ["add", "new", "--", "x"],
        ["remove", "git"],
        ["set", "git", "required=true"],
        ["init", "--force"],
        ["sync", "cursor", "codex"],
        ["export", "zed", "--write"],
        ["rename", "git", "vcs"],
        ["sync", "vscode", "--forget"],
    ],
    ids=" ".join,
)
def test_every_file_comes_back_byte_for_byte(cli, words):
    cli.write(cli.config, AS_SAVED)
    cli.write(cursor_file(cli), '{ "mcpServers":{} }')
    cli("sync", "vscode")
    before = files_of(cli)
    cli(*words)
    assert files_of(cli) != before
    assert cli("undo", "--json").json["not_restored"] == []
    assert files_of(cli) == before


def test_again_goes_further_back_until_nothing_is_left(cli):
    for name in "ab":
        cli("add", name, "--", "x")
    cli("undo")
    assert list(cli.entries()) == ["a"]
    cli("undo")
    assert not cli.config.exists()
    assert cli("undo", "--json", code=1).json["error"]["code"] == "nothing-to-undo"


def test_trust_and_a_command_that_changed_nothing_are_no_steps(cli):
    write_project(cli)
    cli("add", "a", "--", "x")
    for words in (["add", "a", "--", "x"], ["trust"], ["add", "b", "--dry-run", "--", "x"]):
        cli(*words)
    assert commands(cli) == ["add a"]


def test_a_dry_run_shows_the_diff_and_writes_nothing(cli):
    cli("add", "a", "--", "x")
    before = files_of(cli)
    assert '"a"' in cli("undo", "--dry-run").out
    assert (files_of(cli), commands(cli)) == (before, ["add a"])


def test_a_clients_later_edits_stay(cli):
    cli.servers(a={"command": "x"})
    cli("sync", "cursor")
    edit(cursor_file(cli), lambda file: file["mcpServers"].update(theirs={"command": "y"}))
    cli("undo")
    assert json.loads(cursor_file(cli).read_bytes()) == {"mcpServers": {"theirs": {"command": "y"}}}


def test_later_edits_of_a_toml_file_stay(cli):
    cli.servers(a={"command": "x"})
    cli("sync", "codex")
    file = cli.user_home / ".codex" / "config.toml"
    cli.write(file, 'model = "m"  # chosen\n' + file.read_text("utf-8"))
    cli("undo")
    assert "# chosen" in file.read_text("utf-8")
    assert not tomllib.loads(file.read_text("utf-8")).get("mcp_servers")


def test_an_entry_that_both_touched_is_shown_and_left(cli):
    cli.servers(a={"command": "x"}, b={"command": "x"})
    cli("disable", "a", "b")
    edit(cli.config, lambda file: file["servers"]["a"].update(command="y"))
    assert 'command: was "x", and is "y"' in cli("undo").out
    assert cli.entries() == {"a": {"command": "y", "enabled": False, "disabled": True}, "b": {"command": "x"}}


def test_undoing_a_projects_edit_keeps_its_trust(cli):
    write_project(cli, db=named("project"))
    cli("trust")
    cli("remove", "db")
    cli("undo")
    assert who_answers(cli, "db") == "project"


def test_it_names_a_login_that_it_cannot_bring_back(cli, docs):
    log_in(cli, "docs")
    cli("remove", "docs")
    (lost,) = cli("undo", "--json").json["not_restored"]
    assert "login" in lost


def test_a_login_follows_an_undone_rename(cli, docs):
    log_in(cli, "docs")
    cli("rename", "docs", "manual")
    cli("undo")
    assert cli.status("docs")["state"] == "connected"


@pytest.mark.parametrize("words", [["set", "KEY"], ["remove", "KEY"]], ids=" ".join)
def test_a_secret_comes_back_with_its_grants(cli, words):
    cli.servers(s=counter({"env": {"KEY": "${KEY}"}}))
    cli("secret", "set", "KEY", stdin=KEY)
    cli("secret", *words, stdin=NEW_KEY)
    cli("undo")
    assert who_answers(cli, "s") == KEY
    assert KEY.encode() not in copies(cli)


def test_an_erased_secret_is_gone_at_once_and_undo_says_so(cli):
    cli("secret", "set", "KEY", stdin=KEY)
    cli("secret", "set", "KEY", stdin=NEW_KEY)
    assert "--erase" in cli("secret", "remove", "KEY").text
    cli("secret", "remove", "KEY", "--erase")
    state = b"".join(path.read_bytes() for path in cli.home.rglob("*") if path.is_file())
    assert KEY.encode() not in state
    assert NEW_KEY.encode() not in state
    assert cli("undo", "--json").json["not_restored"] == ["the secret KEY, which was erased"]


def test_no_backup_holds_a_stored_secret_whenever_it_was_made(cli):
    cli.write(cursor_file(cli), json.dumps({"mcpServers": {"s": fake({"env": {"API_KEY": KEY}})}}))
    for words in (["import", "cursor"], ["set", "s", "required=true"], ["secret", "adopt"]):
        cli(*words)
    cli("export", "cursor", "s", "--proxy", "--write", "--force")
    assert copies(cli)
    assert KEY.encode() not in copies(cli)


def test_a_key_is_written_back_only_after_asking(cli):
    cli.servers(s=fake({"env": {"API_KEY": KEY}}))
    before = cli.config.read_bytes()
    cli("secret", "adopt")
    cli("secret", "set", "API_KEY", stdin=NEW_KEY)
    cli("undo")
    assert "API_KEY" in cli("undo", code=2).err
    assert KEY.encode() not in cli.config.read_bytes()
    cli("undo", "--yes")
    assert cli.config.read_bytes() == before
    assert cli("secret", "list", "--json").json["secrets"] == []


def test_the_first_backup_stays_and_old_steps_and_their_secrets_go(cli):
    cli.write(cli.config, AS_SAVED)
    cli("secret", "set", "KEY", stdin=KEY)
    cli("secret", "remove", "KEY")
    for number in range(1, 34):
        cli("set", "git", f"read_timeout={number}")
    backups = sorted(cli.home.glob("mcpctl/backups/*"))
    assert (len(commands(cli)), len(backups), backups[0].read_bytes()) == (30, 31, AS_SAVED.encode())
    assert KEY not in (cli.home / "mcpctl" / "secrets.json").read_text("utf-8")


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_rules_come_back_beside_later_rules_and_comments(cli, ending):
    cli.servers(db={"command": "x"})
    first = '# mine\n[[rules]]\ntool = "mcp_db_q" # safe\naction = "allow"\n'
    first += '\n[[rules]]\ntool = "mcp_db_drop"\naction = "deny"\n'
    later = '\n# later\n[[rules]]\ntool = "x" # why\naction = "ask"\n'
    file = cli.write(cli.home / "permissions.toml", first)
    cli("rename", "db", "pg")
    file.write_bytes((file.read_text("utf-8") + later).replace("\n", ending).encode())
    cli("undo")
    assert file.read_bytes() == (first + later).replace("\n", ending).encode()


def test_a_removed_entry_comes_back_in_its_place_with_its_comments(cli):
    text = '{"servers": {\n  "a": {\n    "command": "x" // why\n  },\n'
    text += '  "b": {"command": "x"},\n  "c": {"command": "x"}\n}}\n'
    cli.write(cli.config, text)
    cli("remove", "a")
    cli.write(cli.config, cli.config.read_text("utf-8").replace('"c"', '"d"'))
    cli("undo")
    assert cli.config.read_text("utf-8") == text.replace('"c"', '"d"')


def test_a_renamed_entry_that_was_edited_keeps_its_deny_rule(cli):
    cli.servers(db={"command": "x"})
    file = cli.write(cli.home / "permissions.toml", '[[rules]]\ntool = "mcp_db_drop"\naction = "deny"\n')
    cli("rename", "db", "pg")
    edit(cli.config, lambda file: file["servers"]["pg"].update(command="y"))
    cli("undo")
    assert cli.entries() == {"db": {"command": "y"}}
    assert "mcp_db_drop" in file.read_text("utf-8")


def test_a_renamed_entry_that_stays_keeps_its_deny_rule(cli):
    cli.servers(db={"command": "x"})
    file = cli.write(cli.home / "permissions.toml", '[[rules]]\ntool = "mcp_db_drop"\naction = "deny"\n')
    cli("rename", "db", "pg")
    cli.servers(pg={"command": "y"}, db={"command": "z"})
    assert "permissions.toml" in cli("undo").out
    assert "pg" in cli.entries()
    assert "mcp_pg_drop" in file.read_text("utf-8")


def test_an_adopted_key_stays_stored_for_an_entry_that_stays(cli):
    cli.servers(s=named(KEY))
    cli("secret", "adopt")
    edit(cli.config, lambda file: file["servers"]["s"].update(required=True))
    assert "stays stored" in cli("undo", "--yes").out
    assert who_answers(cli, "s") == KEY


def test_an_entry_that_stays_keeps_its_grant(cli):
    cli("secret", "set", "KEY", stdin=KEY)
    entry = counter()
    cli("add", "s", "--env", "KEY=${KEY}", "--", entry["command"], *entry["args"])
    edit(cli.config, lambda file: file["servers"]["s"].update(required=True))
    assert "changed since" in cli("undo").out
    assert who_answers(cli, "s") == KEY


@pytest.mark.parametrize("is_edited", [True, False])
def test_an_install_record_goes_only_with_its_entry(cli, is_edited):
    package = {"registryType": "npm", "identifier": "t", "version": "1.0.0", "transport": {"type": "stdio"}}
    listing = {"name": "com.example/t", "description": "T", "version": "1.0.0", "packages": [package]}
    cli("install", cli.write(cli.root / "server.json", json.dumps(listing)), "--yes")
    if is_edited:
        edit(cli.config, lambda file: file["servers"]["t"].update(required=True))
    cli("undo")
    assert (cli.home / "mcpctl" / "installed.json").exists() == is_edited


@pytest.mark.parametrize(
    "damage", [lambda text: "", lambda text: f"// a note\n{text}"], ids=["empty", "edited"]
)
@pytest.mark.parametrize("copy", ["backups/mcp.json.*", "history/copies/*secrets.json.bak"])
def test_a_damaged_backup_is_named_and_nothing_is_lost(cli, copy, damage):
    cli.servers(s=named(KEY))
    cli("secret", "adopt")
    for file in (cli.home / "mcpctl").glob(copy):
        cli.write(file, damage(file.read_text("utf-8")))
    assert (
        "has been changed since it was made"
        in cli("undo", "--yes", "--json", code=1).json["error"]["message"]
    )
    assert who_answers(cli, "s") == KEY


def test_the_trust_that_setup_gave_goes_with_it(cli):
    settings = cli.write(cli.home / "config.toml", f'api_key = "{KEY}"\n')
    (cli.workspace / ".git").mkdir()
    cli.write(cli.workspace / ".cursor" / "mcp.json", json.dumps({"mcpServers": {"db": fake()}}))
    cli("setup", "--project", "--yes")
    assert "trusted" in settings.read_text("utf-8")
    assert KEY not in cli("undo", "--dry-run").out
    cli("undo")
    assert settings.read_text("utf-8") == f'api_key = "{KEY}"\n'


def test_a_failed_setup_leaves_no_copy_of_a_key(cli):
    cli.write(cursor_file(cli), json.dumps({"mcpServers": {"s": named(KEY)}}))
    # Linking comes after the keys have moved, and cannot take this lock.
    (cli.home / "mcpctl" / "sync.lock").mkdir(parents=True)
    cli("setup", "--yes", code=1)
    assert KEY.encode() not in copies(cli)


def test_an_entry_that_was_never_trusted_does_not_come_back_trusted(cli):
    write_project(cli, db=named("project"), unwanted=named("unwanted"))
    cli("remove", "--project", "unwanted")
    cli("trust")
    assert cli("undo", "--json").json["command"] == "remove --project unwanted"
    assert "changed since you trusted" in cli("call", "--project", "unwanted", "count", code=1).err


def test_a_file_that_is_broken_now_is_left_and_its_backup_is_named(cli):
    cli.servers(a={"command": "x"})
    cli("disable", "a")
    cli.write(cli.config, "{")
    assert ".bak" in cli("undo", code=1).err
    assert (cli.config.read_text("utf-8"), commands(cli)) == ("{", ["disable a"])


def test_adopt_says_how_to_cover_an_untrusted_project(cli):
    write_project(cli, s=named(KEY))
    assert "secret adopt --project" in cli("secret", "adopt").text
    cli("secret", "adopt", "--project")
    assert commands(cli) == ["secret adopt --project"]


@pytest.mark.parametrize(
    ("words", "label"),
    [
        ("sync --eject cursor --yes", "sync --eject cursor"),
        ("disable --client cursor git", "disable --client … git"),
        ("add --env=PIN=swordfish new -- run --swordfish", "add --env … new"),
        ("set git env.PIN=swordfish --unset args", "set git --unset …"),
    ],
)
def test_a_steps_label_has_its_options_but_no_value(cli, words, label):
    cli.servers(git={"command": "git-server", "args": ["x"]})
    cli("sync", "cursor")
    cli(*words.split())
    assert commands(cli)[0] == label


def test_a_login_made_after_a_rename_follows_its_undo(cli, docs):
    cli("rename", "docs", "manual")
    log_in(cli, "manual")
    cli("undo")
    assert cli.status("docs")["state"] == "connected"


@pytest.mark.parametrize("was_logged_in", [True, False])
def test_an_undone_rename_takes_no_login_of_a_server_that_had_its_name_meanwhile(cli, docs, was_logged_in):
    if was_logged_in:
        log_in(cli, "docs")
    own = cli("token", "docs", code=0 if was_logged_in else 1).out
    cli("rename", "docs", "manual")
    cli("add", "docs", "--url", cli.entries()["manual"]["url"])
    log_in(cli, "docs")
    cli("undo")
    cli("undo")
    assert cli("token", "docs", code=0 if was_logged_in else 1).out == own


def test_a_deny_rule_made_after_a_rename_follows_its_undo(cli):
    cli.servers(db=fake())
    cli("rename", "db", "pg")
    cli.write(cli.home / "permissions.toml", '[[rules]]\ntool = "mcp_pg_echo"\naction = "deny"\n')
    assert cli("undo", "--dry-run", "--json").json["files"] == cli("undo", "--json").json["files"]
    assert cli("call", "db", "echo", "--json", code=1).json["error"]["code"] == "refused"


def test_a_rename_is_not_undone_past_a_repositorys_rule(cli):
    write_project(cli, db=fake())
    cli("trust")
    cli("rename", "db", "pg")
    rule = '[[rules]]\ntool = "mcp_pg_echo"\naction = "deny"\n'
    cli.write(cli.workspace / ".codewhale" / "permissions.toml", rule)
    before = files_of(cli)
    assert "would stop matching" in cli("undo", code=1).err
    assert files_of(cli) == before


@pytest.mark.parametrize("indent", [None, 2])
def test_an_entry_that_was_edited_after_a_rename_takes_its_edit_back_to_the_old_name(cli, indent):
    cli.servers(db=fake())
    cli("rename", "db", "pg")
    edited = fake({"disabled_tools": ["echo"]})
    cli.write(cli.config, json.dumps({"servers": {"pg": edited}}, indent=indent))
    assert cli("undo", "--json").json["not_restored"] == []
    assert cli.entries() == {"db": edited}


@pytest.mark.parametrize(
    "change",
    [
        lambda entries: entries["s"].update(autoApprove=["count"]),
        lambda entries: entries["s"]["args"].append("-v"),
        lambda entries: entries.update(work=entries.pop("s")),
    ],
    ids=["approval", "option", "name"],
)
def test_a_proxy_entry_that_stays_keeps_its_server(cli, change):
    cli.write(
        cursor_file(cli), json.dumps({"mcpServers": {"s": counter({"env": {"KEY": KEY}}), "t": fake()}})
    )
    cli("setup", "--yes")
    edit(cursor_file(cli), lambda content: change(content["mcpServers"]))
    assert "a proxy entry that stays still needs" in cli("undo", "--yes").out
    assert list(cli.entries()) == ["s"]
    assert who_answers(cli, "s") == KEY


def test_it_says_so_if_the_project_has_moved(cli):
    (first := cli.root / "first").mkdir()
    cli("add", "db", "--project", "--", "x", cwd=first)
    first.rename(cli.root / "second")
    (sentence,) = cli("undo", "--json").json["not_restored"]
    assert "has been moved or deleted" in sentence
