"""Responding to the `inputRequests` of a 2026-07-28 result or task."""

import asyncio
from collections.abc import Container
from typing import Any

from mcpctl.base.text import Json
from mcpctl.client.rpc.session import Listener
from mcpctl.errors import Code, McpctlError
from mcpctl.protocol import message_shapes, rpc_errors


async def responses_to(requests: Any, listener: Listener, *, answered: Container[str] = ()) -> Json:
    """The `inputResponses` to each request whose key is not yet `answered`."""
    if not isinstance(requests := requests or {}, dict):
        raise rpc_errors.protocol_error("the server's inputRequests is not an object")
    open_requests = {key: request for key, request in requests.items() if key not in answered}
    if listener.on_request and all(message_shapes.field(each, "method") for each in open_requests.values()):
        asking = [
            asyncio.ensure_future(listener.on_request(each | {"key": key}))
            for key, each in open_requests.items()
        ]
        try:
            return dict(zip(open_requests, await asyncio.gather(*asking), strict=True))
        finally:
            for task in asking:
                task.cancel()
    responses = {}
    for key, request in open_requests.items():
        method = message_shapes.field(request, "method")
        if method != "elicitation/create" or not isinstance(request.get("params"), dict):
            message = f"the server asks for {message_shapes.excerpt(method)}, which mcpctl does not offer"
            raise McpctlError(Code.UNSUPPORTED_INPUT, message, "use a client that has a model")
        responses[key] = await listener.on_input(request["params"])
    return responses
