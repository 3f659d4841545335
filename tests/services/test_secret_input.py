"""What gets into the secret store, and in which form."""

import json

import pytest

from support.fakes import events, fake
from support.harness import ROOT, posix_only
from support.oauth import Guard
from support.terminal import Terminal

SECRET, OTHER = "Zx81kQp0vLm3Tt7YbN42", "Qw55rTy1uIo9Pp2AsD77"
KEYED = {"env": {"KEY": "${KEY}"}}


@pytest.fixture
def keyring(cli):
    return {
        "PYTHON_KEYRING_BACKEND": "file_keyring.FileKeyring",
        "PYTHONPATH": str(ROOT / "tests" / "release"),
        "KEYRING_FILE": str(cli.root / "keyring.json"),
    }


def given(log):
    return [event["env"].get("KEY") for event in events(log) if "env" in event]


def stored_text(cli):
    return (cli.home / "mcpctl" / "secrets.json").read_text()


@pytest.mark.parametrize("command", ["secret set NEW", "secret adopt", "login docs --no-browser"])
def test_nothing_falls_back_to_plain_text_once_a_keyring_was_used(cli, keyring, web, provider, command):
    cli.servers(s=fake({"env": {"API_KEY": OTHER}}), docs={"url": web(Guard(provider)).url})
    cli("secret", "set", "KEY", stdin=SECRET, env=keyring)
    cli("secret", "remove", "KEY", "--erase", env=keyring)
    assert cli(*command.split(), "--json", stdin=OTHER, code=1).json["error"]["code"] == "keyring-unavailable"
    assert OTHER not in stored_text(cli)


def test_plain_values_are_encrypted_once_there_is_a_keyring_and_undo_still_finds_them(cli, keyring, log):
    cli.servers(s=fake(KEYED, log=log))
    for value in (SECRET, OTHER):
        cli("secret", "set", "KEY", stdin=value)
    assert "Encrypted 1 secret" in cli("secret", "set", "NEW", stdin="x", env=keyring).err
    assert SECRET not in stored_text(cli)
    assert OTHER not in stored_text(cli)
    for _ in range(2):
        cli("undo", env=keyring)
        cli("connect", env=keyring)
    assert given(log) == [OTHER, SECRET]


def test_a_new_host_names_the_assertion_that_it_keeps(cli):
    oauth = {"grant": "jwt_bearer", "client_id": "c", "assertion_env_var": "JWT"}
    cli.servers(s={"url": "https://a.example/mcp", "oauth": oauth | {"issuer": "https://id.example"}})
    assert "--unset oauth.assertion_env_var" in cli("set", "s", "url=https://b.example/mcp").err


def test_a_piped_value_is_trimmed(cli, log):
    cli.servers(s=fake(KEYED, log=log))
    cli("secret", "set", "KEY", stdin=f"\r\n \t{SECRET}\u00a0 \n\n")
    cli("connect")
    assert given(log) == [SECRET]


@pytest.mark.parametrize("is_stored", [True, False])
def test_bearer_is_sent_once(cli, web, is_stored):
    remote = web()
    cli.servers(s={"url": remote.url, "bearer_token_env_var": "KEY"})
    if is_stored:
        cli("secret", "set", "KEY", stdin=f"Bearer {SECRET}")
    cli("connect", env={} if is_stored else {"KEY": f" bearer  {SECRET}"})
    assert remote.seen[0].headers["Authorization"] == f"Bearer {SECRET}"


def test_a_vaults_reference_is_warned_of_wherever_it_is_given(cli):
    reference = "op://vault/item/key"
    line = f"mcpctl secret set API_KEY -- op read {reference}"
    assert line in cli("secret", "set", "API_KEY", stdin=reference).err
    assert line in cli("add", "s", "--env", f"API_KEY={reference}", "--", "node").err
    assert cli("secret", "adopt", "--json").json["secrets"] == []
    cli.servers(s=fake({"env": {"API_KEY": "${API_KEY}"}}))
    assert "vault-reference" in cli("validate", "--offline", env={"API_KEY": reference}).text
    cli.servers(s={"command": "op", "args": ["run", "--", "node"], "env": {"API_KEY": reference}})
    assert "vault-reference" not in cli("validate", "--offline").text


def test_a_relative_env_file_counts_from_the_workspace_for_a_grant(cli, log):
    workspace = cli.write(cli.root / "elsewhere" / ".env", "LEVEL=1\n").parent
    cli.servers(s=fake(KEYED | {"env_file": ".env"}, log=log))
    cli("--workspace", str(workspace), "secret", "set", "KEY", stdin=SECRET)
    cli("--workspace", str(workspace), "connect")
    assert given(log) == [SECRET]


@posix_only
def test_a_paste_is_trimmed_and_reaches_a_server_that_was_added_during_the_prompt(cli):
    with Terminal(cli, "secret", "set", "KEY") as terminal:
        terminal.expect("hidden")
        cli("add", "s", "--env", "KEY=${KEY}", "--", "node")
        terminal.type(f"\n  {SECRET} \n")
        terminal.expect("It may be used by s.")
    assert json.loads(stored_text(cli))["secrets"]["KEY"]["data"] == SECRET
