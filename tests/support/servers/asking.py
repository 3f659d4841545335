"""A stdio server of either era that uses all that a relay has to carry. Its argument is its revision."""

import json
import os
import sys

MODERN = sys.argv[1] == "2026-07-28"
META = "io.modelcontextprotocol/"
QUESTIONS = {
    "roots": {"method": "roots/list"},
    "sample": {"method": "sampling/createMessage", "params": {"messages": [], "maxTokens": 5}},
}
CAPABILITIES = {"tools": {"listChanged": True}, "resources": {"subscribe": True}, "logging": {}}
client, subscriptions, subscribed = {}, {}, []


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def said(value):
    return {"content": [{"type": "text", "text": json.dumps(value)}]}


def ask(params):
    if MODERN and params.get("requestState") == "asked":
        return said(params["inputResponses"])
    if MODERN:
        return {"resultType": "input_required", "inputRequests": QUESTIONS, "requestState": "asked"}
    answers = {}
    for key, question in QUESTIONS.items():
        send(id=key, **question)
        reply = next(each for each in map(json.loads, sys.stdin) if each.get("id") == key)
        answers[key] = reply.get("result", reply)
    return said(answers)


def announce():
    notices = [("tools/list_changed", {})] + [("resources/updated", {"uri": uri}) for uri in subscribed]
    for method, params in [] if MODERN else notices:
        send(method=f"notifications/{method}", params=params)
    for request_id, wanted in subscriptions.items():
        meta = {"_meta": {f"{META}subscriptionId": request_id}}
        if wanted.get("toolsListChanged"):
            send(method="notifications/tools/list_changed", params=meta)
        for uri in wanted.get("resourceSubscriptions", ()):
            send(method="notifications/resources/updated", params={"uri": uri, **meta})
    return said("announced")


def result_of(message, params):
    method, meta = message["method"], params.get("_meta", {})
    if MODERN:
        client.update(info=meta[f"{META}clientInfo"], capabilities=meta[f"{META}clientCapabilities"])
    if method == "server/discover" and MODERN:
        info = {f"{META}serverInfo": {"name": "asking", "version": "7"}}
        return {"supportedVersions": [sys.argv[1]], "capabilities": CAPABILITIES, "_meta": info}
    if method == "initialize" and not MODERN:
        client.update(info=params["clientInfo"], capabilities=params["capabilities"])
        info = {"name": "asking", "version": "7"}
        return {"protocolVersion": sys.argv[1], "capabilities": CAPABILITIES, "serverInfo": info}
    if method == "resources/subscribe" and not MODERN:
        return subscribed.append(params["uri"]) or {}
    if method == "acme/custom":
        return {"got": params["x"]}
    if method != "tools/call":
        return None
    if "progressToken" in meta:
        send(method="notifications/progress", params={"progressToken": meta["progressToken"], "progress": 1})
    tools = {"ask": lambda: ask(params), "announce": announce, "who": lambda: said(client)}
    return tools.get(params["name"], lambda: said(os.environ.get("KEY")))()


for line in sys.stdin:
    message = json.loads(line)
    params = message.get("params", {})
    if "id" not in message:
        continue
    if MODERN and "_meta" not in params:
        send(id=message["id"], error={"code": -32022, "message": "no", "data": {"supported": [sys.argv[1]]}})
    elif MODERN and message["method"] == "subscriptions/listen":
        subscriptions[message["id"]] = params["notifications"]
        meta = {f"{META}subscriptionId": message["id"]}
        send(method="notifications/subscriptions/acknowledged", params=params | {"_meta": meta})
    elif (result := result_of(message, params)) is None:
        send(id=message["id"], error={"code": -32601, "message": "Method not found", "data": "as sent"})
    else:
        send(id=message["id"], result=result)
