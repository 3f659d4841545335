"""A local server's failure says why, and the command that it prints mends it."""

import json
import shlex
import sys

import pytest

from support.fakes import by_name, codes, fake
from support.harness import SERVERS, posix_only
from support.pasting import commands_in, paste

SERVE = shlex.join([fake()["command"], *fake()["args"]])
HELP = "Usage: server [flags]\n" + "  --on-error: what to do; see OPTIONAL_API_KEY\n" * 58


def script(cli, path, body, interpreter="/bin/sh"):
    file = cli.write(cli.root / path, f"#!{interpreter}\n{body}\n")
    file.chmod(0o755)
    return str(file)


def needing(variable, complaint):
    return f'[ -n "${variable}" ] || {{ echo {shlex.quote(complaint)} >&2; exit 1; }}\nexec {SERVE}'


def errors(cli, *words, **options):
    statuses = by_name(cli("connect", "--json", *words, code=1, **options))
    return {name: status["error"] for name, status in statuses.items()}


def mend_all(cli, failures, *words, **options):
    for failure in failures.values():
        paste(cli, failure["hint"], **options)
    assert codes(cli("connect", "--json", *words, **options)) == dict.fromkeys(failures)


def test_the_line_that_says_why_is_shown_wherever_it_is(cli):
    noise = "".join(f"step {number}\n" for number in range(40))
    flood = "import sys; sys.exit('Error: the cause\\n' + 'noise noise\\n' * 100_000)"
    texts = {
        "first": f"Error: the cause\n{HELP}",
        "middle": f"{noise}FATAL the cause\n{noise}",
        "unlabelled": f"{noise}cannot open the cause\n{noise}",
        "plain": f"the cause\n{noise}",
        "last": f"{HELP}server: error: the cause\n",
    }
    entries = {name: fake(stderr=text, exit=1) for name, text in texts.items()}
    cli.servers(**entries, flood={"command": sys.executable, "args": ["-c", flood]})
    for name, error in errors(cli, env={"OPTIONAL_API_KEY": "unrelated"}).items():
        assert "the cause" in error["stderr"], name
        assert len(error["stderr"].splitlines()) <= 20
        assert "OPTIONAL_API_KEY" not in error["hint"]
    assert "middle: stderr: step 20" in cli("connect", "middle", "-v", code=1).err


@posix_only
def test_a_variable_that_the_server_lacks_is_passed_on(cli):
    cases = {
        "key": ("ACME_API_KEY", "Error: pass --key, ACME_API_KEY or ACME_API_KEY_FILE"),
        "python": ("ACME_SITE", "1 validation error for Settings\nacme_site\n  Field required"),
        "docker": ("DOCKER_HOST", "Cannot connect to the daemon"),
        "cluster": ("KUBECONFIG", "Error: no contexts are defined in kubeconfig"),
    }
    entries = {name: {"command": script(cli, f"bin/{name}", needing(*case))} for name, case in cases.items()}
    cli.write(cli.workspace / "dev.json", json.dumps({"servers": entries}))
    shell = {variable: "value-in-the-shell" for variable, _ in cases.values()}
    failures = errors(cli, "--config", "dev.json", env=shell)
    assert "the server asked for ACME_API_KEY," in failures["key"]["hint"]
    assert [name for name, error in failures.items() if "credential" in error["hint"]] == ["key"]
    mend_all(cli, failures, "--config", "dev.json", env=shell)
    assert "value-in-the-shell" not in (cli.workspace / "dev.json").read_text("utf-8")


@posix_only
def test_a_container_gets_its_variable_in_the_arguments_too(cli):
    body = 'case "$*" in *"-e ACME_SITE"*) ;; *) unset ACME_SITE;; esac\n'
    docker = script(cli, "bin/docker", body + needing("ACME_SITE", "ACME_SITE is not set"))
    cli.servers(
        bare={"command": docker, "args": ["run", "-i", "image"]},
        half={"command": docker, "args": ["run", "-i", "-e", "ACME_SITE", "image"]},
    )
    mend_all(cli, errors(cli, env={"ACME_SITE": "x"}), env={"ACME_SITE": "x"})
    assert cli.entries()["half"]["args"].count("-e") == 1


def test_only_a_variables_name_gets_into_the_command(cli):
    cli.servers(
        odd=fake(stderr="Error: set ACME_KEY`touch x`; --unset 'y'", exit=1),
        code=fake(stderr="Error: missing module\n  code: 'MODULE_NOT_FOUND'", exit=1),
        given=fake({"env": {"ACME_KEY": "k"}}, stderr="Error: ACME_KEY is required to be longer", exit=1),
    )
    assert {name: commands_in(error["hint"]) for name, error in errors(cli).items()} == {
        "odd": [["set", "odd", "env.ACME_KEY=${ACME_KEY}"], ["secret", "set", "ACME_KEY"]],
        "code": [["get", "code"]],
        "given": [["get", "given"]],
    }


@posix_only
def test_an_entry_from_another_machine_is_rewritten(cli):
    script(cli, "nvm/bin/odd-node", f"exec {SERVE}")
    cli.env["PATH"] += f":{cli.root / 'bin'}"
    script(cli, "bin/srv", f"exec {SERVE}")
    cli.servers(
        nvm={"command": script(cli, "nvm/bin/npx", "", "/usr/bin/env odd-node")},
        cmd={"command": "cmd", "args": ["/c", "srv", "-y"]},
        joined={"command": "C:\\Windows\\System32\\cmd.exe", "args": ["/d", "/C", "srv.cmd -y"]},
        secret={"command": "cmd", "args": ["/c", "srv", "--token", "hunter-22"]},
        suffix={"command": "srv.cmd"},
        line={"command": "srv -y"},
    )
    mend_all(cli, errors(cli))
    assert cli.entries()["secret"] == {"command": "srv", "args": ["--token", "hunter-22"]}


def test_an_unset_variable_in_the_arguments_is_named(cli):
    entry = fake(exit=1)
    cli.servers(s=entry | {"args": [*entry["args"], "--name=${NO_SUCH_NAME}"]})
    assert "the variable NO_SUCH_NAME is not set" in errors(cli)["s"]["hint"]
    assert "NO_SUCH_NAME" not in errors(cli, env={"NO_SUCH_NAME": "x"})["s"]["hint"]


def test_a_server_that_offers_nothing_gets_a_note(cli):
    everything = {"tools": [], "capabilities": {"tools": {}, "resources": {}, "prompts": {}}}
    cli.servers(
        bare=fake(tools=[]),
        declared=fake(**everything, results={"resources/list": {"resources": []}}),
        prompts=fake(**everything, results={"prompts/list": {"prompts": [{"name": "p"}]}}),
        filtered=fake({"disabled_tools": ["echo"]}),
    )
    noted = [name for name, status in by_name(cli("connect", "--json")).items() if status["note"]]
    assert noted == ["bare", "declared"]
    assert "lists no tools, resources or prompts" in cli("tools", "bare").err


CRASHING = """
import sys
sys.path.insert(0, sys.argv[1])
import fake

def call(self, params, modern):
    print("KeyError: in the tool", file=sys.stderr, flush=True)
    return {"isError": params["arguments"]["fail"] == "yes", "content": []}

fake.Brain.call = call
fake.serve_stdio({"stderr": "starting up\\n"})
"""


def test_a_tool_that_fails_shows_what_it_wrote_to_stderr(cli):
    cli.servers(s={"command": sys.executable, "args": ["-c", CRASHING, str(SERVERS)]})
    said = cli("call", "s", "echo", "fail=yes", code=1).err
    assert "stderr: KeyError: in the tool" in said
    assert "starting up" not in said
    assert cli("call", "s", "echo", "fail=no").err == ""


@pytest.mark.parametrize(
    ("library_frame", "own_frame"),
    [
        (
            '  File "/v/site-packages/mcp/a.py", line 1, in f\n    g()\n',
            '  File "/app/own.py", line 7, in h\n    x[1]\n',
        ),
        (
            '  File "/usr/lib/python3.11/pathlib.py", line 1, in f\n    g()\n    ^^^\n',
            '  File "/app/lib/own.py", line 7, in h\n    x[1]\n',
        ),
        ("    at f (/app/node_modules/sdk/a.js:1:2)\n", "    at h (/app/own.js:7:3)\n"),
    ],
)
def test_a_long_traceback_keeps_the_servers_own_frame(cli, library_frame, own_frame):
    cli.servers(
        s=fake(stderr=f"Trace:\n{library_frame * 30}{own_frame}{library_frame * 30}Error: no", exit=1)
    )
    gap = "  … library frames left out\n"
    assert errors(cli)["s"]["stderr"] == f"Trace:\n{gap}{own_frame}{gap}Error: no"
