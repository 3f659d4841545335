"""`validate --repo`, `--client` and `--error`."""

import json
import os
import sys

import pytest

from support.fakes import events, fake
from support.harness import posix_only

LOCAL = {"command": sys.executable}


def write(cli, name, root="mcpServers", folder=None, **servers):
    return cli.write((folder or cli.workspace) / name, json.dumps({root: servers}))


def states(report):
    return {server["name"]: server["state"] for server in report["servers"]}


def found(report, code):
    return {each["server"]: each for each in report["diagnostics"] if each["code"] == code}


def recorder(log, *args, **entry):
    server = fake(entry, log=log)
    server["args"] += args
    return server


def start_of(log):
    return next(event for event in events(log) if "env" in event)


def test_repo_checks_every_project_file_and_starts_nothing(cli, log):
    cli.servers(own=LOCAL)
    empty = cli("validate", "--repo")
    assert "nothing was checked" in empty.err
    write(cli, ".codewhale/mcp.json", "servers", whale=recorder(log, required=True))
    write(cli, ".mcp.json", untyped={"url": "https://example.com/mcp"})
    write(cli, ".vscode/mcp.json", "servers", code=LOCAL | {"args": ["server.py"]})
    cli.write(cli.workspace / "server.py", "")
    cli.write(cli.workspace / ".cursor/mcp.json", "{")
    report = cli("validate", "--repo", "--json", "-w", cli.workspace, cwd=cli.root, code=1).json
    assert states(report) == dict.fromkeys(("whale", "untyped", "code"), "not-started")
    assert {each["code"] for each in report["diagnostics"]} == {"client-skips-server", "syntax"}
    assert not log.exists()


def test_a_plain_run_names_what_it_left_out_and_still_passes(cli):
    cli.servers(own=LOCAL)
    broken = cli.write(cli.workspace / ".mcp.json", "{")
    cli.write(cli.workspace / ".zed/settings.json", '{"tab_size": 2}')
    said = cli("validate", "--strict").err
    assert "Not checked: .mcp.json." in said
    assert "validate --repo" in said
    assert cli("validate", "--json").json["unchecked_files"] == [str(broken)]


def test_client_takes_its_own_files_only(cli):
    assert "looked for" in cli("validate", "--client", "cursor", code=1).err
    write(cli, ".cursor/mcp.json", folder=cli.user_home, user=LOCAL)
    write(cli, ".cursor/mcp.json", project=LOCAL)
    write(cli, ".mcp.json", other=LOCAL)
    report = cli("validate", "--client", "cursor", "--json").json
    assert states(report) == {"user": "not-started", "project": "not-started"}
    assert list(states(cli("validate", "--client", "cursor", "--repo", "--json").json)) == ["project"]
    assert states(cli("validate", "--repo", "--json", cwd=cli.user_home).json) == {}
    assert "cursor" in cli("validate", "--client", "cursr", code=2).err


@pytest.mark.parametrize(
    ("client", "file", "arguments", "inherited"),
    [
        ("claude-code", ".mcp.json", ["a", "$A", "${env:A}", "${UNSET}", "d"], {"A", "MY_TOKEN"}),
        ("gemini", ".gemini/settings.json", ["a", "a", "${env:A}", "", "d"], {"A"}),
        # A desktop app has none of the shell's variables, except on Windows.
        pytest.param(
            "cursor",
            ".cursor/mcp.json",
            ["${A}", "$A", "", "${UNSET}", "${UNSET:-d}"],
            set(),
            marks=posix_only,
        ),
    ],
)
def test_a_server_gets_what_its_client_would_give_it(cli, log, client, file, arguments, inherited):
    cli("trust")
    write(cli, file, s=recorder(log, "${A}", "$A", "${env:A}", "${UNSET}", "${UNSET:-d}", env={"B": "${A}"}))
    env = {"A": "a", "MY_TOKEN": "hunter2-hunter2"}
    report = cli("validate", "--client", client, "--all", "--json", env=env, code=None).json
    assert states(report) == {"s": "connected"}
    started = start_of(log)
    assert (started["argv"], started["env"]["B"]) == (arguments, arguments[0])
    assert started["env"].keys() & env.keys() == inherited
    assert found(report, "unset-variable")


def test_codex_passes_on_only_the_variables_that_are_named(cli, log):
    cli("trust")
    entry = recorder(log, env_vars=["A", "UNSET"])
    lines = [f"{key} = {json.dumps(value)}" for key, value in entry.items()]
    cli.write(cli.workspace / ".codex/config.toml", "\n".join(["[mcp_servers.s]", *lines]))
    cli("validate", "--client", "codex", "--all", env={"A": "a", "B": "b"})
    assert start_of(log)["env"].keys() & {"A", "B", "UNSET"} == {"A"}


def test_headers_follow_the_client_and_a_prompt_cannot_be_answered(cli, log, web):
    cli("trust")
    remote = web()
    headers = {"X-Theirs": "${env:USER}", "X-Ours": "${USER}"}
    servers = {"web": {"url": remote.url, "headers": headers}, "asks": recorder(log, "${input:key}")}
    write(cli, ".vscode/mcp.json", "servers", **servers)
    report = cli("validate", "--client", "vscode", "--all", "--json", env={"USER": "a"}, code=1).json
    assert states(report) == {"web": "connected", "asks": "failed"}
    assert [remote.seen[0].headers[name] for name in headers] == ["a", "${USER}"]
    assert not log.exists()


def test_what_the_client_ignores_has_no_effect(cli, log):
    cli("trust")
    write(cli, ".mcp.json", skipped=fake({"env": {"PORT": 1}}), s=recorder(log, cwd=str(cli.root)))
    report = cli("validate", "--client", "claude-code", "--all", "--json", code=1).json
    assert states(report) == {"skipped": "not-started", "s": "connected"}
    assert start_of(log)["cwd"] == str(cli.workspace)


@posix_only
def test_a_desktop_app_may_lack_the_path_of_the_shell(cli):
    cli("trust")
    folder = cli.root / "bin"
    cli.write(folder / "my-runtime", f'#!/bin/sh\nexec "{sys.executable}" "$@"\n').chmod(0o755)
    cli.write(folder / "my-launcher", "#!/usr/bin/env my-runtime\n").chmod(0o755)
    servers = {
        "bare": fake({"command": "my-runtime"}),
        "script": {"command": str(folder / "my-launcher")},
        "full": fake({"command": str(folder / "my-runtime")}),
        "own-path": fake({"command": "my-runtime", "env": {"PATH": str(folder)}}),
    }
    env = {"PATH": os.pathsep.join([str(folder), cli.env["PATH"]])}
    for client, file, warned in (
        ("cursor", ".cursor/mcp.json", {"bare", "script"}),
        ("claude-code", ".mcp.json", set()),
    ):
        write(cli, file, **servers)
        report = cli("validate", "--client", client, "--all", "--json", env=env, code=1).json
        assert found(report, "desktop-path").keys() == warned
        assert "few of your own variables" not in json.dumps(report)
        assert all(str(folder) in each["hint"] for each in found(report, "desktop-path").values())


@pytest.mark.parametrize(
    ("form", "mark"),
    [
        ("text", "1 error, 1 warning"),
        ("json", '"severity": "error"'),
        ("github", "::error "),
        ("sarif", '"level": "error"'),
        ("junit", "<failure"),
    ],
)
def test_error_raises_one_rule_in_every_format(cli, form, mark):
    cli.servers(s=LOCAL | {"colour": 1, "args": ["<your-token>"]})
    assert mark in cli("validate", "--error", "placeholder", "--format", form, code=1).out


def test_error_takes_only_a_rule_that_is_on(cli):
    cli.servers(s={"command": "npx", "args": ["-y", "some-package"]})
    assert "unpinned-package" in cli("validate", "--error", "unpinned-package", code=1).out
    assert "placeholder" in cli("validate", "--error", "placeholdr", code=2).err
    assert "both" in cli("validate", "--error", "placeholder", "--ignore", "placeholder", code=2).err
    assert "literal-secret" in cli("__complete", "validate", "--error", "=literal").out


def test_a_clients_project_file_is_found_from_a_subfolder(cli):
    cli.write(cli.workspace / ".git/HEAD", "ref: refs/heads/main\n")
    write(cli, ".gemini/settings.json", local=LOCAL)
    (below := cli.workspace / "src").mkdir()
    report = cli("validate", "--client", "gemini", "--all", "--json", cwd=below).json
    assert states(report) == {"local": "not-started"}
    assert found(report, "untrusted-project")
