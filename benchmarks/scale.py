"""Time and peak memory at the usual size and at ten times it, on Linux. Exits 1 when a target is missed."""

import json
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from options import parse_options

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from support.fakes import fake
from support.harness import MCPCTL, SERVERS, Cli
from support.servers.fake import tool

OPEN_FILES = 256


def from_file(cli, **options):
    path = cli.write(cli.root / "options.json", json.dumps(options))
    return {"command": sys.executable, "args": [str(SERVERS / "fake.py"), str(path)]}


# Each job prepares the home, and returns its command and a text that the output holds `size` times.
def configured_servers(cli, size):
    cli.servers(**{f"server-{number}": fake() for number in range(size)})
    return ["list"], "server-"


def live_servers(cli, size):
    cli.servers(**{f"server-{number}": fake() for number in range(size)})
    return ["tools"], "_echo("


def tools(cli, size):
    schema = {"type": "object", "properties": {"path": {"type": "string"}, "limit": {"type": "integer"}}}
    cli.servers(s=from_file(cli, tools=[tool(f"t{number}", inputSchema=schema) for number in range(size)]))
    return ["tools", "s"], "mcp_s_t"


def small_result(cli, size):
    return calling(cli, "small\n" * size), "small"


def megabytes_of_result(cli, size):
    return calling(cli, ("megabyte\n" + ("x" * 99 + "\n") * 10_000) * size), "megabyte"


def megabytes_of_json(cli, size):
    command, expected = megabytes_of_result(cli, size)
    return [*command, "--json"], expected


def calling(cli, text):
    cli.servers(s=from_file(cli, results={"tools/call": {"content": [{"type": "text", "text": text}]}}))
    return ["call", "s", "echo", "--yes"]


# Title, job and usual size.
GROWTH_ROWS = [
    ("`list`, 100 and 1,000 servers", configured_servers, 100),
    ("`tools`, 20 and 200 live servers", live_servers, 20),
    ("`tools`, 500 and 5,000 tools", tools, 500),
    ("`call`, a result of 5 and 50 MB", megabytes_of_result, 5),
]
# Title, job, size, and the MB that its peak must stay under.
PEAK_ROWS = [
    ("`tools`, four stdio servers", live_servers, 4, 60),
    ("A stdio `call`", small_result, 1, 45),
    ("A stdio `call` with a 50 MB result", megabytes_of_result, 50, 200),
    ("A stdio `call --json` with a 50 MB result", megabytes_of_json, 50, 200),
]


# Title, command, and the share of the release's CPU time and peak memory that it may take.
RELEASE_ROWS = [
    ("`export claude-code --write`, a 5 MB `~/.claude.json`", ["export", "claude-code", "--write"], 1 / 3),
    ("`import claude-code`, the same file", ["import", "claude-code"], None),
]


def limit_open_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))


def run_once(cli, command, expected, size):
    """Seconds, and the peak of mcpctl's own process in MB: `wait4` would count its servers too."""
    peak, started = 0, time.perf_counter()
    with tempfile.TemporaryFile() as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = cli.start(*command, preexec_fn=limit_open_files, **streams)
        while process.poll() is None:
            time.sleep(0.001)
            with suppress(OSError):
                found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text("utf-8"))
                peak = int(found[1]) if found else peak
        seconds = time.perf_counter() - started
        output.seek(0)
        text = output.read().decode()
    if process.returncode or text.count(expected) != size:
        sys.exit(f"wrong result (exit {process.returncode}) from {command}:\n{text[-2000:]}")
    return seconds, peak * 1024 / 1e6


@cache
def measure(job, size, rounds):
    with tempfile.TemporaryDirectory() as scratch:
        cli = Cli(Path(scratch).resolve())
        command, expected = job(cli, size)
        runs = [run_once(cli, command, expected, size) for _ in range(rounds)]
    return tuple(map(statistics.median, zip(*runs, strict=True)))


def report_growth(options):
    """Print a Markdown table, and yield whether each row met its target."""
    if rows := [row for row in GROWTH_ROWS if options.wants(row[0])]:
        print("\n| Job | Time | Peak memory | Growth of each |\n|---|---|---|---|")
    for title, job, size in rows:
        usual, large = measure(job, size, options.runs), measure(job, 10 * size, options.runs)
        growth = [after / before for before, after in zip(usual, large, strict=True)]
        is_met = max(growth) <= 10
        cells = [
            title,
            f"{usual[0]:.2f} s, {large[0]:.2f} s",
            f"{usual[1]:.0f} MB, {large[1]:.0f} MB",
            f"{growth[0]:.1f}, {growth[1]:.1f}" + ("" if is_met else " MISSED"),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
        yield is_met


def report_peaks(options):
    if rows := [row for row in PEAK_ROWS if options.wants(row[0])]:
        print("\n| Job | Peak memory | Target |\n|---|---|---|")
    for title, job, size, target in rows:
        peak = measure(job, size, options.runs)[1]
        print(
            f"| {title} | {peak:.0f} MB | {target} MB, {'met' if peak < target else 'MISSED'} |", flush=True
        )
        yield peak < target


def claude_state():
    """5 MB in the shape of Claude Code's file, which is mostly the history of its projects."""
    history = [{"display": f"fix the failing test, step {n} —", "pastedContents": {}} for n in range(100)]
    projects = {f"/home/me/code/{n}": {"allowedTools": [], "history": history} for n in range(450)}
    state = {"numStartups": 9, "projects": projects, "mcpServers": {"theirs": {"command": "x"}}}
    return json.dumps(state, indent=2, ensure_ascii=False)


def cpu_and_peak(program, command):
    with tempfile.TemporaryDirectory() as scratch:
        cli = Cli(Path(scratch).resolve(), program)
        cli.servers(ours={"command": sys.executable})
        cli.write(cli.user_home / ".claude.json", claude_state())
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        peak = run_once(cli, command, "  added", 1)[1]
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, peak


def report_against_release(options):
    """$RELEASE is the `mcpctl` of an installation of 0.1.0. Without it, nothing is compared."""
    programs = [MCPCTL, *filter(None, [os.environ.get("RELEASE")])]
    if rows := [row for row in RELEASE_ROWS if options.wants(row[0])]:
        print("\n| Job | CPU time, peak memory | 0.1.0 | Ratios | Target |\n|---|---|---|---|---|")
    for title, command, target in rows:
        rounds = [[cpu_and_peak(program, command) for program in programs] for _ in range(options.runs)]
        medians = [[*map(statistics.median, zip(*runs, strict=True))] for runs in zip(*rounds, strict=True)]
        cells = [title, *(f"{seconds:.2f} s, {peak:.0f} MB" for seconds, peak in medians)]
        if len(programs) == 1:
            cells += ["Set RELEASE to compare", "", ""]
        else:
            ratios = [ours / theirs for ours, theirs in zip(*medians, strict=True)]
            is_met = not target or max(ratios) <= target
            cells.append(", ".join(f"{ratio:.2f}" for ratio in ratios))
            cells.append(f"{target:.2f}, {'met' if is_met else 'MISSED'}" if target else "")
            yield is_met
        print(f"| {' | '.join(cells)} |", flush=True)


def main():
    options = parse_options(__doc__, runs=3)
    met = [*report_growth(options), *report_peaks(options), *report_against_release(options)]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
