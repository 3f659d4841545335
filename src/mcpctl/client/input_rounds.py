"""One request that may take long, report progress, and ask for input on the way."""

import asyncio

from mcpctl.base import aio
from mcpctl.base.text import Json
from mcpctl.client import catalog, protocol
from mcpctl.client.connection import Connection, explain
from mcpctl.client.protocol import Listener, OnInput, ServerError
from mcpctl.errors import McpctlError

MAX_ROUNDS = 100
_POLL_SECONDS = 0.1


async def request(
    connection: Connection, method: str, params: Json, listener: Listener, seconds: float
) -> Json:
    """Time spent waiting for the user does not count. At the deadline, the server is sent a cancellation."""
    deadline = asyncio.timeout(seconds)

    async def on_input(asked: Json) -> Json:
        with aio.paused(deadline):
            return await listener.on_input(asked)

    try:
        async with deadline:
            return await _rounds(connection, method, params, Listener(listener.on_progress, on_input))
    except TimeoutError as error:
        message = f"no answer to {method} within {seconds:g} s, so it was cancelled; it may have run in part"
        key = "read_timeout" if method == "resources/read" else "execute_timeout"
        timeout = McpctlError("timeout", message, f'pass --timeout, or raise "{key}"')
        raise explain(timeout, connection.trace) from error
    except McpctlError as error:
        raise explain(error, connection.trace) from None


async def _rounds(connection: Connection, method: str, params: Json, listener: Listener) -> Json:
    from mcpctl.client.session import Session

    session = connection.peer
    assert isinstance(session, Session)
    answers: Json = {}
    relisted = False
    for _ in range(MAX_ROUNDS):
        try:
            result = await session.call(method, params | answers, listener.on_progress, listener.on_input)
        except ServerError as error:
            # Refused before it ran: the tool's schema has changed which arguments go into headers.
            if error.rpc_code != protocol.HEADER_MISMATCH or relisted:
                raise
            relisted = True
            await catalog.list_tools(session, connection.status.server.name)
            continue
        if result.get("resultType") != "input_required":
            return result
        answers = await _answer(result, listener.on_input)
    raise protocol.protocol_error(f"the server still wanted input after {MAX_ROUNDS} rounds")


async def _answer(result: Json, on_input: OnInput) -> Json:
    """The parameters to add when asking again (2026-07-28)."""
    if not isinstance(wanted := result.get("inputRequests") or {}, dict):
        raise protocol.protocol_error("the server's inputRequests is not an object")
    responses = {}
    for key, asked in wanted.items():
        method = asked.get("method") if isinstance(asked, dict) else None
        if method != "elicitation/create" or not isinstance(asked.get("params"), dict):
            message = f"the server asks for {protocol.excerpt(method)}, which mcpctl does not offer"
            raise McpctlError("unsupported-input", message, "use a client that has a model")
        responses[key] = await on_input(asked["params"])
    if not responses:
        await asyncio.sleep(_POLL_SECONDS)
    state = {"requestState": result["requestState"]} if result.get("requestState") is not None else {}
    return ({"inputResponses": responses} if responses else {}) | state
