"""A teammate's real clients start the project's servers with the teammate's own key."""

import json
import os
from pathlib import Path

from support.fakes import events, fake
from support.harness import Cli, posix_only
from support.projects import git, needs_git
from support.real_clients import RealClient

pytestmark = [posix_only, needs_git]

LEADS, MATES = "Zx81kQp0vLm3Tt7YbN42lead", "Qr55mVa9sKd1Hh6UcE70mate"


def test_two_clients_of_a_teammate_get_the_teammates_key(cli, log):
    git(cli, "init")
    servers = {"api": fake({"env": {"API_TOKEN": LEADS}}, log=log)}
    cli.write(cli.workspace / ".mcp.json", json.dumps({"mcpServers": servers}))
    cli("setup", "--project", "claude-code", "opencode", "--yes")
    git(cli, "add", ".")
    git(cli, "commit", "--message", "one list")

    (cli.root / "mate").mkdir()
    mate = Cli(cli.root / "mate")
    git(mate, "clone", cli.workspace, ".")
    mate("setup", "--project", "--yes", code=1)
    mate("secret", "set", "API_TOKEN", "--project", stdin=MATES)
    mate("setup", "--project")

    approved = {"hasTrustDialogAccepted": True, "enabledMcpjsonServers": ["api"]}
    trusted = {
        "claude-code": json.dumps({"projects": {str(mate.workspace): approved}}),
        "opencode": "{}",
    }
    for name, settings in trusted.items():
        client = RealClient(name, mate)
        mate.write(client.user_file, settings)
        log.unlink()
        client.connect({"PATH": f"{Path(mate.program).parent}{os.pathsep}{mate.env['PATH']}"})
        keys = {event["env"]["API_TOKEN"] for event in events(log) if "env" in event}
        assert keys == {MATES}, client.last.text
