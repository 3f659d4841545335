"""Running a command again and again, with a SIGKILL after another of its file operations each time."""

import itertools
import os
import shutil
import signal

from support.harness import ROOT

EVERY = 1 if os.environ.get("STRESS") else 4


def killed_runs(cli, *words, **options):
    """Yields after each run, which starts from the same home. The last one is not killed."""
    hook = {"PYTHONPATH": str(ROOT / "tests" / "support" / "kill_hook"), "KILL_FOLDER": str(cli.user_home)}
    saved = shutil.copytree(cli.user_home, cli.root / "saved")
    for step in itertools.count(1, EVERY):
        code = cli(*words, env=hook | {"KILL_AFTER": str(step)}, code=None, **options).code
        assert code in (0, -signal.SIGKILL)
        assert step > 1 or code, "the hook killed nothing"
        yield
        if code == 0:
            return
        shutil.rmtree(cli.user_home)
        shutil.copytree(saved, cli.user_home)
