"""A server whose one tool runs a shell script and returns its output."""

import json
import subprocess
import sys

from fake import Brain, send, tool


class Shell(Brain):
    def call(self, params, modern):
        script = params["arguments"]["script"]
        done = subprocess.run(
            ["sh", "-c", script], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
        )
        return {"content": [{"type": "text", "text": done.stdout}]}


if __name__ == "__main__":
    brain = Shell(tools=[tool("sh")])
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            send(brain.reply(message))
