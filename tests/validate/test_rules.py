import json
import sys

import pytest

from mcpctl.validate import codes
from support.fakes import fake
from support.servers.fake import tool

PY = sys.executable
URL = "https://mcp.test/"
COMPAT = "codewhale-compat"

# An entry, and each finding's severity, code and the text at its position.
CASES = {
    "clean": ({"command": PY, "args": ["-m", "x.py"], "env": {"TOKEN": "${HOME}"}, "_note": 1}, []),
    "typo": ({"command": PY, "evn": {}}, [("warning", "unknown-key", '"evn"')]),
    "type": ({"command": PY, "args": "-y"}, [("error", "wrong-type", '"args"')]),
    "neither": ({}, [("error", "no-transport", '"neither"')]),
    "both": ({"command": PY, "url": URL}, [("error", "two-transports", '"command"')]),
    "line": ({"command": "npx -y thing"}, [("error", "command-line", '"command"')]),
    "spaces": ({"command": "C:\\Program Files\\x.exe"}, [("warning", "command-not-found", '"command"')]),
    "cwd": (
        {"command": "nope", "cwd": "nowhere"},
        [("warning", "command-not-found", '"command"'), ("warning", "bad-cwd", '"cwd"')],
    ),
    "script": ({"command": PY, "args": ["-u", "gone.py"]}, [("warning", "missing-script", '"gone.py"')]),
    "off": ({"command": "nope", "args": ["/path/to/x"], "disabled": True}, []),
    "url": ({"url": "mcp.test/x"}, [("error", "bad-url", '"url"')]),
    "header": ({"url": URL, "headers": {"X Y": "1"}}, [("error", "bad-header", '"X Y"')]),
    "unset": (
        {"command": PY, "env": {"A": "${U1}", "B": "${U2}"}},
        [("warning", "unset-variable", '"A"'), ("warning", "unset-variable", '"B"')],
    ),
    "placeholder": (
        {"command": PY, "args": ["/path/to/x.py"], "env": {"API_KEY": "<your-api-key>"}},
        [("warning", "placeholder", '"/path/to'), ("warning", "placeholder", '"API_KEY"')],
    ),
    "package": (
        {"command": "/gone/uvx", "args": ["know-your-data@1.0.0", "your-folder"]},
        [("warning", "command-not-found", '"command"'), ("warning", "placeholder", '"your-folder"')],
    ),
    "clear": (
        {"url": "http://mcp.test", "bearer_token_env_var": "HOME"},
        [("error", "insecure-credentials", '"url"')],
    ),
    "loopback": ({"url": "http://localhost:1", "bearer_token_env_var": "HOME"}, []),
    "shadow": (
        {"url": URL, "env_headers": {"authorization": "HOME"}, "bearer_token_env_var": "U", "scopes": ["a"]},
        [("warning", "auth-shadowed", '"bearer_token'), ("warning", "auth-shadowed", '"scopes"')],
    ),
    "secret": (
        {"command": PY, "args": ["--token", "s3cret-1"], "env": {"DB": "pg://u:s3cret-2@h"}},
        [("warning", "literal-secret", '"s3cret-1"'), ("warning", "literal-secret", '"DB"')],
    ),
    "grant": (
        {"url": URL, "oauth": {"grant": "password"}},
        [("error", "oauth-settings", '"oauth"'), ("warning", COMPAT, '"grant"')],
    ),
    "unused": ({"url": URL, "env": {"A": "b"}}, [("warning", "unused-key", '"env"')]),
    "ws": ({"url": URL, "type": "ws"}, [("warning", "unknown-transport", '"type"')]),
    "a.b": ({"command": PY}, [("warning", "server-name", '"a.b"')]),
    "sse": ({"url": URL, "type": "sse"}, [("warning", COMPAT, '"type"')]),
    "scalars": (
        {"command": PY, "env": {"PORT": 1}, "args": None, "read_timeout": 30.0},
        [("warning", COMPAT, '"PORT"'), ("warning", COMPAT, '"args"'), ("warning", COMPAT, '"read_timeout"')],
    ),
    "expansion": (
        {"command": PY, "args": ["${HOME}", "${A}"], "env": {"A": "${U:-d}"}, "cwd": "~"},
        [("warning", COMPAT, '"${HOME}"'), ("warning", COMPAT, '"A"'), ("warning", COMPAT, '"cwd"')],
    ),
    "literal": ({"url": URL, "headers": {"X": "${HOME}"}}, [("warning", COMPAT, '"X"')]),
    "aliases": ({"url": URL, "env_headers": {}, "env_http_headers": {}}, [("warning", COMPAT, '"env_http')]),
    "issuer": ({"url": URL, "oauth": {"client_id": "c"}}, [("warning", COMPAT, '"client_id"')]),
    "surrogate": ({"command": PY, "description": "\ud800"}, [("warning", COMPAT, '"description"')]),
}


def findings(cli, *args, code=None, **options):
    return cli("validate", "--json", *args, code=code, **options).json["diagnostics"]


def test_every_static_finding_comes_in_one_run_with_a_position_and_a_hint(cli):
    cli.servers(**{name: entry for name, (entry, _) in CASES.items()})
    lines = cli.config.read_text("utf-8").splitlines()
    found = findings(cli, "--offline", code=1)
    expected = [(name, *finding) for name, (_, of_case) in CASES.items() for finding in of_case]
    assert [(f["severity"], f["code"]) for f in found] == [finding[1:3] for finding in expected]
    for finding, (name, _, _, text) in zip(found, expected, strict=True):
        assert lines[finding["line"] - 1][finding["column"] - 1 :].startswith(text), name
        assert finding["hint"]
        assert finding["code"] in codes.RULES
    assert "s3cret" not in json.dumps(found)


@pytest.mark.parametrize(
    ("text", "code", "says"),
    [
        (
            '{"servers": {"a": {"url": "https://a", "url": "https://b"}}}',
            "duplicate-key",
            '"url" is given twice',
        ),
        (
            '{"servers": {"a": {"url": "https://a"}, "a": {"url": "https://a"}}}',
            "duplicate-name",
            "given twice",
        ),
        ('{"mcp_servers": {}}', "unknown-key", 'did you mean "mcpServers"?'),
        ('{"git": {"command": "x"}}', "unknown-key", 'inside "servers"'),
        ('{"servers": {}, "mcpServers": {}}', COMPAT, "both"),
        ("\ufeff{}", COMPAT, "byte order mark"),
        ("", COMPAT, "empty file"),
        ("{} // x", COMPAT, "comments"),
        ('{"servers": {},}', COMPAT, "trailing commas"),
        ('{"servers": null}', COMPAT, "null"),
        ('{"delegated_operations": {"a": {"b": {"effect": "read"}}}}', COMPAT, "delegated operation"),
        ("{}" + " " * 2**20, COMPAT, "1 MiB"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_findings_about_the_whole_file(cli, text, code, says):
    cli.write(cli.config, text)
    (found,) = findings(cli)
    assert (found["code"], found["line"]) == (code, 1)
    assert says in found["message"] + found["hint"]


def test_codewhales_limits_do_not_apply_to_another_clients_file(cli):
    text = '\ufeff{"servers": {"a": {"type": "sse", "url": "https://a/${HOME}",}}} // note'
    theirs = cli.write(cli.workspace / ".vscode" / "mcp.json", text)
    ours = cli.write(cli.workspace / ".codewhale" / "mcp.json", text)
    assert {(f["file"], f["code"]) for f in findings(cli, theirs, ours)} == {
        (str(ours), COMPAT),
        (str(theirs), "client-variable"),
    }
    assert "leaves alone" in cli("validate", "--fix", theirs).out
    assert theirs.read_bytes() == text.encode()


def test_the_machine_matters_only_for_a_server_about_to_start(cli):
    cli.servers(needed={"command": "nope", "required": True}, other={"command": "nope"})
    assert [f["severity"] for f in findings(cli, code=1)] == ["error", "warning"]
    assert [f["severity"] for f in findings(cli, "--offline", code=0)] == ["warning", "warning"]


def test_ignore_turns_one_rule_off(cli):
    cli.servers(a={"command": "nope", "evn": {}})
    assert [f["code"] for f in findings(cli, "--ignore", "unknown-key")] == ["command-not-found"]
    cli("validate", "--strict", "--ignore", "unknown-key,command-not-found")
    assert 'did you mean "unknown-key"?' in cli("validate", "--ignore", "unknown-keys", code=2).err
    cli("validate", "--ignore", "syntax", code=2)


def test_unpinned_packages_are_reported_only_on_request(cli):
    loose = [
        "npx -y @a/b",
        "npx b@latest",
        "npx b@1.2",
        "uvx --python 3.12 b",
        "uvx --from=b c",
        "cmd /c npx b",
    ]
    exact = [
        "npx -y @a/b@1.2.3 c",
        "npx -p b@1.2.3 c",
        "uvx --from b==1.2 c",
        "uvx b@2026.1.1",
        "npx ./local",
    ]
    entries = {line: {"command": line.split()[0], "args": line.split()[1:]} for line in loose + exact}
    cli.servers(**entries)
    assert [f["server"] for f in findings(cli, "--pinned") if f["code"] == "unpinned-package"] == loose
    assert "unpinned-package" not in [f["code"] for f in findings(cli)]


def test_named_files_start_nothing_unless_told_and_reveal_no_variable(cli, log):
    entries = {"s": fake({"required": True}, log=log), "spy": {"command": "${PRIVATE}", "cwd": "${PRIVATE}"}}
    named = cli.write(cli.workspace / "a.json", json.dumps({"servers": entries}))
    result = cli("validate", "gone.json", named, code=1, env={"PRIVATE": "for-my-eyes"})
    assert "gone.json: error: there is no such file" in result.out
    assert "[bad-cwd]" in result.out
    assert "for-my-eyes" not in result.text
    assert not log.exists()
    cli("validate", named, "--all", code=1)
    assert log.exists()


def test_live_rules(cli):
    def schema(**properties):
        return {"type": "object", "properties": properties}

    tools = [
        tool(
            "fine",
            description="👩‍💻 می‌خواهم\n",
            inputSchema=schema(a={"pattern": r"\p{L}"}, b={"$ref": "#/properties/a"}),
        ),
        tool("input", inputSchema=schema(a={"type": "text"})),
        tool("output", outputSchema={"type": "object", "required": "a"}),
        tool("ref", inputSchema=schema(a={"$ref": "#/$defs/gone"})),
        tool("a.b"),
        tool("z" * 59),
        tool("y" * 58),
        tool("tags", description="Adds.\U000e0041"),
        tool("nested", inputSchema=schema(a={"description": "a\u200bb"})),
        tool("hidden.by.filter"),
    ]
    cli.servers(s=fake({"disabled_tools": ["hidden.by.filter", "fnie"]}, tools=tools))
    result = cli("validate", "--all", "--json").json
    found = result["diagnostics"]
    assert [f["code"] for f in found] == [
        *["invalid-schema"] * 3,
        *["tool-name"] * 2,
        *["hidden-characters"] * 2,
        "unknown-tool",
    ]
    assert "$.properties.a.type" in found[0]["message"]
    assert found[4]["hint"].startswith("tell the server's author")
    assert "U+E0041" in found[5]["message"]
    assert found[7]["hint"] == 'did you mean "fine"?'
    assert all(f["line"] for f in found)


def test_the_context_cost_is_shown_as_an_estimate(cli):
    cli.servers(s=fake(tools=[tool("t", description="word " * 800)]))
    assert "~1,000 tokens (estimate)" in cli("tools").err
    assert "~1,000 tokens (estimate)" in cli("validate", "--all").out


def test_a_variable_without_braces_is_warned_of_with_the_fix(cli):
    cli.servers(
        bare={"command": "x", "env": {"KEY": "$TOKEN"}},
        text={"command": "sh", "args": ["-c", "x $HOME"], "env": {"A": "pa$WORD", "B": "${HOME}", "C": "$5"}},
    )
    found = cli("validate", "--json", code=None).json["diagnostics"]
    [warning] = [each for each in found if each["code"] == "bare-variable"]
    assert "env.KEY=${TOKEN}" in warning["hint"]
