"""A login of 0.2.0 or earlier goes to one file's server."""

import json

import pytest

from release.hosts import OTHER_ISSUER
from support.fakes import codes
from support.harness import posix_only


def project_with(user, folder, name, *, trusted=True):
    """A project with a copy of the user's entry."""
    entry = user.run(f"get {name} --json").json["definition"]
    root = user.cli.root / folder
    user.cli.write(root / ".codewhale" / "mcp.json", json.dumps({"servers": {name: entry}}))
    if trusted:
        user.run("trust --yes", cwd=root)
    return root


def has_token(user, words="plain", **options):
    return user.run(f"token {words}", code=None, **options).out == "first-access-plain\n"


@pytest.mark.parametrize("line", ["token plain", "logout plain", "remove plain"])
def test_a_project_neither_gets_nor_ends_the_users_login(user, line):
    result = user.run(line, cwd=project_with(user, "a", "plain"), code=int(line.startswith("token")))
    assert "first-access" not in result.out
    assert has_token(user)


def test_the_first_project_to_use_a_login_keeps_it(user):
    first, second = (project_with(user, folder, "plain") for folder in "ab")
    stranger = project_with(user, "c", "plain", trusted=False)
    user.cli.servers()
    user.run("validate .codewhale/mcp.json", cwd=stranger, code=None)
    user.run("logout plain --project", cwd=stranger, code=None)
    user.run("list", cwd=second)
    assert user.hosts.accepted == {}
    assert [has_token(user, cwd=each) for each in (first, second, first)] == [True, False, True]


@posix_only
def test_a_login_works_in_place_on_a_read_only_home(user):
    logins = user.cli.home / "mcpctl" / "logins"
    logins.chmod(0o500)
    try:
        assert has_token(user)
    finally:
        logins.chmod(0o700)


def test_a_pin_protects_a_project_after_the_users_server_is_removed(user):
    user.hosts.issuers = {"pinned-2": OTHER_ISSUER}
    root = project_with(user, "a", "pinned-2")
    user.run("remove pinned-2")
    assert codes(user.run("connect pinned-2 --json", cwd=root, code=1)) == {"pinned-2": "oauth-failed"}
    assert user.hosts.sent("/token") == []
