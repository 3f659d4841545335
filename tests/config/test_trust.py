"""Trust is for one content of a project's file."""

import hashlib
import json
import shutil
import tomllib

import pytest

from support.harness import posix_only
from support.projects import add_worktree, error_of, named, needs_git, who_answers, write_project


@pytest.fixture(autouse=True)
def project(cli):
    write_project(cli, db=named("first"))
    return cli.workspace / ".codewhale" / "mcp.json"


def is_trusted(cli, **options):
    return any(each["scope"] == "project" for each in cli("list", "--json", **options).json["servers"])


def trust_as_codewhale_did(cli):
    table = f'[projects.{json.dumps(str(cli.workspace))}]\ntrust_level = "trusted"\n'
    return cli.write(cli.home / "config.toml", table)


def test_the_hash_is_recorded_as_codewhale_does(cli, project):
    cli.write(project, b"\xef\xbb\xbf" + project.read_bytes().replace(b"\n", b"\r\n"))
    cli("trust")
    table = tomllib.loads((cli.home / "config.toml").read_text("utf-8"))["projects"][str(cli.workspace)]
    assert table == {"trust_level": "trusted", "mcp_sha256": hashlib.sha256(project.read_bytes()).hexdigest()}


def test_a_revoke_in_codewhale_ends_the_trust(cli):
    cli("trust")
    settings = trust_as_codewhale_did(cli)
    cli.write(settings, settings.read_text("utf-8") + 'mcp_sha256 = ""\n')
    cli("set", "db", "required=true", "--project")
    assert not is_trusted(cli)
    cli("trust")
    assert is_trusted(cli)


@posix_only
@pytest.mark.parametrize("linked", [".codewhale", ".codewhale/mcp.json"])
def test_a_link_is_trusted_by_its_content_and_codewhale_rejects_it(cli, project, linked):
    link = cli.workspace / linked
    link.symlink_to(link.rename(cli.workspace / "target"))
    cli("trust")
    assert is_trusted(cli)
    assert "Codewhale rejects a symlink as a project's" in cli("validate", "--strict", code=1).text
    project.write_text(project.read_text("utf-8").replace("first", "second"), "utf-8")
    assert not is_trusted(cli)


def test_a_pulled_change_needs_a_new_trust(cli):
    cli("trust")
    write_project(cli, db=named("second"))
    assert "has changed since you trusted it" in error_of(cli, "call", "db", "count")["hint"]
    cli("trust")
    assert who_answers(cli, "db") == "second"


def test_trust_shows_what_changed(cli):
    write_project(cli, db={"command": "old"}, gone={"command": "a"})
    cli("trust")
    write_project(cli, db={"command": "new"}, added={"command": "b"})
    lines = [line.strip() for line in cli("trust").out.splitlines()]
    assert lines[1:7] == [
        "db  changed",
        '- command: "old"',
        '+ command: "new"',
        "gone  removed",
        "added  added",
        '+ command: "b"',
    ]


def test_a_change_inside_a_key_is_named_but_neither_shown_nor_kept(cli):
    old, new = "Zx81kQp0vLm3Tt7YbN42", "Ab12kQp0vLm3Tt7YbN99"
    write_project(cli, db={"command": "a", "env": {"API_KEY": old}})
    cli("trust")
    write_project(cli, db={"command": "a", "env": {"API_KEY": new}})
    said = cli("trust").text
    assert "a masked value has changed" in said
    kept = "".join(path.read_text("utf-8") for path in cli.home.glob("mcpctl/trusted/*.json"))
    assert old not in said + kept
    assert new not in said + kept


@pytest.mark.parametrize(
    "edit", [["set", "db", "required=true"], ["add", "b", "--project", "--", "b"], ["disable", "db"]]
)
def test_an_edit_by_mcpctl_keeps_the_trust(cli, edit):
    cli("trust")
    cli(*edit)
    assert is_trusted(cli)


def test_an_edit_by_mcpctl_does_not_trust_a_pulled_change(cli):
    cli("trust")
    write_project(cli, db=named("second"))
    cli("set", "db", "required=true", "--project")
    assert not is_trusted(cli)


def test_a_trust_without_a_hash_is_for_the_content_at_its_first_use(cli):
    before = trust_as_codewhale_did(cli).read_bytes()
    assert is_trusted(cli)
    cli("set", "db", "required=true")
    assert is_trusted(cli)
    write_project(cli, db=named("second"))
    assert not is_trusted(cli)
    assert (cli.home / "config.toml").read_bytes() == before


def test_a_damaged_record_of_what_was_trusted_is_named_and_trusts_nothing(cli):
    trust_as_codewhale_did(cli)
    assert is_trusted(cli)
    (record,) = cli.home.glob("mcpctl/trusted/*.json")
    cli.write(record, "")
    assert not is_trusted(cli)
    assert f"{record.name}:1:1" in cli("list").err
    cli("trust")
    assert is_trusted(cli)


@needs_git
def test_a_worktree_shares_the_trust_while_its_content_is_the_same(cli):
    worktree = add_worktree(cli)
    cli("trust")
    assert json.loads(cli("call", "db", "count", cwd=worktree).out)["cwd"] == str(worktree)
    write_project(cli, worktree, db=named("second"))
    assert (is_trusted(cli), is_trusted(cli, cwd=worktree)) == (True, False)


@needs_git
def test_trust_and_untrust_in_a_worktree_hold_for_the_main_one(cli):
    worktree = add_worktree(cli)
    cli("trust", cwd=worktree)
    assert is_trusted(cli)
    cli("untrust")
    assert (is_trusted(cli), is_trusted(cli, cwd=worktree)) == (False, False)


@needs_git
def test_a_folder_that_only_claims_to_be_a_worktree_is_not_trusted(cli):
    copy = shutil.copytree(add_worktree(cli), cli.root / "copy")
    cli("trust")
    assert not is_trusted(cli, cwd=copy)


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_an_untrusted_file_that_cannot_be_decoded_still_contests_its_names(cli, project, encoding):
    cli.servers(db=named("own"))
    cli.write(project, f"// café\n{project.read_text('utf-8')}".encode(encoding))
    assert error_of(cli, "call", "db", "count")["code"] == "ambiguous-server"
