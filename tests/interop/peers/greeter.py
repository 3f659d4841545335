"""What the servers on both versions of the Python SDK share."""

import os
import socket
import sys
from pathlib import Path

import uvicorn
from pydantic import BaseModel


class Name(BaseModel):
    name: str = "Ada"


def serve(server):
    """Serve on the transport that the first argument names."""
    transport = sys.argv[1]
    if transport == "stdio":
        server.run()
        return
    app = server.sse_app() if transport == "sse" else server.streamable_http_app()
    listener = socket.create_server(("127.0.0.1", 0))
    host, port = listener.getsockname()
    Path(os.environ["ADDRESS_FILE"]).write_text(f"{host} {port}\n", encoding="utf-8")
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
