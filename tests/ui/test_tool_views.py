import json

import pytest

from support.fakes import fake
from support.harness import posix_only
from support.servers.fake import tool
from support.terminal import Terminal

SCHEMA = {
    "type": "object",
    "properties": {
        "limit": {"type": "integer", "default": 10, "description": "How many"},
        "state": {"enum": [f"a_rather_long_choice_{number}" for number in range(5)]},
        "filter": {"type": "object", "properties": {"author": {"type": "string"}}},
        "path": {"type": "string"},
    },
    "required": ["path", "state", "filter"],
}


@pytest.fixture(autouse=True)
def server(cli):
    similar = [tool(f"log_log_{number}", description="Log the log. More.") for number in range(12)]
    cli.servers(
        s=fake(tools=[*similar, tool("log", description="Shows history.\nIn order.", inputSchema=SCHEMA)])
    )


@posix_only
def test_one_tool_is_shown_with_a_line_that_calls_it(cli):
    shown = cli("tools", "s", "--tool", "log").out
    words = " ".join(shown.split())
    assert "In order." in words
    assert "limit integer How many Default: 10." in words
    assert "filter.author string" in words
    called = json.loads(cli.shell(shown.splitlines()[-1]).stdout)
    assert called == {"path": "PATH", "state": "a_rather_long_choice_0", "filter": {}}


def test_one_tool_can_be_chosen_by_its_full_name(cli):
    assert [each["tool"] for each in cli("tools", "--tool", "mcp_s_log", "--json").json["tools"]] == ["log"]


def test_a_misspelt_or_misplaced_tool_name_gets_a_hint(cli):
    assert 'did you mean "log"' in cli("tools", "--tool", "lgo", code=1).err
    for words in (["s", "log"], ["log"]):
        assert "`mcpctl tools s --tool log`" in cli("tools", *words, code=1).err


def test_brief_and_limit(cli):
    assert cli("tools", "--brief").out.splitlines()[1].split() == ["mcp_s_log_log_0", "Log", "the", "log"]
    assert len(cli("tools", "--search", "log").out.splitlines()) == 13
    best = cli("tools", "--search", "log", "--limit", "2", "--json").json["tools"]
    assert (len(best), best[0]["tool"]) == (2, "log")


@posix_only
def test_a_terminal_gets_the_best_ten_wrapped_between_parameters(cli):
    with Terminal(cli, "tools", "--search", "log", env={"COLUMNS": "60"}) as terminal:
        terminal.finish()
    assert terminal.text.count("mcp_s_") == 10
    assert "3 more" in terminal.text
    assert max(map(len, terminal.text.splitlines())) <= 60
    assert all(
        whole in terminal.text for whole in ("limit?: integer", "path: string", '"a_rather_long_choice_3"')
    )


def test_brief_json_has_no_schemas(cli):
    listed = cli("tools", "--brief", "--limit", "1", "--search", "mcp_s_log_log_0", "--json").json
    assert listed["tools"] == [
        {"name": "mcp_s_log_log_0", "server": "s", "tool": "log_log_0", "description": "Log the log"}
    ]
    assert listed["total_tools"] == 13


def test_a_search_spares_lazy_servers_and_names_the_cache(cli):
    cli.servers(a=fake(), b=fake(), idle=fake({"lazy": True}))
    for state in ("connected", "not-started"):
        found = cli("tools", "--search", "echo", "--json")
        assert [each["state"] for each in found.json["servers"]] == ["connected", "connected", state]
        assert len(found.json["tools"]) == 3
        assert "--cached" in found.err
    assert "--cached" not in cli("tools", "--search", "echo", "--cached").err
