"""Real clients' files, judged by samples/index.json, and real servers' tools. No server of theirs is started."""

import json

import pytest

from support.fakes import fake

TOOL_COUNT = 886
# Public files with a fault that their own client does not forgive.
ERRORS = {"claude-code-01.json": {"client-variable"}, "claude-desktop-03.json": {"client-skips-server"}}
PLUGIN_FILES = {"claude-code-07.json"}


@pytest.fixture
def file(cli, samples, sample):
    """A copy at the path that it had in its repository, by which mcpctl recognises the client."""
    return cli.write(cli.workspace / sample["path"], (samples / sample["file"]).read_bytes())


def test_the_index_lists_every_file(samples):
    listed = {sample["file"] for sample in json.loads((samples / "index.json").read_bytes())}
    present = {path.name for path in samples.iterdir() if path.is_file()}
    assert listed == present - {"README.md", "index.json", "real-tools.json"}


def test_a_file_imports_as_its_client_reads_it(cli, file, sample):
    before = file.read_bytes()
    result = cli("import", file, "--json", code=None)
    assert file.read_bytes() == before
    if "error" in result.json:
        assert (result.code, result.json["error"]["code"], sample["servers"]) == (1, "no-servers", {})
        return
    assert result.code == 0
    listed = {server["name"]: server for server in cli("list", "--json").json["servers"]}
    rows = result.json["servers"]
    added = {row["original_name"]: listed.pop(row["name"]) for row in rows if row["result"] == "added"}
    assert listed == {}
    assert {name: server["transport"] for name, server in added.items()} == sample["servers"]
    assert {name for name, server in added.items() if not server["enabled"]} == set(
        sample.get("disabled", [])
    )
    assert {row["original_name"] for row in rows} - added.keys() == set(sample.get("not_loaded", []))
    assert len(cli("validate", "--offline", "--json", code=None).json["servers"]) == len(added)


def test_a_file_validates_with_no_false_error_and_each_finding_has_a_place(cli, file, sample):
    if sample["file"] in PLUGIN_FILES:
        (file.parent / ".claude-plugin").mkdir()
    errors = ERRORS.get(sample["file"], set())
    report = cli("validate", file, "--offline", "--json", code=1 if errors else 0).json
    assert {found["code"] for found in report["diagnostics"] if found["severity"] == "error"} == errors
    assert {server["name"] for server in report["servers"]} == sample["servers"].keys()
    lines = file.read_text("utf-8").count("\n") + 1
    for finding in report["diagnostics"]:
        assert 1 <= finding["line"] <= lines, finding
        assert finding["hint"], finding


def serve_real_tools(cli, samples):
    published = json.loads((samples / "real-tools.json").read_bytes())
    entries = {name: fake() for name in published}
    for name, tools in published.items():
        # In a file, because some lists are too long for a command line.
        entries[name]["args"][1] = str(cli.write(cli.root / f"{name}.json", json.dumps({"tools": tools})))
    cli.servers(**entries)
    return published


def test_no_real_tool_is_taken_for_a_poisoned_one(cli, samples):
    assert sum(map(len, serve_real_tools(cli, samples).values())) == TOOL_COUNT
    report = cli("validate", "--all", "--json", code=None).json
    assert {server["state"] for server in report["servers"]} == {"connected"}
    assert [
        each for each in report["diagnostics"] if each["code"] in ("poisoned-tool", "hidden-characters")
    ] == []


def test_every_real_tool_is_listed_whole(cli, samples):
    published = serve_real_tools(cli, samples)
    expected = {
        (server, tool["name"]): tool
        | {"server": server, "tool": tool["name"], "name": f"mcp_{server}_{tool['name']}"}
        for server, tools in published.items()
        for tool in tools
    }
    assert len(expected) == TOOL_COUNT
    for flags in ([], ["--cached"]):
        listed = cli("tools", "--json", *flags).json["tools"]
        assert len(listed) == TOOL_COUNT
        assert {(tool["server"], tool["tool"]): tool for tool in listed} == expected
    printed = {line.partition("(")[0] for line in cli("tools", "--cached").out.splitlines()}
    assert printed >= {tool["name"] for tool in expected.values()}
