import json

URL = "https://mcp.test/mcp"


def test_a_form_whose_meaning_is_plain_is_imported_with_a_note(cli):
    options = {"headers": {"X-Team": "blue", "x-own": "lost"}, "cache": "no-store"}
    servers = {
        "a": {"type": "streamable", "url": URL},
        "b": {"url": URL, "headers": {"X-Own": "kept"}, "requestInit": options},
        "c": {"transport": "HTTP+SSE", "url": URL},
    }
    said = cli("import", "-", stdin=json.dumps({"servers": servers})).out
    assert cli.entries() == {
        "a": {"url": URL},
        "b": {"url": URL, "headers": {"X-Own": "kept", "X-Team": "blue"}},
        "c": {"url": URL, "transport": "sse"},
    }
    assert '"streamable" for "http"' in said
    assert 'left out "requestInit.cache"' in said


def test_a_skipped_server_fails_the_import_but_not_the_others(cli):
    servers = {"ws": {"type": "ws", "url": "wss://mcp.test"}, "a": {"url": URL}}
    assert "skipped" in cli("import", "-", stdin=json.dumps({"servers": servers}), code=1).out
    assert list(cli.entries()) == ["a"]


def test_a_projects_server_keeps_its_folder_if_it_needs_it(cli):
    cli("trust")
    cli.write(cli.workspace / "srv" / "x.py", "")
    needing = {
        "script": {"command": "python", "args": ["srv/x.py"]},
        "unbuilt": {"command": "node", "args": ["dist/index.js"]},
        "module": {"command": "python", "args": ["-m", "srv.x"]},
        "flag": {"command": "x", "args": ["--db=srv/new.db"]},
        "program": {"command": "srv/run"},
        "variable": {"command": "x", "env": {"DB": "srv/new.db"}},
        "shell": {"command": "sh", "args": ["-c", "cd srv && x"]},
        "runner": {"command": "npm", "args": ["run", "mcp"]},
    }
    free = {
        "package": {"command": "npx", "args": ["-y", "@scope/pkg", URL, ""]},
        "image": {"command": "docker", "args": ["run", "ghcr.io/a/b"]},
        "absolute": {"command": "python", "args": [str(cli.workspace / "srv" / "x.py")]},
    }
    cli.write(cli.workspace / ".mcp.json", json.dumps({"mcpServers": needing | free}))
    local = {
        "projects": {
            str(cli.workspace): {"mcpServers": {"local": needing["script"] | {"command": "python3"}}}
        }
    }
    cli.write(cli.user_home / ".claude.json", json.dumps(local))
    cli("import", "claude-code")
    folders = {name: entry.get("cwd") for name, entry in cli.entries().items()}
    assert folders == dict.fromkeys([*needing, "local"], str(cli.workspace)) | dict.fromkeys(free)
