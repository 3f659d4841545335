"""Whatever users stored with a release opens whole. Each test puts the files to their real use.

The scenarios of test_interface.py start from these files too. There `token` and `logout` use a stored login,
and `serve --whalecode` reaches each window of windows.toml with its own token and folders.
"""

import json

from release.hosts import OTHER_ISSUER, SERVERS
from support.fakes import codes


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


def test_the_cache_gives_the_tools_without_a_server(user):
    options = user.cli.workspace / "local.json"
    echo = json.loads(options.read_bytes())["tools"][0]
    options.unlink()
    tools = {
        tool["name"]: tool for tool in user.run("tools local plain pinned --cached --json").json["tools"]
    }
    assert tools.keys() == {"mcp_local_echo", "mcp_local_count", "mcp_plain_echo", "mcp_pinned_echo"}
    assert {key: tools["mcp_local_echo"][key] for key in echo} == echo | {"name": "mcp_local_echo"}
    assert user.hosts.seen == []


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
