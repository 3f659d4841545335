"""Time `secret adopt` of 50, 500 and 5,000 keys, with backups to clean. Exits 1 unless it grows linearly."""

import hashlib
import shutil
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

from options import parse_options
from speed import milliseconds, print_row, ratio, time_once, verdict

from support import real
from support.harness import Cli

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
    print("\n| `secret adopt` | Time | Against | Ratio | Target |\n|---|---|---|---|---|")
    for (fewer, base), (size, taken) in pairwise(zip(SIZES, times, strict=True)):
        is_met = ratio(taken, base) <= 10
        cells = milliseconds(taken), f"{fewer} keys, {milliseconds(base)}", f"{ratio(taken, base):.1f}"
        print_row(f"{size:,} keys", *cells, verdict(10, is_met))
        yield is_met


if __name__ == "__main__":
    options = parse_options(__doc__, runs=3)
    if options.wants("adopt"):
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch).resolve()
            met = list(report(Cli(root, program=real.install_wheel(root / "install")), options.runs))
        sys.exit(0 if all(met) else 1)
