"""Config entries for the scriptable server, and the same server over HTTP."""

import json
import queue
import socket
import sys
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.harness import SERVERS
from support.servers.fake import Brain

HANG = {"ignore": ["server/discover", "initialize"]}
FORM = {
    "message": "Who are you?",
    "requestedSchema": {
        "type": "object",
        "properties": {"name": {"type": "string", "default": "me"}, "age": {"type": "integer"}},
    },
}


def fake(entry=None, **options):
    """The entry of a stdio server that behaves as the options say."""
    args = [str(SERVERS / "fake.py"), json.dumps(options, default=str)]
    return {"command": sys.executable, "args": args, **(entry or {})}


def counter(entry=None, **options):
    args = [str(SERVERS / "counter.py"), json.dumps(options, default=str)]
    return {"command": sys.executable, "args": args, **(entry or {})}


def crowded(entry=None, **options):
    args = [str(SERVERS / "crowded.py"), json.dumps(options, default=str)]
    return {"command": sys.executable, "args": args, "shared": True, **(entry or {})}


def events(log):
    lines = log.read_text("utf-8").split("\n")[:-1] if log.exists() else []
    return [json.loads(line) for line in lines]


def methods(log):
    return [event["method"] for event in events(log) if "method" in event]


def pids(log):
    return [pid for event in events(log) for pid in event.get("pids", [])]


def sent(log, method):
    return [event for event in events(log) if event.get("method") == method]


def event_bytes(event):
    return (event if isinstance(event, str) else f"data: {json.dumps(event)}\n\n").encode()


@dataclass
class Seen:
    verb: str
    path: str
    headers: object
    message: dict

    @property
    def step(self):
        return self.message.get("method", self.verb)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def answer(self, status, body=b"", content_type="application/json", **headers):
        """`body` is JSON, text, bytes, or an iterator of bytes to stream."""
        body = json.dumps(body) if isinstance(body, dict) else body
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        if content_type:
            self.send_header("Content-Type", content_type)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        if isinstance(body, bytes):
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        for chunk in [body] if isinstance(body, bytes) else body:
            self.wfile.write(chunk)
        return True

    def stream(self, *events, keep_open=False):
        """Answer with an event stream. Each event is a message, or text to send as it is."""
        self.answer(200, map(event_bytes, events), "text/event-stream")
        return self.wait_for_hang_up() if keep_open else True

    def wait_for_hang_up(self):
        self.rfile.read(1)
        return True

    def reply(self, seen):
        return self.server.brain.reply(seen.message)

    def handle_any(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_json = self.headers.get("Content-Type") == "application/json"
        seen = Seen(
            self.command, self.path, self.headers, json.loads(self.body) if is_json and self.body else {}
        )
        self.server.seen.append(seen)
        if not self.server.intercept(self, seen):
            (self.serve_sse if self.server.sse else self.serve_streamable)(seen)

    do_GET = do_POST = do_DELETE = do_CONNECT = handle_any

    def serve_streamable(self, seen):
        if seen.verb != "POST":
            return self.answer(405)
        if "id" not in seen.message or "method" not in seen.message:
            return self.answer(202)
        reply = self.server.brain.reply(seen.message)
        session = {"Mcp_Session_Id": f"s{len(self.server.seen)}"} if seen.step == "initialize" else {}
        if "error" in reply:
            return self.answer(400, reply)
        if self.server.stream:
            return self.answer(200, f"data: {json.dumps(reply)}\n\n", "text/event-stream", **session)
        return self.answer(200, reply, **session)

    def serve_sse(self, seen):
        if seen.verb == "GET":
            self.server.outbox = outbox = queue.Queue()
            outbox.put(f"event: endpoint\ndata: {self.server.endpoint}\n\n".encode())
            return self.answer(200, iter(outbox.get, None), "text/event-stream")
        if not seen.path.startswith("/messages"):
            return self.answer(self.server.sse)
        if "id" in seen.message:
            self.server.outbox.put(f"data: {json.dumps(self.server.brain.reply(seen.message))}\n\n".encode())
        return self.answer(202)


class Web(ThreadingHTTPServer):
    """Streamable HTTP, or with `sse=STATUS` the old transport, refusing a POST with that status.

    `intercept(handler, seen)` may answer a request first.
    """

    def __init__(self, intercept=None, sse=None, stream=False, endpoint="/messages", tls=None, **options):
        super().__init__(("127.0.0.1", 0), Handler)
        self.intercept = intercept or (lambda handler, seen: False)
        self.sse, self.stream, self.endpoint = sse, stream, endpoint
        self.brain = Brain(**options)
        self.seen = []
        self.outbox = queue.Queue()
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/mcp"
        self._is_closing = False
        self._accepting = threading.Thread(target=self._accept, daemon=True)
        self._accepting.start()

    def _accept(self):
        """Unlike `serve_forever`, this does not poll, which adds up in a test with thirty servers."""
        while not self._is_closing:
            self.handle_request()

    @property
    def steps(self):
        return [seen.step for seen in self.seen]

    def requests(self, step):
        return [seen for seen in self.seen if seen.step == step]

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # a client may hang up at any time
            super().handle_error(request, client_address)

    def close(self):
        self.outbox.put(None)
        self._is_closing = True
        if self._accepting.is_alive():
            socket.create_connection(self.server_address).close()  # wakes the thread
        self._accepting.join()
        self.server_close()


def always(*answer, **headers):
    return lambda handler, seen: handler.answer(*answer, **headers)


def on(step, act, times=None):
    """An `intercept` that leaves this step to `act(handler, seen)`: always, or the first few times."""
    return lambda handler, seen: (
        seen.step == step
        and (times is None or handler.server.steps.count(step) <= times)
        and act(handler, seen)
    )


def either(*intercepts):
    return lambda handler, seen: any(intercept(handler, seen) for intercept in intercepts)


def by_name(result):
    return {status["name"]: status for status in result.json["servers"]}


def codes(result):
    return {name: status["error"] and status["error"]["code"] for name, status in by_name(result).items()}


def entries_of(servers):
    """Config entries for a table of stdio entries and `Web` servers."""
    return {
        name: {"url": server.url} if isinstance(server, Web) else server for name, server in servers.items()
    }
