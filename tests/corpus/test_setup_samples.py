"""`setup` on homes that are built from real clients' files. No server of theirs is started."""

import json
import sys

import pytest

APP = "Library/Application Support" if sys.platform == "darwin" else ".config"
USER_FILES = {
    "claude-code": ".claude.json",
    "claude-desktop": f"{APP}/Claude/claude_desktop_config.json",
    "cline": ".cline/data/settings/cline_mcp_settings.json",
    "codex": ".codex/config.toml",
    "cursor": ".cursor/mcp.json",
    "gemini": ".gemini/settings.json",
    "opencode": ".config/opencode/opencode.jsonc",
    "qoder": ".qoder/mcp.json",
    "vscode": f"{APP}/Code/User/mcp.json",
    "windsurf": ".codeium/windsurf/mcp_config.json",
    "zed": ".config/zed/settings.json",
}


@pytest.mark.parametrize("turn", range(3))
def test_a_home_of_real_files_is_set_up_once_and_taken_back(cli, samples, turn):
    index = json.loads((samples / "index.json").read_bytes())
    originals, expected = {}, set()
    for client, path in USER_FILES.items():
        own = [sample for sample in index if sample["client"] == client]
        sample = own[turn % len(own)]
        originals[cli.user_home / path] = (samples / sample["file"]).read_bytes()
        cli.write(cli.user_home / path, originals[cli.user_home / path])
        expected |= {(client, name) for name in sample["servers"]}

    done = cli("setup", "--yes", "--json").json
    assert {
        (each["client"], each["name"]) for server in done["servers"] for each in server["from"]
    } == expected
    assert [client["client"] for client in done["clients"]] == list(USER_FILES)
    cli("sync", "--check")
    assert "nothing was changed" in cli("setup").out
    cli("undo", "--yes")
    assert {path: path.read_bytes() for path in originals} == originals
