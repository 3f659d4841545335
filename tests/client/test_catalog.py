"""Every transport and era gives the same catalogue for the same answers."""

import json
import sys

import pytest

from support.fakes import codes, fake
from support.harness import SERVERS
from support.servers.fake import tool

A, B, C = tool("a", title=None, custom={"x": None}), tool("b"), tool("c")
BAD = [
    "text",
    {"inputSchema": {"type": "object"}},
    {"name": "no-schema", "inputSchema": "none"},
    tool("array", inputSchema={"type": "array"}),
    tool("text-schema", inputSchema="object"),
]
CASES = {
    "pages": (
        {"first": {"tools": [A], "nextCursor": "2"}, "2": {"tools": [B], "nextCursor": None}},
        [A, B],
        [],
    ),
    "empty-cursor": ({"first": {"tools": [A], "nextCursor": ""}, "": {"tools": [B]}}, [A, B], []),
    "endless": (
        {"first": {"tools": [A], "nextCursor": ""}, "": {"tools": [A, B], "nextCursor": ""}},
        [A, B],
        ["bad-cursor"],
    ),
    "repeat": ({"first": {"tools": [A, B, A, tool("b", description="other")]}}, [A, B], ["repeated-tool"]),
    "bad": ({"first": {"tools": [A, *BAD, C]}}, [A, C], ["invalid-tool"] * len(BAD)),
    "none": ({"first": {"tools": []}}, [], []),
}


@pytest.mark.parametrize("case", CASES)
def test_every_route_gives_the_same_catalogue(cli, web, case):
    pages, definitions, warnings = CASES[case]
    routes = {
        "stdio-old": fake(pages=pages),
        "stdio-new": fake(pages=pages, protocol="2026-07-28"),
        "http-old": {"url": web(pages=pages, stream=True).url},
        "http-new": {"url": web(pages=pages, protocol="2026-07-28").url},
        "sse": {"url": web(pages=pages, sse=405).url},
    }
    cli.servers(**routes)
    result = cli("tools", "--json").json
    for route in routes:
        expected = [
            d | {"name": f"mcp_{route}_{d['name']}", "server": route, "tool": d["name"]} for d in definitions
        ]
        assert [listed for listed in result["tools"] if listed["server"] == route] == expected
        assert [found["code"] for found in result["diagnostics"] if found["server"] == route] == warnings


def test_filters_hide_tools(cli):
    cli.servers(s=fake({"enabled_tools": ["a", "b"], "disabled_tools": ["b"]}, tools=[A, B, C]))
    result = cli("tools", "s", "--json").json
    assert [listed["name"] for listed in result["tools"]] == ["mcp_s_a"]
    assert result["servers"][0]["tools"] == 1


def test_a_collision_names_both_and_lists_neither(cli):
    cli.servers(a_b=fake(tools=[C]), a=fake(tools=[tool("b_c"), A]))
    result = cli("tools", "--json", code=1).json
    assert [listed["name"] for listed in result["tools"]] == ["mcp_a_a"]
    (collision,) = result["diagnostics"]
    assert collision["message"] == 'mcp_a_b_c would name both "b_c" of server "a" and "c" of server "a_b"'


def test_a_server_without_tools_is_not_asked_for_them(cli):
    cli.servers(s=fake(capabilities={"resources": {}}, exit_on=["tools/list"]))
    assert cli.status("s")["tools"] == 0


def test_a_corrupt_cache_is_replaced(cli):
    cli.servers(s=fake())
    cli("tools")
    (entry,) = (cli.home / "mcpctl" / "cache").iterdir()
    good = entry.read_bytes()
    for rubbish in (b"\xff{", b"[]", b'{"version": 1, "tools": 3}'):
        entry.write_bytes(rubbish)
        assert "mcp_s_echo" in cli("tools").out
        assert entry.read_bytes() == good


def test_a_cache_of_version_1_is_ignored_and_then_replaced(cli):
    cli.servers(s=fake())
    cli("tools")
    (path,) = (cli.home / "mcpctl" / "cache").iterdir()
    entry = json.loads(path.read_bytes())
    assert (entry["version"], entry.pop("instructions")) == (2, None)
    cli.write(path, json.dumps(entry | {"version": 1}))
    assert "[not-cached]" in cli("tools", "--cached", code=1).err
    cli("tools")
    assert "mcp_s_echo" in cli("tools", "--cached").out


def test_a_server_that_depends_on_the_folder_is_not_cached_for_another(cli):
    other = cli.root / "other"
    for folder in (cli.workspace, other):
        cli.write(folder / "srv.py", (SERVERS / "fake.py").read_bytes())
        cli.write(folder / "data" / "a.db", "")
    options = fake()["args"]
    relative = {
        "script": {"command": sys.executable, "args": ["srv.py", "{}"]},
        "module": {"command": sys.executable, "args": ["-m", "srv", "{}"]},
        "dot": fake({"args": [*options, "."]}),
        "option": fake({"args": [*options, "--db=./data/a.db"]}),
        "variable": fake({"env": {"DB": "data/a.db"}}),
    }
    cli.servers(absolute=fake(), **relative)
    cli("tools")
    assert codes(cli("tools", "--cached", "--json")) == dict.fromkeys(["absolute", *relative])
    elsewhere = codes(cli("tools", "--cached", "--json", cwd=other, code=None))
    assert elsewhere == {"absolute": None} | dict.fromkeys(relative, "not-cached")
