"""A server with state: each call adds one to a number, and answers with it and with where it runs."""

import json
import os
import sys
import time

from fake import Brain, record, send, tool

options, count = json.loads(sys.argv[1]), 0
record(options, {"pids": [os.getpid()]})
brain = Brain(tools=[tool("count")], capabilities={"tools": {}, "resources": {}})
for line in sys.stdin:
    record(options, message := json.loads(line))
    if message.get("method") in ("tools/call", "resources/read"):
        count += 1
        time.sleep(message["params"].get("arguments", {}).get("sleep", 0))
        said = {
            "type": "text",
            "text": json.dumps({"count": count, "cwd": os.getcwd(), "key": os.environ.get("KEY")}),
        }
        send({"jsonrpc": "2.0", "id": message["id"], "result": {"content": [said], "contents": [said]}})
    elif "id" in message:
        send(brain.reply(message))
