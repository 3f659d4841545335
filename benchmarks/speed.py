"""Time mcpctl beside mcporter and a bare client. Exits 1 when a target is missed."""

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
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest
from options import parse_options

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))

from support import real  # noqa: E402
from support.harness import DEADLINE, Cli  # noqa: E402
from support.oauth import log_in, provider_at  # noqa: E402

# The fewest tools that each server lists. server-everything adds some for a client that can answer questions.
TOOL_COUNTS = {"everything": 13, "filesystem": 14, "git": 12, "memory": 9}
# From the folder that the clients run in.
OURS, THEIRS = "../home/.codewhale/mcp.json", "--config ../mcporter.json"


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
    # The most that mcpctl may take, as a share of mcporter's time to the answer.
    target: float
    is_right: Callable[[str], bool]
    # Each client's arguments.
    arguments: dict[str, str]
    # The most that mcpctl may take to its exit, against the bare client. Only for jobs that start a server.
    exit_target: float | None = None


SCENARIOS = [
    Scenario(
        "`list`",
        0.35,
        names_every_server,
        {"mcpctl": "list", "mcporter": f"config list {THEIRS}", "bare": f"list {OURS}"},
    ),
    Scenario(
        "`tools`, server-everything",
        0.42,
        lists_everything,
        {
            "mcpctl": "tools everything",
            "mcporter": f"list everything --brief {THEIRS}",
            "bare": f"tools {OURS} everything",
        },
        exit_target=1.25,
    ),
    Scenario(
        "`validate --all`, four servers",
        0.8,
        counts_every_servers_tools,
        {
            "mcpctl": "validate --all",
            "mcporter": f"list --exit-code {THEIRS}",
            "bare": f"tools {OURS} {' '.join(TOOL_COUNTS)}",
        },
        exit_target=1.25,
    ),
    Scenario(
        "`tools`, server-everything over loopback HTTP",
        0.5,
        lists_everything,
        {
            "mcpctl": "tools web --config ../web.json",
            "mcporter": "list web --brief --config ../web.json",
            "bare": "web ../web.json",
        },
    ),
    Scenario(
        "`tools` over HTTP with a stored login",
        0.75,
        lists_everything,
        {
            "mcpctl": "tools web --config ../login.json",
            "mcporter": "list web --brief --config ../bearer.json",
            "bare": "web ../bearer.json",
        },
    ),
    Scenario(
        "A cold `call`, server-everything",
        0.6,
        lambda output: "The sum of 2 and 3 is 5" in output,
        {
            "mcpctl": "call everything get-sum a=2 b=3",
            "mcporter": f"call everything.get-sum a=2 b=3 {THEIRS}",
            "bare": f'call {OURS} everything get-sum {{"a":2,"b":3}}',
        },
        exit_target=1.25,
    ),
]


def write_web_config(cli, name, **entry):
    return cli.write(cli.root / name, json.dumps({"mcpServers": {"web": entry}, "imports": []}))


@contextmanager
def remote_servers(cli):
    """server-everything over HTTP twice: one is open, and mcpctl is logged in to the other."""
    preload = f"--require {json.dumps(str(HERE / 'needs_token.cjs'))}"
    with (
        provider_at() as provider,
        real.everything_at("http") as open_url,
        real.everything_at("http", NODE_OPTIONS=preload, ISSUER=provider.issuer) as guarded_url,
    ):
        write_web_config(cli, "web.json", url=open_url)
        config = write_web_config(cli, "login.json", url=guarded_url)
        # No timed run should have to refresh the token.
        provider.control(lifetime=24 * 3600)
        log_in(cli, "web", "--config", config)
        token = cli("token", "web", "--config", config).out.strip()
        write_web_config(cli, "bearer.json", url=guarded_url, headers={"Authorization": f"Bearer {token}"})
        yield guarded_url, token


@contextmanager
def installed():
    """mcpctl from a wheel, with a scratch home."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        yield Cli(root, program=real.install_wheel(root / "install"))


def set_up(cli):
    """Gives every client the same servers, and returns each client's command line."""
    mcporter = real.node_peer("mcporter", oldest=24)
    commands = {
        "everything": real.everything(),
        "filesystem": [*real.node_peer("mcp-server-filesystem"), str(cli.workspace)],
        "git": real.git_server(),
        "memory": real.node_peer("mcp-server-memory"),
    }
    entries = {name: {"command": program, "args": args} for name, (program, *args) in commands.items()}
    cli.write(cli.config, json.dumps({"mcpServers": entries}))
    # Without "imports", mcporter also looks for other clients' files. None of these servers uses its daemon.
    cli.write(cli.root / "mcporter.json", json.dumps({"mcpServers": entries, "imports": []}))
    return {
        "mcpctl": [cli.program],
        "mcporter": mcporter,
        "bare": [Path(cli.program).with_name("python"), HERE / "bare.py"],
    }


class Timing(NamedTuple):
    """Seconds to the last output, and to the exit."""

    answer: float
    exit: float


def time_once(cli, command, is_right):
    return time_both(cli, command, is_right).exit


def time_both(cli, command, is_right):
    started = answered = time.perf_counter()
    chunks = []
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
            while chunk := process.stdout.read1():
                answered = time.perf_counter()
                chunks.append(chunk)
            process.wait()
        finally:
            watchdog.cancel()
    timing = Timing(answered - started, time.perf_counter() - started)
    output = b"".join(chunks).decode()
    if process.returncode or not is_right(output):
        sys.exit(f"wrong result (exit {process.returncode}) from {command}:\n{output[-2000:]}")
    return timing


def measure(cli, jobs, runs):
    """Each round's seconds to the answer, and to the exit. Jobs take turns at going first, to share any drift."""
    names = list(jobs)
    times = {name: [] for name in names}
    for turn in range(runs + 1):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            times[name].append(time_both(cli, *jobs[name]))
    # The first round fills the file cache, and writes any bytecode that the installer did not.
    answers = {name: [each.answer for each in timings[1:]] for name, timings in times.items()}
    return answers, {name: [each.exit for each in timings[1:]] for name, timings in times.items()}


def milliseconds(times):
    return f"{statistics.median(times) * 1000:.0f} ms"


def ratio(times, base_times):
    """Round by round, because a shared machine changes its speed from one second to the next."""
    return statistics.median(seconds / base for seconds, base in zip(times, base_times, strict=True))


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def verdict(target, is_met):
    return f"{target:.2f}, {'met' if is_met else 'MISSED'}"


def report_ratios(heading, rows):
    """Each row has a title, times, another job's title and times, and a target. Says whether all were met."""
    print(f"\n| {heading} | Time | Against | Ratio | Target |\n|---|---|---|---|---|")
    met = []
    for title, times, base_title, base, target in rows:
        met.append(ratio(times, base) <= target)
        cells = milliseconds(times), f"{base_title}, {milliseconds(base)}", f"{ratio(times, base):.2f}"
        print_row(title, *cells, verdict(target, met[-1]))
    return all(met)


def report(cli, clients, options):
    """Print a Markdown table, and say whether every target was met."""
    node = real.output_of(real.node(), "--version")
    print(f"{platform.system()}, {os.cpu_count()} cores, Python {platform.python_version()}, Node {node}")
    print(f"Medians of {options.runs} runs, at a load average of {psutil.getloadavg()[0]:.1f}\n")
    print(
        "| To the answer | mcpctl | mcporter | Bare client | mcpctl / mcporter | Target | Bare / mcporter |"
    )
    print("|---|---|---|---|---|---|---|")
    met, exit_rows = [], []
    for scenario in SCENARIOS:
        if not options.wants(scenario.title):
            continue
        jobs = {
            name: ([*clients[name], *arguments.split()], scenario.is_right)
            for name, arguments in scenario.arguments.items()
        }
        times, exits = measure(cli, jobs, options.runs)
        ratios = {name: ratio(seconds, times["mcporter"]) for name, seconds in times.items()}
        met.append(ratios["mcpctl"] <= scenario.target)
        print_row(
            scenario.title,
            *(milliseconds(times[name]) for name in clients),
            f"{ratios['mcpctl']:.2f}",
            verdict(scenario.target, met[-1]),
            f"{ratios['bare']:.2f}",
        )
        to_exit, target = ratio(exits["mcpctl"], exits["bare"]), "none"
        if scenario.exit_target:
            met.append(to_exit <= scenario.exit_target)
            target = verdict(scenario.exit_target, met[-1])
        exit_rows.append(
            (scenario.title, *(milliseconds(exits[name]) for name in clients), f"{to_exit:.2f}", target)
        )
    print("\n| To the exit | mcpctl | mcporter | Bare client | mcpctl / bare | Target |")
    print("|---|---|---|---|---|---|")
    for row in exit_rows:
        print_row(*row)
    return all(met)


def entry_with_findings(number):
    if number % 2:
        return {
            "url": f"https://host{number}.example.com/mcp",
            "headers": {"X-Api-Key": f"{number}-abcdefgh"},
        }
    return {"command": "node", "args": ["-e", f"server{number}"], "env": {"HOME": "${HOME}", "LEVEL": "info"}}


def report_own_ratios(cli, options):
    """Print the jobs whose target is a ratio to another of mcpctl's, and say whether all were met."""

    def job(arguments, expected):
        return [cli.program, *arguments.split()], lambda output: expected in output

    def validating(size):
        text = json.dumps({"servers": {f"s{n}": entry_with_findings(n) for n in range(size)}}, indent=2)
        path = cli.write(cli.root / f"{size}.json", text)
        return job(f"validate --offline --config {path}", f"{path}: {size:,} server")

    listing = "`list`", job("list", "server-memory")
    comparisons = [
        ("`tools --cached`, four servers", job("tools --cached", "mcp_git_git_log("), *listing, 1.2),
        ("Completing a command", job("__complete =", "validate\t"), *listing, 1.2),
        ("Completing a server", job("__complete tools =", "memory\t"), *listing, 1.2),
        ("Completing a tool", job("__complete call =mcp_", "mcp_git_git_log\t"), *listing, 1.2),
        ("`validate --offline`, 1,000 servers", validating(1000), "One server", validating(1), 3),
    ]
    if not (comparisons := [row for row in comparisons if options.wants(row[0])]):
        return True
    cli("tools")
    rows = []
    for title, timed, base_title, base, target in comparisons:
        _, exits = measure(cli, {"timed": timed, "base": base}, options.runs)
        rows.append((title, exits["timed"], base_title, exits["base"], target))
    return report_ratios("Job", rows)


def main():
    options = parse_options(__doc__, runs=21)
    try:
        with installed() as cli:
            clients = set_up(cli)
            with remote_servers(cli):
                met = [report(cli, clients, options), report_own_ratios(cli, options)]
    except (pytest.skip.Exception, pytest.fail.Exception) as absence:
        sys.exit(f"the benchmark {absence}")
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
