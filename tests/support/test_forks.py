"""What the other tests rely on when mcpctl runs in a fork."""

import signal
import subprocess

import pytest

from support.fakes import HANG, fake, methods
from support.forks import Fork
from support.harness import DEADLINE, wait_until

# It looks like no key, so mcpctl hides it only if it knows it from the config.
KNOWN_SECRET = "plain-words-only"


@pytest.fixture(autouse=True)
def needs_forks(fork_server):
    if not fork_server:
        pytest.skip("every command gets a new Python")


def is_forked(cli, **options):
    with cli.start("--version", **options) as process:
        process.communicate(timeout=DEADLINE)
    return isinstance(process, Fork)


def test_a_command_is_a_fork_by_default(cli):
    assert is_forked(cli)


@pytest.mark.parametrize(
    "options",
    [
        {"new_python": True},
        {"start_new_session": True},
        {"env": {"PYTHONPROFILEIMPORTTIME": "1"}},
        {"env": {"PYTHONPATH": "."}},
        {"env": {"LANG": "C"}},
    ],
    ids=str,
)
def test_what_a_fork_cannot_imitate_gets_a_new_python(cli, options):
    assert not is_forked(cli, **options)


def test_a_secret_that_one_command_knew_is_unknown_to_the_next(cli):
    cli.servers(s=fake({"env": {"API_KEY": KNOWN_SECRET}}, stderr="saw $API_KEY\n", exit=1))
    assert "saw ***" in cli("connect", code=1).text
    cli.servers(s=fake({"env": {"NOTE": KNOWN_SECRET}}, stderr="saw $NOTE\n", exit=1))
    assert f"saw {KNOWN_SECRET}" in cli("connect", code=1).text


def test_a_variable_of_one_command_is_unset_in_the_next(cli):
    cli.servers(s=fake({"env": {"NOTE": "${NOTE}"}}))
    assert cli.status("s", env={"NOTE": "x"})["state"] == "connected"
    assert cli.status("s", code=1)["error"]["code"] == "unset-variable"


@pytest.mark.parametrize("words", ["list --json", "import - --dry-run", "connect", "no-such-command"])
def test_a_fork_and_a_new_python_give_the_same_result(cli, words):
    cli.servers(s={"command": "no-such-prögram", "disabled": True})
    options = {"stdin": '{"mcpServers": {"t": {"command": "é"}}}' + " " * 200_000, "code": None}
    assert cli(*words.split(), **options) == cli(*words.split(), new_python=True, **options)


def test_a_fork_that_hangs_times_out_and_can_be_killed(cli, log):
    cli.servers(s=fake(log=log, **HANG))
    with cli.start("tools") as process:
        wait_until(lambda: methods(log), "the first request")
        with pytest.raises(subprocess.TimeoutExpired):
            process.communicate(timeout=0.05)
        process.kill()
        process.communicate(timeout=DEADLINE)
    assert process.returncode == -signal.SIGKILL
