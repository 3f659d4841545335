"""A server on the current SDK. It serves stdio, or Streamable HTTP on loopback when given `http`."""

import os
import socket
import sys
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import MCPServer

server = MCPServer("sdk", log_level="WARNING")


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def shout(text: str) -> str:
    """Repeat a text in capitals."""
    return text.upper()


def serve_http():
    # Binding here, rather than being told a port, leaves no moment for another test to take it.
    listener = socket.create_server(("127.0.0.1", 0))
    host, port = listener.getsockname()
    Path(os.environ["ADDRESS_FILE"]).write_text(f"{host} {port}\n", "utf-8")
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="warning")).run([listener])


if __name__ == "__main__":
    if sys.argv[1:] == ["http"]:
        serve_http()
    else:
        server.run()
