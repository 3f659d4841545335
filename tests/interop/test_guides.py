"""The guides, typed into bash, print what they show. The local servers are real, and so is one provider."""

import os
import shlex
import ssl
from pathlib import Path

import pytest
import trustme

from support import real
from support.fakes import always
from support.guides import Command, follow
from support.harness import ROOT, posix_only
from support.oauth import free_port
from support.quirks import Quirks, QuirkyProvider
from support.servers.fake import tool

pytestmark = posix_only

GUIDES = ROOT / "docs" / "guides"
DOCS_TOOLS = [tool("search", description="Search the docs"), tool("publish", description="Publish a page")]


@pytest.fixture
def read(cli):
    """Follows a guide in a new git repository, on a machine with a keyring, a browser, uv and the SDK."""
    cli.workspace = cli.user_home / "app"
    cli.workspace.mkdir()
    cli.write(cli.user_home / ".gitconfig", "[user]\nname = test\nemail = test@example.com\n")
    for step in (["init", "--initial-branch", "main"], ["commit", "--allow-empty", "-m", "First"]):
        real.output_of(real.system_program("git"), *step, cwd=cli.workspace, env=cli.env)
    # In place of a download, this uvx starts the version that `make peers` installed.
    peers = Path(real.git_server()[0]).parent
    uvx = f'#!/bin/sh\nname=${{1%%[@=]*}}; shift; exec {shlex.quote(str(peers))}/"$name" "$@"\n'
    cli.write(cli.root / "bin" / "uvx", uvx).chmod(0o755)
    (cli.root / "bin" / "mcpctl").symlink_to(cli.program)
    cli.env |= {
        "PATH": os.pathsep.join([str(cli.root / "bin"), str(peers), cli.env["PATH"]]),
        "VIRTUAL_ENV": str(peers.parent.resolve()),
        "BROWSER": "true",
        "PYTHON_KEYRING_BACKEND": "file_keyring.FileKeyring",
        "PYTHONPATH": str(ROOT / "tests" / "release"),
        "KEYRING_FILE": str(cli.root / "keyring.json"),
    }

    def read(page, stand_ins=None, secret=""):
        folders = {"/home/you": str(cli.user_home), "/usr/local/bin/mcpctl": str(cli.root / "bin" / "mcpctl")}
        follow(page, cli, real.system_program("bash"), folders | (stand_ins or {}), secret)

    return read


def wanting(*tokens):
    """Makes a `Web` a server that takes these keys, and knows nothing of OAuth."""
    refuse, accepted = always(401), [f"Bearer {token}" for token in tokens]
    return lambda handler, seen: seen.headers.get("Authorization") not in accepted and refuse(handler, seen)


def test_set_up_my_clients(read, web):
    old, new = "dk_4f9XbQ72mZr8LwTe", "dk_Hc31PvnA6yUs0KjD"
    docs = web(wanting(old, new), tools=DOCS_TOOLS)
    read(GUIDES / "set-up-my-clients.md", {"https://docs.example.com": docs.origin}, new)
    assert docs.requests("tools/list")[-1].headers["Authorization"] == f"Bearer {new}"


def test_a_teams_repository(read, web):
    leads, teammates = "dk_4f9XbQ72mZr8LwTe", "dk_Hc31PvnA6yUs0KjD"
    docs = web(wanting(leads, teammates), tools=DOCS_TOOLS)
    read(GUIDES / "a-teams-repository.md", {"https://docs.example.com": docs.origin}, teammates)
    assert docs.requests("tools/list")[-1].headers["Authorization"] == f"Bearer {teammates}"


def company_tls(cli):
    """Saves the reader's certificates, and gives the context of a server that asks for them."""
    ca, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ca.issue_cert("127.0.0.1").configure_cert(context)
    ca.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    me = ca.issue_cert("me.test")
    for name, pem in {"ca": ca.cert_pem, "me": me.cert_chain_pems[0], "me-key": me.private_key_pem}.items():
        cli.write(cli.user_home / "certs" / f"{name}.pem", pem.bytes())
    return context


def test_log_in(cli, read, web, guard):
    def docs_guard(handler, seen):
        is_write = seen.step == "tools/call" and seen.message["params"]["name"] == "publish"
        guard.scopes = "write" if is_write else "read"
        return guard(handler, seen)

    with (
        QuirkyProvider(Quirks(metadata={"code_challenge_methods_supported": None})) as without_pkce,
        QuirkyProvider(Quirks(metadata={"registration_endpoint": None})) as without_registration,
    ):
        stand_ins = {
            "https://docs.example.com": web(docs_guard, tools=DOCS_TOOLS).origin,
            "https://id.example.com": guard.provider.issuer,
            "https://wiki.example.com": web(without_pkce.guard).origin,
            "https://sso.example.com": without_pkce.origin,
            "https://chat.example.com": web(without_registration.guard).origin,
            "https://auth.example.com": without_registration.origin,
            "client_id=YOUR_CLIENT_ID": "client_id=127.0.0.1",
            "callback_port=8765\n": f"callback_port={free_port()}\n",
            "https://hr.example.com": web(tls=company_tls(cli)).origin,
            "https://stats.example.com": web(wanting("a-key-0Hc31PvnA6")).origin,
        }
        read(GUIDES / "log-in.md", stand_ins, "a-key-0Hc31PvnA6")


def test_build_a_server(cli, read):
    real.system_program("bwrap", "bubblewrap")
    read(GUIDES / "build-a-server.md")
    assert (cli.workspace / "todo.txt").read_text("utf-8") == "me: Tea\n"


def test_scripts_and_agents(read):
    read(GUIDES / "scripts-and-agents.md")


def test_only_times_line_breaks_and_an_ellipsis_may_differ():
    shown = Command("mcpctl tools", "git  12 tools  0.4 s\n  git_log …\ndone\n")
    assert shown.printed("git 12 tools 1.7 s git_log Shows the log\n git_show\ndone")
    assert not shown.printed("git 13 tools 0.4 s git_log\ndone")
    assert not shown.printed("git 12 tools 0.4 s git_log\ndone\nwarning: more")
