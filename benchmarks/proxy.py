"""What `mcpctl proxy` adds to a call, and its memory. Exits 1 when a target is missed. Linux only."""

import json
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import psutil
from options import parse_options
from speed import installed, ratio, remote_servers

from gateway import add, medians, megabytes, megabytes_alone, verdict
from support import real
from support.harness import worker_of
from support.wire import Wire

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}


def local(cli, runs):
    cli.servers(sdk={"command": real.SDK_SERVER[0], "args": real.SDK_SERVER[1:], "env": {"KEY": "${KEY}"}})
    cli("secret", "set", "KEY", stdin="a-stored-value")
    server = subprocess.Popen(real.SDK_SERVER, env=cli.env, **PIPES)
    with Wire(server) as direct, Wire(cli.start("proxy", "sdk")) as proxy:
        plain, through = medians([partial(add, direct, "add"), partial(add, proxy, "add")], runs)
        size = megabytes(proxy.process)
    return [
        verdict(
            f"A call through the proxy: {through:.2f} ms against {plain:.2f} ms direct, "
            f"{through / plain:.2f} times (at most 1.5)",
            through <= 1.5 * plain,
        ),
        verdict(f"The proxy for a local server: {size:.0f} MB (under 45)", size < 45),
    ]


def under_a_lock(cli, runs):
    """The same server from two files, of which one is locked."""
    entry = {"command": real.SDK_SERVER[0], "args": real.SDK_SERVER[1:]}
    files = [
        cli.write(cli.root / name / "mcp.json", json.dumps({"servers": {"sdk": entry}})) for name in "ab"
    ]
    cli("lock", "--config", files[1])

    def start(file):
        return Wire(cli.start("proxy", "sdk", "--config", file))

    def cpu_to_start(file):
        """The proxy's own, as the server's start would drown the difference."""
        with start(file) as client:
            assert "add" in client.names()
            processes = {psutil.Process(client.process.pid), worker_of(client.process)}
            return (
                sum(int(Path(f"/proc/{each.pid}/schedstat").read_bytes().split()[0]) for each in processes)
                / 1e6
            )

    times = {file: [] for file in files}
    for turn in range(max(runs // 15, 3)):
        for file in files if turn % 2 else reversed(files):
            times[file].append(cpu_to_start(file))
    free, locked = map(statistics.median, times.values())
    cost = ratio(times[files[1]], times[files[0]])
    with start(files[0]) as first, start(files[1]) as second:
        plain, held = medians([partial(add, first, "add"), partial(add, second, "add")], runs)
    return [
        verdict(
            f"The proxy's start under a lock: {locked:.0f} ms of CPU against {free:.0f} ms, "
            f"{cost:.3f} times (at most 1.05)",
            cost <= 1.05,
        ),
        verdict(
            f"A call under a lock: {held:.2f} ms against {plain:.2f} ms (within the noise, taken as 3%)",
            held <= 1.03 * plain,
        ),
    ]


def get_sum(client):
    assert "is 5" in client.text("get-sum", a=2, b=3)


def remote(cli, runs):
    """mcp-remote gets the login's token in a header."""
    with remote_servers(cli) as (url, token), ExitStack() as stack:
        commands = {
            "mcpctl proxy": [cli.program, "proxy", "web", "--config", cli.root / "login.json"],
            "mcp-remote": [*real.node_peer("mcp-remote"), url, "--header", f"Authorization: Bearer {token}"],
        }
        clients, starts = {}, {}
        for name, command in commands.items():
            started = time.perf_counter()
            clients[name] = stack.enter_context(Wire(subprocess.Popen(command, env=cli.env, **PIPES)))
            starts[name] = (time.perf_counter() - started) * 1000
        calls = medians([partial(get_sum, client) for client in clients.values()], runs)
        for (name, client), call in zip(clients.items(), calls, strict=True):
            size = (megabytes if name == "mcpctl proxy" else megabytes_alone)(client.process)
            print(
                f"- {name}, remote with a login: {starts[name]:.0f} ms to start, {call:.2f} ms a call, {size:.0f} MB"
            )


if __name__ == "__main__":
    options = parse_options(__doc__, runs=500)
    if options.wants("The proxy"):
        with installed() as cli:
            met = local(cli, options.runs) + under_a_lock(cli, options.runs)
            remote(cli, options.runs)
        sys.exit(0 if all(met) else 1)
