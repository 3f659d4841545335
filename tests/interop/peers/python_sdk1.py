"""A server on version 1 of the Python SDK. Usage: python_sdk1.py stdio|http|sse"""

from greeter import Name, serve
from mcp.server.fastmcp import Context, FastMCP

server = FastMCP("python-sdk1", log_level="WARNING")


@server.tool()
async def greet(greeting: str, context: Context) -> str:
    """Report progress, ask for a name, and greet it."""
    await context.report_progress(1, 2)
    answer = await context.elicit("Who are you?", Name)
    return f"{greeting}, {answer.data.name}"


serve(server)
