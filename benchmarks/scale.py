"""Time and peak memory at the usual size and at ten times it, on Linux. Exits 1 when a target is missed."""

import json
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from support.fakes import fake
from support.harness import SERVERS, Cli
from support.servers.fake import tool

RUNS = 3
OPEN_FILES = 256
DISCOVERY_MB = 60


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


def megabytes_of_result(cli, size):
    text = ("megabyte\n" + ("x" * 99 + "\n") * 10_000) * size
    cli.servers(s=from_file(cli, results={"tools/call": {"content": [{"type": "text", "text": text}]}}))
    return ["call", "s", "echo", "--yes"], "megabyte"


def limit_open_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))


def run_once(cli, command, expected, size):
    """Seconds, and the peak of mcpctl's own process in MB: `wait4` would count its servers too."""
    peak, started = 0, time.perf_counter()
    with tempfile.TemporaryFile() as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = cli.start(*command, preexec_fn=limit_open_files, **streams)
        while process.poll() is None:
            time.sleep(0.005)
            with suppress(OSError):
                found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
                peak = int(found[1]) if found else peak
        seconds = time.perf_counter() - started
        output.seek(0)
        text = output.read().decode()
    if process.returncode or text.count(expected) != size:
        sys.exit(f"wrong result (exit {process.returncode}) from {command}:\n{text[-2000:]}")
    return seconds, peak * 1024 / 1e6


def measure(job, size):
    with tempfile.TemporaryDirectory() as scratch:
        cli = Cli(Path(scratch).resolve())
        command, expected = job(cli, size)
        runs = [run_once(cli, command, expected, size) for _ in range(RUNS)]
    return tuple(map(statistics.median, zip(*runs, strict=True)))


def main():
    print("| Size | Time | Peak memory | Growth of each |\n|---|---|---|---|")
    met = []
    for job, size in [(configured_servers, 100), (live_servers, 20), (tools, 500), (megabytes_of_result, 5)]:
        usual, large = measure(job, size), measure(job, 10 * size)
        growth = [after / before for before, after in zip(usual, large, strict=True)]
        met.append(max(growth) <= 10)
        cells = [
            f"{size} and {10 * size:,} {job.__name__.replace('_', ' ')}",
            f"{usual[0]:.2f} s, {large[0]:.2f} s",
            f"{usual[1]:.0f} MB, {large[1]:.0f} MB",
            f"{growth[0]:.1f}, {growth[1]:.1f}" + ("" if met[-1] else " MISSED"),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    peak = measure(live_servers, 4)[1]
    print(f"\nDiscovery of four servers peaks at {peak:.0f} MB (target {DISCOVERY_MB})")
    sys.exit(0 if all(met) and peak < DISCOVERY_MB else 1)


if __name__ == "__main__":
    main()
