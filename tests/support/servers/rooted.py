"""A server whose resources are its client's roots."""

import json
import sys

from fake import Brain, send

brain, listing = Brain(capabilities={"tools": {}, "resources": {}}), {}
for line in sys.stdin:
    message = json.loads(line)
    if message.get("method") == "resources/list":
        listing[question := f"roots-{message['id']}"] = message["id"]
        send({"jsonrpc": "2.0", "id": question, "method": "roots/list"})
    elif "method" not in message:
        roots = message.get("result", {}).get("roots", [])
        send({"jsonrpc": "2.0", "id": listing.pop(message["id"]), "result": {"resources": roots}})
    elif "id" in message:
        send(brain.reply(message))
