"""The shapes of token answer that are understood."""

import json
import time

import pytest

from mcpctl.client.auth.oauth.token_responses import standard_form

TOKEN = {"access_token": "a"}
NOW = 1_800_000_000


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (TOKEN | {"expires_in": "60", "refresh_token": None, "error": None}, TOKEN | {"expires_in": 60}),
        ({"accessToken": "a", "refreshToken": "r"}, TOKEN | {"refresh_token": "r"}),
        (TOKEN | {"accessToken": "other"}, TOKEN),
        ({"data": {"tokens": TOKEN}, "expires_in": 60}, TOKEN | {"expires_in": 60}),
        ({"access_token": "bot", "refresh_token": "bot", "authed_user": TOKEN}, TOKEN),
        (TOKEN | {"authed_user": {"id": "U1"}, "other": {"access_token": "b"}}, TOKEN),
        (TOKEN | {"scope": "read,write"}, TOKEN | {"scope": "read write"}),
        (TOKEN | {"scope": "read, write"}, TOKEN | {"scope": "read write"}),
        (TOKEN | {"scope": ["read", "write"]}, TOKEN | {"scope": "read write"}),
        (TOKEN | {"expires_on": str(NOW + 60)}, TOKEN | {"expires_in": 60}),
        (TOKEN | {"expires_at": (NOW + 60) * 1000}, TOKEN | {"expires_in": 60}),
        (TOKEN | {"expiresAt": "2027-01-15T08:01:00Z"}, TOKEN | {"expires_in": 60}),
        (TOKEN | {"expires_in": float("nan"), "expires_at": "inf", "scope": 1}, TOKEN),
        (TOKEN | {"expires_in": 10**400, "expires_at": [1]}, TOKEN),
        (b"access_token=a&token_type=bearer\n", TOKEN | {"token_type": "bearer"}),
        (b'\xef\xbb\xbf{"access_token": "a", "name": "\xff"}', TOKEN),
        (b"error=bad_verification_code", {"error": "bad_verification_code"}),
        ({"one": TOKEN, "two": {"access_token": "b"}}, None),
        ({"a": {"b": {"c": TOKEN}}}, None),
        ({"access_token": 1}, None),
        (b"<html>Down for maintenance</html>", None),
        pytest.param(b"[" * 100_000, None, id="deep"),
    ],
)
def test_an_answer_in_standard_form(monkeypatch, answer, expected):
    monkeypatch.setattr(time, "time", lambda: NOW)
    assert standard_form(answer if isinstance(answer, bytes) else json.dumps(answer).encode()) == expected
