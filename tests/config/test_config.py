import hashlib
import json
import os
import sys
import tomllib
from unittest.mock import ANY

import pytest

from support.fakes import codes, events, fake
from support.harness import posix_only


def names(cli, *args, **options):
    return [server["name"] for server in cli("list", "--json", *args, **options).json["servers"]]


def one_server(name):
    return json.dumps({"servers": {name: {"command": "x"}}})


def test_list_is_sorted_and_starts_nothing(cli, log, web):
    remote = web()
    cli.servers(
        b=fake(log=log), a={"url": remote.url, "type": "sse", "required": True, "bearer_token_env_var": "T"}
    )
    first, second = cli("list", "--json").json["servers"]
    assert first == {
        "hides": None,
        "tags": [],
        "stored_secrets": [],
        "running": False,
        "clients": 0,
        "name": "a",
        "transport": "sse",
        "enabled": True,
        "required": True,
        "target": remote.url,
        "auth": "bearer-token",
        "source": str(cli.config),
        "scope": "user",
    }
    assert second["transport"] == "stdio"
    assert (remote.seen, log.exists()) == ([], False)


def test_one_bad_entry_never_hides_the_good_ones(cli):
    bad = {"null": None, "empty": {}, "args": {"command": "x", "args": "-y"}}
    cli.write(cli.config, json.dumps({"servers": bad, "mcpServers": {"good": fake()}}))
    assert names(cli) == ["args", "empty", "good", "null"]
    result = cli("tools", "--json", code=1)
    assert codes(result) == {
        "args": "wrong-type",
        "empty": "no-transport",
        "good": None,
        "null": "wrong-type",
    }
    assert [tool["name"] for tool in result.json["tools"]] == ["mcp_good_echo"]


@pytest.mark.parametrize(
    ("text", "line", "column", "fix"),
    [
        ('{\n  "a": 1\n  "b": 2\n}', 3, 3, "add a comma after the value on line 2"),
        ("\ufeff{\"a\": 'x'}", 1, 7, "double quotes"),
        ('{\r\n"a": "C:\\Users"}', 2, 9, "double each backslash"),
        ('{"a": “x”}', 1, 7, "curly quote"),
        ('{"a"：1}', 1, 5, "full-width"),  # noqa: RUF001
        ('{"a": {', 1, 8, "closing }"),
        ('"mcpServers": {}', 1, 13, "wrap the whole text"),
        ("```json\n{}\n```", 1, 1, "Markdown fence"),
        ("{servers: {}}", 1, 2, "key in double quotes"),
        ('{"a": "x\n}', 1, 9, "closing"),
        ('{"a": True}', 1, 7, "true, false or null"),
        ('{\u00a0"a": 1}', 1, 2, "invisible"),
        ("[" * 5000, 1, 101, "right file"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_syntax_error_says_where_and_what_to_do(cli, text, line, column, fix):
    cli.write(cli.config, text)
    error = cli("list", "--json", code=1).json["error"]
    assert (error["file"], error["line"], error["column"]) == (str(cli.config), line, column)
    assert fix in error["hint"]


def test_a_file_that_is_not_utf8_or_not_a_file_says_so(cli):
    cli.write(cli.config, "{}".encode("utf-16"))
    assert "save it as UTF-8" in cli("list", code=1).err
    assert "not a regular file" in cli("list", "--config", cli.workspace, code=1).err
    assert "[missing-file]" in cli("list", "--config", "typo.json", code=1).err


def test_the_server_file_is_found_in_codewhales_order(cli):
    assert names(cli) == []
    cli.write(cli.user_home / ".deepseek" / "mcp.json", one_server("legacy"))
    cli("add", "more", "--", "x")
    assert names(cli) == ["legacy", "more"]
    assert names(cli, env={"CODEWHALE_HOME": str(cli.root / "elsewhere")}) == []
    cli.write(cli.config, one_server("default"))
    assert names(cli) == ["default"]
    cli.write(cli.home / "config.toml", '\ufeffmcp_config_path = "~/setting.json"')
    cli.write(cli.user_home / "setting.json", one_server("setting"))
    assert names(cli) == ["setting"]
    assert names(cli, "--config", cli.write(cli.root / "other.toml", "")) == ["default"]
    cli.write(cli.workspace / "variable.json", one_server("variable"))
    env = {"CODEWHALE_MCP_CONFIG": "variable.json"}
    assert names(cli, env=env) == ["variable"]
    assert names(cli, "--config", cli.write(cli.root / "flag.json", one_server("flag")), env=env) == ["flag"]


@pytest.fixture
def project(cli):
    """A project's file, not yet trusted, whose server has the name of one of the user's."""
    cli.servers(shared={"command": "users"})
    return cli.write(
        cli.workspace / ".codewhale" / "mcp.json", '{"servers": {"shared": {"command": "ours"}}}'
    )


@pytest.mark.usefixtures("project")
def test_a_project_file_counts_only_while_trusted(cli):
    assert "mcpctl trust" in cli("list").err
    cli("trust")
    assert cli("get", "shared", "--json").json["target"] == "ours"
    assert cli("get", "shared", "--json", "--config", cli.config).json["target"] == "users"
    cli("untrust")
    assert cli("get", "shared", "--json").json["target"] == "users"


@pytest.mark.usefixtures("project")
def test_trust_adds_to_the_settings_and_keeps_their_text(cli):
    settings = cli.write(cli.home / "config.toml", '# mine\r\nmodel = "x"  # keep\r\n')
    cli("trust")
    assert settings.read_bytes().startswith(b'# mine\r\nmodel = "x"  # keep\r\n')
    assert tomllib.loads(settings.read_text("utf-8"))["projects"] == {
        str(cli.workspace): {"trust_level": "trusted", "mcp_sha256": ANY}
    }


def test_an_edit_of_a_trusted_projects_server_goes_to_its_file(cli, project):
    cli("trust")
    cli("disable", "shared")
    assert json.loads(project.read_text("utf-8"))["servers"]["shared"]["disabled"] is True
    assert cli.entries() == {"shared": {"command": "users"}}
    assert cli("get", "shared", "--json").json["target"] == "ours"


def test_an_approval_by_hash_survives_our_edits_but_not_others(cli):
    project = cli.write(cli.workspace / ".codewhale" / "mcp.json", one_server("a"))
    digest = hashlib.sha256(project.read_bytes()).hexdigest()
    table = f'[projects.{json.dumps(str(cli.workspace))}]\ntrust_level = "trusted"\nmcp_sha256 = "{digest}"\n'
    cli.write(cli.home / "config.toml", table)
    cli("add", "b", "--project", "--", "x")
    assert names(cli) == ["a", "b"]
    cli.write(project, one_server("swapped"))
    assert names(cli) == []


def test_the_home_folder_is_not_a_project(cli):
    cli.servers(a={"command": "x"})
    assert cli("list", cwd=cli.user_home).err == ""
    assert "[not-a-project]" in cli("trust", cwd=cli.user_home, code=1).err


@posix_only
def test_a_project_cannot_aim_an_edit_or_a_cwd_outside_itself(cli):
    outside = cli.write(cli.root / "other.json", json.dumps({"servers": {"a": fake({"cwd": ".."})}}))
    (cli.workspace / ".codewhale").mkdir()
    (cli.workspace / ".codewhale" / "mcp.json").symlink_to(outside)
    assert "leaves the workspace" in cli("add", "b", "--project", "--", "x", code=1).err
    cli("trust")
    assert cli.status("a", code=1)["error"]["code"] == "bad-cwd"


def test_variables_expand_at_connect_time_and_the_rest_of_the_environment_stays_out(cli, log):
    entry = fake({"cwd": "${userHome}"}, log=log)
    entry["args"] += ["${A}", "${env:A}/${workspaceFolder}", "${UNSET}", "${OWN}", "$A", "${UNSET:-d}"]
    entry["env"] = {"OWN": "${A}-${EMPTY:-fallback}", "PORT": 3000, "VERSION": "@"}
    cli.write(cli.config, json.dumps({"servers": {"s": entry}}).replace('"@"', "1.10"))
    env = {"A": "a", "OWN": "outer", "EMPTY": "", "OTHER_TOKEN": "x", "https_proxy": "p", "UV_X": "u"}
    cli("connect", env=env)
    start = events(log)[0]
    assert start["argv"] == ["a", f"a/{cli.workspace}", "${UNSET}", "${OWN}", "$A", "d"]
    assert start["cwd"] == str(cli.user_home)
    expected = {"OWN": "a-fallback", "PORT": "3000", "VERSION": "1.10", "https_proxy": "p", "UV_X": "u"}
    if os.name == "nt":  # where Python gives every name in capitals
        expected["HTTPS_PROXY"] = expected.pop("https_proxy")
    assert expected.items() <= start["env"].items()
    assert not {"A", "OTHER_TOKEN"} & set(start["env"])


def test_timeouts_come_from_the_server_then_the_file_then_the_launcher(cli):
    servers = {
        "own": {"command": "npx", "connect_timeout": 5},
        "npx": {"command": "npx.cmd"},
        "x": {"command": "x"},
    }
    cli.write(cli.config, json.dumps({"timeouts": {"read_timeout": 7}, "servers": servers}))
    timeouts = [cli("get", name, "--json").json["timeouts"] for name in servers]
    assert timeouts == [{"connect": connect, "execute": 1800, "read": 7} for connect in (5, 120, 30)]


def test_validate_starts_required_servers_unless_told_otherwise(cli):
    cli.servers(needed=fake({"required": True}), broken=fake(exit=3), off=fake({"disabled": True}, exit=3))

    def states(*flags, code):
        result = cli("validate", "--json", *flags, code=code).json
        assert result["ok"] is (code == 0)
        return [status["state"] for status in result["servers"]]

    assert states(code=0) == ["not-started", "connected", "disabled"]
    assert states("--all", code=1) == ["failed", "connected", "disabled"]
    assert states("--offline", code=0) == ["not-started", "not-started", "disabled"]
    assert "1 connected, 1 not started, 1 disabled" in cli("validate").out


def test_validate_fails_on_a_warning_only_when_strict(cli):
    cli.servers(db={"command": sys.executable, "evn": {}})
    expected = 'mcp.json:5:7: warning: server "db": unknown key "evn" [unknown-key]\n    did you mean "env"?'
    assert expected in cli("validate").out
    cli("validate", "--strict", code=1)


@pytest.mark.parametrize(
    "text",
    ['projects."/x".trust_level = "trusted"\napproval_policy = "never"', "projects = {a = {}}\nb = 1 # c"],
)
def test_trust_moves_no_other_setting(cli, text):
    settings, expected = cli.write(cli.home / "config.toml", text), tomllib.loads(text)
    cli("trust")
    expected["projects"][str(cli.workspace)] = {"trust_level": "trusted", "mcp_sha256": ANY}
    assert tomllib.loads(settings.read_text("utf-8")) == expected


@pytest.mark.parametrize(
    "entry",
    [
        {"command": "x", "env_file": "\ud800"},
        {"url": "https://example.invalid", "bearer_token_env_var": "\ud800"},
        {"url": "https://example.invalid", "env_headers": {"A": "\ud800"}},
    ],
    ids=["path", "variable", "variable in a map"],
)
def test_half_a_character_fails_only_its_own_server(cli, entry):
    cli.servers(bad=entry, good={"command": "x"})
    assert "half of a surrogate pair" in cli("connect", "bad", code=1).out
    assert "good" in cli("list").out
