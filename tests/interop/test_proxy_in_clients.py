"""Keys, logins and causes of failure, through the proxy, in real clients that have a desktop app's environment."""

import json
import os
import shutil
import tempfile

import psutil
import pytest

from interop.test_keyring import Keyring
from support import real
from support.fakes import events, fake, pids
from support.harness import is_running, posix_only, wait_until
from support.oauth import Guard, log_in, provider_at
from support.real_clients import RealClient

pytestmark = posix_only

SECRET = "Zx81kQp0vLm3Tt7YbN42"


@pytest.fixture
def start_provider():
    return provider_at


def bare(cli):
    """No session bus, and of the shell's PATH only Node, in which some of the clients are written."""
    folder = cli.root / "node-only"
    folder.mkdir()
    (folder / "node").symlink_to(shutil.which(real.node(oldest=22)))
    return {"PATH": f"{folder}:/usr/bin:/bin", "PYTHON_KEYRING_BACKEND": None, "LANG": None}


def proxies(cli):
    found = psutil.process_iter(["cmdline", "environ"])
    return [
        each
        for each in found
        if "proxy" in (each.info["cmdline"] or ())
        and (each.info["environ"] or {}).get("HOME") == cli.env["HOME"]
    ]


@pytest.mark.parametrize("name", ["claude-code", "codex", "gemini", "opencode"])
def test_keys_logins_and_causes_reach_the_client(cli, log, web, provider, name):
    client, docs = RealClient(name, cli, shares_loopback=True), web(Guard(provider))
    if name == "claude-code":
        trusted = {"projects": {str(cli.workspace): {"hasTrustDialogAccepted": True}}}
        cli.write(client.user_file, json.dumps(trusted))
    elif name == "gemini":
        quiet = {"privacy": {"usageStatisticsEnabled": False}}
        cli.write(
            client.user_file, json.dumps(quiet | {"security": {"auth": {"selectedType": "gemini-api-key"}}})
        )
    keyed = fake({"env": {"API_KEY": "${API_KEY}"}}, log=log)
    # Only the shell's PATH leads to it.
    script = cli.write(
        cli.root / "shell-bin" / "keyed-server", f'#!/bin/sh\nexec "{keyed["command"]}" "$@"\n'
    )
    script.chmod(0o755)
    cli.servers(
        keyed=keyed | {"command": script.name},
        docs={"url": docs.url},
        nokey=fake({"env": {"OTHER_KEY": "${OTHER_KEY}"}}),
        nologin={"url": web(Guard(provider)).url},
        noprogram={"command": "no-such-program"},
    )
    # Short, because a socket's path is limited to about a hundred bytes.
    with tempfile.TemporaryDirectory() as runtime, Keyring(cli.user_home, runtime) as keyring:
        shell = keyring.env | {"PATH": f"{script.parent}{os.pathsep}{cli.env['PATH']}"}
        assert "No OS keyring" not in cli("secret", "set", "API_KEY", stdin=SECRET, env=shell).err
        log_in(cli, "docs", env=shell)
        cli("export", name, "--proxy", "--write", env=shell)
        assert SECRET not in client.user_file.read_text(encoding="utf-8")
        docs.seen.clear()
        if name == "gemini":
            # Its `mcp list` gives no causes. A chat logs those that its `/mcp list` shows.
            model = {"GEMINI_API_KEY": "none", "GOOGLE_GEMINI_BASE_URL": client.origin}
            client.last = client.run("--debug", "--model", "m", "--prompt", "hello", env=bare(cli) | model)
        else:
            client.connect(bare(cli))
        wait_until(lambda: not proxies(cli) and not any(map(is_running, pids(log))), "every process to end")

    assert events(log)[0]["env"]["API_KEY"] == SECRET
    (token,) = {
        seen.headers["Authorization"] for seen in docs.seen if seen.step == "notifications/initialized"
    }
    assert provider.introspect(token.removeprefix("Bearer "))["active"]
    # Claude Code hides each of an entry's arguments in an error, and the server's name is one.
    nologin, noprogram = ["[redacted]"] * 2 if name == "claude-code" else ["nologin", "noprogram"]
    for command in ("secret set OTHER_KEY", f"login {nologin}", f"set {noprogram} command=PROGRAM"):
        assert f"mcpctl {command}" in client.last.text
