"""Time `secret adopt` of 50, 500 and 5,000 keys, with backups to clean. Exits 1 unless it grows linearly."""

import hashlib
import shutil
import sys
from itertools import pairwise

from options import parse_options
from speed import installed, report_ratios, time_once

SIZES = (50, 500, 5000)


def entry(number):
    return {"command": "node", "env": {"API_KEY": "sk-" + hashlib.sha256(b"%d" % number).hexdigest()[:40]}}


def one_round(cli, size):
    shutil.rmtree(cli.user_home)
    cli.servers(**{f"s{number}": entry(number) for number in range(size)})
    for name in ("s0", "s1", "s2"):
        cli("disable", name)
    return time_once(
        cli, [cli.program, "secret", "adopt"], lambda output: f"Moved {size:,} secrets" in output
    )


def report(cli, runs):
    times = zip(*([one_round(cli, size) for size in SIZES] for _ in range(runs)), strict=True)
    pairs = pairwise(zip(SIZES, times, strict=True))
    rows = [(f"{size:,} keys", taken, f"{fewer} keys", base, 10) for (fewer, base), (size, taken) in pairs]
    return report_ratios("`secret adopt`", rows)


if __name__ == "__main__":
    options = parse_options(__doc__, runs=3)
    if options.wants("adopt"):
        with installed() as cli:
            sys.exit(0 if report(cli, options.runs) else 1)
