import pytest

from mcpctl.cli.command_table import COMMANDS
from support.fakes import HANG, fake
from support.harness import posix_only
from support.oauth import log_in
from support.servers.fake import tool
from support.terminal import Terminal

HEAVY = {"mcp", "mcp_types", "httpx2", "httpx", "pydantic", "keyring", "authlib", "textual", "rich"}


@pytest.mark.parametrize(
    "arguments",
    [
        "--help",
        "list",
        "get s",
        "add t -- x",
        "disable s",
        "remove s",
        "tools",
        "tools --search x",
        "policy s echo",
        "call s echo",
        "validate --all",
        "__complete get =",
    ],
)
def test_help_list_edits_and_local_servers_import_nothing_heavy(cli, arguments):
    cli.servers(s=fake())
    imported = imports_of(cli, *arguments.split())
    assert "typer" in imported
    assert not imported & HEAVY


def imports_of(cli, *arguments):
    profile = cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in profile.splitlines()}


@pytest.mark.parametrize("arguments", ["tools", "call docs echo", "token docs"])
@pytest.mark.usefixtures("docs")
def test_http_with_a_valid_login_needs_no_sdk(cli, arguments):
    log_in(cli, "docs")
    imported = imports_of(cli, *arguments.split())
    assert "typer" in imported
    assert imported & HEAVY <= {"httpx2"}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_with_examples_even_on_a_broken_config(cli, command):
    cli.write(cli.config, "{")
    assert f"mcpctl {command}" in cli("mcp", command, "--help").out.partition("Examples:")[2]


def test_shared_options_go_anywhere(cli):
    other = cli.write(cli.root / "other.json", '{"servers": {"s": {"command": "x"}}}')
    for arguments in (
        ["--json", "--config", other, "mcp", "list"],
        ["mcp", "--json", "list", "--config", other],
    ):
        assert cli(*arguments).json["servers"][0]["name"] == "s"


def test_usage_errors_exit_2(cli):
    assert 'did you mean "list"?' in cli("lsit", code=2).err
    assert cli("list", "--nope", "--json", code=2).json["error"]["code"] == "usage"
    assert "Usage:" in cli(code=2).err
    assert cli("--version").out.startswith("mcpctl 0.")


def test_verbose_leaves_stdout_alone(cli):
    cli.servers(s=fake())
    verbose = cli("tools", "-v")
    assert verbose.out == cli("tools").out == "mcp_s_echo()  Does echo.\n"
    assert "sending tools/list" in verbose.err


def test_text_from_a_server_stays_text(cli):
    hostile = "[red]x[/red] \x1b]0;title\x07 \x9b31m \u202e \ud800 中文"
    cli.servers(s=fake(tools=[tool("t" * 300, description=hostile)]), bad=fake(stderr="\x1b[2Jgone", exit=1))
    result = cli("tools", code=1, env={"LANG": "C", "LC_ALL": "C", "PYTHONUTF8": "0", "COLUMNS": "40"})
    assert f"mcp_s_{'t' * 300}()  [red]x[/red] \\x1b]0;title\\x07 \\x9b31m \\u202e \\ud800 中文" in result.out
    assert "\x1b" not in result.text
    as_json = cli("tools", "s", "--json")
    assert as_json.json["tools"][0]["description"] == hostile
    assert "\x9b" not in as_json.out


@posix_only
def test_a_terminal_gets_progress_and_colour_unless_no_color(cli):
    go = cli.root / "go"
    cli.servers(quick=fake(), slow=fake(wait_for=go), stuck=fake({"disabled": True}, **HANG))
    with Terminal(cli, "connect") as terminal:
        terminal.expect("1 of 2 done; waiting for slow")
        go.touch()
        assert terminal.finish() == 0
    assert "\x1b[32m" in terminal.raw
    with Terminal(cli, "list", env={"NO_COLOR": "1"}) as terminal:
        assert terminal.finish() == 0
    assert "TRANSPORT" in terminal.raw
    assert "\x1b" not in terminal.raw
