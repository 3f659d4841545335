"""The generated files, and completion in the real shells."""

import json
import os
import runpy
import shlex
import shutil
import sys
from contextlib import contextmanager

import pytest

from support.fakes import events, fake, pids
from support.harness import ROOT, need, posix_only, wait_until
from support.real import output_of
from support.servers.fake import tool

COMPLETIONS = ROOT / "completions"
HOSTILE_SERVER = "a$(touch x)"
HOSTILE_TOOL = "b`touch x`;'$(touch x)'"
PROMPT = "ready>"

# What is typed, and the arguments that mcpctl gets when Enter is pressed after it.
LINES = {
    "vali\t": ["validate"],
    "mcp untr\t": ["mcp", "untrust"],
    "validate --str\t": ["validate", "--strict"],
    "completions pow\t": ["completions", "powershell"],
    "tools gi\t": ["tools", "git"],
    "--config other.json get el\t": ["--config", "other.json", "get", "elsewhere"],
    "--config=other.json get el\t": ["--config=other.json", "get", "elsewhere"],
    "disable git --tool st\t": ["disable", "git", "--tool", "status"],
    "disable git --tool=st\t": ["disable", "git", "--tool=status"],
    "disable git --tool ns:r\t": ["disable", "git", "--tool", "ns:read"],
    "get a\t": ["get", HOSTILE_SERVER],
    "get 'my s\t": ["get", "my server"],
    "disable git --tool b\t": ["disable", "git", "--tool", HOSTILE_TOOL],
    "disable 'my server' --tool ec\t": ["disable", "my server", "--tool", "echo"],
}
# PowerShell quotes, and names a file, in its own way.
POSIX_LINES = {
    "get my\\ s\t": ["get", "my server"],
    "disable my\\ server --tool ec\t": ["disable", "my server", "--tool", "echo"],
    "disable git --tool 'b\t": ["disable", "git", "--tool", HOSTILE_TOOL],
    'disable git --tool "b\t': ["disable", "git", "--tool", HOSTILE_TOOL],
    'get "a\t': ["get", HOSTILE_SERVER],
    "list --config oth\t": ["list", "--config", "other.json"],
}


def test_the_generated_files_are_current():
    wanted = runpy.run_path(str(ROOT / "scripts" / "generate.py"))["generated"]()
    present = {*COMPLETIONS.iterdir(), *(ROOT / name for name in wanted)}
    found = {path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8") for path in present}
    assert found == wanted, "run `make generate`"


def offers(cli, *words):
    *before, current = words
    result = cli("__complete", *before, f"={current}")
    assert result.err == ""
    return [line.partition("\t")[0] for line in result.out.splitlines()]


def test_a_name_is_offered_once_and_only_where_it_fits(cli):
    cli.servers(db=fake(), git=fake())
    assert offers(cli, "remove", "git", "") == ["db"]
    assert offers(cli, "get", "git", "") == []
    assert offers(cli, "add", "new", "--", "server", "--") == []


def test_tools_that_were_never_listed_are_not_fetched(cli, log):
    cli.servers(git=fake(log=log))
    assert offers(cli, "disable", "git", "--tool", "") == []
    assert not log.exists()


def test_a_broken_file_or_line_offers_nothing_and_says_nothing(cli):
    cli.write(cli.config, "{ broken")
    assert offers(cli, "get", "") == []
    assert offers(cli, "nonsense", "") == []


def test_a_name_with_a_control_character_is_not_offered(cli):
    cli.servers(**{name: fake() for name in ("a\tb", "c\nd", "e\x1b[2J", "plain")})
    assert offers(cli, "get", "") == ["plain"]


@pytest.fixture
def ran(cli, log):
    """Sets the scene, and gives the file where a stand-in for mcpctl records each finished line."""
    tools = [tool("status"), tool("ns:read"), tool(HOSTILE_TOOL, description="$(touch x)")]
    cli.servers(git=fake(log=log, tools=tools), **{"my server": fake(log=log), HOSTILE_SERVER: fake(log=log)})
    cli.write(cli.workspace / "other.json", json.dumps({"servers": {"elsewhere": fake(log=log)}}))
    cli("tools")
    record = cli.root / "ran"
    recorder = f"import json, sys; print(json.dumps(sys.argv[1:]), file=open({str(record)!r}, 'a'))"
    stand_in = cli.write(
        cli.root / "bin" / "mcpctl",
        f'#!/bin/sh\n[ "$1" = __complete ] && exec {shlex.quote(cli.program)} "$@"\n'
        f'exec {shlex.join([sys.executable, "-c", recorder])} "$@"\n',
    )
    stand_in.chmod(0o755)
    cli.env["PATH"] = f"{stand_in.parent}{os.pathsep}{cli.env['PATH']}"
    return record


def interactive(cli, shell):
    """The command line of a shell that has its script installed the way the script says."""
    program = need(shutil.which(shell), shell)
    home, folder = cli.user_home, shlex.quote(str(COMPLETIONS))
    if shell == "bash":
        startup = cli.write(home / ".bashrc", f"PS1='{PROMPT}'; source {folder}/mcpctl.bash\n")
        return [program, "--rcfile", startup]
    if shell == "zsh":
        setup = f"PS1='{PROMPT}'; fpath=({folder} $fpath); autoload compinit; compinit -u\n"
        cli.write(home / ".zshrc", setup)
        return [program, "--no-globalrcs"]
    cli.write(home / ".config/fish/completions/mcpctl.fish", (COMPLETIONS / "mcpctl.fish").read_text())
    # Without this folder, fish starts a background job that reads every manual page.
    (home / ".local/share/fish/generated_completions").mkdir(parents=True)
    (home / ".cache/fish/generated_completions").mkdir(parents=True)
    return [program, "--init-command", f"function fish_prompt; echo '{PROMPT}'; end"]


@contextmanager
def terminal(cli, command):
    """A tmux server of the test's own. Its socket's path is relative, because a long one does not fit."""
    program = need(shutil.which("tmux"), "tmux")

    def tmux(*args):
        return output_of(program, "-S", "tmux.socket", "-f", os.devnull, *args, env=cli.env, cwd=cli.root)

    tmux("new-session", "-d", "-x", "200", "-y", "200", "-c", cli.workspace, *command)
    try:
        yield tmux
    finally:
        print(tmux("capture-pane", "-p"))  # pytest shows it on a failure
        tmux("kill-server")


def assert_nothing_else_ran(cli, log):
    assert len(pids(log)) == 3, "only `tools` may start the servers"
    assert [path.name for path in cli.workspace.iterdir()] == ["other.json"]


@posix_only
@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_pressing_tab(cli, log, ran, shell):
    with terminal(cli, interactive(cli, shell)) as tmux:
        for done, (line, arguments) in enumerate((LINES | POSIX_LINES).items()):
            wait_until(lambda n=done: tmux("capture-pane", "-p").count(PROMPT) > n, "the prompt")
            tmux("send-keys", "-l", f"mcpctl {line}\r")
            assert wait_until(lambda n=done: events(ran)[n:], f"{line!r} to run") == [arguments]
    assert_nothing_else_ran(cli, log)


# TabExpansion2 is the function that the Tab key calls.
POWERSHELL = """
param($script, $lines)
. $script
foreach ($line in Get-Content $lines) {
    $found = TabExpansion2 $line $line.Length
    $completed = $line.Substring(0, $found.ReplacementIndex) + $found.CompletionMatches[0].CompletionText
    Invoke-Expression $completed
}
"""


@posix_only
def test_pressing_tab_in_powershell(cli, log, ran):
    program = need(shutil.which("pwsh"), "PowerShell")
    driver = cli.write(cli.root / "driver.ps1", POWERSHELL)
    lines = cli.write(cli.root / "lines", "".join(f"mcpctl {line[:-1]}\n" for line in LINES))
    env = cli.env | {
        "POWERSHELL_TELEMETRY_OPTOUT": "1",
        "POWERSHELL_UPDATECHECK": "Off",
        "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",  # a bare machine has no ICU
    }
    script = COMPLETIONS / "mcpctl.ps1"
    output_of(program, "-NoProfile", "-File", driver, script, lines, env=env, cwd=cli.workspace)
    assert events(ran) == list(LINES.values())
    assert_nothing_else_ran(cli, log)
