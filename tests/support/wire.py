"""A bare JSON-RPC client on a child's pipes, of the handshake era."""

import itertools
import json
import threading
from concurrent.futures import Future

from support.harness import DEADLINE


class Wire:
    def __init__(self, process, on_question=None):
        """With `on_question`, the client can be asked for input."""
        self.process = process
        self.notifications, self.questions = [], []
        self._on_question = on_question
        self._ids = itertools.count(1)
        self._replies = {}
        self._writing = threading.Lock()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        capabilities = {"elicitation": {}} if self._on_question else {}
        info = {"name": "test", "version": "1"}
        self.request("initialize", protocolVersion="2025-11-25", capabilities=capabilities, clientInfo=info)
        self.send(method="notifications/initialized")
        return self

    def __exit__(self, *exception):
        self.process.stdin.close()
        self.process.wait(DEADLINE)
        self._reader.join(DEADLINE)
        with self.process:
            self.err = self.process.stderr.read().decode() if self.process.stderr else ""
        assert "Traceback" not in self.err, self.err

    def _read(self):
        for line in self.process.stdout:
            message = json.loads(line)
            if "method" not in message:
                self._replies.pop(message["id"]).set_result(message)
            elif "id" in message:
                self.questions.append(message["params"])
                self.send(id=message["id"], result=self._on_question(message["params"]))
            else:
                self.notifications.append(message)
        for reply in self._replies.values():
            reply.set_exception(EOFError("the server has gone"))

    def send(self, **message):
        with self._writing:
            self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self.process.stdin.flush()

    def begin(self, method, **params):
        reply = Future()
        reply.id = next(self._ids)
        self._replies[reply.id] = reply
        self.send(id=reply.id, method=method, params=params)
        return reply

    def request(self, method, **params):
        reply = self.begin(method, **params).result(DEADLINE)
        return reply.get("result", reply)

    def call(self, name, /, **arguments):
        return self.request("tools/call", name=name, arguments=arguments)

    def text(self, name, /, **arguments):
        return self.call(name, **arguments)["content"][0]["text"]

    def names(self, prefix=""):
        return [
            tool["name"] for tool in self.request("tools/list")["tools"] if tool["name"].startswith(prefix)
        ]

    def count(self, method):
        return sum(message["method"] == f"notifications/{method}" for message in self.notifications)
