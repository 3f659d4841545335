"""A client that takes no lock saves a file while mcpctl edits it."""

import json
import os

import pytest

from support.harness import ROOT

EDITS = {
    "export": (".claude.json", "mcpServers", ["export", "claude-code", "--write"]),
    "add": (".codewhale/mcp.json", "servers", ["add", "new", "--", "x"]),
}
CASES = [(edit, how) for edit in EDITS for how in ("rename", "in-place")]


def edit_with_saves(cli, edit, how, **schedule):
    """Returns the result, the number of the client's saves, the saves in the file, and its servers."""
    name, root, command = EDITS[edit]
    cli.servers(new={"command": "x"})
    file = cli.write(cli.user_home / name, json.dumps({root: {}, "saves": []}))
    hook = {"PYTHONPATH": str(ROOT / "tests" / "support" / "kill_hook"), "KILL_FOLDER": str(cli.user_home)}
    result = cli(*command, env=hook | schedule | {"SAVE_FILE": str(file), "SAVE_HOW": how}, code=None)
    data = json.loads(file.read_bytes())
    return result, result.err.count("client saved"), len(data["saves"]), list(data[root])


@pytest.mark.parametrize(("edit", "how"), CASES if os.environ.get("STRESS") else CASES[:1])
def test_a_save_after_each_file_operation_of_an_edit_is_kept_and_so_is_the_edit(cli, edit, how):
    for step in range(1, 100, 1 if os.environ.get("STRESS") else 4):
        result, made, kept, servers = edit_with_saves(cli, edit, how, KILL_AFTER=str(step))
        assert (result.code, kept, servers) == (0, made, ["new"]), step
        if not made:
            break
    assert step > 10
    assert not made, "no edit ran to its end without a save"


@pytest.mark.parametrize(("edit", "how"), [CASES[0], CASES[-1]])
def test_an_edit_that_never_gets_its_turn_changes_nothing(cli, edit, how):
    result, made, kept, servers = edit_with_saves(cli, edit, how, KILL_AFTER="1", SAVE_EVERY="1")
    assert (result.code, kept, servers) == (1, made, [])
    assert "during each of 5 attempts" in result.err
    assert not [*cli.user_home.rglob("*.mcpctl"), *cli.user_home.rglob("*.bak")]
