"""Rewriting a provider's token response into the shape of RFC 6749."""

import json
import math
import re
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qsl

from mcpctl.base.text import Json

_FIELDS = (
    "access_token", "refresh_token", "token_type", "expires_in", "expires_at", "expires_on", "scope",
    "id_token", "issued_token_type",
)  # fmt: skip
_MAX_NESTING = 3
# As seconds this is in the year 5138, so a larger Unix time counts milliseconds.
_MAX_UNIX_SECONDS = 1e11


def standard_form(body: bytes) -> Json | None:
    """None if the body holds neither an error nor one access token that is clearly the one meant."""
    response = _parse(body)
    if (holder := _token_holder(response)) is None:
        return response if isinstance(response, dict) and response.get("error") else None
    # Beside a token of its own, the outer object's fields describe that other token.
    fields = ({} if _has_token(response) else _known_fields(response)) | _known_fields(holder)
    ends = [fields.pop(name, None) for name in ("expires_at", "expires_on")]
    if seconds := _positive(fields.pop("expires_in", None)) or _seconds_until(ends[0] or ends[1]):
        fields["expires_in"] = math.ceil(seconds)
    scope = fields.pop("scope", None)
    scope = " ".join(map(str, scope)) if isinstance(scope, list) else scope
    if isinstance(scope, str):
        # GitHub and Slack separate scopes with commas.
        fields["scope"] = scope.replace(", " if " " in scope else ",", " ")
    return fields


def _parse(body: bytes) -> Any:
    text = body.decode("utf-8-sig", "replace")
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return dict(parse_qsl(text.strip()))


def _known_fields(response: Any) -> Json:
    """Also under a name such as `accessToken`. A null or empty one counts as absent."""
    items = response.items() if isinstance(response, dict) else ()
    present = {name: value for name, value in items if value not in (None, "", [])}
    renamed = {re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower(): value for name, value in present.items()}
    return {name: value for name, value in (renamed | present).items() if name in _FIELDS}


def _has_token(response: Any) -> bool:
    return isinstance(_known_fields(response).get("access_token"), str)


def _token_holder(response: Any) -> Any:
    # Slack puts the user's token here, and a bot's token, if any, at the top.
    if isinstance(response, dict) and _has_token(response.get("authed_user")):
        return response["authed_user"]
    level = [response]
    for _ in range(_MAX_NESTING):
        if holders := [each for each in level if _has_token(each)]:
            return holders[0] if len(holders) == 1 else None
        level = [inner for each in level if isinstance(each, dict) for inner in each.values()]
    return None


def _positive(number: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        return float(number) if 0 < float(number) < math.inf else None
    return None


def _seconds_until(end: Any) -> float | None:
    """`end` is a Unix time or an ISO 8601 one."""
    if unix_time := _positive(end):
        return _positive((unix_time / 1000 if unix_time > _MAX_UNIX_SECONDS else unix_time) - time.time())
    with suppress(TypeError, ValueError, OverflowError):
        moment = datetime.fromisoformat(end)
        return _positive(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time())
    return None
