import json

import pytest

from support.fakes import counter, events, fake
from support.harness import posix_only
from support.projects import error_of, who_answers
from support.terminal import Terminal

KEYS = [f"{start}81kQp0vLm3Tt7YbN42" for start in ("Aa", "Bb", "Cc", "Dd", "Ee", "Ff")]


@pytest.fixture
def remote(cli, log, web):
    """Writes a config, and a backup of it, with a key in each place that can hold one. Gives its HTTP server."""
    remote, local = web(), fake(log=log)
    database = f"postgres://me:{KEYS[2]}@db/app"
    servers = {
        "one": local
        | {
            "env": {
                "API_KEY": KEYS[0],
                "DATABASE_URL": database,
                "DB_PASSWORD": "postgres",
                "ENGINE": "postgres",
            }
        },
        "two": local | {"env": {"API_KEY": KEYS[1]}, "args": [*local["args"], "--token", KEYS[3]]},
        "docs": {
            "url": f"{remote.url}?api_key={KEYS[4]}",
            "headers": {"Authorization": f"Bearer {KEYS[5]}", "X-Api-Key": KEYS[0]},
        },
    }
    cli.write(cli.config, f"// old: {KEYS[0]}\n" + json.dumps({"servers": servers}, indent=2))
    cli("set", "one", "read_timeout=9")
    return remote


def servers_after_the_comment(path):
    return json.loads(path.read_text("utf-8").partition("\n")[2])["servers"]


@pytest.mark.usefixtures("remote")
def test_validate_suggests_adopting_a_literal_key(cli):
    assert "`mcpctl secret adopt one`" in cli("validate", "--offline").out


@pytest.mark.usefixtures("remote")
def test_a_dry_run_writes_nothing_and_shows_no_key(cli):
    text = cli.config.read_bytes()
    preview = cli("secret", "adopt", "--dry-run")
    assert cli.config.read_bytes() == text
    assert not (cli.home / "mcpctl" / "secrets.json").exists()
    assert not any(key in preview.text for key in KEYS)


@pytest.mark.usefixtures("remote")
def test_the_report_says_how_to_start_codewhale_and_shows_no_key(cli):
    assert "Codewhale" not in cli("secret", "adopt", "--dry-run").text
    cli.install_codewhale()
    done = cli("secret", "adopt")
    assert "`mcpctl secret run -- codewhale`" in done.err
    assert not any(key in done.text for key in KEYS)


def test_servers_get_what_they_got_before(cli, log, remote):
    def observe():
        log.unlink(missing_ok=True)
        remote.seen.clear()
        cli("connect")
        started = [(event["argv"], event["env"]) for event in events(log) if "argv" in event]
        return sorted(started, key=str), remote.seen[0].path, dict(remote.seen[0].headers)

    before = observe()
    cli("secret", "adopt")
    assert observe() == before


@pytest.mark.usefixtures("remote")
def test_each_key_becomes_a_reference(cli):
    cli("secret", "adopt")
    now = servers_after_the_comment(cli.config)
    assert cli.config.read_text("utf-8").startswith("// old: ${")
    assert now["one"]["env"] == {
        "API_KEY": "${ONE_API_KEY}",
        "DATABASE_URL": "${DATABASE_URL}",
        "DB_PASSWORD": "${DB_PASSWORD}",
        "ENGINE": "postgres",
    }
    assert now["two"]["args"][-1] == "${TWO_TOKEN}"
    assert (now["docs"]["bearer_token_env_var"], "headers" in now["docs"]) == ("DOCS_TOKEN", False)


@pytest.mark.usefixtures("remote")
def test_no_file_but_the_store_holds_a_key_afterwards(cli):
    cli("connect")
    cli("secret", "adopt")
    cli("connect")
    for path in (path for path in cli.user_home.rglob("*") if path.is_file() and path.name != "secrets.json"):
        assert not any(key.encode() in path.read_bytes() for key in KEYS), path


@pytest.mark.usefixtures("remote")
def test_the_backup_gets_the_same_references(cli):
    cli("secret", "adopt")
    backup = min((cli.home / "mcpctl" / "backups").iterdir())
    restored, now = map(servers_after_the_comment, (backup, cli.config))
    assert restored["one"]["env"] == now["one"]["env"]


@pytest.mark.usefixtures("remote")
def test_a_second_run_finds_nothing_to_move(cli):
    cli("secret", "adopt")
    assert "no secret to move" in cli("secret", "adopt").out


def test_a_name_that_means_something_else_is_not_taken(cli):
    cli.servers(
        a=fake(
            {
                "env": {
                    "IN_SHELL_TOKEN": KEYS[0],
                    "STORED_TOKEN": KEYS[1],
                    "NAMED_TOKEN": KEYS[2],
                    "SAME_TOKEN": KEYS[3],
                }
            }
        ),
        b=fake({"env": {"X": "${NAMED_TOKEN}", "OWN_TOKEN": KEYS[4]}}),
    )
    cli("secret", "set", "STORED_TOKEN", stdin="other")
    cli("secret", "set", "SAME_TOKEN", stdin=KEYS[3])
    moved = cli("secret", "adopt", "a", "--json", env={"IN_SHELL_TOKEN": "other"}).json["secrets"]
    assert [each["name"] for each in moved] == [
        "A_IN_SHELL_TOKEN",
        "A_STORED_TOKEN",
        "A_NAMED_TOKEN",
        "SAME_TOKEN",
    ]
    assert cli.entries()["b"]["env"]["OWN_TOKEN"] == KEYS[4]
    cli("connect", "a")


def test_nothing_is_edited_unless_it_is_stored(cli):
    cli.servers(a=fake({"env": {"API_KEY": KEYS[0]}}))
    before = cli.config.read_bytes()
    (cli.home / "mcpctl" / "secrets.json.lock").mkdir(parents=True)
    cli("secret", "adopt", code=1)
    assert cli.config.read_bytes() == before


@posix_only
def test_on_a_terminal_it_asks_first(cli):
    cli.install_codewhale()
    cli.servers(a=fake({"env": {"API_KEY": KEYS[0]}}))
    with Terminal(cli, "secret", "adopt") as terminal:
        terminal.expect("secret run")
        terminal.expect("[y/N]")
        terminal.type("")
        assert terminal.finish() == 1
    assert cli.entries()["a"]["env"]["API_KEY"] == KEYS[0]


@pytest.fixture
def adopted(cli):
    cli.servers(s=counter({"env": {"KEY": KEYS[0]}}))
    cli("secret", "adopt", "--yes")
    (secret,) = cli("secret", "list", "--json").json["secrets"]
    return secret["name"]


def test_a_variable_does_not_replace_an_adopted_key(cli, adopted):
    assert who_answers(cli, "s", env={adopted: KEYS[1]}) == KEYS[0]
    cli("secret", "set", adopted, stdin=KEYS[2])
    assert who_answers(cli, "s", env={adopted: KEYS[1]}) == KEYS[2]


def test_a_variable_does_not_stand_in_for_an_adopted_key_that_is_no_longer_allowed(cli, adopted):
    entry = cli.entries()["s"]
    cli.servers(s=entry | {"args": [*entry["args"], "more"]})
    assert error_of(cli, "call", "s", "count", env={adopted: KEYS[1]})["code"] == "secret-not-allowed"


def test_a_server_that_never_had_an_adopted_key_takes_the_variable(cli, adopted):
    cli.servers(other=cli.entries()["s"])
    assert who_answers(cli, "other", env={adopted: KEYS[1]}) == KEYS[1]


def test_a_key_that_was_stored_before_its_adoption_is_not_replaced_either(cli):
    cli.servers(s=counter({"env": {"KEY": KEYS[0]}}))
    cli("secret", "set", "KEY", stdin=KEYS[0])
    cli("secret", "adopt", "--yes")
    assert who_answers(cli, "s", env={"KEY": KEYS[1]}) == KEYS[0]


def test_adopting_a_key_leaves_a_variable_its_lead_for_another_server(cli):
    cli.servers(s=counter({"env": {"KEY": KEYS[0]}}), other=counter({"env": {"KEY": "${KEY}"}}))
    cli("secret", "set", "KEY", stdin=KEYS[0])
    cli("secret", "adopt", "--yes")
    assert [who_answers(cli, name, env={"KEY": KEYS[1]}) for name in ("s", "other")] == KEYS[:2]


def test_a_variable_does_not_stand_in_while_the_store_is_damaged(cli, adopted):
    cli.write(cli.home / "mcpctl" / "secrets.json", "{")
    assert error_of(cli, "call", "s", "count", env={adopted: KEYS[1]})["code"] == "bad-secret-store"
