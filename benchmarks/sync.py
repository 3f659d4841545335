"""Time a first `sync` to all twelve clients against `list`. Exits 1 when a target is missed."""

import shutil
import sys
import tempfile
from pathlib import Path

from options import parse_options
from speed import milliseconds, print_row, ratio, time_once, verdict

from mcpctl.services.sync.sync_clients import TARGETS
from support import real
from support.harness import Cli


def entry(number):
    if number % 3:
        return {
            "command": "npx",
            "args": ["-y", f"server-{number}"],
            "env": {"LEVEL": "info", "KEY": "${KEY}"},
        }
    return {"url": f"https://host{number}.example.com/mcp", "disabled_tools": ["delete"]}


def one_round(cli, size):
    """The seconds of `list`, of a sync that adds every server, and of one that finds nothing to do."""
    shutil.rmtree(cli.user_home)
    cli.servers(**{f"s{number}": entry(number) for number in range(size)})
    return (
        time_once(cli, [cli.program, "list"], lambda output: output.count("enabled") == size),
        time_once(cli, [cli.program, "sync", *TARGETS], lambda output: output.count("  added") == 12 * size),
        time_once(cli, [cli.program, "sync"], lambda output: output.count("in step") == 12),
    )


def report(cli, runs):
    listing, first, again = zip(*(one_round(cli, 100) for _ in range(runs)), strict=True)
    large = [one_round(cli, 1000)[1] for _ in range(runs)]
    rows = [
        ("100 servers, first sync", first, "`list`", listing, 6),
        ("100 servers, nothing to do", again, "`list`", listing, 6),
        ("1,000 servers, first sync", large, "100 servers", first, 10),
    ]
    print("\n| `sync` to 12 clients | Time | Against | Ratio | Target |\n|---|---|---|---|---|")
    for title, times, base_title, base, target in rows:
        is_met = ratio(times, base) <= target
        cells = milliseconds(times), f"{base_title}, {milliseconds(base)}", f"{ratio(times, base):.1f}"
        print_row(title, *cells, verdict(target, is_met))
        yield is_met


if __name__ == "__main__":
    options = parse_options(__doc__, runs=5)
    if options.wants("sync"):
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch).resolve()
            met = list(report(Cli(root, program=real.install_wheel(root / "install")), options.runs))
        sys.exit(0 if all(met) else 1)
