"""Four clients with three real servers each: direct, lazy, shared, and through mcp-hub. Linux only."""

import json
import socket
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import psutil
from options import parse_options
from speed import installed

from gateway import medians, verdict
from support import real
from support.harness import DEADLINE, wait_until
from support.wire import INFO, Wire

CLIENTS = 4
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
# One call for each server.
CALLS = {
    "everything": ("get-sum", {"a": 2, "b": 3}),
    "filesystem": ("list_allowed_directories", {}),
    "memory": ("read_graph", {}),
}


class Bench:
    def __init__(self, cli):
        self.cli = cli
        self.commands = {
            "everything": real.everything(),
            "filesystem": [*real.node_peer("mcp-server-filesystem"), str(self.cli.workspace)],
            "memory": real.node_peer("mcp-server-memory"),
        }

    def declare(self, **settings):
        entries = {name: {"command": c[0], "args": c[1:]} | settings for name, c in self.commands.items()}
        return self.cli.write(self.cli.config, json.dumps({"mcpServers": entries}))

    def start(self, command):
        return subprocess.Popen(command, env=self.cli.env, cwd=self.cli.workspace, **PIPES)

    def direct(self, name):
        return Wire(self.start(self.commands[name]))

    def proxy(self, name):
        return Wire(self.start([self.cli.program, "proxy", "--user", name]))

    def gateway(self, _name):
        return Wire(self.start([self.cli.program, "serve", "--gateway", "--allow", "mcp_*"]))

    def processes(self):
        """All that have the scratch home, so that a daemon counts too."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("HOME") == self.cli.env["HOME"]:
                    found.append(process)
        return found

    def usage(self):
        """The number of server processes, and the sum of PSS in MB."""
        processes = self.processes()
        servers = sum(each.cmdline()[1:] in [c[1:] for c in self.commands.values()] for each in processes)
        return servers, sum(each.memory_full_info().pss for each in processes) / 2**20

    def wait_until_none_is_left(self):
        wait_until(lambda: not self.processes(), "every process to end")

    def with_all_clients(self, connect, names=tuple(CALLS), *, use=None):
        with ExitStack() as stack:
            for name in names * CLIENTS:
                client = stack.enter_context(connect(name))
                assert client.names()
                if use:
                    use(client, name)
            usage = self.usage()
        self.wait_until_none_is_left()
        return usage

    def fill_cache(self):
        for name in CALLS:
            with self.proxy(name) as client:
                use(client, name)
        self.cli("connect")
        self.wait_until_none_is_left()

    def hub(self):
        # With a fresh copy of its marketplace, it fetches none.
        fresh = {"registry": {"servers": [{"id": "none"}]}, "lastFetchedAt": time.time() * 1000}
        self.cli.write(self.cli.user_home / ".mcp-hub" / "cache" / "registry.json", json.dumps(fresh))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        node, script = real.node_peer("mcp-hub")
        command = [node, "--require", Path(__file__).with_name("on_loopback.cjs"), script]
        command += ["--port", str(port), "--config", self.declare()]
        base, opener = f"http://127.0.0.1:{port}", build_opener(ProxyHandler({}))

        def is_ready():
            with suppress(OSError), opener.open(f"{base}/api/health", timeout=DEADLINE) as response:
                return json.load(response)["state"] == "ready"

        with ExitStack() as stack:
            hub = stack.enter_context(
                subprocess.Popen(
                    command,
                    env=self.cli.env,
                    cwd=self.cli.workspace,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
            )
            stack.callback(hub.terminate)
            wait_until(is_ready, "mcp-hub")
            for _ in range(CLIENTS):
                use_hub(opener, base, stack.enter_context(opener.open(f"{base}/mcp", timeout=DEADLINE)))
            usage = self.usage()
        self.wait_until_none_is_left()
        return usage


def use(client, name, prefix=""):
    tool, arguments = CALLS[name]
    result = client.call(prefix + tool, **arguments)
    assert result.get("content"), result
    assert not result.get("isError"), result


def use_gateway(client, _name):
    for name in CALLS:
        use(client, name, prefix=f"mcp_{name}_")


def use_hub(opener, base, stream):
    events = (line[5:].strip().decode() for line in stream if line.startswith(b"data:"))
    url = base + next(events)

    def ask(method, **params):
        body = json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}).encode()
        opener.open(Request(url, body, {"Content-Type": "application/json"}), timeout=DEADLINE).close()
        return next(each for each in map(json.loads, events) if each.get("id") == method)["result"]

    ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=INFO)
    assert ask("tools/list")["tools"]
    for name, (tool, arguments) in CALLS.items():
        assert not ask("tools/call", name=f"{name}__{tool}", arguments=arguments).get("isError")


def seconds_to_list(connect, name):
    started = time.perf_counter()
    with connect(name) as client:
        assert client.names()
        return time.perf_counter() - started


def lazy(bench, runs):
    bench.declare(lazy=True)
    bench.fill_cache()
    for title, connect, names, limit in (
        ("through proxies", bench.proxy, tuple(CALLS), 160),
        ("through a gateway for each client", bench.gateway, ("all",), 100),
    ):
        servers, size = bench.with_all_clients(connect, names)
        text = f"Lazy, idle, {title}: {servers} servers, {size:.0f} MB (0 servers, at most {limit})"
        yield verdict(text, servers == 0 and size <= limit)
    for name in CALLS:
        rounds = [[seconds_to_list(each, name) for each in (bench.proxy, bench.direct)] for _ in range(runs)]
        ours, plain = (statistics.median(times) * 1000 for times in zip(*rounds, strict=True))
        ratio = statistics.median(first / second for first, second in rounds)
        text = f"From launch to the tool list, lazy, {name}: {ours:.0f} ms against {plain:.0f} ms direct"
        yield verdict(f"{text}, {ratio:.2f} (at most 0.4)", ratio <= 0.4)


def shared(bench, runs, direct_size):
    bench.declare(shared=True)
    for title, (servers, size) in {
        "through proxies": bench.with_all_clients(bench.proxy, use=use),
        "through a gateway for each client": bench.with_all_clients(bench.gateway, ("all",), use=use_gateway),
    }.items():
        text = f"Shared, all in use, {title}: {servers} servers, {size:.0f} MB, {size / direct_size:.2f} of direct"
        yield verdict(f"{text} (3 servers, at most 0.6)", servers == len(CALLS) and size <= 0.6 * direct_size)
    with bench.direct("everything") as direct, bench.proxy("everything") as proxy:
        plain, through = medians([partial(use, each, "everything") for each in (direct, proxy)], runs * 50)
    bench.wait_until_none_is_left()
    text = f"A call, shared: {through:.2f} ms against {plain:.2f} ms direct, {through / plain:.2f} times"
    yield verdict(f"{text} (at most 2)", through <= 2 * plain)


if __name__ == "__main__":
    options = parse_options(__doc__, runs=11)
    wants_lazy, wants_shared = (options.wants(f"Many clients, {kind}") for kind in ("lazy", "shared"))
    if wants_lazy or wants_shared:
        with installed() as cli:
            bench = Bench(cli)
            direct = bench.with_all_clients(bench.direct, use=use)
            for title, (servers, size) in {"Direct entries": direct, "mcp-hub": bench.hub()}.items():
                print(f"- {title}, all in use: {servers} servers, {size:.0f} MB", flush=True)
            met = list(lazy(bench, options.runs)) if wants_lazy else []
            met += shared(bench, options.runs, direct[1]) if wants_shared else []
        sys.exit(0 if all(met) else 1)
