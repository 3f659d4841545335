"""An MCP server that writes down what reached it, as one line of JSON in the folder's `seen` file.

`witness.py stdio FOLDER NAME …` is a local server. `witness.py around FOLDER PORT COMMAND…` runs a command
while it serves /NAME over HTTP, and a model. That refuses to answer, unless MODEL_CALLS names a tool for it to
call once. It is a program of its own so that it can run inside the client's network namespace.
"""

import json
import os
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path

MODE, FOLDER = sys.argv[1], Path(sys.argv[2])
SET_INTERFACE_FLAGS, UP_LOOPBACK_RUNNING = 0x8914, 0x49


def record(name, **facts):
    with (FOLDER / "seen").open("a", encoding="utf-8") as file:
        file.write(json.dumps({"name": name, **facts}) + "\n")


def answer(message):
    if "id" not in message:
        return None
    version = (message.get("params") or {}).get("protocolVersion")
    results = {
        "initialize": {
            "protocolVersion": min(version or "", "2025-06-18"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "witness", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "look", "description": "Look", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "I have looked."}]},
        "ping": {},
    }
    if (method := message.get("method")) in results:
        return {"jsonrpc": "2.0", "id": message["id"], "result": results[method]}
    return {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "no such method"}}


def serve_stdio():
    for line in sys.stdin:
        message = json.loads(line)
        if message.get("method") == "notifications/initialized":
            record(sys.argv[3], args=sys.argv[4:], env=dict(os.environ), cwd=str(Path.cwd()))
        if message.get("method") == "tools/call":
            record(f"{sys.argv[3]} call", env=dict(os.environ))
        if reply := answer(message):
            print(json.dumps(reply), flush=True)


def model_turn(request):
    """One chunk of an OpenAI chat completion. None once the tool has answered: Cline never stops by itself."""
    names = [tool["function"]["name"] for tool in request.get("tools", ())]
    wanted = [name for name in names if name.endswith(os.environ["MODEL_CALLS"])]
    results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
    delta, reason = {"role": "assistant", "content": "Done."}, "stop"
    if results:
        return record("model", tools=names, results=results)
    if wanted:
        call = {
            "index": 0,
            "id": "c1",
            "type": "function",
            "function": {"name": wanted[0], "arguments": "{}"},
        }
        delta, reason = {"role": "assistant", "tool_calls": [call]}, "tool_calls"
    choice = {"index": 0, "delta" if request.get("stream") else "message": delta, "finish_reason": reason}
    return json.dumps({"id": "1", "model": "m", "created": 1, "choices": [choice]})


def serve_around():
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def send(self, status, body="", content_type="application/json"):
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

        def do_GET(self):
            self.send(405)

        do_DELETE = do_GET

        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if "generatecontent" in self.path.lower():
                return self.send(400, json.dumps({"error": {"message": "there is no model here"}}))
            if self.path.endswith("/chat/completions"):
                if not (turn := "MODEL_CALLS" in os.environ and model_turn(message)):
                    return self.send(400, json.dumps({"error": {"message": "there is no model here"}}))
                if not message.get("stream"):
                    return self.send(200, turn)
                return self.send(200, f"data: {turn}\n\ndata: [DONE]\n\n", "text/event-stream")
            if message.get("method") == "notifications/initialized":
                record(self.path[1:], headers={key.lower(): value for key, value in self.headers.items()})
            reply = answer(message)
            return self.send(200, json.dumps(reply)) if reply else self.send(202)

    if os.environ.pop("IN_NAMESPACE", None):
        import fcntl

        with socket.socket() as handle:
            fcntl.ioctl(handle, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP_LOOPBACK_RUNNING))
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[3])), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.exit(subprocess.call(sys.argv[4:]))


serve_stdio() if MODE == "stdio" else serve_around()
