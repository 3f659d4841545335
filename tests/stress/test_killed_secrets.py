"""SIGKILL after each file operation of a command that writes the secret store."""

import itertools
import json
import os
import shutil
import signal

from support.fakes import events, fake
from support.harness import ROOT, posix_only

pytestmark = posix_only

SECRET = "Zx81kQp0vLm3Tt7YbN42"
EVERY = 1 if os.environ.get("STRESS") else 4


def killed_runs(cli, *words, **options):
    """Yields after each run, which starts from the same home. The last one is not killed."""
    hook = {"PYTHONPATH": str(ROOT / "tests" / "support" / "kill_hook"), "KILL_FOLDER": str(cli.home)}
    saved = shutil.copytree(cli.home, cli.root / "saved")
    for step in itertools.count(1, EVERY):
        code = cli(*words, env=hook | {"KILL_AFTER": str(step)}, code=None, **options).code
        assert code in (0, -signal.SIGKILL)
        assert step > 1 or code, "the hook killed nothing"
        yield
        if code == 0:
            return
        shutil.rmtree(cli.home)
        shutil.copytree(saved, cli.home)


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
