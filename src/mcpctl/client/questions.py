"""Answering the `inputRequests` of a 2026-07-28 result or task."""

from collections.abc import Container
from typing import Any

from mcpctl.base.text import Json
from mcpctl.client import protocol
from mcpctl.client.session import OnInput
from mcpctl.errors import McpctlError


async def answer_all(requests: Any, on_input: OnInput, *, answered: Container[str] = ()) -> Json:
    """The `inputResponses` to each request whose key is not yet `answered`."""
    if not isinstance(requests := requests or {}, dict):
        raise protocol.protocol_error("the server's inputRequests is not an object")
    responses = {}
    for key, request in requests.items():
        method = protocol.field(request, "method")
        if method != "elicitation/create" or not isinstance(request.get("params"), dict):
            message = f"the server asks for {protocol.excerpt(method)}, which mcpctl does not offer"
            raise McpctlError("unsupported-input", message, "use a client that has a model")
        if key not in answered:
            responses[key] = await on_input(request["params"])
    return responses
