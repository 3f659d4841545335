"""What `record.py` has a release do. The tests replay the recordings, and never read this file."""

from release.hosts import CLIENT_ID, ISSUER, SERVERS
from support.servers.fake import tool


def local(options_file, **entry):
    return {"command": "${FAKE_PYTHON}", "args": ["${FAKE_SERVER}", options_file], **entry}


ECHO = tool(
    "echo",
    title="Écho",
    inputSchema={"type": "object", "properties": {"text": {"type": "string"}, "times": {"type": "integer"}}},
    annotations={"readOnlyHint": True},
)
COUNT = tool("count", outputSchema={"type": "object", "properties": {"total": {"type": "integer"}}})

# Files that a user writes, by their path in the scratch folder. Anything but text is written as JSON.
FILES = {
    "home/.codewhale/mcp.json": '{\n  // Mine.\n  "x-team": "docs",\n  "servers": {}\n}\n',
    "home/.codewhale/permissions.toml": '[[rules]]\ntool = "mcp_local_count"\naction = "deny"\n',
    "home/.codewhale/mcp_server.toml": """\
[server]
expose_tools = ["file_read", "search", "file_write", "file_edit", "apply_patch"]
require_approval = false
""",
    "home/.codewhale/mcpctl/windows.toml": """\
version = 1

[windows.app]
url = "@WINDOW_URL@"
token_env_var = "APP_TOKEN"

[windows.libraries]
url = "@WINDOW_URL@"
workspace_folders = ["~/code/one", "~/code/two"]

[windows.defaults]
url = "@WINDOW_URL@"
""",
    "home/.cursor/mcp.json": {
        "mcpServers": {"from cursor": {"url": f"{SERVERS}/cursor", "autoApprove": ["x"]}}
    },
    "work/notes.txt": "one\nTODO two\nthree\n",
    "work/program.js": 'log("start");\nreturn await tools.call("mcp_local_echo", {text: "hi"});\n',
    "work/local.json": {
        "tools": [ECHO, COUNT],
        "capabilities": {"tools": {}, "resources": {}, "prompts": {}},
        "results": {
            "resources/list": {"resources": [{"uri": "note://a", "name": "a"}]},
            "resources/templates/list": {
                "resourceTemplates": [{"uriTemplate": "note://{id}", "name": "any"}]
            },
            "resources/read": {"contents": [{"uri": "note://a", "text": "A"}]},
            "prompts/list": {"prompts": [{"name": "greet", "arguments": [{"name": "who"}]}]},
            "prompts/get": {"messages": [{"role": "user", "content": {"type": "text", "text": "Hello"}}]},
        },
    },
    "work/exits.json": {"exit": 3, "stderr": "no database"},
    "work/odd.json": {
        "banner": "starting\n",
        "tools": [
            {"name": "no-schema"},
            tool("bad-schema", inputSchema={"type": "object", "required": 1}),
            tool("a.b", description="Hidden\u200b."),
            tool("twice"),
            tool("twice", description="Again."),
        ],
    },
    "work/locked/mcp.json": {"servers": {"local": local("local.json")}},
    "work/failing.json": {
        "servers": {
            "exits": local("exits.json"),
            "absent": {"command": "no-such-program"},
            "unset": {"url": "${UNSET_URL}"},
            "odd": local("odd.json", disabled_tools=["lacking"]),
        }
    },
    "work/faulty.json": {
        "servers": {
            "typo": {"command": "no-such-program", "evn": {}, "cwd": "nowhere"},
            "type": {"command": "${FAKE_PYTHON}", "args": "-y"},
            "neither": {},
            "both": {"command": "x", "url": SERVERS},
            "line": {"command": "npx -y thing"},
            "url": {"url": "example.test"},
            "header": {"url": SERVERS, "headers": {"X Y": "1", "X-Api-Key": "written-out-1"}},
            "clear": {"url": "http://mcp.example.test", "bearer_token_env_var": "UNSET_TOKEN"},
            "shadow": {"url": SERVERS, "bearer_token_env_var": "CLIENT_SECRET", "scopes": ["a"]},
            "grant": {"url": SERVERS, "oauth": {"grant": "password"}},
            "a.b": {"url": SERVERS, "type": "ws", "env": {"A": "b"}, "headers": {"X-Key": "<your-key>"}},
        }
    },
    "work/unlockable.json": {"servers": {"absent": {"command": "no-such-program"}}},
    "work/fixable.json": {"servers": {"old": {"url": f"{SERVERS}/old", "type": "sse"}}},
    "work/broken.json": '{"servers": ',
}

LOGINS = ("plain", "plain-expired", "encrypted", "encrypted-expired")
GRANT = f"--oauth-grant client_credentials --oauth-client-id {CLIENT_ID} --oauth-client-secret-env-var CLIENT_SECRET"

# The commands that write the stored files. The logins follow them.
SETUP = [
    "add local -- '${FAKE_PYTHON}' '${FAKE_SERVER}' local.json",
    *(f"add {name} --url {SERVERS}/{name}" for name in (*LOGINS, "anonymous", "missing")),
    *(f"add {name} --url {SERVERS}/{name} {GRANT}" for name in ("pinned", "pinned-2", "unpinned")),
    "add full-local --command server --arg one --arg two --env A=é --env 'B=${B}' --cwd . --required --disabled"
    " --connect-timeout 5 --execute-timeout 6 --read-timeout 7",
    "disable full-local --tool drop",
    f"add full-remote --url {SERVERS}/full --transport sse --header 'X-Team: docs' --env-header X-Key=KEY --disabled"
    f" --scope read,write --oauth-client-id app --oauth-issuer {ISSUER} --oauth-resource {SERVERS}"
    " --oauth-private-key-file /keys/app.pem --oauth-key-id k1 --callback-port 8123",
    f"add project --project --url {SERVERS}/project --bearer-token-env-var PROJECT_TOKEN --disabled",
    "trust",
    "lock --config locked/mcp.json",
]

# Each scenario starts from the stored files, and runs its lines in order. The CPU time of a line is about
# 0.1 s, or 1 s if it calls a server or uses HTTP.
SCENARIOS = {
    "stored-config": [
        "list --json",
        "--json mcp get full-local",
        "get nobody --json",
        "list --config broken.json --json",
        "list --no-such-flag --json",
    ],
    "init": ["init --json", "init --force --json", "init --config notes.txt/mcp.json --json"],
    "add": [
        "add new --json --env A=1 --env B=2 -- server --flag",
        "add new --json --env A=1 --env B=2 --command server --arg=--flag",
        f"add new --json --url {SERVERS}",
        f"add new --json --url {SERVERS} --force --dry-run",
        "add-self --json",
        "add-self --serve qoder --name local --json",
    ],
    "edit": [
        "disable local plain --json",
        "enable full-local --tool drop --json",
        "remove local pinned --json",
        "disable local --json",
        "enable local --json",
        "remove local --json",
    ],
    "trust": ["untrust --json", "trust --json", "trust -w ../home --json", "untrust -w nowhere --json"],
    "import-export": [
        "import --json",
        "import cursor --json",
        "import broken.json --json",
        "export vscode plain --json",
        "export codex plain --write --json",
        "export nobody --json",
    ],
    "connect": [
        "connect local anonymous missing --json",
        "connect local --json",
        "tools local --json",
        "tools local plain-expired --cached --search echo --json",
    ],
    "validate": [
        "validate faulty.json --json",
        "validate broken.json --format json",
        "validate --config failing.json --all --json",
        "validate --config fixable.json --fix --json",
        "lock locked/mcp.json --json",
        "lock unlockable.json --json",
    ],
    "call": [
        "call local echo text=hi times=2 --json",
        "call mcp_local_count --json",
        "policy local echo --json",
        "policy mcp_local_count --mode full-access --json",
        "policy nobody echo --json",
        "run program.js --allow 'mcp_local_*' --json",
        "run nothing.js --json",
    ],
    "resources-prompts": [
        "resources local --json",
        "read local note://a --json",
        "prompts local --json",
        "prompt local greet who=me --json",
        "resources nobody --json",
        "read nobody note://a --json",
        "prompts nobody --json",
        "prompt nobody greet --json",
    ],
    "login": [
        "login anonymous --no-browser --scope read --json",
        "token plain --json",
        "logout encrypted --json",
        "login nobody --json",
        "token nobody --json",
        "logout nobody --json",
    ],
    "others": ["manage --json", "serve --json", "completions bash", "completions nothing --json"],
}

# The values that an argument takes, where the help does not list them. "" is the commands themselves.
CHOICES = ["", "export", "completions", "validate --ignore"]

# mcpctl's own servers, and the calls to make to each.
OWN_SERVERS = {
    "serve --mcp": [
        ("search", {"pattern": "TODO", "path": "notes.txt"}),
        ("file_read", {"file_path": "notes.txt", "offset": 2, "limit": 1}),
        ("file_read", {"path": "nothing.txt"}),
        ("file_write", {"path": "new.txt", "content": "a\n"}),
        ("file_edit", {"path": "new.txt", "search": "a", "replace": "b"}),
        ("apply_patch", {"replace": [{"path": "new.txt", "content": "c\n"}]}),
        ("no_such_tool", {}),
    ],
    "mcp-server": [],
    "serve --gateway --config locked/mcp.json": [("tool_search", {"query": "echo", "max_results": 1})],
    "serve --qoder": [],
    "serve --whalecode": [("list_sessions", {}), ("run_agent", {"text": "hi", "sessionId": "nobody"})],
}
