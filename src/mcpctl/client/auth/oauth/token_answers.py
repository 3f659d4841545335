"""Rewriting a provider's token answer into the shape of RFC 6749."""

import json
import re
import time
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl

from mcpctl.base.text import Json

_FIELDS = ("access_token", "refresh_token", "token_type", "expires_in", "expires_at", "expires_on", "scope")
_MAX_NESTING = 3


def standard_form(body: bytes) -> Json | None:
    """None if the body holds no access token, or several with nothing to choose between them."""
    holder = _token_holder(answer := _parse(body))
    if holder is None:
        return None
    fields = (
        _known_fields(answer) | _known_fields(holder) if not _has_token(answer) else _known_fields(holder)
    )
    expires_at = fields.pop("expires_at", None) or fields.pop("expires_on", None)
    if "expires_in" not in fields and (seconds := _seconds_until(expires_at)):
        fields["expires_in"] = seconds
    if isinstance(scope := fields.get("scope"), str) and " " not in scope:
        fields["scope"] = scope.replace(",", " ")  # GitHub and Slack separate scopes with commas
    return fields


def _parse(body: bytes) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(body)
    return dict(parse_qsl(body.decode(errors="replace").strip()))


def _known_fields(answer: Any) -> Json:
    """Also under a name such as `accessToken`. A null or empty one counts as absent."""
    items = answer.items() if isinstance(answer, dict) else ()
    renamed = {re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower(): value for name, value in items}
    return {name: renamed[name] for name in _FIELDS if renamed.get(name) not in (None, "", [])}


def _has_token(answer: Any) -> bool:
    return isinstance(_known_fields(answer).get("access_token"), str)


def _token_holder(answer: Any) -> Any:
    # Slack puts the user's token here, and a bot's token, if any, at the top.
    if isinstance(answer, dict) and _has_token(answer.get("authed_user")):
        return answer["authed_user"]
    level = [answer]
    for _ in range(_MAX_NESTING):
        if holders := [each for each in level if _has_token(each)]:
            return holders[0] if len(holders) == 1 else None
        level = [inner for each in level if isinstance(each, dict) for inner in each.values()]
    return None


def _seconds_until(unix_time: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        return max(float(unix_time) - time.time(), 0) or None
    return None
