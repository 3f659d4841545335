"""mcpctl's own files, when they are damaged or come from a later mcpctl."""

import json
from typing import NamedTuple

import pytest

from support.fakes import counter, fake
from support.oauth import log_in


class Case(NamedTuple):
    make: list[str]
    pattern: str
    use: list[str]
    key: str


CASES = {
    "secrets": Case(["secret", "set", "KEY"], "mcpctl/secrets.json", ["secret", "set", "KEY"], "secrets"),
    "sync": Case(["sync", "cursor"], "mcpctl/sync/*/cursor.json", ["sync"], "servers"),
    "lock": Case(["lock"], "mcp.lock.json", ["validate", "--locked"], "files"),
}
each_file = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def made(cli, case):
    cli.servers(s=fake())
    cli(*case.make, stdin="a-value")
    (path,) = cli.home.glob(case.pattern)
    return path


def changed(path, **keys):
    path.write_text(json.dumps(keys | json.loads(path.read_bytes()) | keys, indent=2), "utf-8")
    return path.read_bytes()


@each_file
def test_a_file_that_is_not_json_is_named_with_its_line(cli, case):
    path = cli.write(made(cli, case), '{\n"version": 1,\n<<<<<<<\n')
    assert f"{path.name}:3:1" in cli(*case.use, stdin="another", code=1).text


@each_file
def test_a_wrong_value_is_named_with_its_key_and_line(cli, case):
    content = changed(path := made(cli, case), **{case.key: 7})
    said = " ".join(cli(*case.use, stdin="another", code=1).text.split())
    assert f"{path.name}:2:" in said
    assert f'"{case.key}" has a wrong value' in said
    assert path.read_bytes() == content


@each_file
def test_a_later_version_is_never_overwritten(cli, case):
    content = changed(path := made(cli, case), version=99)
    assert "update mcpctl" in cli(*case.make, stdin="another", code=1).text
    assert path.read_bytes() == content


@pytest.mark.parametrize("flags", [["--forget"], ["--eject", "--yes"]])
def test_a_link_of_a_later_version_is_not_deleted(cli, flags):
    content = changed(path := made(cli, CASES["sync"]), version=99)
    assert "update mcpctl" in cli("sync", "cursor", *flags, code=1).text
    assert path.read_bytes() == content


@pytest.mark.parametrize("command", ["connect", "login", "logout"])
def test_a_login_of_a_later_version_stays(cli, docs, command):
    log_in(cli, "docs")
    (path,) = cli.home.glob("mcpctl/logins/*/status.json")
    content = changed(path, version=99)
    assert "update mcpctl" in cli(command, "docs", code=1).text
    assert path.read_bytes() == content


def test_the_damaged_record_of_a_kept_server_is_named_once(cli):
    cli.servers(s=counter())
    cli("start", "s")
    (path,) = cli.home.glob("mcpctl/kept/*.json")
    cli.write(path, "")
    assert path.name in cli("call", "s", "count").err
    assert cli("call", "s", "count").err == ""
