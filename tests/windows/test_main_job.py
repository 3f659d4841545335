import json
import subprocess
import sys

from support.fakes import events, fake, pids
from support.harness import ROOT, is_running, wait_until
from support.wire import Wire


def test_add_validate_list_and_call(cli, web):
    cli.write(cli.workspace / "笔记.txt", "héllo 好")
    cli("init")
    cli("add-self", "--name", "files")
    cli("add", "remote", "--url", web().url)

    assert cli("validate", "--all", "--json").json["ok"]
    assert "mcp_remote_echo" in cli("tools").out
    assert "héllo 好" in cli("call", "files", "file_read", "path=笔记.txt").out
    assert json.loads(cli("call", "remote", "echo", "text=a&b %OS% *").out) == {"text": "a&b %OS% *"}


def test_a_login_is_encrypted_with_a_key_in_the_credential_store(cli, docs, scratch_credential_store):
    page = cli.root / "the page.txt"
    browser = [sys.executable, str(ROOT / "tests" / "support" / "browse.py"), str(page)]
    cli.env |= {"BROWSER": subprocess.list2cmdline(browser), "PYTHON_KEYRING_BACKEND": None}

    assert "No OS keyring" not in cli("login", "docs").err
    wait_until(page.exists, "the browser")
    token = cli("token", "docs").out.strip()
    stored = [path.read_bytes() for path in (cli.home / "mcpctl" / "logins").glob("*/*")]
    assert stored
    assert token.encode() not in b"".join(stored)
    assert scratch_credential_store.get_password("mcpctl", "login-store-key")
    assert cli.status("docs")["state"] == "connected"

    cli("logout", "docs")
    assert cli.status("docs", code=1)["state"] == "auth-required"


def test_a_server_that_ignores_the_end_of_stdin_is_ended(cli, log):
    cli.servers(s=fake(log=log, stubborn=True, grandchildren=["same-group"]))
    cli("call", "s", "echo")
    assert len(pids(log)) == 2
    wait_until(lambda: not any(map(is_running, pids(log))), "the server and its child to end")


def test_a_secret_is_encrypted_and_reaches_a_server_through_the_proxy(cli, log, scratch_credential_store):
    secret = "Zx81kQp0vLm3Tt7YbN42"
    cli.env["PYTHON_KEYRING_BACKEND"] = None
    cli.servers(s=fake({"env": {"KEY": "${KEY}", "MADE": "${MADE}"}}, log=log))
    vault = cli.write(cli.root / "the vault.cmd", "@echo made-by-%1\r\n")

    assert "No OS keyring" not in cli("secret", "set", "KEY", stdin=f"{secret}\r\n").err
    cli("secret", "set", "MADE", "--", vault, "cmd")
    assert secret.encode() not in (cli.home / "mcpctl" / "secrets.json").read_bytes()
    with Wire(cli.start("proxy", "s")) as client:
        assert json.loads(client.text("echo", text="好\n")) == {"text": "好\n"}
    assert (events(log)[0]["env"]["KEY"], events(log)[0]["env"]["MADE"]) == (secret, "made-by-cmd")
    assert not any(map(is_running, pids(log)))
    cli(
        "secret",
        "run",
        "--",
        sys.executable,
        "-c",
        "import os; exit(len(os.environ['KEY']))",
        code=len(secret),
    )
