import json
import sys

import pytest

from support.fakes import fake
from support.harness import posix_only
from support.terminal import Terminal

URL = "https://mcp.test/mcp"

# A project file, what the client wrote in it, and the entry that it must become.
CASES = [
    (
        ".mcp.json",
        {
            "mcpServers": {
                "s": {
                    "type": "sse",
                    "url": URL,
                    "timeout": 1500,
                    "headers": {"Authorization": "Bearer ${T}"},
                    "oauth": {"scopes": "a b", "callbackPort": 9},
                }
            }
        },
        {
            "url": URL,
            "transport": "sse",
            "execute_timeout": 2,
            "bearer_token_env_var": "T",
            "scopes": ["a", "b"],
            "oauth": {"callback_port": 9},
        },
    ),
    (
        ".cursor/mcp.json",
        {
            "mcpServers": {
                "s": {
                    "url": URL,
                    "headers": {"X-Key": "${env:K}"},
                    "auth": {"CLIENT_ID": "c", "CLIENT_SECRET": "${env:S}"},
                }
            }
        },
        {
            "url": URL,
            "env_headers": {"X-Key": "K"},
            "oauth": {"client_id": "c", "client_secret_env_var": "S"},
        },
    ),
    (
        ".vscode/mcp.json",
        {
            "inputs": [{"id": "api-key", "type": "promptString"}],
            "servers": {
                "s": {"type": "stdio", "command": "x", "env": {"K": "${input:api-key}", "N": 1, "GONE": None}}
            },
        },
        {"command": "x", "env": {"K": "${API_KEY}", "N": "1"}},
    ),
    (
        ".gemini/settings.json",
        {
            "mcp": {"excluded": ["s"]},
            "mcpServers": {
                "s": {
                    "command": "bash",
                    "args": ["-c", "echo $x"],
                    "env": {"K": "$K"},
                    "includeTools": ["a"],
                    "trust": True,
                }
            },
        },
        {
            "command": "bash",
            "args": ["-c", "echo $x"],
            "env": {"K": "${K}"},
            "enabled_tools": ["a"],
            "disabled": True,
        },
    ),
    ("gemini.json", {"mcpServers": {"s": {"httpUrl": URL, "url": "https://old/sse"}}}, {"url": URL}),
    (
        "cline_mcp_settings.json",
        {"mcpServers": {"s": {"url": URL, "timeout": 1500, "autoApprove": ["a"], "disabled": False}}},
        {"url": URL, "transport": "sse", "execute_timeout": 1500},
    ),
    (
        "mcp_config.json",
        {"mcpServers": {"s": {"serverUrl": URL, "disabledTools": ["a"]}}},
        {"url": URL, "disabled_tools": ["a"]},
    ),
    (
        ".zed/settings.json",
        {
            "context_servers": {
                "s": {"command": {"path": "x", "args": ["$y"]}, "enabled": False},
                "ext": {"settings": {}},
            }
        },
        {"command": "x", "args": ["$y"], "disabled": True},
    ),
    (
        "opencode.json",
        {
            "mcp": {
                "s": {
                    "type": "local",
                    "command": ["sh", "-c", "${X} {env:Y}"],
                    "environment": {"K": "{env:K}"},
                    "timeout": 9000,
                }
            }
        },
        {
            "command": "sh",
            "args": ["-c", "${X} ${Y}"],
            "env": {"K": "${K}"},
            "connect_timeout": 9,
            "execute_timeout": 9,
        },
    ),
    (
        ".codex/config.toml",
        '[mcp_servers.s]\ncommand = "x"\nenv_vars = ["K"]\nstartup_timeout_sec = 1.5\n'
        "[mcp_servers.only]\nenabled = false",
        {"command": "x", "env": {"K": "${K}"}, "connect_timeout": 2},
    ),
    (
        ".codewhale/mcp.json",
        {"servers": {"s": {"command": "x", "always_allow_tools": ["a"], "required": True}}},
        {"command": "x", "required": True},
    ),
]


@pytest.mark.parametrize(("name", "content", "entry"), CASES, ids=[case[0] for case in CASES])
def test_each_dialect_is_translated_and_validated_without_false_alarms(cli, name, content, entry):
    file = cli.write(cli.workspace / name, content if isinstance(content, str) else json.dumps(content))
    cli("import", file)
    assert cli.entries() == {"s": entry}
    found = {finding["code"] for finding in cli("validate", file, "--json").json["diagnostics"]}
    # The first case really has both a header and OAuth settings.
    assert found - {"command-not-found", "unset-variable"} == (
        {"auth-shadowed"} if name == ".mcp.json" else set()
    )


@pytest.mark.parametrize(
    "paste",
    [
        '{"mcpServers": {"s": {"command": "x"}}}',
        '\ufeff"mcpServers": {\r\n"s": {"command": "x"} // mine\r\n},',
        '// from a README\n"s": {"command": "x"},',
        'Install it:\n```sh\nnpm i\n```\nThen add:\n\n```json\n"s": {"command": "x"}\n```\nDone.',
        '```toml\n[mcp_servers.s]\ncommand = "x"\n```',
        '{"mcp": {"servers": {"s": {"type": "stdio", "command": "x"}}}}',
    ],
)
def test_pastes(cli, paste):
    cli("import", "-", stdin=paste)
    assert cli.entries() == {"s": {"command": "x"}}


def test_a_paste_that_is_unclear_says_what_would_settle_it(cli):
    assert "--name" in cli("import", "-", stdin='{"command": "x"}', code=2).err
    assert "stdin:3:" in cli("import", "-", stdin='Add:\n```json\n{"a": {"command" "x"}}\n```', code=1).err
    assert "[no-servers]" in cli("import", "-", stdin="{}", code=1).err
    paste = '{"command": "x", "timeout": 60000}'
    assert "--from" in cli("import", "-", "--name", "a", stdin=paste).out
    cli("import", "-", "--name", "b", "--from", "claude-code", stdin=paste)
    assert cli.entries() == {"a": {"command": "x"}, "b": {"command": "x", "execute_timeout": 60}}


@pytest.fixture
def mixed_paste(cli, log):
    """Entries to import: a known one, a conflict, two names that collide, and an invalid one."""
    cli.servers(same={"command": "x"}, other={"command": "mine"})
    entries = {
        "same": {"command": "x", "args": []},
        "other": {"command": "theirs"},
        "my db.v2": fake({"env": {"API_KEY": "s3cret-value"}}, log=log),
        "my-db-v2": {"command": "y"},
        "bad": {"command": "x", "args": "-y"},
    }
    yield json.dumps({"mcpServers": entries})
    assert not log.exists(), "import started a server"


def test_a_dry_run_shows_a_new_name_and_writes_nothing(cli, mixed_paste):
    before = cli.config.read_bytes()
    preview = cli("import", "-", "--dry-run", stdin=mixed_paste, code=1)
    assert cli.config.read_bytes() == before
    assert 'my-db-v2-2  added, renamed from "my db.v2"' in preview.out


def test_a_literal_key_is_pointed_out_and_not_shown(cli, mixed_paste):
    preview = cli("import", "-", "--dry-run", stdin=mixed_paste, code=1)
    assert "env.API_KEY=${API_KEY}" in preview.err
    assert "s3cret" not in preview.text


def test_a_conflict_or_a_bad_entry_does_not_stop_the_others(cli, mixed_paste):
    servers = cli("import", "-", "--json", stdin=mixed_paste, code=1).json["servers"]
    assert [server["result"] for server in servers] == ["unchanged", "conflict", "added", "added", "invalid"]


def test_only_force_replaces_an_entry_that_differs(cli, mixed_paste):
    cli("import", "-", stdin=mixed_paste, code=1)
    assert cli.entries()["other"] == {"command": "mine"}
    cli("import", "-", "--force", stdin=mixed_paste, code=1)
    assert cli.entries()["other"] == {"command": "theirs"}
    assert len(cli.entries()) == 4


def test_a_projects_paths_keep_their_meaning(cli):
    cli("trust")
    entry = {"command": "node", "args": ["./server.js", "${workspaceFolder}/data"]}
    cli.write(cli.workspace / ".cursor" / "mcp.json", json.dumps({"mcpServers": {"s": entry}}))
    cli("import", "cursor")
    assert cli.entries()["s"] == entry | {
        "args": ["./server.js", f"{cli.workspace}/data"],
        "cwd": str(cli.workspace),
    }
    cli("import", "cursor", "--project")
    assert json.loads((cli.workspace / ".codewhale" / "mcp.json").read_text("utf-8"))["servers"]["s"] == entry


@pytest.fixture
def clients(cli):
    local = {
        str(cli.workspace): {"mcpServers": {"here": {"command": "x"}}},
        "/else": {"mcpServers": {"far": {"command": "x"}}},
    }
    cli.write(
        cli.user_home / ".claude.json",
        json.dumps({"mcpServers": {"user": {"command": "x"}}, "projects": local}),
    )
    cli.write(cli.user_home / ".codex" / "config.toml", "[broken")
    cli.write(cli.user_home / ".cursor" / "mcp.json", "")
    cli.write(cli.workspace / ".vscode" / "mcp.json", json.dumps({"servers": {"web": {"url": URL}}}))


@pytest.mark.usefixtures("clients")
def test_without_an_argument_every_source_shows_and_nothing_is_written(cli):
    found = [
        (s["client"], s["servers"], s["error"] and s["error"]["code"])
        for s in cli("import", "--json").json["sources"]
    ]
    assert found == [
        ("claude-code", ["user", "here"], None),
        ("codex", [], "syntax"),
        ("cursor", [], None),
        ("vscode", ["web"], None),
    ]
    assert "`mcpctl import vscode`" in cli("import").err
    assert not cli.config.exists()
    assert 'did you mean "cursor"?' in cli("import", "cusor", code=2).err
    assert "looked for" in cli("import", "zed", code=1).err


@posix_only
@pytest.mark.usefixtures("clients")
def test_on_a_terminal_the_user_picks(cli):
    cli("trust")
    with Terminal(cli, "import") as terminal:
        for answer in ("9", "2-3"):
            terminal.expect("Import which?")
            terminal.type(answer)
        assert terminal.finish() == 0
    assert list(cli.entries()) == ["here", "web"]


def test_validate_finds_the_right_line_in_any_dialect(cli):
    toml = (
        'note = """\n[mcp_servers.decoy]\n"""\n[mcp_servers."a b"]  # c\r\ncommand = \'sh\'\nargs = [\n  "x",  # ]\n'
        '  "--token=s3cret",\n]\nenv = { A = "b", API_KEY = "s3cret" }\n  startup_timeout_secs = 1\n'
        "[mcp_servers.c]\nurl = 'nope'\ntool_timeout_sec = '1'\n"
    )
    opencode = '{"mcp": {\n"a": {"type": "local", "command": ["sh",\n "/path/to/x"],\n "enviroment": {}}}}'
    files = {
        ".codex/config.toml": toml,
        "opencode.json": opencode,
        ".cursor/mcp.json": '{"servers": {"a": {"command": "sh"}}}',
    }
    paths = [cli.write(cli.workspace / name, text) for name, text in files.items()]
    found = cli("validate", *paths, "--json", code=1).json["diagnostics"]
    assert [(f["code"], f["line"], f["column"]) for f in found] == [
        ("client-skips-server", 4, 1),
        ("server-name", 4, 1),
        ("literal-secret", 8, 3),
        ("literal-secret", 10, 18),
        ("unknown-key", 11, 3),
        ("bad-url", 13, 1),
        ("wrong-type", 14, 1),
        ("client-rejects-file", 14, 1),
        ("placeholder", 3, 2),
        ("unknown-key", 4, 2),
        ("unknown-key", 1, 2),
    ]


def test_another_clients_file_can_be_connected(cli):
    command = [sys.executable, *fake()["args"]]
    file = cli.write(
        cli.workspace / "opencode.json", json.dumps({"mcp": {"s": {"type": "local", "command": command}}})
    )
    assert cli("validate", file, "--all", "--json").json["servers"][0]["tools"] == 1


def test_nothing_is_lost_or_widened_in_silence(cli):
    block = '```json\n{"a": {"command": "x"}}\n```\n'
    assert "2 blocks" in cli("import", "-", stdin=block * 2, code=2).err
    assert (
        "given twice" in cli("import", "-", stdin='"a": {"command": "x"}, "a": {"command": "y"}', code=1).err
    )
    cli("import", "-", stdin='"a": {"command": "x", "args": ["${input:path}"], "includeTools": []}')
    assert cli.entries() == {"a": {"command": "x", "args": ["${MCP_PATH}"], "disabled": True}}


def test_a_named_folder_of_vs_codes_workspace_becomes_a_variable(cli):
    said = cli("import", "-", stdin='"a": {"command": "x", "args": ["${workspaceFolder:api}/s.js"]}').text
    assert "${workspaceFolder:api} became ${API}" in said
    assert cli.entries()["a"]["args"] == ["${API}/s.js"]


def test_two_files_of_one_name_become_two_variables(cli):
    servers = {
        name: {"type": "local", "command": [name], "environment": {"KEY": f"{{file:~/{folder}/token}}"}}
        for name, folder in (("a", "one"), ("b", "two"), ("c", "one"))
    }
    cli("import", "-", "--from", "opencode", stdin=json.dumps({"mcp": servers}))
    assert [entry["env"]["KEY"] for entry in cli.entries().values()] == ["${TOKEN}", "${TOKEN_2}", "${TOKEN}"]


@pytest.mark.parametrize("keyed", [".", "sub"])
def test_from_a_subfolder_claude_codes_servers_of_the_repository_are_found(cli, keyed):
    for name in (".git", "sub"):
        (cli.workspace / name).mkdir()
    projects = {str(cli.workspace / keyed): {"mcpServers": {"here": {"command": "x"}}}}
    cli.write(cli.user_home / ".claude.json", json.dumps({"projects": projects}))
    cli("import", "claude-code", cwd=cli.workspace / "sub")
    assert cli.entries()["here"] == {"command": "x", "cwd": str(cli.workspace / keyed)}
