"""What the gateway adds to a call, and how it holds up. Exits 1 when a target is missed. Linux only."""

import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psutil
from options import parse_options
from speed import installed

from support import real
from support.fakes import fake
from support.harness import worker_of
from support.servers.fake import tool
from support.wire import Wire

CALLERS, CALLS, TOOLS = 16, 10_000, 5_000
VERBS = ["create", "list", "delete", "update", "search"]
NOUNS = ["issue", "branch", "table", "invoice", "message", "page", "user", "build"]


def medians(jobs, runs):
    """In turns, so that drift falls on all alike."""
    times = [[] for _ in jobs]
    for _ in range(runs):
        for job, taken in zip(jobs, times, strict=True):
            started = time.perf_counter()
            job()
            taken.append(time.perf_counter() - started)
    return [statistics.median(taken) * 1000 for taken in times]


def add(client, name, number=1):
    assert client.call(name, a=number, b=1)["structuredContent"] == {"result": number + 1}


def search(client):
    assert (
        len(client.call("tool_search", query="create an issue in a project")["structuredContent"]["tools"])
        == 8
    )


def megabytes_alone(process):
    return psutil.Process(process.pid).memory_info().rss / 2**20


def megabytes(process):
    """All of the working process, and what its stand-in does not share with it."""
    return (worker_of(process).memory_info().rss + psutil.Process(process.pid).memory_full_info().uss) / 2**20


def many_tools():
    schema = {"type": "object", "properties": {"project": {"type": "string"}, "limit": {"type": "integer"}}}
    for number in range(TOOLS):
        verb, noun = VERBS[number % len(VERBS)], NOUNS[number % len(NOUNS)]
        yield tool(
            f"{verb}_{noun}_{number}",
            description=f"{verb.title()} an {noun} in a project.",
            inputSchema=schema,
        )


def verdict(text, is_met):
    print(f"- {text}: {'met' if is_met else 'MISSED'}", flush=True)
    return is_met


def cpu_ms(process):
    threads = [
        each
        for pid in (process.pid, worker_of(process).pid)
        for each in Path(f"/proc/{pid}/task").glob("*/schedstat")
    ]
    return sum(int(thread.read_text("utf-8").split()[0]) for thread in threads) / 1e6


def measure_start(cli, runs):
    """From the launch to the list of one server's tools. The first round fills the cache, and is left out."""
    cli.servers(sdk={"command": real.SDK_SERVER[0], "args": real.SDK_SERVER[1:]})
    commands = {"add": ("proxy", "sdk"), "mcp_sdk_add": ("serve", "--gateway")}
    rounds = {name: [] for name in commands}
    for _ in range(runs + 1):
        for name, command in commands.items():
            started = time.perf_counter()
            with Wire(cli.start(*command, "--mode", "full-access")) as client:
                assert name in client.names()
                taken = (time.perf_counter() - started) * 1000, cpu_ms(client.process)
                add(client, name)
                rounds[name].append((*taken, megabytes(client.process)))
    (proxy_ms, proxy_cpu, proxy_size), (ms, cpu, size) = (
        map(statistics.median, zip(*each[1:], strict=True)) for each in rounds.values()
    )
    return [
        # The proxy also waits for its server, so only its own CPU time is a fair measure.
        verdict(
            f"Start: {cpu:.0f} ms of CPU against the proxy's {proxy_cpu:.0f} ms, {cpu / proxy_cpu:.2f} times "
            f"(at most 1.5); {ms:.0f} ms against {proxy_ms:.0f} ms on the clock",
            cpu <= 1.5 * proxy_cpu and ms <= 1.5 * proxy_ms,
        ),
        verdict(
            f"Memory after a call: {size:.0f} MB, and the proxy {proxy_size:.0f} MB (under 50)", size < 50
        ),
    ]


def measure(cli, runs):
    big = fake()
    big["args"][1] = str(cli.write(cli.root / "tools.json", json.dumps({"tools": list(many_tools())})))
    cli.servers(sdk={"command": real.SDK_SERVER[0], "args": real.SDK_SERVER[1:]}, big=big)
    serve = partial(cli.start, "serve", "--gateway", "--mode", "full-access")
    server = subprocess.Popen(real.SDK_SERVER, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=cli.env)
    with Wire(server) as direct, Wire(serve()) as gateway, Wire(serve("--defer")) as deferred:
        whole, small = (len(json.dumps(client.request("tools/list"))) for client in (gateway, deferred))
        print(f"- The list of {TOOLS:,} tools: {whole:,} bytes, and {small:,} with --defer")
        jobs = [partial(add, direct, "add"), partial(add, gateway, "mcp_sdk_add"), partial(search, gateway)]
        plain, through, searching = medians(jobs, runs)
        with ThreadPoolExecutor(CALLERS) as callers:
            sizes = []
            for half in (range(CALLS // 2), range(CALLS // 2, CALLS)):
                list(callers.map(partial(add, gateway, "mcp_sdk_add"), half))
                sizes.append(megabytes(gateway.process))
    return [
        verdict(
            f"A call: {through:.2f} ms against {plain:.2f} ms direct, {through / plain:.2f} times (at most 1.7)",
            through <= 1.7 * plain,
        ),
        verdict(
            f"tool_search: {searching:.2f} ms, {searching / plain:.2f} direct calls (at most 10)",
            searching <= 10 * plain,
        ),
        verdict(
            f"{CALLS:,} calls from {CALLERS} callers, none lost; {sizes[0]:.0f} MB half-way, then {sizes[1]:.0f} MB",
            sizes[1] <= sizes[0] * 1.02,
        ),
    ]


if __name__ == "__main__":
    options = parse_options(__doc__, runs=500)
    if options.wants("The gateway"):
        with installed() as cli:
            verdicts = [*measure_start(cli, min(options.runs, 5)), *measure(cli, options.runs)]
            sys.exit(0 if all(verdicts) else 1)
