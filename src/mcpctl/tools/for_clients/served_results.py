"""A call's result as a client of one protocol revision can take it. What it cannot carry becomes text."""

import re
from typing import Any

from mcpctl.base.text import Json, to_json
from mcpctl.protocol.revisions import MODERN
from mcpctl.tools import results
from mcpctl.tools.for_clients import optional_fields
from mcpctl.tools.for_clients.served_tools import (
    STRUCTURED_SINCE,
    WRAPPER_KEY,
    allows_non_objects,
    wraps_results,
)

# For each type of content: the revision that brought it, and the strings that it must have.
_CONTENT_TYPES = {
    "text": ("2024-11-05", ("text",)),
    "image": ("2024-11-05", ("data", "mimeType")),
    "resource": ("2024-11-05", ()),
    "audio": ("2025-03-26", ("data", "mimeType")),
    "resource_link": ("2025-06-18", ("uri", "name")),
}
_RESULT_KEYS = ("content", "structuredContent", "isError", "_meta", "resultType")
_BASE64 = re.compile(r"[A-Za-z0-9+/]*={0,2}")


def result(given: Json, tool: Json, version: str, repaired: list[str]) -> Json:
    """Each optional field that had to be left out is added to `repaired`."""
    served = optional_fields.sift(
        {k: given[k] for k in given if k == "_meta"}, optional_fields.RESULT, "", repaired
    )
    content = given.get("content")
    blocks = content if isinstance(content, list) else [content] if content else []
    served["content"] = [
        each for block in blocks if block is not None for each in blocks_for(block, version, repaired)
    ]
    # A client would drop them, and 2024-10-07 has the whole result in "toolResult".
    if others := {
        key: value for key, value in given.items() if key not in _RESULT_KEYS and value is not None
    }:
        served["content"].append(_as_text(others))
    if (failed := given.get("isError")) is not None:
        served["isError"] = bool(failed) and str(failed).lower() != "false"
    return served | _structured(given, tool, version, served["content"])


def _structured(given: Json, tool: Json, version: str, content: list[Json]) -> Json:
    value, is_wrapped = given.get("structuredContent"), wraps_results(tool, version)
    # Null means "none", unless the tool's schema says that its result need not be an object.
    if value is None and not ("structuredContent" in given and allows_non_objects(tool)):
        return {}
    fits = version >= MODERN or (version >= STRUCTURED_SINCE and isinstance(value, dict) and not is_wrapped)
    if fits and value is not None:
        return {"structuredContent": value}
    if not results.duplicates_text(value, [block["text"] for block in content if block["type"] == "text"]):
        content = [*content, _as_text(value)]
    # The SDKs take a null for none, so for 2026-07-28 the text is all that is left of it.
    if version < STRUCTURED_SINCE or fits:
        return {"content": content}
    return {"content": content, "structuredContent": {WRAPPER_KEY: value}}


def blocks_for(given: Any, version: str, repaired: list[str]) -> list[Json]:
    if not isinstance(given, dict):
        return [{"type": "text", "text": given} if isinstance(given, str) else _as_text(given)]
    dropped: list[str] = []
    block = optional_fields.sift(given, optional_fields.CONTENT_BLOCK, "content.", dropped)
    if block.get("type") is None and "text" in block:
        block["type"] = "text"
    if block.get("type") == "resource_link":
        block.setdefault("name", block.get("uri"))
    if _is_carried(block, version):
        repaired.extend(dropped)
        return [block]
    # Base64 in a text block would only fill the model's context.
    if "mimeType" in block and _is_base64(block.get("data")):
        resource = {"uri": "mcpctl://content", "mimeType": block["mimeType"], "blob": block["data"]}
        rest = {key: value for key, value in given.items() if key != "data"}
        return [_as_text(rest), {"type": "resource", "resource": resource}]
    return [_as_text(given)]


def _is_carried(block: Json, version: str) -> bool:
    if (kind := str(block.get("type"))) not in _CONTENT_TYPES:
        return False
    since, needed = _CONTENT_TYPES[kind]
    if version < since or not all(isinstance(block.get(key), str) for key in needed):
        return False
    if kind == "resource":
        inner = block.get("resource", {})
        return isinstance(inner.get("uri"), str) and ("text" in inner or _is_base64(inner.get("blob")))
    return "data" not in needed or _is_base64(block["data"])


def _is_base64(value: Any) -> bool:
    """As JavaScript's `atob` judges it: line breaks are allowed, and padding is optional."""
    if not isinstance(value, str):
        return False
    text = value.replace("\n", "").replace("\r", "")
    has_whole_bytes = len(text) % 4 == 0 if text.endswith("=") else len(text) % 4 != 1
    return has_whole_bytes and _BASE64.fullmatch(text) is not None


def _as_text(value: Any) -> Json:
    return {"type": "text", "text": to_json(value, indent=None)}
