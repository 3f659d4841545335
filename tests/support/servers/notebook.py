"""A server that reads its notes at its start and saves them, slowly, at its end. Two cannot run at once.

Its argument is its folder. A call with "wait" returns once that folder has a file `go`.
"""

import json
import sys
import time
from pathlib import Path

from fake import Brain, send, tool

folder = Path(sys.argv[1])
(folder / "lock").mkdir()
saved = folder / "notes.json"
notes = json.loads(saved.read_bytes()) if saved.exists() else []
brain = Brain(tools=[tool("note")])
for line in sys.stdin:
    message = json.loads(line)
    if message.get("method") == "tools/call":
        arguments = message["params"]["arguments"]
        (folder / "called").touch()
        while arguments.get("wait") and not (folder / "go").exists():
            time.sleep(0.01)
        notes.append(arguments["text"])
        result = {"content": [{"type": "text", "text": " ".join(notes)}]}
        send({"jsonrpc": "2.0", "id": message["id"], "result": result})
    elif "id" in message:
        send(brain.reply(message))
time.sleep(0.7)
saved.write_text(json.dumps(notes), "utf-8")
(folder / "lock").rmdir()
