"""Whatever users stored with a release opens whole. Each test puts the files to their real use.

The scenarios of test_interface.py start from these files too. There `token` and `logout` use a stored login,
and `serve --whalecode` reaches each window of windows.toml with its own token and folders.
"""

import json
import subprocess
import sys

import psutil
import pytest

from release.hosts import OTHER_ISSUER, SERVERS
from release.user import RELEASES, files_in, numbers
from support.fakes import codes, events
from support.harness import DEADLINE
from support.wire import Wire


def since(version):
    """For a format that earlier releases did not have."""
    releases = [each for each in RELEASES if numbers(each.name) >= numbers(version)]
    return pytest.mark.parametrize("release", releases, ids=lambda folder: folder.name)


def environment_of_server(user):
    """That of the last server to start with the options in logged.json."""
    return [event["env"] for event in events(user.cli.workspace / "logged.log") if "env" in event][-1]


def sync_states(user, options="", code=0):
    clients = user.run(f"sync {options} --json", code=code).json["clients"]
    return {each["client"]: each["servers"] for each in clients}


def state_contents(user):
    """Wherever a later version keeps them."""
    return [path.read_bytes() for path in files_in(user.cli.home / "mcpctl")]


def test_the_config_is_read_in_full_and_an_edit_loses_none_of_it(user):
    before = user.cli.config.read_text(encoding="utf-8").splitlines()
    stored = json.loads("".join(line for line in before if not line.strip().startswith("//")))["servers"]
    user.run("add new -- server")
    after = iter(line.rstrip(",") for line in user.cli.config.read_text(encoding="utf-8").splitlines())
    assert [line for line in before if line.rstrip(",") not in after] == []
    for name in ("full-local", "full-remote"):
        assert user.run(f"get {name} --json").json["definition"] == stored[name]


def test_logins_are_sent_or_refreshed_and_a_pin_refuses_another_issuer(user):
    # These two entries are alike, but the release connected to only one of them.
    user.hosts.issuers = {"pinned-2": OTHER_ISSUER, "unpinned": OTHER_ISSUER}
    accepted = {
        "plain": {"first-access-plain"},
        "encrypted": {"first-access-encrypted"},
        "plain-expired": {"second-access-plain-expired"},
        "encrypted-expired": {"second-access-encrypted-expired"},
        "pinned": {"first-access-pinned"},
        "unpinned": {"first-access-unpinned"},
    }
    result = user.cli("connect", "pinned-2", *accepted, "--json", code=1)
    assert codes(result) == dict.fromkeys(accepted) | {"pinned-2": "oauth-failed"}
    assert user.hosts.accepted == accepted
    assert f"{SERVERS}/pinned-2" not in [form["resource"] for form in user.hosts.sent("/token")]
    spent = [form["refresh_token"] for form in user.hosts.sent("/token") if "refresh_token" in form]
    assert sorted(spent) == ["first-refresh-encrypted-expired", "first-refresh-plain-expired"]


def test_only_the_plain_logins_can_be_read_without_the_key(release):
    stores = b"".join(path.read_bytes() for path in release.rglob("oauth.sqlite3"))
    assert b"first-refresh-plain" in stores
    assert b"first-refresh-encrypted" not in stores


def test_the_lock_passes_the_same_tools_and_fails_each_changed_one(user):
    def errors(code):
        report = user.run("validate locked/mcp.json --locked --json", code=code).json
        return [found["code"] for found in report["diagnostics"] if found["severity"] == "error"]

    assert errors(code=0) == []
    path = user.cli.workspace / "local.json"
    options = json.loads(path.read_bytes())
    echo, count = options["tools"]
    echo["description"] = "Does something else."
    count["outputSchema"]["properties"]["total"]["type"] = "string"
    user.cli.write(path, json.dumps(options))
    assert errors(code=1) == ["tool-drift", "tool-drift"]


@since("0.2.0")
def test_the_lock_passes_the_same_settings_and_fails_changed_ones_offline(user):
    check = "validate locked/mcp.json --locked --offline --json"
    assert user.run(check).json["ok"]
    path = user.cli.workspace / "locked" / "mcp.json"
    user.cli.write(path, path.read_text(encoding="utf-8").replace("local.json", "logged.json"))
    found = user.run(check, code=1).json["diagnostics"]
    assert [each["code"] for each in found if each["severity"] == "error"] == ["server-drift"]


@since("0.2.0")
def test_a_projects_login_is_sent(user):
    user.run("connect team")
    assert user.hosts.accepted == {"team": {"first-access-team"}}
    assert user.hosts.sent("/token") == []


@since("0.2.0")
def test_the_copy_of_a_token_is_used_without_the_logins_store(user):
    for path in user.cli.home.rglob("oauth.sqlite3"):
        path.write_bytes(b"")
    user.run("connect plain encrypted")
    assert user.hosts.accepted == {"plain": {"first-access-plain"}, "encrypted": {"first-access-encrypted"}}


@since("0.2.0")
def test_a_login_asks_for_the_scope_of_the_challenge_to_an_earlier_call(user):
    assert user.run("login late --no-browser --json").json["scopes"] == ["calls"]


@since("0.2.0")
def test_encrypted_secrets_reach_the_users_and_the_projects_server(user):
    user.run("connect keyed team-keyed")
    assert user.hosts.accepted == {"keyed": {"first-access-keyed"}, "team-keyed": {"first-access-team-keyed"}}


@since("0.2.0")
def test_a_plain_secret_and_a_commands_output_reach_their_server_without_a_keyring(user):
    user.run("connect keyed-local", env={"MCPCTL_NO_KEYRING": "1"})
    env = environment_of_server(user)
    assert (env["A"], env["B"]) == ("plain-välue", "from-a-command")


@since("0.2.0")
def test_only_the_plain_secrets_can_be_read_without_the_key(release):
    (store,) = [path.read_bytes() for path in release.rglob("secrets.json")]
    assert b"plain-v" in store
    assert b"first-access" not in store


@since("0.2.0")
def test_a_secret_stays_closed_to_a_server_without_a_grant_or_with_another_address(user):
    config = user.cli.config.read_text(encoding="utf-8")
    user.cli.write(user.cli.config, config.replace(f"{SERVERS}/keyed", f"{OTHER_ISSUER}/keyed"))
    result = user.run("connect stranger keyed --json", code=1)
    assert codes(result) == {"stranger": "secret-not-allowed", "keyed": "secret-not-allowed"}
    assert user.hosts.seen == []


@since("0.2.0")
def test_a_removed_secret_is_not_passed_on_as_text(user):
    assert codes(user.run("connect awaiting --json", code=1)) == {"awaiting": "unset-variable"}


@since("0.2.0")
@pytest.mark.parametrize(
    ("options", "linked", "disabled"),
    [("", {"cursor"}, {"full-local", "full-remote"}), ("--project", {"claude-code", "codex"}, set())],
    ids=["user", "project"],
)
def test_sync_knows_its_clients_and_sees_no_conflict(user, options, linked, disabled):
    states = sync_states(user, options)
    assert states.keys() == linked
    # A later version may write an entry differently.
    others = {name for each in states.values() for name in each if each[name] not in ("same", "changed")}
    assert others == disabled


@since("0.2.0")
def test_sync_removes_all_that_it_wrote_for_the_user_and_nothing_else(user):
    user.cli.servers()
    # See the upgrade step "Force a large removal".
    assert sync_states(user, code=1) == {"cursor": {}}
    assert set(sync_states(user, "--force")["cursor"].values()) == {"removed"}
    cursor = json.loads((user.cli.user_home / ".cursor" / "mcp.json").read_bytes())
    assert list(cursor["mcpServers"]) == ["from cursor"]


@since("0.2.0")
def test_sync_removes_what_it_wrote_for_the_project(user):
    names = ("stranger", "team", "team-keyed")
    user.run(f"remove {' '.join(names)}")
    removed = dict.fromkeys(names, "removed")
    assert sync_states(user, "--project") == {"claude-code": removed, "codex": removed}


@since("0.2.0")
def test_sync_notices_an_entry_that_was_edited_in_the_client(user):
    path = user.cli.user_home / ".cursor" / "mcp.json"
    user.cli.write(path, path.read_text(encoding="utf-8").replace(f"{SERVERS}/late", f"{SERVERS}/edited"))
    states = sync_states(user, code=1)["cursor"]
    assert [name for name, state in states.items() if state == "conflict"] == ["late"]


@since("0.2.0")
@pytest.mark.parametrize(
    ("file", "name"), [("home/.cursor/mcp.json", "keyed"), ("work/.mcp.json", "team-keyed")]
)
def test_a_proxy_entry_in_a_client_still_reaches_its_server_with_the_secret(user, file, name):
    entry = json.loads((user.cli.root / file).read_bytes())["mcpServers"][name]
    with Wire(user.cli.start(*entry["args"])) as client:
        assert json.loads(client.text("echo", text="hi")) == {"text": "hi"}
    assert user.hosts.accepted == {name: {f"first-access-{name}"}}


@since("0.2.0")
def test_upgrade_asks_the_registry_that_a_server_came_from(user):
    before = user.cli.config.read_text(encoding="utf-8")
    (server,) = user.run("upgrade tracker --yes --json").json["servers"]
    assert (server["result"], server["current"], server["latest"]) == ("upgraded", "1.0.0", "1.1.0")
    assert server["new_inputs"] == ["REGION"]
    assert user.cli.config.read_text(encoding="utf-8") == before.replace("mcp@1.0.0", "mcp@1.1.0")


@since("0.2.0")
def test_a_kept_server_that_has_gone_is_reported_once(user):
    assert "[state-lost]" in user.run("connect kept").err
    assert "[state-lost]" not in user.run("connect kept").err


@since("0.2.0")
def test_stop_ends_the_process_that_a_kept_servers_record_names(user):
    (path,) = user.cli.home.glob("mcpctl/kept/*.json")
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as server:
        record = json.loads(path.read_bytes())
        record["processes"][1] = [server.pid, psutil.Process(server.pid).create_time()]
        user.cli.write(path, json.dumps(record))
        user.run("stop kept")
        server.wait(DEADLINE)
    assert not path.exists()


@since("0.2.0")
def test_backups_outlast_new_edits(user):
    backups = [path.read_bytes() for path in user.cli.home.rglob("*.bak")]
    user.run("disable local")
    user.run("sync")
    assert len(backups) == 2
    assert set(backups) <= set(state_contents(user))


@since("0.2.0")
def test_adopting_a_key_takes_it_out_of_an_old_backup_and_leaves_the_rest(user):
    key = b"written-out-key-5f3a9c1e7b"
    (backup,) = [content for content in state_contents(user) if key in content]
    user.run("secret adopt written-out")
    contents = state_contents(user)
    assert [content for content in contents if key in content] == []
    assert backup.replace(key, b"${API_KEY}") in contents
