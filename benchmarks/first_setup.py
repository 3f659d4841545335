"""Time `setup --yes` for five clients against `list`. Exits 1 when a target is missed."""

import hashlib
import json
import shutil
import sys
import tempfile
from pathlib import Path

import tomlkit
from options import parse_options
from speed import milliseconds, print_row, ratio, time_once, verdict

from support import real
from support.harness import Cli

JSON_FILES = (".claude.json", ".cursor/mcp.json", ".gemini/settings.json", ".copilot/mcp-config.json")


def entry(number):
    key = "sk-" + hashlib.sha256(b"%d" % number).hexdigest()[:40]
    env = {"LEVEL": "info"} if number % 2 else {"API_KEY": key}
    return {"command": "npx", "args": ["-y", f"server-{number}"], "env": env}


def one_round(cli, size):
    """The seconds of `setup`, and of `list` after it. Each server is in two clients, and half have a key."""
    shutil.rmtree(cli.user_home)
    *blocks, codex = (
        {f"s{number}": entry(number) for number in range(size) if (number + client) % 5 < 2}
        for client in range(5)
    )
    for file, servers in zip(JSON_FILES, blocks, strict=True):
        cli.write(cli.user_home / file, json.dumps({"mcpServers": servers}, indent=2))
    cli.write(cli.user_home / ".codex/config.toml", tomlkit.dumps({"mcp_servers": codex}))
    return (
        time_once(cli, [cli.program, "setup", "--yes"], lambda _output: len(cli.entries()) == size),
        time_once(cli, [cli.program, "list"], lambda output: output.count("enabled") == size),
    )


def report(cli, runs):
    small, listing = zip(*(one_round(cli, 50) for _ in range(runs)), strict=True)
    large = [one_round(cli, 500)[0] for _ in range(runs)]
    rows = [("50 servers", small, "`list`", listing, 8), ("500 servers", large, "50 servers", small, 10)]
    print("\n| `setup` of 5 clients | Time | Against | Ratio | Target |\n|---|---|---|---|---|")
    for title, times, base_title, base, target in rows:
        is_met = ratio(times, base) <= target
        cells = milliseconds(times), f"{base_title}, {milliseconds(base)}", f"{ratio(times, base):.1f}"
        print_row(title, *cells, verdict(target, is_met))
        yield is_met


if __name__ == "__main__":
    options = parse_options(__doc__, runs=5)
    if options.wants("setup"):
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch).resolve()
            met = list(report(Cli(root, program=real.install_wheel(root / "install")), options.runs))
        sys.exit(0 if all(met) else 1)
