"""What `mcpctl proxy` adds to a call, and its memory. Exits 1 when a target is missed. Linux only."""

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from options import parse_options
from speed import remote_servers

from gateway import add, medians, megabytes, verdict
from support import real
from support.harness import Cli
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
            size = megabytes(client.process)
            print(
                f"- {name}, remote with a login: {starts[name]:.0f} ms to start, {call:.2f} ms a call, {size:.0f} MB"
            )


if __name__ == "__main__":
    options = parse_options(__doc__, runs=500)
    if options.wants("The proxy"):
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch).resolve()
            cli = Cli(root, program=real.install_wheel(root / "install"))
            met = local(cli, options.runs)
            remote(cli, options.runs)
        sys.exit(0 if all(met) else 1)
