"""A client of `mcpctl serve --mcp`, on its pipes."""

import itertools
import json
import queue
import threading
from contextlib import contextmanager

import psutil

from support.harness import DEADLINE, wait_until

HELLO = {"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
ALL_TOOLS = ["file_read", "search", "file_write", "file_edit", "apply_patch"]
WRITABLE = f"[server]\nexpose_tools = {json.dumps(ALL_TOOLS)}\nrequire_approval = false\n"
RUNAWAY = {"name": "search", "arguments": {"pattern": "(a|aa)+$"}}


class Peer:
    def __init__(self, process):
        self.process = process
        self.ids = itertools.count(1)
        self.lines = queue.Queue()
        self.reader = threading.Thread(
            target=lambda: [*map(self.lines.put, process.stdout), self.lines.put(b"")]
        )
        self.reader.start()

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, method, **params):
        self.send(id=(number := next(self.ids)), method=method, params=params)
        line = self.lines.get(timeout=DEADLINE)
        assert line, self.process.stderr.read().decode()
        reply = json.loads(line)
        assert reply["id"] == number
        return reply

    def tools(self):
        return [tool["name"] for tool in self.request("tools/list")["result"]["tools"]]

    def call(self, name, **arguments):
        result = self.request("tools/call", name=name, arguments=arguments)["result"]
        assert not result["isError"], result
        return result["content"][0]["text"]

    def fails(self, code, name, **arguments):
        result = self.request("tools/call", name=name, arguments=arguments)["result"]
        assert result["isError"], (arguments, result)
        assert result["structuredContent"] == {"code": code}, (arguments, result)
        return result["content"][0]["text"]

    def search(self, pattern, **arguments):
        return json.loads(self.call("search", pattern=pattern, **arguments))

    def files_with(self, pattern, **arguments):
        return sorted({match["file"] for match in self.search(pattern, **arguments)["matches"]})

    def patch(self, patch, **arguments):
        return json.loads(self.call("apply_patch", patch=patch, **arguments))

    def start_runaway_search(self):
        before = self.cpu_seconds()
        self.send(id="runaway", method="tools/call", params=RUNAWAY)
        wait_until(lambda: self.cpu_seconds() > before + 0.3, "the search to start")

    def cpu_seconds(self):
        return sum(psutil.Process(self.process.pid).cpu_times()[:2])


@contextmanager
def serving(cli, *args, settings=None, **options):
    if settings:
        cli.write(cli.home / "mcp_server.toml", settings)
    with cli.start(*args, "serve", "--mcp", **options) as process:
        peer = Peer(process)
        try:
            peer.hello = peer.request("initialize", **HELLO)["result"]
            peer.send(method="notifications/initialized")
            yield peer
            process.stdin.close()
            process.wait(DEADLINE)
        finally:
            process.kill()
            peer.reader.join()
        peer.stderr = process.stderr.read().decode()
    assert "Traceback" not in peer.stderr, peer.stderr


def snapshot(folder):
    return {
        path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }
