"""The floor: the least that a Python client can do. It checks nothing, and knows one protocol revision.

Usage: bare.py CONFIG list | bare.py CONFIG tools NAME...
"""

import json
import sys

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bare", "version": "1"}}


def send(process, method, **fields):
    process.stdin.write(json.dumps({"jsonrpc": "2.0", "method": method, **fields}).encode() + b"\n")
    process.stdin.flush()


def ask(process, method, params):
    send(process, method, id=method, params=params)
    return next(reply["result"] for reply in map(json.loads, process.stdout) if reply.get("id") == method)


def print_tools(servers):
    from subprocess import DEVNULL, PIPE, Popen

    processes = {
        name: Popen([entry["command"], *entry["args"]], stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
        for name, entry in servers.items()
    }
    for name, process in processes.items():
        ask(process, "initialize", HELLO)
        send(process, "notifications/initialized")
        tools = ask(process, "tools/list", {})["tools"]
        print(name, len(tools), "tools:", *(tool["name"] for tool in tools))
        process.kill()
    for process in processes.values():
        process.wait()


if __name__ == "__main__":
    config, job, *names = sys.argv[1:]
    with open(config) as file:
        configured = json.load(file)["mcpServers"]
    if job == "list":
        for name, entry in configured.items():
            print(name, entry["command"], *entry["args"])
    else:
        print_tools({name: configured[name] for name in names})
