"""Random starts, calls and kills of kept servers."""

import json
import random
from collections import Counter
from contextlib import suppress

import psutil

from support.fakes import fake, pids, sent
from support.harness import DEADLINE, is_running, posix_only, rounds, wait_until


def holders(cli):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if "mcpctl.client.daemon.main" in process.cmdline() and process.environ()["HOME"] == str(
                cli.user_home
            ):
                found.append(process)
    return found


@posix_only
def test_no_process_is_left_and_no_call_runs_twice(cli, log):
    cli.servers(a=fake(log=log), b=fake({"keep_alive": True}, log=log, grandchildren=["same-group"]))
    for number in rounds(100):
        dice = random.Random(number)
        jobs = [
            ["start", "a", "b"],
            ["call", "a", "echo", f"n={number}a"],
            ["call", "b", "echo", f"n={number}b"],
            ["stop", "--all"],
        ]
        running = [cli.start(*words) for words in dice.sample(jobs, 3)]
        running[0].wait(DEADLINE)
        # The recorded holders have finished starting, so mcpctl knows their servers.
        for file in cli.home.glob("mcpctl/kept/*.json"):
            with suppress(OSError, psutil.Error):
                pid, started = dice.choice(json.loads(file.read_bytes())["processes"])
                if dice.random() < 0.4 and (process := psutil.Process(pid)).create_time() == started:
                    process.kill()
        for command in running:
            err = command.communicate(timeout=DEADLINE)[1].decode()
            assert command.returncode in (0, 1), err
            assert "internal-error" not in err
            assert "Traceback" not in err
    cli("stop", "--all")
    wait_until(lambda: not holders(cli) and not any(map(is_running, pids(log))), "every process to end")
    assert set(Counter(call["params"]["arguments"]["n"] for call in sent(log, "tools/call")).values()) == {1}
