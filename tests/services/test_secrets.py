import json
import os
import signal
import stat
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.fakes import codes, events, fake, methods
from support.harness import DEADLINE, ROOT, posix_only
from support.terminal import Terminal

SECRET = "Zx81kQp0vLm3Tt7YbN42"
KEYED = {"env": {"KEY": "${KEY}"}}
FILE_KEYRING = {
    "PYTHON_KEYRING_BACKEND": "file_keyring.FileKeyring",
    "PYTHONPATH": str(ROOT / "tests" / "release"),
}


def store(cli, name="KEY", value=SECRET, **options):
    return cli("secret", "set", name, stdin=value, **options)


def script(cli, code):
    """A command that counts its runs in the variable `runs`."""
    counter = cli.root / "runs"
    lead = f"import sys\nwith open({str(counter)!r}, 'a') as f: f.write('x'); runs = f.tell()\n"
    return [
        sys.executable,
        cli.write(cli.root / "vault.py", lead + code),
    ], lambda: counter.exists() and counter.stat().st_size


def given(log, name="KEY"):
    return [event["env"].get(name) for event in events(log) if "env" in event]


def files_with(cli, text):
    found = (path for path in cli.user_home.rglob("*") if path.is_file())
    return [path.name for path in found if text.encode() in path.read_bytes()]


@pytest.fixture
def remote(cli, log, web):
    """Configures a local and a remote server that use KEY, and one that does not. Gives the remote one."""
    remote = web()
    cli.servers(
        local=fake(KEYED, log=log),
        remote={
            "url": remote.url + "?k=${KEY}",
            "bearer_token_env_var": "KEY",
            "env_headers": {"X-Key": "KEY"},
        },
        other=fake(),
    )
    return remote


@pytest.mark.usefixtures("remote")
def test_an_unset_name_fails_its_servers_and_says_how_to_store_it(cli):
    failed = cli("connect", "--json", code=1)
    assert codes(failed) == {"local": "unset-variable", "other": None, "remote": "unset-variable"}
    assert failed.out.count("`mcpctl secret set KEY`") == 2


def test_a_name_resolves_from_the_environment_and_then_from_the_store(cli, log, remote):
    store(cli, value=f"\ufeff{SECRET}\r\n")
    for env in ({}, {"KEY": ""}, {"KEY": "from-ci"}):
        assert SECRET not in cli("connect", "--verbose", env=env).text
    assert given(log) == [SECRET, SECRET, "from-ci"]
    first = remote.seen[0]
    assert (first.path, first.headers["Authorization"], first.headers["X-Key"]) == (
        f"/mcp?k={SECRET}",
        f"Bearer {SECRET}",
        SECRET,
    )


@pytest.mark.usefixtures("remote")
def test_without_a_keyring_a_value_is_in_one_private_file(cli):
    assert "No OS keyring" in store(cli).err
    cli("connect", "--verbose")
    assert files_with(cli, SECRET) == ["secrets.json"]
    assert os.name == "nt" or stat.S_IMODE((cli.home / "mcpctl" / "secrets.json").stat().st_mode) == 0o600


@pytest.mark.usefixtures("remote")
def test_set_and_list_name_the_servers_that_use_a_secret(cli):
    assert "local, remote" in store(cli).out
    (listed,) = cli("secret", "list", "--json").json["secrets"]
    assert (listed["name"], listed["kind"], listed["used_by"]) == ("KEY", "value", ["local", "remote"])


def test_a_value_is_encrypted_and_only_connecting_needs_the_keyring(cli, log):
    keyring = FILE_KEYRING | {"KEYRING_FILE": str(cli.root / "keyring.json")}
    cli.servers(s=fake(KEYED, log=log))
    assert "No OS keyring" not in store(cli, env=keyring).err
    assert files_with(cli, SECRET) == []
    cli("connect", env=keyring)
    assert given(log) == [SECRET]
    assert cli.status("s", code=1)["error"]["code"] == "keyring-unavailable"
    assert "KEY (stored)" in cli("get", "s").out
    assert "mcp_s_echo" in cli("tools", "--cached").out
    assert cli("__complete", "secret", "remove", "=").out.startswith("KEY\t")
    cli("validate", "--offline", "--strict")
    store(cli, value="another", env=keyring)
    assert codes(cli("tools", "--cached", "--json", code=1)) == {"s": "not-cached"}


@pytest.mark.parametrize("words", [["KEY", SECRET], [f"KEY={SECRET}"], ["KEY", SECRET, "--", "x"]])
def test_a_value_in_an_argument_is_refused_and_not_repeated(cli, words):
    assert SECRET not in cli("secret", "set", *words, code=2).text
    assert cli("secret", "list", "--json").json == {"secrets": [], "missing_secrets": []}


@pytest.mark.parametrize(
    ("value", "code"),
    [("\n", "empty-secret"), ("k\0e\0y\0", "encoding"), ("x" * 70_000, "too-large")],
    ids=["empty", "utf-16", "large"],
)
def test_a_bad_value_is_refused(cli, value, code):
    assert cli("secret", "set", "KEY", "--json", stdin=value, code=1).json["error"]["code"] == code


@posix_only
def test_the_prompt_hides_what_is_typed_and_a_command_may_ask_too(cli, log):
    cli.servers(a=fake(KEYED, log=log), b=fake({"env": {"KEY": "${ASKED}"}}, log=log))
    with Terminal(cli, "secret", "set", "KEY", start_new_session=True) as terminal:
        terminal.expect("hidden")
        terminal.type(SECRET)
        assert terminal.finish() == 0
    assert SECRET not in terminal.raw
    cli("secret", "set", "ASKED", "--", "sh", "-c", 'printf "PIN? " >&2; read pin; echo "key-$pin"')
    with Terminal(cli, "connect") as terminal:
        terminal.expect("PIN? ")
        terminal.type("42")
        assert terminal.finish() == 0
    assert sorted(given(log)) == [SECRET, "key-42"]


def test_a_command_runs_once_for_all_servers_and_only_when_they_start(cli, log):
    command, runs = script(cli, "import time; time.sleep(1.2); print(sys.argv[1])")
    quick = KEYED | {"connect_timeout": DEADLINE}
    cli.servers(a=fake(quick, log=log), b=fake(quick, log=log))
    cli("secret", "set", "KEY", "--", *command, "a b; $HOME")
    for words in ("list", "get a", "secret list", "validate --offline --strict", "export cursor"):
        cli(*words.split())
    assert not runs()
    cli("connect")
    cli("tools", "--cached")
    assert (given(log), runs()) == (["a b; $HOME"] * 2, 1)


def test_a_command_runs_again_once_after_a_401(cli, web):
    wanted = ["Bearer token-2"]
    server = web(lambda handler, seen: seen.headers["Authorization"] not in wanted and handler.answer(401))
    command, runs = script(cli, "print(f'token-{runs}')")
    cli.servers(s={"url": server.url, "bearer_token_env_var": "KEY"})
    cli("secret", "set", "KEY", "--", *command)
    cli("call", "s", "echo")
    assert runs() == 2
    assert cli.status("s", code=1)["error"]["code"] == "credentials-rejected"
    assert runs() == 4


@pytest.mark.parametrize(
    ("code", "said"),
    [
        (f"print({SECRET!r}); sys.exit('locked, after {SECRET}')", "locked, after ***"),
        ("", "is empty"),
        ("while True: print('x' * 999)", "larger than the limit"),
    ],
    ids=["fails", "silent", "endless"],
)
def test_a_failing_command_fails_its_server_alone(cli, code, said):
    cli.servers(s=fake(KEYED), other=fake())
    cli("secret", "set", "KEY", "--", *script(cli, code)[0])
    result = cli("connect", "--json", code=1)
    assert codes(result) == {"other": None, "s": "secret-command"}
    assert said in result.out


def test_only_a_server_that_was_granted_the_secret_gets_it(cli, log, web):
    project, entry = cli.workspace / ".codewhale" / "mcp.json", fake(KEYED, log=log)

    def refused(*words):
        (status,) = cli(*words, "--json", code=1).json["servers"][-1:]
        assert status["error"]["code"] == "secret-not-allowed"
        return status["error"]["hint"]

    cli.servers(s=entry)
    store(cli)
    strangers = cli.write(cli.root / "theirs.json", json.dumps({"servers": {"s": entry}}))
    assert "`mcpctl secret allow KEY s --config" in refused("validate", strangers, "--all")
    refused("connect", "--config", strangers)
    cli("import", "-", "--name", "t", stdin=json.dumps(entry))
    cli("set", "t", "connect_timeout=60")
    assert "`mcpctl secret allow KEY t`" in refused("connect", "t")
    cli(
        "import",
        "-",
        "--force",
        "--name",
        "s",
        stdin=json.dumps(entry | {"env": {"KEY": "${KEY}", "URL": "x"}}),
    )
    refused("connect", "s")
    cli.write(project, json.dumps({"servers": {"s": entry}}))
    cli("trust")
    assert "only after `mcpctl secret allow KEY s --project`" in store(cli).err
    refused("connect", "s")
    assert not methods(log)

    cli("secret", "allow", "KEY", "s")
    cli("connect", "s")
    for pulled in ({"args": [*entry["args"], "x"]}, {"env": {"KEY": "${KEY}", "API_URL": "elsewhere"}}):
        cli.write(project, json.dumps({"servers": {"s": entry | pulled}}))
        cli("trust")
        refused("connect", "s")
    assert given(log) == [SECRET]


def test_what_the_user_types_is_granted_and_a_grant_holds_for_one_origin(cli, web):
    first, second = web(), web()
    store(cli)
    assert "may use the stored secret KEY" in cli("add", "s", first.url, "--bearer-token-env-var", "KEY").err
    cli.servers(s=cli.entries()["s"] | {"url": f"{first.origin}/other", "read_timeout": 9})
    cli("connect", "s", "--config", cli.config)
    cli("set", "s", f"url={second.url}", "bearer_token_env_var=KEY")
    cli("connect", "s")
    cli.servers(s=cli.entries()["s"] | {"url": first.url})
    assert "address has changed" in cli("validate", "--offline").out
    cli("set", "s", "env_headers.X-Key=KEY")
    cli("connect", "s")
    cli("remove", "s")
    assert "s" not in [grant["server"] for grant in stored_file(cli)["secrets"]["KEY"]["grants"]]


def stored_file(cli):
    return json.loads((cli.home / "mcpctl" / "secrets.json").read_bytes())


def test_a_removed_secret_is_not_passed_on_as_its_reference(cli, log):
    entry = fake(log=log)
    cli.servers(s=entry | {"args": [*entry["args"], "--key=${KEY}"]})
    store(cli)
    cli("connect")
    cli("secret", "remove", "KEY", "NOPE", code=1)
    cli("secret", "remove", "KEY", "--erase")
    assert "`mcpctl secret set KEY`" in cli.status("s", code=1)["error"]["hint"]
    assert [event["argv"] for event in events(log) if "argv" in event] == [[f"--key={SECRET}"]]
    assert files_with(cli, SECRET) == []


@pytest.mark.parametrize(
    "content", ["{", '{"version": 3}', '{"version": 1, "secrets": {"KEY": {"kind": 1}}}']
)
def test_a_store_that_cannot_be_read_is_never_replaced(cli, content):
    cli.servers(s=fake(KEYED), other=fake())
    path = cli.write(cli.home / "mcpctl" / "secrets.json", content)
    assert codes(cli("connect", "--json", code=1)) == {"other": None, "s": "bad-secret-store"}
    store(cli, code=1)
    assert path.read_bytes() == content.encode()


def test_parallel_writes_lose_nothing(cli):
    names = [f"KEY{number}" for number in range(8)]
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: store(cli, name), names))
    assert list(stored_file(cli)["secrets"]) == names


def test_run_gives_a_program_what_the_enabled_servers_may_use(cli):
    cli.servers(on=fake(KEYED), off=fake({"env": {"KEY": "${OFF}"}, "disabled": True}))
    for name in ("KEY", "OFF", "UNUSED"):
        store(cli, name)
    show = "import os, sys; print(*(n for n, v in os.environ.items() if v == sys.argv[1][::-1])); sys.exit(7)"
    assert cli("secret", "run", "--", sys.executable, "-c", show, SECRET[::-1], code=7).out.split() == ["KEY"]


@posix_only
def test_run_passes_on_signals(cli):
    with cli.start(
        "secret", "run", "--", "sh", "-c", "trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done"
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        assert process.wait(DEADLINE) == 9
