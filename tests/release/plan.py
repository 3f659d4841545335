"""What `record.py` has a release do. The tests replay the recordings, and never read this file.

FILES and SETUP grow with each release. SCENARIOS holds only what the newest release added, since the earlier
recordings are still replayed.
"""

from release.hosts import CLIENT_ID, ISSUER, REGISTRY, SERVERS, TRACKER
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
    "work/.codewhale/mcp.json": {
        # It names a secret that nobody has allowed it.
        "servers": {"stranger": {"url": f"{SERVERS}/keyed", "bearer_token_env_var": "ENCRYPTED_KEY"}}
    },
    "work/logged.json": {"log": "logged.log"},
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
    "work/locked/mcp.json": {"servers": {"local": local("local.json")}},
}

LOGINS = ("plain", "plain-expired", "encrypted", "encrypted-expired")
FAKE = "'${FAKE_PYTHON}' '${FAKE_SERVER}'"
NO_KEYRING = {"env": {"MCPCTL_NO_KEYRING": "1"}}
GRANT = f"--oauth-grant client_credentials --oauth-client-id {CLIENT_ID} --oauth-client-secret-env-var CLIENT_SECRET"

# The commands that write the stored files: a line, or a line and the options to run it with.
SETUP = [
    *(f"add {name} -- {FAKE} local.json" for name in ("local", "kept")),
    *(f"add {name} --url {SERVERS}/{name}" for name in (*LOGINS, "late")),
    *(f"add {name} --url {SERVERS}/{name} {GRANT}" for name in ("pinned", "pinned-2", "unpinned")),
    "add full-local --command server --arg one --arg two --env A=é --env 'B=${B}' --cwd . --required --disabled"
    " --connect-timeout 5 --execute-timeout 6 --read-timeout 7",
    "disable full-local --tool drop",
    f"add full-remote --url {SERVERS}/full --transport sse --header 'X-Team: docs' --env-header X-Key=KEY --disabled"
    f" --scope read,write --oauth-client-id app --oauth-issuer {ISSUER} --oauth-resource {SERVERS}"
    " --oauth-private-key-file /keys/app.pem --oauth-key-id k1 --callback-port 8123",
    "set full-local keep_alive=true",
    "set full-remote oauth.assume_pkce=true oauth.authorize_params.access_type=offline",
    "trust",
    f"add team --project --url {SERVERS}/team",
    "lock --config locked/mcp.json",
    # Secrets.
    f"add written-out --env API_KEY=written-out-key-5f3a9c1e7b -- {FAKE} logged.json",
    f"add keyed --url {SERVERS}/keyed --bearer-token-env-var ENCRYPTED_KEY",
    f"add keyed-local --env 'A=${{PLAIN_KEY}}' --env 'B=${{COMMAND_KEY}}' -- {FAKE} logged.json",
    f"add awaiting -- {FAKE} local.json '${{REMOVED_KEY}}'",
    f"add team-keyed --project --url {SERVERS}/team-keyed --bearer-token-env-var TEAM_KEY",
    ("secret set ENCRYPTED_KEY", {"stdin": "first-access-keyed"}),
    ("secret set TEAM_KEY", {"stdin": "first-access-team-keyed"}),
    "secret allow TEAM_KEY team-keyed",
    ("secret set PLAIN_KEY", {"stdin": "plain-välue", **NO_KEYRING}),
    ("secret set COMMAND_KEY -- '@PYTHON@' -c 'print(\"from-a-command\")'", NO_KEYRING),
    ("secret set REMOVED_KEY", {"stdin": "soon-removed"}),
    "secret remove REMOVED_KEY",
    # Logins. Using one writes its token.json, or pins its issuer. A refused call leaves its challenge.
    *(
        (f"login {name} --no-browser --scope read,write", NO_KEYRING if name.startswith("plain") else {})
        for name in (*LOGINS, "team")
    ),
    "connect plain encrypted team pinned pinned-2",
    ("call late echo", {"code": 1}),
    f"install {TRACKER}@1.0.0 --as tracker --input TEAM=blue --yes --registry {REGISTRY}",
    "sync cursor",
    "sync claude-code codex --project",
    "start kept --idle 600",
]

# What a release stores, but its table of stored formats does not list.
UNLISTED_FORMATS = {"oauth.sqlite3": None, "*.challenge.json": 1, "backups/*.bak": None}

# Each scenario starts from the stored files, and runs its lines in order. The CPU time of a line is about
# 0.1 s, or 1 s if it calls a server or uses HTTP.
SCENARIOS = {
    "new-keys": [
        "list --config locked/mcp.json --json",
        "get keyed --json",
        "login late --no-browser --json",
        "import claude-code --json --dry-run",
        "set local env.A=1 --config locked/mcp.json --json",
        "validate locked/mcp.json --locked --offline --json",
    ],
    "set": [
        "set local connect_timeout=9 --dry-run --json",
        "set full-local --unset env.A --json",
        "set nobody required=true --json",
    ],
    "secret": [
        "secret list --json",
        "secret list --config locked/mcp.json --json",
        "secret set NEW_KEY --json -- vault read",
        "secret allow ENCRYPTED_KEY stranger --json",
        "secret adopt written-out --dry-run --json",
        "secret adopt written-out --json",
        "secret remove NEW_KEY --json",
        "secret remove NEW_KEY --json",
        "secret run -- no-such-program",
    ],
    "sync": [
        "sync claude-code --project --check --json",
        "remove team --json",
        "sync claude-code --project --check --json",
        "sync claude-code --project --dry-run --json",
        "sync claude-code --project --json",
        "sync codex --project --forget --json",
        "sync nobody --json",
    ],
    "registry": [
        f"search tracker --registry {REGISTRY} --json",
        f"install {TRACKER} --as second --input TEAM=red --input REGION=eu --yes --registry {REGISTRY} --json",
        f"install com.example/nothing --yes --registry {REGISTRY} --json",
        "upgrade tracker --dry-run --json",
        "upgrade tracker --yes --json",
    ],
    "start-stop": [
        "start local --idle 120 --json",
        "start local --idle 120 --json",
        "stop local --json",
        "stop --all --json",
        "start nobody --json",
    ],
}

# The values that an argument takes, where the help does not list them. "" is the commands themselves.
CHOICES = ["", "secret", "sync", "export", "completions", "validate --ignore"]

# mcpctl's own servers, and the calls to make to each. One that has not changed is not recorded again.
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
    "proxy local": [("echo", {"text": "hi"}), ("count", {})],
    "serve --gateway --config locked/mcp.json": [("tool_search", {"query": "echo", "max_results": 1})],
    "serve --qoder": [],
    "serve --whalecode": [("list_sessions", {}), ("run_agent", {"text": "hi", "sessionId": "nobody"})],
}
