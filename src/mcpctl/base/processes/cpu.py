"""How much CPU time child processes have used."""

import os
from collections.abc import Sequence
from contextlib import suppress


def cpu_seconds(pids: Sequence[int]) -> dict[int, float]:
    """The CPU time that each of these processes has used so far, together with its descendants."""
    import psutil

    children: dict[int, list[psutil.Process]] = {}
    for process in psutil.process_iter(["ppid"]):
        children.setdefault(process.info["ppid"], []).append(process)
    totals = dict.fromkeys(pids, 0.0)
    for root in children.get(os.getpid(), ()):
        tree = [root] if root.pid in totals else []
        for process in tree:
            tree += children.pop(process.pid, ())
            with suppress(psutil.Error):  # it has just ended
                used = process.cpu_times()
                totals[root.pid] += used.user + used.system + used.children_user + used.children_system
    return totals
