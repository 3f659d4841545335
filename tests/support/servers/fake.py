"""A scriptable MCP server on the standard library alone. Run it with its options as JSON to serve stdio.

The options that bend the protocol:
- `script`: for a method, its results in turn, the last for ever. {"error": ...} is a refusal.
- `patch` and `without`: fields to put into every answer, and to take out.
- `newest`: the newest revision that `initialize` does not refuse, with the error in `too_new`.
- `frame` (stdio): the text around each message, in which $JSON stands for it. `indent` spreads it over lines.
- `raw` (stdio): for a method, the text to write in place of the answer, with $ID and $REPLY filled in.
"""

import json
import os
import signal
import sys
import time

MODERN = "2026-07-28"
TOOLS_CHANGED = {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}
ACKNOWLEDGED = {"jsonrpc": "2.0", "method": "notifications/subscriptions/acknowledged", "params": {}}


def tool(name, **extra):
    return {"name": name, "description": f"Does {name}.", "inputSchema": {"type": "object"}, **extra}


class Refusal(Exception):
    def __init__(self, code, message, data=None):
        self.error = {"code": code, "message": message, "data": data}


class Brain:
    """Answers requests, whatever the transport."""

    def __init__(self, protocol="2025-11-25", tools=None, pages=None, capabilities=None, **options):
        self.protocol = protocol
        # Each page is filed under the cursor that asks for it; "first" is asked for with none.
        self.pages = pages or {"first": {"tools": [tool("echo")] if tools is None else tools}}
        self.capabilities = {"tools": {}} if capabilities is None else capabilities
        self.options = options
        self.script = {method: list(steps) for method, steps in options.get("script", {}).items()}
        self.was_probed = False

    def reply(self, request):
        try:
            body = {"result": self.result(request["method"], request.get("params") or {})}
        except Refusal as refusal:
            body = {"error": refusal.error}
        reply = {"jsonrpc": "2.0", "id": request["id"], **body}
        patch = self.options.get("patch", {})
        reply = patch | reply | ({"id": patch["id"]} if "id" in patch else {})
        return {key: value for key, value in reply.items() if key not in self.options.get("without", [])}

    def result(self, method, params):
        modern = self.protocol >= MODERN
        if method in self.options.get("refuse", {}):
            raise Refusal(-32603, self.options["refuse"][method])
        if modern and params.get("_meta", {}).get("io.modelcontextprotocol/protocolVersion") != self.protocol:
            raise Refusal(-32022, "Unsupported protocol version", {"supported": [self.protocol]})
        if steps := self.script.get(method):
            step = steps.pop(0) if len(steps) > 1 else steps[0]
            if step and step.keys() == {"error"}:
                raise Refusal(**step["error"])
            return step
        self.was_probed |= method == "server/discover"
        if method == "initialize" and self.was_probed and self.options.get("harmed_by_discover"):
            raise Refusal(-32603, "already connected")
        if method == "initialize" and params["protocolVersion"] > self.options.get("newest", MODERN):
            raise Refusal(**self.options["too_new"])
        if method == "server/discover" and modern:
            return {"supportedVersions": [self.protocol], "capabilities": self.capabilities}
        if method == "initialize":
            info = {"name": "fake", "version": "1"}
            return {"protocolVersion": self.protocol, "capabilities": self.capabilities, "serverInfo": info}
        if method == "tools/list":
            return self.pages[params.get("cursor", "first")]
        if method in self.options.get("results", {}):
            return self.options["results"][method]
        if method in ("tools/call", "tasks/result"):
            return self.call(params, modern)
        raise Refusal(-32601, "Method not found")

    def call(self, params, modern):
        """Returns the arguments as JSON text, or the answer to the question that it was told to ask."""
        said = params.get("arguments")
        if question := self.options.get("ask"):
            request = {"method": "elicitation/create", "params": question}
            if not modern:
                send({"jsonrpc": "2.0", "id": "question", **request})
                while "method" in (message := json.loads(sys.stdin.readline())):
                    if "id" in message:
                        send(self.reply(message))
                said = message["result"]
            elif params.get("requestState") != "asked":
                return {
                    "resultType": "input_required",
                    "inputRequests": {"q": request},
                    "requestState": "asked",
                }
            else:
                said = params["inputResponses"]["q"]
        return {"content": [{"type": "text", "text": json.dumps(said)}]}


def record(options, event):
    if "log" in options:
        with open(options["log"], "a", encoding="utf-8") as log:
            log.write(json.dumps(event) + "\n")


def start_grandchild(kind):
    import subprocess  # a quarter of this server's start-up, and few tests need it

    script = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(300)"
    return subprocess.Popen([sys.executable, "-c", script], start_new_session=kind == "own-session").pid


def send(message):
    print(json.dumps(message), flush=True)


def answer_on_stdout(brain, message):
    options, method = brain.options, message["method"]
    reply = json.dumps(brain.reply(message), indent=options.get("indent")) if "id" in message else ""
    if method in options.get("raw", {}):
        text = options["raw"][method].replace("$ID", json.dumps(message.get("id"))).replace("$REPLY", reply)
    else:
        text = reply and options.get("frame", "$JSON\n").replace("$SIZE", str(len(reply))).replace(
            "$JSON", reply
        )
    sys.stdout.write(text)
    sys.stdout.flush()


def serve_stdio(options):
    if options.get("stubborn"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    pids = [os.getpid(), *map(start_grandchild, options.get("grandchildren", []))]
    record(options, {"pids": pids, "argv": sys.argv[2:], "env": dict(os.environ), "cwd": os.getcwd()})
    sys.stderr.write(os.path.expandvars(options.get("stderr", "")) * options.get("stderr_times", 1))
    sys.stderr.flush()
    print(options.get("banner", ""), end="", flush=True)
    if "exit" in options:
        sys.exit(options["exit"])
    while options.get("endless_line"):
        sys.stdout.write("x" * 1_000_000)
    while "wait_for" in options and not os.path.exists(options["wait_for"]):
        time.sleep(0.01)
    time.sleep(options.get("slow_start", 0))
    while time.process_time() < options.get("cpu_seconds", 0):
        pass
    brain = Brain(**options)
    is_subscribed = brain.protocol < MODERN
    for line in sys.stdin:
        message = json.loads(line)
        record(options, message)
        method = message.get("method")
        if options.get("logs_input"):
            print("received:", line.strip(), flush=True)
        if method in options.get("exit_on", []):
            sys.exit(4)
        token = message.get("params", {}).get("_meta", {}).get("progressToken")
        if token is not None and "progress" in options:
            progress = {"progressToken": token, "progress": 1, "total": 4, "message": options["progress"]}
            send({"jsonrpc": "2.0", "method": "notifications/progress", "params": progress})
        if method == "subscriptions/listen" and options.get("subscriptions"):
            is_subscribed, subscription = True, message["id"]
            send(ACKNOWLEDGED)
        elif method and method not in options.get("ignore", []):
            answer_on_stdout(brain, message)
        if method == "tools/call" and "then_tools" in options:
            brain.pages = {"first": {"tools": options["then_tools"]}}
            if options.get("subscriptions") == "answered":
                send({"jsonrpc": "2.0", "id": subscription, "result": {}})
            elif options.get("subscriptions") == "cancelled":
                send(
                    {
                        "jsonrpc": "2.0",
                        "method": "notifications/cancelled",
                        "params": {"requestId": subscription},
                    }
                )
            elif is_subscribed:
                send(TOOLS_CHANGED)
    record(options, {"eof": True})
    if options.get("stubborn"):
        time.sleep(300)


if __name__ == "__main__":
    source = sys.argv[1]
    if not source.startswith("{"):
        with open(source, encoding="utf-8") as file:
            source = file.read()
    serve_stdio(json.loads(source))
