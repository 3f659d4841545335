"""Time mcpctl beside mcporter and a bare client. Exits 1 when a target is missed."""

import argparse
import json
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))

import real  # noqa: E402
from harness import DEADLINE, Cli  # noqa: E402

# The fewest tools that each server lists. server-everything adds some for a client that can answer questions.
TOOL_COUNTS = {"everything": 13, "filesystem": 14, "git": 12, "memory": 9}


def names_every_server(output):
    return all(f"server-{name}" in output for name in TOOL_COUNTS)


def lists_everything(output):
    return all(tool in output for tool in ("echo", "get-sum", "get-tiny-image", "simulate-research-query"))


def counts_every_servers_tools(output):
    found = {name: re.search(rf"\b{name}\b\D*(\d+) tools", output) for name in TOOL_COUNTS}
    return all(match and int(match[1]) >= TOOL_COUNTS[name] for name, match in found.items())


@dataclass(frozen=True)
class Scenario:
    title: str
    # The most that mcpctl may take, as a share of mcporter's time.
    target: float
    is_right: Callable[[str], bool]
    # Each client's arguments. A client that cannot do the job is left out.
    arguments: dict[str, str]


SCENARIOS = [
    Scenario(
        "`list`",
        0.55,
        names_every_server,
        {"mcpctl": "list", "mcporter": "config list", "bare": "list"},
    ),
    Scenario(
        "`tools`, server-everything",
        0.6,
        lists_everything,
        {"mcpctl": "tools everything", "mcporter": "list everything --brief", "bare": "tools everything"},
    ),
    Scenario(
        "`validate --all`, four servers",
        0.8,
        counts_every_servers_tools,
        {
            "mcpctl": "validate --all",
            "mcporter": "list --exit-code",
            "bare": f"tools {' '.join(TOOL_COUNTS)}",
        },
    ),
    Scenario(
        "A cold `call`, server-everything",
        1.0,
        lambda output: "The sum of 2 and 3 is 5" in output,
        {"mcpctl": "call everything get-sum a=2 b=3", "mcporter": "call everything.get-sum a=2 b=3"},
    ),
]


def set_up(root):
    """A scratch home with the same servers for every client, and each client's command line."""
    mcporter = real.node_peer("mcporter", oldest=24)
    cli = Cli(root, program=real.install_wheel(root / "install"))
    commands = {
        "everything": real.everything(),
        "filesystem": [*real.node_peer("mcp-server-filesystem"), str(cli.workspace)],
        "git": real.git_server(),
        "memory": real.node_peer("mcp-server-memory"),
    }
    entries = {name: {"command": program, "args": args} for name, (program, *args) in commands.items()}
    cli.write(cli.config, json.dumps({"mcpServers": entries}))
    # Without "imports", mcporter also looks for other clients' files. None of these servers uses its daemon.
    theirs = cli.write(root / "mcporter.json", json.dumps({"mcpServers": entries, "imports": []}))
    return cli, {
        "mcpctl": [cli.program],
        "mcporter": [*mcporter, "--config", theirs],
        "bare": [Path(cli.program).with_name("python"), HERE / "bare.py", cli.config],
    }


def time_once(cli, command, is_right):
    started = time.perf_counter()
    with subprocess.Popen(
        command,
        env=cli.env,
        cwd=cli.workspace,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        # A wait with a timeout polls, which would add up to 50 ms to the figure.
        watchdog = threading.Timer(DEADLINE, process.terminate)
        watchdog.start()
        try:
            output = process.communicate()[0].decode()
        finally:
            watchdog.cancel()
    seconds = time.perf_counter() - started
    if process.returncode or not is_right(output):
        sys.exit(f"wrong result (exit {process.returncode}) from {command}:\n{output}")
    return seconds


def measure(cli, clients, scenario, runs):
    """Each client's median. The clients take turns at going first, so that drift falls on all alike."""
    names = list(scenario.arguments)
    times = {name: [] for name in names}
    for turn in range(runs + 1):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            command = [*clients[name], *scenario.arguments[name].split()]
            times[name].append(time_once(cli, command, scenario.is_right))
    # The first round fills the file cache, and writes any bytecode that the installer did not.
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}


def report(cli, clients, scenarios, runs):
    """Print a Markdown table, and say whether every target was met."""
    node = real.output_of(real.node(), "--version")
    print(f"{platform.system()}, {os.cpu_count()} cores, Python {platform.python_version()}, Node {node}")
    print(f"Medians of {runs} runs\n")
    print("| Job | mcpctl | mcporter | Bare client | mcpctl / mcporter | Target | Bare / mcporter |")
    print("|---|---|---|---|---|---|---|")
    met = []
    for scenario in scenarios:
        medians = measure(cli, clients, scenario, runs)
        ratios = {name: seconds / medians["mcporter"] for name, seconds in medians.items()}
        met.append(ratios["mcpctl"] <= scenario.target)
        cells = [
            scenario.title,
            *(f"{medians[name] * 1000:.0f} ms" if name in medians else "-" for name in clients),
            f"{ratios['mcpctl']:.2f}",
            f"{scenario.target:.2f}, {'met' if met[-1] else 'MISSED'}",
            f"{ratios['bare']:.2f}" if "bare" in ratios else "-",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    return all(met)


def report_growth(cli, runs):
    """`validate --offline` on 1,000 servers against one, each with a few findings. True if within the target."""

    def entry(number):
        if number % 2:
            return {
                "url": f"https://host{number}.example.com/mcp",
                "headers": {"X-Api-Key": f"{number}-abcdefgh"},
            }
        return {
            "command": "node",
            "args": ["-e", f"server{number}"],
            "env": {"HOME": "${HOME}", "LEVEL": "info"},
        }

    arguments = {}
    for size in (1, 1000):
        text = json.dumps({"servers": {f"s{number}": entry(number) for number in range(size)}}, indent=2)
        arguments[size] = f"validate --offline --config {cli.write(cli.root / f'{size}.json', text)}"
    scenario = Scenario("growth", 3, lambda output: "not started" in output, arguments)
    one, many = measure(cli, dict.fromkeys(arguments, (cli.program,)), scenario, runs).values()
    met = many / one <= scenario.target
    print(
        f"\n`validate --offline`: {one * 1000:.0f} ms for one server, {many * 1000:.0f} ms for 1,000, ",
        end="",
    )
    print(f"ratio {many / one:.2f} (target {scenario.target}, {'met' if met else 'MISSED'})")
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=11, help="timed runs of each client (default: 11)")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the jobs with this in their title")
    options = parser.parse_args()
    scenarios = [scenario for scenario in SCENARIOS if options.only in scenario.title]
    if not scenarios or options.runs < 1:
        parser.error("nothing to measure")
    with tempfile.TemporaryDirectory() as scratch:
        try:
            cli, clients = set_up(Path(scratch).resolve())
        except (pytest.skip.Exception, pytest.fail.Exception) as absence:
            sys.exit(f"the benchmark {absence}")
        met = [report(cli, clients, scenarios, options.runs), report_growth(cli, options.runs)]
        sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
