"""Finding the JSON-RPC messages in text that a server sent."""

import json
import re
from typing import Any, NamedTuple

from mcpctl.base.text import Json
from mcpctl.protocol import message_shapes, rpc_errors

# NaN could not be printed as JSON again. A raw tab or line break inside a string has only one meaning.
_DECODER = json.JSONDecoder(parse_constant=lambda _: None, strict=False)
_JSON_START = re.compile(r'(?:\[\s*)?\{\s*["}]|\[\s*\]|\{\s*\Z')
_MESSAGE_KEYS = {"id", "result", "error", "method", "params"}
# Each false start may cost a pass over the rest of the text.
_MAX_FALSE_STARTS = 8


class Found(NamedTuple):
    messages: list[Json]
    # The rest of the text, such as a banner or a log line.
    other: str
    # Whether the text ends in the middle of a JSON value.
    is_cut_off: bool


def is_request(message: Json) -> bool:
    """Some servers give a notification an id, such as 0."""
    has_id = message.get("id") is not None
    return has_id and not is_response(message) and not str(message["method"]).startswith("notifications/")


def is_response(message: Json) -> bool:
    """Some servers write every field into every message, or repeat the request's method in its response."""
    return not message.get("method") or bool(
        message.get("result") or message_shapes.field(message, "error", "message")
    )


def _is_message(value: Any, *, needs_marker: bool) -> bool:
    if not isinstance(value, dict):
        return False
    return "jsonrpc" in value or (
        not needs_marker and "id" in value and len(value) > 1 and value.keys() <= _MESSAGE_KEYS
    )


def find_messages(text: str) -> Found:
    """The text may hold one message, several, a batch, or other text around them."""
    messages: list[Json] = []
    other: list[str] = []
    taken = position = false_starts = 0
    is_cut_off = False
    while false_starts < _MAX_FALSE_STARTS and (start := _JSON_START.search(text, position)):
        try:
            value, position = _DECODER.raw_decode(text, start.start())
        except RecursionError as error:
            raise rpc_errors.protocol_error("the server sent JSON that is nested too deeply") from error
        except ValueError as error:
            if is_cut_off := _ran_out_of_text(error):
                break
            position, false_starts = start.start() + 1, false_starts + 1
            continue
        batch = value if isinstance(value, list) else [value]
        # Inside damaged JSON, an object with an "id" is more likely data than a message.
        if found := [item for item in batch if _is_message(item, needs_marker=false_starts > 0)]:
            messages += found
            other.append(text[taken : start.start()])
            taken = position
    return Found(messages, "".join([*other, text[taken:]]).strip(), is_cut_off)


def _ran_out_of_text(error: ValueError) -> bool:
    return isinstance(error, json.JSONDecodeError) and (
        error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated string")
    )


def looks_like_response(text: str) -> bool:
    """Whether text that could not be parsed was meant as a response."""
    ends = text[:200] + text[-200:]
    return text.startswith("{") and "jsonrpc" in ends and not re.search(r"method['\"]?\s*:", ends)
