"""A kill after any file operation of a command leaves all of its change, or none, by the next command."""

import json

import pytest

from support.harness import posix_only
from support.killing import killed_runs
from support.registry import item, package

pytestmark = posix_only
KEY = "Zx81kQp0vLm3Tt7YbN42"


def outcome(cli):
    """What the user can see. The first command here does the repair."""
    secrets = cli("secret", "list", "--json").json["secrets"]
    patterns = (
        "*/mcp.json",
        "*/*.toml",
        ".codewhale/mcpctl/installed.json",
        ".codewhale/mcpctl/sync/*/*.json",
    )
    found = {path: path.read_bytes() for pattern in patterns for path in cli.user_home.glob(pattern)}
    records = json.loads(found.pop(cli.home / "mcpctl" / "installed.json", b"{}")).get("servers", [])
    return secrets, records, found, len(cli("undo", "--list", "--json").json["steps"])


@pytest.mark.parametrize(
    "words",
    [
        ["install", "com.example/tool", "--as", "second", "--yes"],
        ["upgrade", "tool", "--yes"],
        ["set", "keyed", "command=other"],
        ["rename", "keyed", "renamed"],
        ["secret", "adopt"],
        ["sync"],
        ["undo"],
    ],
    ids=lambda words: words[0],
)
def test_a_killed_command_is_all_or_nothing(cli, registry, words):
    cli.servers(
        keyed={"command": "a", "env": {"A": "${A}"}}, literal={"command": "b", "env": {"API_KEY": KEY}}
    )
    cli.write(cli.home / "permissions.toml", '[[rules]]\ntool = "mcp_keyed_drop"\naction = "deny"\n')
    cli("secret", "set", "A", stdin="a-value")
    cli("sync", "cursor", "codex")
    registry.items.append(item("com.example/tool", packages=[package("tool")]))
    cli("install", "com.example/tool", "--yes")
    registry.items.append(item("com.example/tool", "2.0.0", packages=[package("tool", "2.0.0")]))
    before = outcome(cli)
    *killed, after = (outcome(cli) for _ in killed_runs(cli, *words))
    assert after != before
    assert [each for each in killed if each not in (before, after)] == []


@pytest.mark.parametrize("fault", ["SIGINT", "full"])
def test_ctrl_c_or_a_full_disk_leaves_all_or_nothing(cli, fault):
    cli.servers(db={"command": "a", "disabled_tools": ["x"]})
    cli.write(cli.home / "permissions.toml", '[[rules]]\ntool = "mcp_db_drop"\naction = "deny"\n')
    before, outcomes, said = outcome(cli), [], ""
    for result in killed_runs(cli, "rename", "db", "pg", fault=fault):
        if "nothing was changed" in result.err:
            assert all(path.read_bytes() == content for path, content in before[2].items())
        outcomes.append(outcome(cli))
        said += result.err
    assert ("nothing was changed" if fault == "full" else "taken back") in said
    *failed, after = outcomes
    assert after != before
    assert [each for each in failed if each not in (before, after)] == []


def test_a_disk_that_fills_between_two_clients_leaves_both_or_neither_synced(cli):
    cli("add", "first", "--", "a")
    cli("sync", "cursor", "codex")
    cli("add", "second", "--", "b")
    before = outcome(cli)
    *failed, after = (outcome(cli) for _ in killed_runs(cli, "sync", fault="full"))
    assert after != before
    assert [each for each in failed if each not in (before, after)] == []
