"""Running a command again and again, with a SIGKILL after another of its file operations each time."""

import itertools
import os
import shutil
import signal

from support.harness import ROOT

EVERY = 1 if os.environ.get("STRESS") else 4
_CODES = {"SIGKILL": -signal.SIGKILL, "SIGINT": 130, "full": 1}


def killed_runs(cli, *words, fault="SIGKILL", **options):
    """Yields the result of each run, which starts from the same home. The last one succeeds."""
    hook = {"PYTHONPATH": str(ROOT / "tests" / "support" / "kill_hook"), "KILL_FOLDER": str(cli.user_home)}
    saved = shutil.copytree(cli.user_home, cli.root / "saved")
    for step in itertools.count(1, EVERY if fault == "SIGKILL" else 3 * EVERY):
        result = cli(*words, env=hook | {"KILL_AFTER": str(step), "FAULT": fault}, code=None, **options)
        code = result.code
        assert code in (0, _CODES[fault]), result.text
        assert step > 1 or code, "the hook killed nothing"
        yield result
        if code == 0:
            return
        shutil.rmtree(cli.user_home)
        shutil.copytree(saved, cli.user_home)
