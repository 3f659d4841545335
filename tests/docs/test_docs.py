"""The examples of the README, the docs and the help, run as they are written.

They run in sh, with a fake git server. tests/interop/test_real_examples.py has bash and the real one.
"""

import base64
import json
import os
import re
import shlex
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from mcpctl.cli.command_table import COMMANDS, SECTIONS, SUBCOMMANDS, function_of, root
from support.fakes import fake
from support.harness import DEADLINE, ROOT, posix_only
from support.oauth import Browser
from support.registry import item, remote
from support.servers.fake import tool

pytestmark = posix_only

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# .ci/run installs and runs make itself, and test_manager.py gives the manager its terminal.
RUN_ELSEWHERE = re.compile(r"^ *(pipx install|make |mcpctl manage).*\n?", re.MULTILINE)
# What the reader of an example that holds this text has done before.
EARLIER_STEPS = {
    "mcpctl token": "mcpctl login docs",
    "--tag work": "mcpctl set docs tags=work",
    "--client cursor": "mcpctl sync cursor",
    "--search": "mcpctl tools",
    "secret allow": "echo x | mcpctl secret set DOCS_TOKEN; mcpctl set docs bearer_token_env_var=DOCS_TOKEN",
    "secret remove": "echo x | mcpctl secret set DOCS_TOKEN",
    "$DOCS_TOKEN": "DOCS_TOKEN=x",
    "--repo --locked": "mcpctl lock --repo",
    ".mcp.json --locked": "mcpctl lock .mcp.json",
    ".codewhale/mcp.json": "mkdir .codewhale; cp .mcp.json .codewhale/mcp.json; mcpctl lock .codewhale/mcp.json",
}
BASH_ONLY = re.compile(r"^ *source <\(.*\n?", re.MULTILINE)
GIT_ARGUMENTS = {
    "type": "object",
    "properties": {"repo_path": {"type": "string"}, "max_count": {"type": "integer"}},
    "required": ["repo_path"],
}
GIT_TOOLS = ["git_status", "git_log", "git_commit", "git_create_branch"]
DOCS_SERVER = {
    "capabilities": {"tools": {}, "resources": {}, "prompts": {}},
    "results": {
        "resources/list": {"resources": [{"uri": "file:///guide.md"}]},
        "resources/read": {"contents": [{"blob": base64.b64encode(b"data").decode()}]},
        "prompts/list": {
            "prompts": [{"name": "review", "arguments": [{"name": "language"}, {"name": "code"}]}]
        },
        "prompts/get": {"messages": [{"role": "user", "content": {"type": "text", "text": "Review it."}}]},
    },
}
TRACKER = item(
    "com.example/tracker",
    description="An issue tracker",
    remotes=[remote("https://{team}.example.com/mcp", variables={"team": {"isRequired": True}})],
)


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


def shell_examples():
    scripts = {f"{page.name}-{n}": block for page in PAGES for n, block in enumerate(blocks(page, "sh"), 1)}
    scripts |= {
        f"help-{name}": function_of(name).__doc__.partition("Examples:")[2] for name in COMMANDS | SUBCOMMANDS
    }
    scripts["help"] = root().epilog.partition("Examples:")[2]
    runnable = {name: RUN_ELSEWHERE.sub("", script).strip() for name, script in scripts.items()}
    return {name: script for name, script in runnable.items() if script}


EXAMPLES = shell_examples()


def set_up_machine(cli, git_server):
    """The files and programs that the examples speak of. Nothing is downloaded."""
    other_client = json.dumps({"mcpServers": {"notes": fake()}})
    for path in ("~/.cursor/mcp.json", ".mcp.json"):
        cli.write(cli.workspace / path.replace("~", str(cli.user_home)), other_client)
    cli.write(cli.workspace / ".vscode" / "mcp.json", other_client.replace("mcpServers", "servers"))
    for folder in ("notes", "project", "code/app", ".config/fish/completions"):
        (cli.user_home / folder).mkdir(parents=True)
    cli.write(cli.workspace / "token.txt", "token\n")
    cli.write(cli.workspace / "main.py", "# TODO\n")
    cli.write(cli.workspace / "report.js", blocks("docs/reference/gateway.md", "js")[0])
    answer = {"type": "result", "is_error": False, "result": "It has a TODO."}
    programs = {
        "uvx": f'[ "${{1%%[@=]*}}" = mcp-server-git ] && exec {shlex.join(git_server)}',
        "openssl": "echo 0123456789abcdef",
        "pbpaste": f"echo {shlex.quote(other_client)}",
        "qodercli": f"echo {shlex.quote(json.dumps(answer))}",
        "codewhale": "",
        "gh": "echo token",
        "uv": "echo mcp-server-git==3.1",
    }
    for name, script in programs.items():
        cli.write(cli.root / "bin" / name, f"#!/bin/sh\n{script}\n").chmod(0o755)
    cli.env["PATH"] = os.pathsep.join([str(cli.root / "bin"), str(Path(cli.program).parent), cli.env["PATH"]])


def run_as_the_reader(cli, shell, script):
    """Stop at the first failure, and approve each login that the script starts."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command, said = [*shell, "-xe", "-c", script], ""
    with subprocess.Popen(
        command, env=cli.env, cwd=cli.workspace, start_new_session=True, **streams
    ) as process:
        watchdog = threading.Timer(DEADLINE, os.killpg, [process.pid, signal.SIGTERM])
        watchdog.start()
        for line in map(bytes.decode, process.stdout):
            said += line
            if line.startswith("  http://127.0.0.1:"):
                Browser().approve(line.strip())
    watchdog.cancel()
    assert process.returncode == 0, said


def run_example(cli, web, guard, registry, script, shell, git_server):
    set_up_machine(cli, git_server)
    registry.items.append(TRACKER)
    earlier = [step for text, step in EARLIER_STEPS.items() if text in script]
    script = "\n".join([*earlier, script])
    docs = web(guard if "mcpctl login" in script else None, **DOCS_SERVER)
    if not re.search(r"mcpctl.* (add|add-self|init)\b", script):
        git = {"command": "uvx", "args": ["mcp-server-git"]}
        own = {"command": cli.program, "args": ["serve", "--mcp"]}
        cli.servers(git=git, docs={"url": docs.url}, codewhale=own)
    run_as_the_reader(cli, shell, script.replace("https://example.com/mcp", docs.url))


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_shell_example_succeeds(cli, web, guard, registry, name):
    git = fake(tools=[tool(each, inputSchema=GIT_ARGUMENTS) for each in GIT_TOOLS])
    script = BASH_ONLY.sub("", EXAMPLES[name])
    run_example(cli, web, guard, registry, script, ["sh"], [git["command"], *git["args"]])


def test_the_first_screen_of_help_has_the_everyday_commands(cli):
    screen = cli("--help", env={"COLUMNS": "80"}).out.splitlines()[:23]
    assert max(map(len, screen)) <= 80
    assert set(SECTIONS["Everyday"]) <= {line.split()[0] for line in screen if line}


def test_no_example_in_the_help_wraps_at_80_columns():
    lines = (line for name in EXAMPLES if name.startswith("help-") for line in EXAMPLES[name].splitlines())
    assert [line for line in lines if len("    " + line.strip()) > 80] == []


def test_the_readmes_report_is_what_validate_prints(cli, web):
    def without_figures(text):
        return re.sub(r" *\d[\d,.]*", " N", text)

    cli.servers(
        db=fake({"evn": {}}, stderr="FATAL: DATABASE_URL is not set", exit=3),
        docs={"url": web(sse=405, tools=[tool("a"), tool("b")]).url},
        git=fake(tools=[tool("a"), tool("b")]),
    )
    command, _, report = blocks("README.md", "text")[0].partition("\n")
    printed = cli(*command.split()[2:], code=1).out
    assert without_figures(printed) == without_figures(report)


def test_the_server_file_and_the_entry_for_another_client_are_sound(cli):
    cli.write(cli.config, blocks("docs/reference/config.md", "json")[0])
    cli("import", "-", "--name", "files", stdin=blocks("docs/reference/serve.md", "json")[0])
    cli(
        "validate",
        "--offline",
        "--strict",
        "--ignore",
        "command-not-found",
        "--ignore",
        "placeholder",
        env={"DOCS_TOKEN": "x"},
    )
    assert list(cli.entries()) == ["git", "docs", "files"]


def test_the_rules_and_hosts_do_what_their_comments_say(cli):
    rules, hosts = blocks("docs/reference/approval.md", "toml")
    cli.servers(git=fake(), tracker={"url": "https://tracker.example.com/mcp"})
    cli.write(cli.home / "permissions.toml", rules.replace("/srv/code/app", str(cli.workspace)))
    cli.write(cli.home / "config.toml", hosts)
    cases = [("git_reset", cli.workspace), ("git_log", cli.workspace), ("git_log", cli.root)]
    decisions = [cli("policy", "git", name, "--json", cwd=cwd).json["decision"] for name, cwd in cases]
    assert decisions == ["deny", "allow", "ask"]
    # With --cached, even a broken check could not reach the host.
    (status,) = cli("tools", "tracker", "--cached", "--json", code=1).json["servers"]
    assert status["error"]["code"] == "network-denied"


def test_the_settings_of_the_own_servers_are_accepted(cli):
    cli.write(cli.home / "mcp_server.toml", blocks("docs/reference/serve.md", "toml")[0])
    cli.write(cli.home / "mcpctl" / "windows.toml", blocks("docs/reference/whalecode.md", "toml")[0])
    cli("add-self")
    assert cli.status("codewhale")["tools"] == 5
    assert cli("serve", "--whalecode").err == ""


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere_and_the_readme_leads_to_every_page(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], target
    assert page == PAGES[0] or f"({page.relative_to(ROOT).as_posix()})" in PAGES[0].read_text("utf-8")
