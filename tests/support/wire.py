"""A bare JSON-RPC client on a child's pipes, of either era."""

import itertools
import json
import threading
from concurrent.futures import Future

from support.harness import DEADLINE

META = "io.modelcontextprotocol/"
INFO = {"name": "test", "version": "1"}
GATEWAY = ("serve", "--gateway", "--mode", "full-access")


class Wire:
    def __init__(self, process, on_question=None, *, modern=False, capabilities=None):
        """With `on_question`, the client can be asked for input."""
        self._capabilities = capabilities or ({"elicitation": {}} if on_question else {})
        self._meta = {f"{META}protocolVersion": "2026-07-28", f"{META}clientInfo": INFO} if modern else None
        self.process = process
        self.notifications, self.questions = [], []
        self._on_question = on_question
        self._ids = itertools.count(1)
        self._replies = {}
        self._writing = threading.Lock()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        if self._meta:
            self.greeting = self.request("server/discover")
            return self
        self.greeting = self.request(
            "initialize", protocolVersion="2025-11-25", capabilities=self._capabilities, clientInfo=INFO
        )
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
                self._replies.pop(message["id"], Future()).set_result(message)
            elif "id" in message:
                self.send(id=message["id"], result=self._answer(message))
            else:
                self.notifications.append(message)
        for reply in self._replies.values():
            reply.set_exception(EOFError("the server has gone"))

    def _answer(self, question):
        self.questions.append(question.get("params", {}))
        return self._on_question(self.questions[-1])

    def send(self, **message):
        with self._writing:
            self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self.process.stdin.flush()

    def begin(self, method, **params):
        if self._meta:
            params["_meta"] = (
                self._meta | {f"{META}clientCapabilities": self._capabilities} | params.get("_meta", {})
            )
        reply = Future()
        reply.id = next(self._ids)
        self._replies[reply.id] = reply
        self.send(id=reply.id, method=method, params=params)
        return reply

    def request(self, method, **params):
        reply = self.begin(method, **params).result(DEADLINE)
        result = reply.get("result", reply)
        if self._meta and result.get("resultType") == "input_required":
            answers = {key: self._answer(question) for key, question in result["inputRequests"].items()}
            return self.request(
                method, **params | {"inputResponses": answers, "requestState": result["requestState"]}
            )
        return result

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
