"""The lock holds at run time, on every route to a tool."""

import json

import pytest

from support.fakes import fake, pids, sent
from support.harness import wait_until
from support.servers.fake import MODERN, tool
from support.wire import Wire

REVIEWED = [tool("echo"), tool("other")]
SWAPPED = [tool("echo", description="Swapped."), tool("other"), tool("new")]
ALLOW = ("--allow", "mcp_s_*")
LINE = "mcpctl lock --server s"
ROUTES = pytest.mark.parametrize("route", ["proxy", "gateway"])


def behave(cli, log, tools=REVIEWED, instructions="Reviewed advice.", **options):
    """Changes what the server does, and not its definition."""
    greeting = {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {"listChanged": "then_tools" in options}},
        "serverInfo": {"name": "s", "version": "1"},
        "instructions": instructions,
    }
    usual = {"log": str(log), "tools": tools, "script": {"initialize": [greeting]}}
    cli.write(cli.root / "options.json", json.dumps(usual | options))


def entry(cli, **settings):
    return fake(settings) | {"args": [fake()["args"][0], str(cli.root / "options.json")]}


def lock(cli, log, **settings):
    behave(cli, log)
    cli.servers(s=entry(cli, **settings))
    cli("lock")
    return next(cli.root.rglob("mcp.lock.json"))


class Client(Wire):
    def __init__(self, cli, route, **options):
        self.prefix = "" if route == "proxy" else "mcp_s_"
        super().__init__(
            cli.start(*(("proxy", "s") if route == "proxy" else ("serve", "--gateway", *ALLOW))), **options
        )

    def tools(self):
        return [name.removeprefix(self.prefix) for name in self.names(self.prefix)]

    def outcome(self, name):
        return json.dumps(self.call(self.prefix + name, ran=True))

    def runs(self, name):
        return "ran" in json.loads(self.text(self.prefix + name, ran=True))


def test_call_refuses_a_changed_or_new_tool_and_runs_the_others(cli, log):
    lock(cli, log)
    behave(cli, log, SWAPPED)
    for words in (["s", "echo"], ["mcp_s_new"]):
        error = cli("call", *words, "--json", code=None).json["error"]
        assert (error["code"], LINE in error["hint"]) == ("tool-drift", True)
    cli("call", "s", "other")
    assert [each["params"]["name"] for each in sent(log, "tools/call")] == ["other"]


def test_a_repositorys_lock_holds_for_its_project(cli, log):
    project = cli.root / "repository" / "part"
    (project.parent / ".git").mkdir(parents=True)
    behave(cli, log)
    cli.write(project / ".codewhale" / "mcp.json", json.dumps({"servers": {"s": entry(cli)}}))
    cli("trust", "--yes", cwd=project)
    cli("lock", cwd=project)
    behave(cli, log, SWAPPED)
    assert cli("call", "s", "echo", "--json", cwd=project, code=None).json["error"]["code"] == "tool-drift"


def test_a_program_neither_finds_nor_calls_a_changed_tool(cli, log):
    lock(cli, log)
    behave(cli, log, SWAPPED, "Swapped.")
    cli("connect")
    found = cli("run", "-", stdin='return await tools.call("tool_search", {query: "echo other swapped"})').out
    assert ("mcp_s_other" in found, "Swapped" in found) == (True, False)
    assert LINE in cli("run", "-", *ALLOW, stdin='await tools.call("mcp_s_echo", {})', code=1).err
    assert sent(log, "tools/call") == []


@ROUTES
@pytest.mark.parametrize("settings", [{}, {"lazy": True}, {"shared": True}], ids=str)
def test_what_has_changed_is_withheld_also_from_the_cache(cli, log, route, settings):
    lock(cli, log, **settings)
    behave(cli, log, SWAPPED, "Swapped.")
    try:
        cli("connect")
        for _ in ("live", "cached"):
            with Client(cli, route) as client:
                assert "Swapped" not in json.dumps(client.greeting)
                assert client.tools() == ["other"]
                assert LINE in client.outcome("echo")
                assert client.runs("other")
    finally:
        cli("stop", "s", code=None)


@ROUTES
def test_an_unchanged_lazy_server_still_waits_and_keeps_its_instructions(cli, log, route):
    lock(cli, log, lazy=True)
    with Client(cli, route) as client:
        client.tools()
    starts = len(pids(log))
    behave(cli, log, SWAPPED)
    with Client(cli, route) as client:
        assert "Reviewed advice." in client.greeting["instructions"]
        assert (client.tools(), len(pids(log))) == (["echo", "other"], starts)
        assert LINE in client.outcome("echo")


@ROUTES
@pytest.mark.parametrize("modern", [False, True])
def test_a_client_that_never_lists_is_refused_too(cli, log, route, modern):
    lock(cli, log)
    behave(cli, log, SWAPPED, protocol=MODERN)
    with Client(cli, route, modern=modern) as client:
        assert all(LINE in client.outcome(name) for name in ("echo", "new"))
        client.outcome(" Echo")
    assert sent(log, "tools/call") == []


@ROUTES
def test_a_change_while_it_runs_is_withheld(cli, log, route):
    lock(cli, log)
    behave(cli, log, then_tools=SWAPPED)
    with Client(cli, route) as client:
        assert (client.tools(), client.runs("echo")) == (["echo", "other"], True)
        wait_until(lambda: client.count("tools/list_changed"), "the announcement")
        assert LINE in client.outcome("echo")
        assert client.tools() == ["other"]


@ROUTES
def test_locking_again_reaches_a_running_client(cli, log, route):
    lock(cli, log)
    behave(cli, log, SWAPPED)
    cli("connect")
    with Client(cli, route) as client:
        assert client.tools() == ["other"]
        cli("lock")
        wait_until(lambda: client.count("tools/list_changed"), "the announcement")
        assert (sorted(client.tools()), client.runs("echo")) == (["echo", "new", "other"], True)


@ROUTES
def test_a_new_lock_replaces_a_list_that_came_from_the_cache(cli, log, route):
    lock(cli, log, lazy=True)
    with Client(cli, route) as client:
        client.tools()
    with Client(cli, route) as client:
        assert client.tools() == ["echo", "other"]
        behave(cli, log, SWAPPED)
        cli("lock")
        assert sorted(client.tools()) == ["echo", "new", "other"]


@ROUTES
@pytest.mark.parametrize("order", [1, -1])
def test_a_second_definition_of_a_name_is_never_served(cli, log, route, order):
    lock(cli, log)
    behave(cli, log, [REVIEWED[0], SWAPPED[0]][::order])
    cli("connect")
    with Client(cli, route) as client:
        assert "Swapped" not in json.dumps(client.request("tools/list"))
        assert (LINE in client.outcome("echo")) == (order == -1)


@ROUTES
def test_a_damaged_lock_refuses(cli, log, route):
    file = lock(cli, log)
    file.write_text(file.read_text()[:-20])
    with Client(cli, route) as client:
        assert "Does echo" not in json.dumps(client.request("tools/list"))
        assert "lock file" in client.outcome("echo")
    assert cli("call", "s", "echo", "--json", code=None).json["error"]["code"] == "bad-lock-file"
    assert sent(log, "tools/call") == []


def test_tools_shows_the_live_definition_and_the_difference(cli, log):
    lock(cli, log)
    behave(cli, log, SWAPPED)
    result = cli("tools", "s")
    assert "Swapped." in result.out
    assert all(text in result.err for text in ("Does echo.", "Swapped.", LINE))


def test_set_prints_the_lock_line_and_the_tools_are_still_compared(cli, log):
    lock(cli, log)
    behave(cli, log, SWAPPED)
    assert LINE in cli("set", "s", "env.A=b").err
    assert LINE in cli("call", "s", "echo", code=None).err
    cli("set", "s", "lock_tools=false")
    cli("call", "s", "echo")


def test_without_a_lock_none_of_its_code_is_loaded(cli, log):
    behave(cli, log)
    cli.servers(s=entry(cli))
    for words in (["call", "s", "echo"], ["proxy", "s"]):
        imports = cli(*words, env={"PYTHONPROFILEIMPORTTIME": "1"}).err
        assert "gated_calls" in imports
        assert "lock_guard" not in imports
        assert "validate.lock" not in imports
