"""Time a first `sync` to all twelve clients against `list`. Exits 1 when a target is missed."""

import shutil
import sys

from options import parse_options
from speed import installed, report_ratios, time_once

from mcpctl.services.sync.sync_clients import TARGETS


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
    return report_ratios("`sync` to 12 clients", rows)


if __name__ == "__main__":
    options = parse_options(__doc__, runs=5)
    if options.wants("sync"):
        with installed() as cli:
            sys.exit(0 if report(cli, options.runs) else 1)
