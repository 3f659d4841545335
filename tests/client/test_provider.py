"""The provider refuses a client's mistakes. Otherwise the login tests would pass with a broken client."""

import base64
import hashlib
import json
import secrets
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from joserfc import jwt
from joserfc.jwk import RSAKey

from support.oauth import KEY, SECRET, Browser
from support.provider import JWT_ASSERTION, JWT_BEARER

VERIFIER = "v" * 43
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")
# Nothing is sent to these two.
REDIRECT, RESOURCE = "http://127.0.0.1:1/callback", "http://127.0.0.1:1/mcp"


def authorize(provider, **changes):
    """The page at which the browser ends, or the redirect that it was given."""
    query = {
        "client_id": "registered",
        "response_type": "code",
        "redirect_uri": REDIRECT,
        "resource": RESOURCE,
        "scope": "read",
        "code_challenge": CHALLENGE,
        "code_challenge_method": "S256",
    }
    return Browser(remote=True).approve(f"{provider.issuer}/auth?{urlencode(query | changes)}")


def query_of(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def post(provider, path="/token", basic=f"registered:{SECRET}", **form):
    header = basic and f"Basic {base64.b64encode(basic.encode()).decode()}"
    page = Browser().open(provider.issuer + path, {"resource": RESOURCE} | form, header, "application/json")
    return json.loads(page.text or "{}")


def redeem(provider, code=None, **changes):
    code = code or query_of(authorize(provider))["code"]
    form = {"grant_type": "authorization_code", "redirect_uri": REDIRECT, "code_verifier": VERIFIER}
    return post(provider, code=code, **form | changes)


def refresh(provider, tokens, **changes):
    return post(provider, grant_type="refresh_token", refresh_token=tokens["refresh_token"], **changes)


def test_the_provider_checks_an_authorization_request(provider):
    assert authorize(provider, client_id="unknown").status == 400
    assert authorize(provider, redirect_uri="http://127.0.0.1:1/other/callback").status == 400
    assert query_of(authorize(provider, code_challenge_method="plain"))["error"] == "invalid_request"
    assert query_of(authorize(provider, resource="not-a-uri"))["error"] == "invalid_target"


def test_the_provider_checks_a_code_and_takes_it_once(provider):
    mistakes = [
        ({"code_verifier": "w" * 43}, "invalid_grant"),
        ({"redirect_uri": "http://127.0.0.1:2/callback"}, "invalid_grant"),
        ({"resource": f"{RESOURCE}/other"}, "invalid_target"),
        ({"basic": "registered:wrong"}, "invalid_client"),
        ({"basic": None, "client_id": "registered"}, "invalid_client"),
    ]
    for mistake, error in mistakes:
        assert redeem(provider, **mistake).get("error") == error, mistake
    code = query_of(authorize(provider))["code"]
    token = redeem(provider, code)["access_token"]
    assert (provider.introspect(token)["aud"], provider.introspect(token)["scope"]) == (RESOURCE, "read")
    assert redeem(provider, code)["error"] == "invalid_grant"
    assert provider.introspect(token) == {"active": False}


@pytest.mark.parametrize("ended_by", ["reuse", "revocation"])
def test_the_provider_rotates_refresh_tokens_and_ends_a_whole_login(provider, ended_by):
    first = redeem(provider)
    assert refresh(provider, first, scope="admin")["error"] == "invalid_scope"
    second = refresh(provider, first)
    assert provider.introspect(second["access_token"])["active"]
    if ended_by == "reuse":
        assert refresh(provider, first)["error"] == "invalid_grant"
    else:
        assert post(provider, "/token/revocation", token=second["refresh_token"]) == {}
    assert provider.introspect(second["access_token"]) == {"active": False}
    assert refresh(provider, second)["error"] == "invalid_grant"


def test_the_provider_checks_assertions(provider):
    def signed(key=KEY, **changes):
        claims = {"iss": "signed", "sub": "signed", "aud": provider.issuer, "exp": int(time.time()) + 300}
        return jwt.encode({"alg": "RS256"}, claims | {"jti": secrets.token_hex()} | changes, key)

    def error_of(assertion):
        form = {"client_assertion_type": JWT_ASSERTION, "client_assertion": assertion}
        return post(provider, basic=None, grant_type="client_credentials", **form).get("error")

    once, other_key = signed(), signed(RSAKey.generate_key(2048))
    assert error_of(once) is None
    for assertion in (once, other_key, signed(aud=RESOURCE), signed(exp=1)):
        assert error_of(assertion) == "invalid_client"
    workload = {"basic": None, "client_id": "workload", "grant_type": JWT_BEARER}
    assert post(provider, assertion=other_key, **workload)["error"] == "invalid_grant"
