"""What an edit keeps besides the text, and what it leaves behind."""

import json
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import pytest

from mcpctl.base import edits
from mcpctl.formats.jsonc_edit import Editor
from support.fakes import fake
from support.harness import Cli
from support.oauth import log_in

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's attributes and file names")

USER, COLLEAGUE, TEAM = 41000, 41001, 41234
# Linux's form of user::rw-, user:COLLEAGUE:r--, group::---, mask::r--, other::---.
ACL = struct.pack("<I" + "HHi" * 5, 2, 1, 6, -1, 2, 4, COLLEAGUE, 4, 0, -1, 16, 4, -1, 32, 0, -1)


@pytest.fixture
def users_cli():
    """A home that belongs to USER, outside pytest's private folder."""
    if os.geteuid() != 0 or not shutil.which("setpriv"):
        pytest.skip("needs root and setpriv, to act as other users")
    with tempfile.TemporaryDirectory() as scratch:
        os.chmod(scratch, 0o755)
        cli = Cli(Path(scratch).resolve())
        for folder in (cli.user_home, cli.workspace):
            os.chown(folder, USER, USER)
        yield cli


def as_user(cli, user, *args):
    """The user may read anything, since Python may be installed in root's home."""
    ids = [f"--reuid={user}", f"--regid={user}", f"--groups={TEAM}"]
    reading = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    command = ["setpriv", *ids, *reading, cli.program, *map(str, args)]
    return subprocess.run(command, env=cli.env, cwd=cli.workspace, capture_output=True, encoding="utf-8")


def access(path):
    found = path.stat()
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return found.st_uid, found.st_gid, found.st_mode, attributes


def test_an_acl_and_attributes_are_kept_and_none_is_gained(cli):
    cli.servers()
    plain = cli.write(cli.home / "config.toml", "# mine\n")
    try:
        os.setxattr(cli.config, "user.note", b"mine")
        os.setxattr(cli.config, "system.posix_acl_access", ACL)
        os.setxattr(cli.home, "system.posix_acl_default", ACL)
    except OSError:
        pytest.skip("needs a file system with ACLs")
    before = access(cli.config), access(plain)
    cli("add", "s", "--", "x")
    cli("trust")
    assert (access(cli.config), access(plain)) == before


def test_a_hard_link_is_never_split(cli):
    cli.servers(s={"command": "x"})
    os.link(cli.config, other := cli.root / "other.json")
    cli("add", "s", "--", "x")
    assert "2 hard links" in cli("add", "t", "--", "x", code=1).err
    assert other.samefile(cli.config)
    assert list(cli.entries()) == ["s"]


def test_a_shared_file_keeps_its_owner_and_group_or_is_refused(users_cli):
    cli = users_cli
    file = cli.write(cli.root / "team" / "mcp.json", "{}")
    for path, mode in ((file.parent, 0o770), (file, 0o660)):
        os.chown(path, USER, TEAM)
        path.chmod(mode)
    before = access(file)
    refused = as_user(cli, COLLEAGUE, "add", "a", "--config", file, "--", "x")
    assert (refused.returncode, f"its owner {USER} would be lost" in refused.stderr) == (1, True)
    assert list(file.parent.iterdir()) == [file]
    cli("add", "b", "--config", file, "--", "x")
    assert as_user(cli, USER, "add", "c", "--config", file, "--", "x").returncode == 0
    assert list(json.loads(file.read_bytes())["servers"]) == ["b", "c"]
    assert access(file) == before


def test_root_leaves_nothing_of_its_own_in_a_users_folders(users_cli, web, guard):
    cli = users_cli
    cli("add", "docs", "--url", web(guard).url)
    log_in(cli, "docs")
    cli("import", "-", stdin=json.dumps({"servers": {"s": fake()}}))
    for command in ("lock", "trust", "add p --project -- x", "export cursor --write"):
        cli(*command.split())
    made = [*cli.user_home.rglob("*"), *cli.workspace.rglob("*")]
    assert {"oauth.sqlite3", "cache", "backups", "locks", "mcp.json.lock"} <= {path.name for path in made}
    assert [path for path in made if access(path)[:2] != (USER, USER)] == []


def test_what_root_left_earlier_is_mended_by_the_command_in_the_message(users_cli):
    cli = users_cli
    cli("add", "a", "--", "x")
    cli("add", "b", "--", "x")
    for path in [cli.home / "mcp.json.lock", cli.home / "mcpctl", *(cli.home / "mcpctl").rglob("*")]:
        os.chown(path, 0, 0)
    warned, refused = as_user(cli, USER, "list"), as_user(cli, USER, "add", "c", "--", "x")
    assert (warned.returncode, refused.returncode) == (0, 1)
    (line,) = {re.search(r"`sudo (chown .*)`", result.stderr)[1] for result in (warned, refused)}
    assert cli.shell(line).returncode == 0
    assert as_user(cli, USER, "add", "c", "--", "x").returncode == 0
    assert "root" not in as_user(cli, USER, "list").stderr


def test_a_lock_file_in_a_repository_is_excluded_once(cli):
    cli.write(cli.workspace / ".git" / "HEAD", "ref: refs/heads/main\n")
    listing = cli.write(cli.workspace / ".git" / "info" / "exclude", "*.log")
    (inner := cli.workspace / "app[1]").mkdir()
    for name in "ab":
        cli("add", name, "--project", "--", "x", cwd=inner)
    assert listing.read_bytes() == b"*.log\n/app\\[1]/.codewhale/mcp.json.lock\n"
    assert (inner / ".codewhale" / "mcp.json.lock").exists()


def test_a_folder_whose_name_is_not_utf8_is_trusted_but_never_stored_as_a_path(cli):
    folder, lookalike = (cli.root / os.fsdecode(name) for name in (b"caf\xe9", b"caf\xe8"))
    for each in (folder, lookalike):
        cli.write(each / ".codewhale" / "mcp.json", json.dumps({"servers": {"p": fake()}}))
    cli("trust", cwd=folder)
    assert list(tomllib.loads((cli.home / "config.toml").read_text("utf-8"))["projects"]) == [folder.as_uri()]
    assert cli.status("p", cwd=folder)["state"] == "connected"
    assert "untrusted-project" in cli("list", cwd=lookalike).err
    cli.servers(s={"command": "x"})
    assert cli("set", "s", "cwd=.", "--json", cwd=folder, code=1).json["error"]["code"] == "encoding"
    assert cli.entries() == {"s": {"command": "x"}}
    assert "no longer trusted" in cli("untrust", cwd=folder).out


@pytest.mark.parametrize("half", ["", '{"mine"'])
def test_a_file_that_is_half_saved_is_read_again(tmp_path, monkeypatch, half):
    file = tmp_path / "mcp.json"
    file.write_text(half, "utf-8")
    # The save ends while the edit waits for it.
    monkeypatch.setattr(edits.time, "sleep", lambda seconds: seconds and file.write_bytes(b'{"mine": 1}'))

    def transform(text):
        editor = Editor(text, file)
        editor.set(("ours",), 2)
        return editor.text

    edits.edit(file, transform, backups=tmp_path / "backups")
    assert json.loads(file.read_bytes()) == {"mine": 1, "ours": 2}


def test_a_diff_hides_the_secrets_beside_the_servers(cli):
    cli.servers(s={"command": "x"})
    state = {"projects": {"/app": {"mcpServers": {"db": {"args": ["--token", "hunter2hunter2"]}}}}}
    cli.write(cli.user_home / ".claude.json", json.dumps(state))
    shown = cli("export", "claude-code", "--dry-run").out
    assert ("--token" in shown, "hunter2" in shown) == (True, False)
