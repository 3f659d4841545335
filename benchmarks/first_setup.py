"""Time `setup --yes` for five clients against `list`. Exits 1 when a target is missed."""

import hashlib
import json
import shutil
import sys

import tomlkit
from options import parse_options
from speed import installed, report_ratios, time_once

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
    return report_ratios("`setup` of 5 clients", rows)


if __name__ == "__main__":
    options = parse_options(__doc__, runs=5)
    if options.wants("setup"):
        with installed() as cli:
            sys.exit(0 if report(cli, options.runs) else 1)
