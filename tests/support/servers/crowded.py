"""A server for several clients. A call stays open until `release`, if its arguments say "hold"."""

import json
import os
import sys

from fake import Brain, record, send, tool

options = json.loads(sys.argv[1])
record(options, {"pids": [os.getpid()]})
can = {"tools": {}, "resources": {"subscribe": True}, "logging": {}, "tasks": {}}
brain = Brain(**{"protocol": "2025-11-25", "tools": [tool("do")], "capabilities": can} | options)
held, asking, listening, tasks = [], {}, {}, []
SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"


def say(**message):
    send({"jsonrpc": "2.0", **message})


def finish(call, **more):
    text = json.dumps({"pid": os.getpid(), **call["params"]["arguments"], **more})
    say(id=call["id"], result={"content": [{"type": "text", "text": text}]})


def ask(call, method):
    asking[f"q{call['id']}"] = call
    form = {"message": "?", "requestedSchema": {"type": "object", "properties": {}}}
    say(id=f"q{call['id']}", method=method, params=call["params"]["arguments"].get("question", form))


def do(call):
    wanted = call["params"]["arguments"]
    if (token := call["params"].get("_meta", {}).get("progressToken")) is not None:
        say(method="notifications/progress", params={"progressToken": token, "progress": wanted.get("n", 0)})
    if "log" in wanted:
        say(method="notifications/message", params={"level": "error", "data": wanted["log"]})
    for uri in wanted.get("touch", ()):
        metas = [{"_meta": {SUBSCRIPTION: each}} for each, uris in listening.items() if uri in uris]
        for meta in metas if listening else [{}]:
            say(method="notifications/resources/updated", params={"uri": uri, **meta})
    if "ask_for_held" in wanted:
        ask(held.pop(), wanted["ask_for_held"])
    while wanted.get("release") and held:
        finish(held.pop())
    if "task" in call["params"]:
        tasks.append({"taskId": f"t{len(tasks)}", "status": "working"})
        say(id=call["id"], result={"task": tasks[-1]})
    elif "ask" in wanted:
        ask(call, wanted["ask"])
    elif wanted.get("hold"):
        held.append(call)
    else:
        finish(call)


for line in sys.stdin:
    record(options, message := json.loads(line))
    method = message.get("method", "")
    if message.get("id") == "late":
        continue
    if not method:
        finish(asking.pop(message["id"]), answer=message.get("result") or message["error"])
    elif method == "tools/call":
        do(message)
    elif method == "ping":
        # Messages that no call causes.
        for each in message["params"].get("say", ()):
            say(**each)
        say(id=message["id"], result={})
    elif method == "subscriptions/listen":
        wanted = message["params"]["notifications"]
        listening[message["id"]] = wanted.get("resourceSubscriptions", ())
        accepted = {"notifications": wanted, "_meta": {SUBSCRIPTION: message["id"]}}
        say(method="notifications/subscriptions/acknowledged", params=accepted)
    elif method.startswith("tasks/"):
        say(id=message["id"], result={"tasks": tasks})
    elif method.endswith(("subscribe", "setLevel")):
        say(id=message["id"], result={})
    elif "id" in message:
        send(brain.reply(message))
