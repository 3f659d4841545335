"""Completion in the real shells."""

import json
import os
import shlex
import sys
from contextlib import contextmanager

import pytest

from mcpctl.base.windows import quoting
from support.fakes import events, fake, pids
from support.harness import ROOT, posix_only, wait_until
from support.real import output_of, system_program
from support.servers.fake import tool
from support.windows_words import WORDS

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
    "set git connect_t\t5": ["set", "git", "connect_timeout=5"],
    "set git required=t\t": ["set", "git", "required=true"],
    "get my\\ s\t": ["get", "my server"],
    "disable my\\ server --tool ec\t": ["disable", "my server", "--tool", "echo"],
    "disable git --tool 'b\t": ["disable", "git", "--tool", HOSTILE_TOOL],
    'disable git --tool "b\t': ["disable", "git", "--tool", HOSTILE_TOOL],
    'get "a\t': ["get", HOSTILE_SERVER],
    "list --config oth\t": ["list", "--config", "other.json"],
}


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
    program = system_program(shell)
    home, folder = cli.user_home, shlex.quote(str(COMPLETIONS))
    if shell == "bash":
        startup = cli.write(home / ".bashrc", f"PS1='{PROMPT}'; source {folder}/mcpctl.bash\n")
        return [program, "--rcfile", startup]
    if shell == "zsh":
        setup = f"PS1='{PROMPT}'; fpath=({folder} $fpath); autoload compinit; compinit -u\n"
        cli.write(home / ".zshrc", setup)
        return [program, "--no-globalrcs"]
    cli.write(home / ".config/fish/completions/mcpctl.fish", (COMPLETIONS / "mcpctl.fish").read_text("utf-8"))
    # Without this folder, fish starts a background job that reads every manual page.
    (home / ".local/share/fish/generated_completions").mkdir(parents=True)
    (home / ".cache/fish/generated_completions").mkdir(parents=True)
    return [program, "--init-command", f"function fish_prompt; echo '{PROMPT}'; end"]


@contextmanager
def terminal(cli, command):
    """A tmux server of the test's own. Its socket's path is relative, because a long one does not fit."""
    program = system_program("tmux")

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
    program = system_program("pwsh", "powershell")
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


def test_a_command_line_for_windows_can_be_pasted_into_powershell(cli):
    program = cli.write(cli.root / "argv.py", "import json, sys; print(json.dumps(sys.argv[1:]))")
    words = [*WORDS, "a`b\u201c;c"]
    line = quoting.command_line([sys.executable, str(program), *words])
    done = cli.shell(
        line, [system_program("pwsh", "powershell"), "-NoProfile"], POWERSHELL_TELEMETRY_OPTOUT="1"
    )
    assert json.loads(done.stdout) == words
