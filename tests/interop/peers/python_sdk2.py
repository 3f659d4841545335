"""A server on version 2 of the Python SDK. Usage: python_sdk2.py stdio|http|sse [legacy]"""

import sys
from typing import Annotated

from greeter import Name, serve
from mcp import MCPError, types
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve


async def refuse_discover(context, call_next):
    """The SDK has no setting for its era, but this makes a client fall back to `initialize`."""
    if context.method == "server/discover":
        raise MCPError(types.METHOD_NOT_FOUND, "Method not found")
    return await call_next(context)


middleware = [refuse_discover] if "legacy" in sys.argv else []
server = MCPServer("python-sdk2", log_level="WARNING", middleware=middleware)


def ask_name() -> Elicit[Name]:
    return Elicit("Who are you?", Name)


@server.tool()
async def greet(greeting: str, answer: Annotated[Name, Resolve(ask_name)], context: Context) -> str:
    """Ask for a name, report progress, and greet it."""
    await context.report_progress(1, 2)
    return f"{greeting}, {answer.name}"


serve(server)
