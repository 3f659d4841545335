"""Rewording parameters and results for a client or a server on the other side of revision 2026-07-28."""

from typing import Any

from mcpctl import masking
from mcpctl.base.text import Json, to_json
from mcpctl.client import tool_definitions
from mcpctl.protocol import message_shapes, revisions
from mcpctl.protocol.revisions import LIST_KEYS, MODERN, ClientInfo, Handshake

_REQUEST_KEYS = (
    revisions.VERSION_KEY,
    revisions.CLIENT_INFO_KEY,
    revisions.CAPABILITIES_KEY,
    revisions.LOG_LEVEL_KEY,
)
_NOT_CACHED = {"ttlMs": 0, "cacheScope": "private"}


def handshake_result(handshake: Handshake, client: ClientInfo, server_name: str) -> Json:
    """The response to the client's `initialize` or `server/discover`."""
    given = masking.mask_data(handshake.result)
    capabilities = {name: value for name, value in handshake.capabilities.items() if isinstance(value, dict)}
    # `mcpctl tools` asks a server that declares nothing, or says "tools": true. Other clients would not.
    if handshake.capabilities.get("tools") or not capabilities.keys() & {"tools", "resources", "prompts"}:
        capabilities.setdefault("tools", {})
    # The relay itself says when a list has changed, and when the server has lost its state.
    for kind in capabilities.keys() & {"tools", "resources", "prompts"}:
        capabilities[kind] = capabilities[kind] | {"listChanged": True}
    capabilities.setdefault("logging", {})
    info = given.get("serverInfo") or message_shapes.field(given, "_meta", revisions.SERVER_INFO_KEY)
    info = {"name": server_name, "version": ""} | _without_nulls(info if isinstance(info, dict) else {})
    if (handshake.protocol == MODERN) != (client.version == MODERN):
        # The relay waits for a task itself, as tasks before and after 2026-07-28 have nothing in common.
        capabilities.pop("tasks", None)
        given = {"instructions": given.get("instructions"), "_meta": {revisions.SERVER_INFO_KEY: info}}
    result = _without_nulls(given) | {"capabilities": capabilities}
    if client.version == MODERN:
        return {"resultType": "complete", **_NOT_CACHED, **result, "supportedVersions": [MODERN]}
    version = client.version if handshake.protocol == MODERN else handshake.protocol
    return result | {"protocolVersion": version, "serverInfo": info}


def params_for(params: Json, *, is_modern: bool, log_level: str | None) -> Json:
    """For a server on the other side of 2026-07-28 from the client."""
    meta = {key: value for key, value in params.get("_meta", {}).items() if key not in _REQUEST_KEYS}
    if is_modern and log_level:
        meta[revisions.LOG_LEVEL_KEY] = log_level
    dropped = ("_meta", "task", "inputResponses", "requestState")
    return {key: value for key, value in params.items() if key not in dropped} | (
        {"_meta": meta} if meta else {}
    )


def with_tasks(params: Json) -> Json:
    """For a 2026-07-28 server, whose tasks the relay waits for if the client cannot."""
    meta = params.get("_meta", {})
    if not isinstance(declared := meta.get(revisions.CAPABILITIES_KEY), dict):
        return params
    merged = ClientInfo(MODERN, declared, {}).modern_meta[revisions.CAPABILITIES_KEY]
    return params | {"_meta": meta | {revisions.CAPABILITIES_KEY: declared | merged}}


def url_questions(rpc_error: Any) -> list[Json]:
    """The requests that stand for error -32042 in 2026-07-28."""
    asked = message_shapes.field(rpc_error, "data", "elicitations")
    return [
        {
            "method": "elicitation/create",
            "params": {"mode": "url", "message": str(each.get("message", "")), "url": each["url"]},
        }
        for each in (asked if isinstance(asked, list) else ())
        if isinstance(message_shapes.field(each, "url"), str)
    ]


def result_for(client: ClientInfo, method: str, result: Json) -> Json:
    if key := LIST_KEYS.get(method):
        items = result[key] if isinstance(result.get(key), list) else []
        if key == "tools":
            items = [_sound(tool, client.version) for tool in items if tool_definitions.problem(tool) is None]
        result = masking.mask_data(_without_nulls(result) | {key: items})
    if client.version == MODERN:
        return {
            "resultType": "complete",
            **(_NOT_CACHED if key or method == "resources/read" else {}),
            **result,
        }
    if "resultType" in result:
        result = {name: value for name, value in result.items() if name not in ("resultType", *_NOT_CACHED)}
    if method == "tools/call" and not isinstance(result.get("structuredContent", {}), dict):
        # Only 2026-07-28 allows other values there.
        result = dict(result)
        as_text = [{"type": "text", "text": to_json(result.pop("structuredContent"), indent=None)}]
        result["content"] = result.get("content") or as_text
    return result


def with_content_for(version: str, result: Json) -> Json:
    """A tool's or a prompt's result, in which each block that this revision lacks is converted."""
    from mcpctl.tools.for_clients.served_results import blocks_for

    if isinstance(content := result.get("content"), list):
        return result | {"content": [each for block in content for each in blocks_for(block, version, [])]}
    if isinstance(messages := result.get("messages"), list):
        converted = [
            message | {"content": each}
            for message in messages
            if isinstance(message, dict)
            for each in blocks_for(message.get("content"), version, [])
        ]
        return result | {"messages": converted}
    return result


def _sound(tool: Json, version: str) -> Json:
    """One tool that bends the protocol would make a strict client refuse the whole list."""
    return _without_nulls(tool_definitions.repair(tool, version).definition)


def _without_nulls(fields: dict[str, Any]) -> Json:
    return {key: value for key, value in fields.items() if value is not None}
