"""Real clients list and call their servers before `setup`, after it, and after `sync --eject`."""

import json

from support.harness import posix_only
from support.real_clients import RealClient

pytestmark = posix_only

KEY = "Zx81kQp0vLm3Tt7YbN42"


def give_servers(client):
    """All have one keyed server, each under a name of its own."""
    program, *args = [*client.witness, "notes"]
    local = {"command": program, "args": args, "env": {"API_KEY": KEY}}
    if client.name == "opencode":
        options = {"baseURL": f"{client.origin}/v1", "apiKey": "none"}
        content = {
            "mcp": {"my-notes": {"type": "local", "command": [program, *args], "environment": local["env"]}},
            "provider": {"p": {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}},
        }
    elif client.name == "copilot":
        content = {"mcpServers": {"notes": local | {"type": "local", "tools": ["*"]}}}
    else:
        content = {"mcpServers": {"notebook": local}}
    client.cli.write(client.user_file, json.dumps(content))


def offered_tools(client, env):
    """Has the client call the server, which must get its key. Returns the names that the model saw."""
    seen = client.connect({"MODEL_CALLS": "look", **env}, chats=True)
    assert {"notes call", "model"} <= seen.keys(), client.last.text
    assert seen["notes call"]["env"]["API_KEY"] == KEY
    assert "I have looked." in str(seen["model"]["results"])
    return [name for name in seen["model"]["tools"] if name.endswith("look")]


def test_three_clients_work_before_setup_after_it_and_after_eject(cli):
    clients = [RealClient(name, cli) for name in ("cline", "copilot", "opencode")]
    for client in clients:
        give_servers(client)
    before = [offered_tools(client, {}) for client in clients]

    cli("setup", "--yes")
    assert len(cli.entries()) == 1
    assert not any(KEY in client.user_file.read_text("utf-8") for client in clients)
    assert [offered_tools(client, {}) for client in clients] == before

    # Cline's command line fills in no variables.
    cli("sync", "--eject", "cline", "--with-secrets")
    names = cli("sync", "--eject", "--json").json["variables"]
    env = {name: cli("secret", "get", name).out.strip() for name in names}
    cli.home.rename(cli.root / "uninstalled")
    assert not any("proxy" in client.user_file.read_text("utf-8") for client in clients)
    assert [offered_tools(client, env) for client in clients] == before
