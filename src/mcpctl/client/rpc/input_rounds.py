"""One call, which may report progress, ask for input and run as a task before it gives its result."""

import asyncio

from mcpctl.base import async_helpers
from mcpctl.base.text import Json
from mcpctl.client.connection import Connection
from mcpctl.client.rpc import tasks
from mcpctl.client.rpc.input_requests import responses_to
from mcpctl.client.rpc.session import Call, Listener, OnRequest
from mcpctl.errors import Code, McpctlError
from mcpctl.protocol import message_shapes, rpc_errors
from mcpctl.protocol.rpc_errors import ServerError

MAX_ROUNDS = 100
_POLL_SECONDS = 0.1
# These may get their response only when the work that they started has ended.
_LONG_REQUESTS = ("tools/call", "prompts/get", "tasks/result")


async def request(
    connection: Connection,
    method: str,
    params: Json,
    listener: Listener,
    timeout: float | None = None,
    *,
    leaves_tasks: bool = False,
    leaves_unknown: bool = False,
) -> Json:
    """Time spent waiting for the user does not count. At the deadline, the server is sent a cancellation.

    `timeout` is the user's --timeout, which replaces the server's setting.

    A relay's client may deal with a task itself (`leaves_tasks`), or with another type of result (`leaves_unknown`).
    """
    await connection.wait_until_listening()
    server, is_long = connection.status.server, method in _LONG_REQUESTS
    seconds = timeout or (server.timeouts.execute if is_long else server.timeouts.read)
    deadline = asyncio.timeout(seconds)

    def untimed(ask: OnRequest) -> OnRequest:
        async def paused(asked: Json) -> Json:
            with async_helpers.paused(deadline):
                return await ask(asked)

        return paused

    listener = listener._replace(
        on_input=untimed(listener.on_input), on_request=listener.on_request and untimed(listener.on_request)
    )
    try:
        async with deadline, connection.session.calling(listener) as call:
            return await _rounds(connection, method, params, call, leaves_tasks, leaves_unknown)
    except TimeoutError as error:
        message = f"no answer to {method} within {seconds:g} s, so it was cancelled; it may have run in part"
        hint = server.advise_more_time("execute" if is_long else "read")
        if timeout:
            hint = f"pass a larger --timeout, or leave that out and {hint}"
        raise connection.explain(McpctlError(Code.TIMEOUT, message, hint)) from error
    except McpctlError as error:
        raise connection.explain(error) from None


async def _rounds(
    connection: Connection, method: str, params: Json, call: Call, leaves_tasks: bool, leaves_unknown: bool
) -> Json:
    session = connection.session
    params = params | ({"_meta": call.meta} if call.meta else {})
    if method == "tools/call" and not leaves_tasks and tasks.must_be_asked_for(connection, params["name"]):
        params["task"] = {}
    retry_params: Json = {}
    has_listed_again = False
    questions = 0
    while questions < MAX_ROUNDS:
        try:
            result = await session.request(method, params | retry_params)
        except ServerError as error:
            # Refused before it ran: the tool's schema has changed which arguments go into headers.
            # Without such headers, the code is the server's own, and the tool may have run.
            has_headers = method == "tools/call" and session.is_modern and session.attempt.transport == "http"
            if error.rpc_code != rpc_errors.HEADER_MISMATCH or not has_headers or has_listed_again:
                raise
            has_listed_again = True
            await connection.list_tools()
            continue
        if leaves_tasks and result.get("resultType") != "input_required":
            return result
        if task := tasks.created_in(result):
            result = await tasks.wait_for(session, task, call)
        result_type = result.get("resultType") or "complete"
        if result_type == "complete" or (leaves_unknown and result_type != "input_required"):
            return result
        if result_type != "input_required" or task:
            message = f'the answer to {method} has the type "{message_shapes.excerpt(result_type)}", unknown to mcpctl'
            raise McpctlError(Code.PROTOCOL_ERROR, message, "the request may have run; update mcpctl")
        retry_params = await _retry_params(result, call)
        # A server that only has us poll gets until the deadline.
        questions += "inputResponses" in retry_params
    raise rpc_errors.protocol_error(f"the server still wanted input after {MAX_ROUNDS} rounds")


async def _retry_params(result: Json, call: Call) -> Json:
    """The parameters to add when the request is sent again."""
    responses = await responses_to(result.get("inputRequests"), call.listener)
    state = {"requestState": result["requestState"]} if result.get("requestState") is not None else {}
    if not responses and not state:
        # The next request would be the same as the last, and would run the tool again.
        raise rpc_errors.protocol_error("the server wants input, but does not say what")
    if not responses:
        await asyncio.sleep(_POLL_SECONDS)
    return ({"inputResponses": responses} if responses else {}) | state
