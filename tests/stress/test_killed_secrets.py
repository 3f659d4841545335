"""SIGKILL after each file operation of a command that writes the secret store."""

import json

from support.fakes import events, fake
from support.harness import posix_only
from support.killing import killed_runs

pytestmark = posix_only

SECRET = "Zx81kQp0vLm3Tt7YbN42"


def test_a_killed_set_leaves_the_old_store_or_the_new_one(cli):
    cli("secret", "set", "OLD", stdin="old")
    for _ in killed_runs(cli, "secret", "set", "NEW", stdin=SECRET):
        stored = json.loads((cli.home / "mcpctl" / "secrets.json").read_bytes())["secrets"]
        assert {name: each["data"] for name, each in stored.items()} in (
            {"OLD": "old"},
            {"OLD": "old", "NEW": SECRET},
        )


def test_a_killed_adopt_loses_no_secret_and_the_next_one_finishes(cli, log):
    cli.servers(s=fake({"env": {"API_KEY": SECRET}}, log=log))
    cli("set", "s", "read_timeout=9")
    for _ in killed_runs(cli, "secret", "adopt"):
        log.unlink(missing_ok=True)
        cli("secret", "adopt")
        cli("connect")
        assert events(log)[0]["env"]["API_KEY"] == SECRET
        holding = [
            path.name
            for path in cli.home.rglob("*")
            if path.is_file() and SECRET.encode() in path.read_bytes()
        ]
        assert holding == ["secrets.json"]
