"""The floor: the least that a Python client can do. It checks nothing, and knows one protocol revision.

Usage: bare.py list CONFIG | bare.py tools CONFIG NAME... | bare.py web CONFIG
       bare.py call CONFIG NAME TOOL JSON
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


def start(entry):
    from subprocess import DEVNULL, PIPE, Popen

    return Popen([entry["command"], *entry["args"]], stdin=PIPE, stdout=PIPE, stderr=DEVNULL)


def stop(processes):
    """As mcpctl does: close stdin, and give each server 2 s to exit by itself."""
    from threading import Timer

    for process in processes:
        process.stdin.close()
        # A wait with a timeout polls, which would add up to 50 ms.
        timer = Timer(2, process.terminate)
        timer.start()
        process.wait()
        timer.cancel()


def shake_hands(process):
    ask(process, "initialize", HELLO)
    send(process, "notifications/initialized")


def print_call(entry, tool, arguments):
    with start(entry) as process:
        shake_hands(process)
        result = ask(process, "tools/call", {"name": tool, "arguments": json.loads(arguments)})
        print(result["content"][0]["text"], flush=True)
        stop([process])


def print_tools(servers):
    processes = {name: start(entry) for name, entry in servers.items()}
    for name, process in processes.items():
        shake_hands(process)
        tools = ask(process, "tools/list", {})["tools"]
        print(name, len(tools), "tools:", *(tool["name"] for tool in tools), flush=True)
        process.stdin.close()
    stop(processes.values())


def print_remote_tools(entry):
    from http.client import HTTPConnection

    _, _, host, path = entry["url"].split("/", 3)
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    headers |= entry.get("headers", {})

    def post(method, **fields):
        connection = HTTPConnection(host)
        connection.request(
            "POST", f"/{path}", json.dumps({"jsonrpc": "2.0", "method": method, **fields}), headers
        )
        response = connection.getresponse()
        headers.setdefault("Mcp-Session-Id", response.headers["Mcp-Session-Id"])
        return response.read().rpartition(b"\ndata: ")[2]

    post("initialize", id=1, params=HELLO)
    post("notifications/initialized")
    print(*(tool["name"] for tool in json.loads(post("tools/list", id=2))["result"]["tools"]))


if __name__ == "__main__":
    job, config, *names = sys.argv[1:]
    with open(config, encoding="utf-8") as file:
        configured = json.load(file)["mcpServers"]
    if job == "list":
        for name, entry in configured.items():
            print(name, entry["command"], *entry["args"])
    elif job == "web":
        print_remote_tools(configured["web"])
    elif job == "call":
        print_call(configured[names[0]], *names[1:])
    else:
        print_tools({name: configured[name] for name in names})
