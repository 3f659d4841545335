import json
import os
import stat
import subprocess
import sys

import pytest

from support.harness import DEADLINE, posix_only

COMMENTED = """\
// my servers
{
\t"theme": {"x": [1, 2.50]}, /* not ours */
\t"mcpServers": {
\t\t// first
\t\t"b": {"command": "b", "env": {"TOKEN": "${PAT}"}, "custom": "é"}, // trailing
\t\t"a": {
\t\t\t"url": "https://example.com/mcp" // keep
\t\t} // last
\t}
}
"""


def test_init_writes_a_private_starter(cli):
    assert cli("init", "--json").json["result"] == "created"
    assert cli.entries()["example"]["disabled"] is True
    assert os.name == "nt" or stat.S_IMODE(cli.config.stat().st_mode) == 0o600


def test_init_leaves_an_existing_file_alone(cli):
    cli.write(cli.config, b"\xff broken")
    assert cli("init", "--json").json["result"] == "unchanged"
    assert cli.config.read_bytes() == b"\xff broken"


def test_init_force_replaces_a_broken_file_and_keeps_a_private_backup(cli):
    cli.write(cli.config, b"\xff broken")
    backup = cli("init", "--force", "--json").json["backup"]
    with open(backup, "rb") as old:
        assert old.read() == b"\xff broken"
    assert os.name == "nt" or stat.S_IMODE((cli.home / "mcpctl").stat().st_mode) == 0o700
    cli("validate", "--all", "--strict")


@pytest.mark.parametrize(
    ("arguments", "entry"),
    [
        ("--command npx --arg -y --arg --json", {"command": "npx", "args": ["-y", "--json"]}),
        ("--env A=b=c -- npx -y --help", {"command": "npx", "args": ["-y", "--help"], "env": {"A": "b=c"}}),
        ("https://example.com/mcp --transport http", {"url": "https://example.com/mcp"}),
        (
            "--url https://x.test/ --transport SSE --scope a,b --scope c --oauth-client-id id "
            "--header X-A:b:c --env-header X-Key=KEY --bearer-token-env-var T "
            "--required --disabled --read-timeout 5",
            {
                "url": "https://x.test/",
                "transport": "sse",
                "scopes": ["a", "b", "c"],
                "oauth": {"client_id": "id"},
                "headers": {"X-A": "b:c"},
                "env_headers": {"X-Key": "KEY"},
                "bearer_token_env_var": "T",
                "required": True,
                "disabled": True,
                "read_timeout": 5,
            },
        ),
    ],
)
def test_add_writes_what_was_asked_for(cli, arguments, entry):
    cli("mcp", "add", "s", *arguments.split())
    assert cli.entries() == {"s": entry}


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("s", 1),
        ("s --url example.com", 1),
        ("s --url https://x.test --transport ws", 1),
        ("s --url https://x.test --command x", 2),
        ("s --url https://x.test --env A=b", 2),
        ("s --command x --scope a", 2),
        ("s --command x --env NOVALUE", 2),
        ("s --command x --connect-timeout 0", 2),
        ("s --url https://x.test --bearer-token-env-var not-a-name", 2),
        ("s\x1b --command x", 2),
    ],
)
def test_add_refuses_nonsense_and_writes_nothing(cli, arguments, code):
    assert cli("add", "--json", *arguments.split(), code=code).json["error"]["message"]
    assert not cli.config.exists()


def test_adding_again_needs_force_only_if_it_differs(cli):
    codewhale_style = {
        "command": "x",
        "args": [],
        "url": None,
        "enabled": True,
        "disabled": False,
        "note": "mine",
    }
    cli.servers(s=codewhale_style)
    assert cli("add", "s", "--json", "--", "x").json["result"] == "unchanged"
    assert cli("add", "s", "--json", "--", "y", code=1).json["error"]["code"] == "server-exists"
    assert cli.entries() == {"s": codewhale_style}
    cli("add", "s", "--force", "--", "y")
    assert cli.entries() == {"s": {"command": "y", "note": "mine"}}


def test_add_warns_but_adds(cli):
    result = cli("add", "my.db", "--env", "DB_PASSWORD=hunter2hunter2", "--json", "--", "no-such-program")
    found = {warning["code"] for warning in result.json["diagnostics"]}
    assert found == {"server-name", "literal-secret", "command-not-found"}


def test_dry_run_shows_a_masked_diff_and_touches_nothing(cli):
    result = cli("add", "s", "--dry-run", "--env", "API_KEY=k3y", "--", "x", "--token", "t0ps3cret")
    assert '+      "command": "x",' in result.out
    assert "k3y" not in result.text
    assert "t0ps3cret" not in result.text
    assert not cli.home.exists()


@pytest.mark.parametrize(("bom", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_edits_change_only_their_own_bytes(cli, bom, newline):
    def saved(text):
        return (bom + text.replace("\n", newline)).encode()

    cli.write(cli.config, saved(COMMENTED))
    cli("add", "new", "--", "n", "-1", env={"PAT": "the-real-secret"})
    added = '\t\t}, // last\n\t\t"new": {\n\t\t\t"command": "n",\n\t\t\t"args": ["-1"]\n\t\t}\n'
    assert cli.config.read_bytes() == saved(COMMENTED.replace("\t\t} // last\n", added))
    cli("remove", "new")
    assert cli.config.read_bytes() == saved(COMMENTED)
    cli("disable", "a", "b")
    assert cli.config.read_bytes() == saved(
        COMMENTED.replace('"é"}', '"é", "enabled": false, "disabled": true}').replace(
            '" // keep', '", // keep\n\t\t\t"enabled": false,\n\t\t\t"disabled": true'
        )
    )
    cli("enable", "a")
    assert [server["enabled"] for server in cli("list", "--json").json["servers"]] == [True, False]


@pytest.mark.parametrize(
    "text", ["", "\ufeff", "// nothing yet", "{}", '{"servers": null}', '{"servers": {},}']
)
def test_add_to_a_file_with_no_servers(cli, text):
    cli.write(cli.config, text)
    cli("add", "s", "--", "x")
    assert [server["target"] for server in cli("list", "--json").json["servers"]] == ["x"]


def test_tools_are_switched_by_either_name(cli):
    cli.servers(s={"command": "x", "enabled_tools": ["a"]})
    cli("disable", "s", "--tool", "a", "--tool", "mcp_s_b")
    assert cli.entries()["s"] == {"command": "x", "enabled_tools": ["a"], "disabled_tools": ["a", "b"]}
    cli("enable", "s", "--tool", "b")
    assert cli.entries()["s"] == {"command": "x", "enabled_tools": ["a", "b"], "disabled_tools": ["a"]}


def test_remove_takes_every_declaration_and_nothing_on_a_typo(cli):
    text = '{"servers": {"git": {}, "git": 1, "b": {}}, "mcpServers": {"git": {}}}'
    cli.write(cli.config, text)
    assert 'did you mean "git"?' in cli("remove", "b", "gti", code=1).err
    assert cli.config.read_text("utf-8") == text
    cli("remove", "git")
    assert cli.config.read_text("utf-8") == '{"servers": {"b": {}}, "mcpServers": {}}'


@pytest.mark.parametrize("text", ['{"servers": {"a": {}', "[]", '{"servers": []}', '{"servers": "x"}'])
def test_a_broken_file_is_never_edited(cli, text):
    cli.write(cli.config, text)
    assert cli("add", "s", "--json", "--", "x", code=1).json["error"]["line"] == 1
    assert cli.config.read_text("utf-8") == text


def test_twenty_adds_at_once_lose_none(cli):
    processes = [cli.start("add", f"s{number}", "--", "x") for number in range(20)]
    for process in processes:
        process.communicate(timeout=DEADLINE)
    assert [process.returncode for process in processes] == [0] * 20
    assert len(cli.entries()) == 20


@posix_only
def test_an_edit_waits_for_codewhales_lock_and_rereads(cli):
    import fcntl

    cli.servers(a={"command": "x"})
    with open(f"{cli.config}.lock", "w", encoding="utf-8") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        process = cli.start("add", "c", "--", "x")
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(timeout=1.5)
        cli.servers(b={"command": "x"})
    process.communicate(timeout=DEADLINE)
    assert list(cli.entries()) == ["b", "c"]


@posix_only
@pytest.mark.parametrize("killed", [False, True])
def test_a_full_disk_or_a_kill_mid_write_leaves_the_old_file(cli, killed):
    cli.servers(a={"command": "x"})
    before = cli.config.read_bytes()
    # The backup fits under the limit and the new file does not. SIGXFSZ, if not ignored, kills mid-write.
    script = (
        "import resource, signal; from mcpctl.cli.main import main; import mcpctl.cli.commands.add, filelock;"
        f"signal.signal(signal.SIGXFSZ, signal.{'SIG_DFL' if killed else 'SIG_IGN'});"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999)); main()"
    )
    command = [sys.executable, "-B", "-c", script, "add", "b", "--", "x", "y" * 5000]
    result = subprocess.run(command, env=cli.env, cwd=cli.workspace, capture_output=True, encoding="utf-8")
    assert result.returncode < 0 if killed else "[write-failed]" in result.stderr
    assert cli.config.read_bytes() == before
    cli("add", "c", "--", "x")
    assert {path.name for path in cli.home.iterdir()} == {"mcp.json", "mcp.json.lock", "mcpctl"}


@posix_only
def test_an_edit_goes_through_a_symlink_and_keeps_the_mode(cli):
    real = cli.write(cli.root / "dotfiles" / "mcp.json", "{}")
    real.chmod(0o640)
    cli.home.mkdir()
    cli.config.symlink_to(real)
    cli("add", "s", "--", "x")
    assert cli.config.is_symlink()
    assert json.loads(real.read_text("utf-8"))["servers"]["s"] == {"command": "x"}
    assert stat.S_IMODE(real.stat().st_mode) == 0o640


def test_add_self_records_an_absolute_command_and_only_a_given_workspace(cli):
    cli("add-self")
    cli("-w", ".", "mcp", "add-self", "--name", "here", env={"CODEWHALE_HOME": str(cli.home)})
    assert cli.entries() == {
        "codewhale": {"command": cli.program, "args": ["serve", "--mcp"]},
        "here": {
            "command": cli.program,
            "args": ["--workspace", str(cli.workspace), "serve", "--mcp"],
            "env": {"CODEWHALE_HOME": "${CODEWHALE_HOME}"},
        },
    }
