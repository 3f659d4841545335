"""A server that connects and offers nothing, as many do without their key."""

import asyncio

from mcpctl.client.diagnose import local_failure
from mcpctl.client.rpc.session import Session
from mcpctl.client.status import Status
from mcpctl.errors import McpctlError
from mcpctl.protocol import rpc_errors
from mcpctl.protocol.revisions import Handshake

_WAIT_SECONDS = 2
_LISTS = (
    ("resources", "resources/list", "resources"),
    ("resources", "resources/templates/list", "resourceTemplates"),
    ("prompts", "prompts/list", "prompts"),
)


async def note(session: Session, handshake: Handshake, status: Status) -> str | None:
    """The status's note, with a remark if the server is known to be empty. It never raises."""
    if status.listed or status.left_out or await _may_offer_more(session, handshake):
        return status.note
    attempt = session.attempt
    advice = (
        list(local_failure.advise(status.server, attempt.launch, attempt.stderr.lines()))
        if attempt.launch
        else []
    )
    remarks = [
        status.note,
        "it lists no tools, resources or prompts",
        *(advice or ["it may need a key or a setting"]),
    ]
    return "; ".join(filter(None, remarks))


async def _may_offer_more(session: Session, handshake: Handshake) -> bool:
    try:
        async with asyncio.timeout(_WAIT_SECONDS):
            for capability, method, key in _LISTS:
                if capability in handshake.capabilities and await _has_items(session, method, key):
                    return True
    except (McpctlError, TimeoutError):
        return True
    return False


async def _has_items(session: Session, method: str, key: str) -> bool:
    try:
        page = await session.request(method, {})
    except rpc_errors.ServerError as error:
        return bool(error.rpc_code != rpc_errors.METHOD_NOT_FOUND)
    return bool(page.get(key) or page.get("nextCursor"))
