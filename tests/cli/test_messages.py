"""Messages read as sentences and fit a terminal, and the command that one prints mends the failure."""

import json
import re
import sys

import pytest

from support.fakes import always, fake
from support.harness import posix_only
from support.pasting import commands_in, paste
from support.servers.fake import tool
from support.terminal import Terminal

CONFIG = ("--config", "my dev.json")
SECRET = "hunter2-Xk29vbQ"
REMOTE = {"url": "https://example.com/mcp"}
STRICT = "validate --offline --strict"
VARIABLES = {"API_KEY": SECRET, "S_TOKEN": SECRET, "X_API_KEY": SECRET}

# The servers, the command that fails, and the start of the one that it must suggest.
FAILURES = {
    "disabled server": ({"s": fake({"disabled": True})}, "connect s", "enable s"),
    "disabled tool": ({"s": fake({"disabled_tools": ["echo"]})}, "call s echo", "enable s --tool echo"),
    "nothing cached": ({"s": fake()}, "tools --cached", "connect s"),
    "no lock file": ({"s": fake()}, "validate --locked", "lock"),
    "same full name": (
        {"a": fake(tools=[tool("b_c")]), "a_b": fake(tools=[tool("c")])},
        "tools",
        "disable a_b --tool c",
    ),
    "refused tool name": (
        {"s": fake(tools=[tool("a.b")])},
        "validate --all --strict",
        "disable s --tool a.b",
    ),
    "repairable": ({"s": REMOTE | {"type": "sse"}}, STRICT, "validate --fix"),
    "unused key": ({"s": fake({"scopes": ["read"]})}, STRICT, "set s --unset scopes"),
    "secret in env": ({"s": fake({"env": {"API_KEY": SECRET}})}, STRICT, "set s env.API_KEY=${API_KEY}"),
    "bearer token": (
        {"s": REMOTE | {"headers": {"Authorization": f"Bearer {SECRET}"}}},
        STRICT,
        "set s bearer_token_env_var=S_TOKEN",
    ),
    "secret header": (
        {"s": REMOTE | {"headers": {"X-Api-Key": SECRET}}},
        STRICT,
        "set s env_headers.X-Api-Key=X_API_KEY",
    ),
}


def write(cli, servers, name=CONFIG[1], root="servers"):
    cli.write(cli.workspace / name, json.dumps({root: servers}))


@pytest.mark.parametrize(("servers", "failing", "suggested"), FAILURES.values(), ids=FAILURES)
def test_the_printed_command_mends_the_failure(cli, servers, failing, suggested):
    write(cli, servers)
    text = cli(*failing.split(), *CONFIG, code=1, env=VARIABLES).text
    assert " ".join(commands_in(text)[-1]).startswith(suggested)
    assert SECRET not in text
    paste(cli, text, env=VARIABLES)
    cli(*failing.split(), *CONFIG, env=VARIABLES)
    assert not cli.config.exists()


def test_a_redirect_prints_the_command_that_follows_it(cli, web):
    moved = web()
    old = web(always(307, Location=moved.url))
    write(cli, {"s": {"url": old.url}})
    paste(cli, cli("connect", *CONFIG, code=1).text)
    cli("connect", *CONFIG)


def test_add_suggests_a_command_that_finds_the_new_server(cli):
    added = cli("add", "b", *CONFIG, "--", sys.executable, *fake()["args"])
    assert "mcp_b_echo" in paste(cli, added.err).out


def test_a_named_file_is_repaired_by_name_and_another_clients_gets_no_set(cli):
    write(cli, {"s": REMOTE | {"type": "sse"}}, "theirs.json")
    assert commands_in(cli("validate", "theirs.json").out) == [["validate", "theirs.json", "--fix"]]
    write(cli, {"s": fake({"env": {"API_KEY": SECRET}})}, ".cursor/mcp.json", "mcpServers")
    shown = cli("validate", ".cursor/mcp.json").out
    assert "[literal-secret]" in shown
    assert commands_in(shown) == []


def test_an_odd_tool_name_stays_out_of_the_command(cli):
    cli.servers(s=fake(tools=[tool("two words")]))
    assert commands_in(cli("validate", "--all").out) == [["disable", "s", "--tool", "TOOL"]]


def test_a_password_in_args_gets_one_piece_of_advice_which_ends_the_warnings(cli):
    def findings(args, command=sys.executable, **entry):
        cli.servers(pg={"command": command, "args": args, **entry})
        return cli(*STRICT.split()[:2], "--json", env={"PG_TOKEN": SECRET}).json["diagnostics"]

    (written,) = findings([f"postgres://me:{SECRET}@db/app"])
    (referred,) = findings(["postgres://me:${PG_TOKEN}@db/app"])
    assert (written["code"], referred["code"]) == ("literal-secret", "codewhale-compat")
    assert written["hint"].partition("\n")[2] == f"or {referred['hint']}"
    assert '"PG_TOKEN": "${PG_TOKEN}" in "env"' in written["hint"]
    script = 'exec server --password "$PG_TOKEN" "postgres://me:$PG_TOKEN@db/app"'
    followed = findings(["-c", script], "sh", env={"PG_TOKEN": "${PG_TOKEN}"})
    assert {found["code"] for found in followed} <= {"command-not-found"}  # Windows has no sh


def test_findings_are_sentences_that_name_the_server_once(cli):
    cli.servers(
        brave=fake({"env": {"KEY": "${KEY}"}}),
        broken={"command": 5},
        rel={"command": sys.executable, "args": ["srv.py"]},
    )
    shown = cli("validate", "--offline", code=1).out
    assert 'server "brave": the variable KEY is not set, but "env.KEY" needs it' in shown
    assert 'server "rel": the script srv.py does not exist' in shown
    assert cli("call", "broken", "echo", code=1).err.startswith('error: broken: "command" must be')


def test_a_clean_offline_run_says_so(cli):
    cli.servers(a=fake(), b=fake())
    assert cli("validate", "--offline").out.endswith(": 2 servers checked, no problems found\n")


def test_a_failed_program_says_error_once(cli):
    failed = cli("run", "-", stdin='throw new Error("Error: no luck")', code=1)
    assert failed.err.startswith("error: the program stopped: no luck")


@posix_only
def test_a_terminal_wraps_between_words_and_keeps_commands_and_urls_whole(cli):
    url = "https://example.com/" + "long/" * 12
    stderr = f"{'漢字 word ' * 12}see {url} for more\n"
    write(cli, {"off": fake({"disabled": True}), "s": fake(exit=3, stderr=stderr)})
    arguments = ("connect", "off", "s", *CONFIG)
    piped = cli(*arguments, code=1, env={"COLUMNS": "40"}).out
    with Terminal(cli, *arguments, env={"COLUMNS": "40"}) as terminal:
        assert terminal.finish() == 1
    shown = terminal.text[terminal.text.index("  ✗ off") :]
    assert stderr in piped
    assert shown.split() == piped.split()
    assert commands_in(shown) == commands_in(piped) != []
    too_wide = [line for line in shown.splitlines() if len(line) + 2 * line.count("漢字") > 40]
    assert url in too_wide
    assert all(line == url or re.fullmatch(r"`[^`]+`\W?", line) for line in too_wide)
    assert re.search(r"\n {17}(漢字|word) ", shown)


@posix_only
def test_a_traceback_wraps_at_its_own_indent_and_without_misplaced_carets(cli):
    cli.servers(s=fake(exit=3, stderr=f"Trace:\n    {'word ' * 20}\n    ^^^^\n    short\n    ~~^~~\n"))
    with Terminal(cli, "connect", "s", env={"COLUMNS": "80"}) as terminal:
        assert terminal.finish() == 1
    assert len({line.index("word") for line in terminal.text.splitlines() if "word" in line}) == 1
    assert ("^^^^" in terminal.text, "~~^~~" in terminal.text) == (False, True)
