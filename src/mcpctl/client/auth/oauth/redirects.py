"""Starting an authorization with a redirect URI that the provider takes."""

import asyncio
import re
import secrets
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx2
from mcp.client.oauth import AuthorizationRequest, OAuthError, UserAuth

from mcpctl.client.auth import setting_fixes
from mcpctl.client.auth.oauth.callback import Address
from mcpctl.client.auth.oauth.login_attempt import LoginAttempt
from mcpctl.client.auth.setting_fixes import SettingNeededError
from mcpctl.errors import Code, McpctlError

SESSION = "terminal"
_TRIAL_SECONDS = 5
_ERROR_PAGE = re.compile(r"redirect.{0,4}ur[il].{0,80}(mismatch|not |invalid)|invalid.{0,12}redirect", re.I)
# What a strict provider may refuse to register. None leaves a field out.
_SIMPLER_REGISTRATIONS: tuple[dict[str, Any], ...] = (
    {"scope": None, "application_type": None},
    {"scope": None, "application_type": None, "grant_types": ["authorization_code"]},
)


class Started(NamedTuple):
    auth: UserAuth
    request: AuthorizationRequest


async def start_authorization(attempt: LoginAttempt, address: Address, port: int) -> Started:
    if uri := address.redirect_uri(port):
        return await _register_and_start(attempt, [uri], is_fixed=True)
    # A pre-registered client needs a fixed redirect URI. Otherwise the path holds a hash of the issuer,
    # which prevents mix-up attacks.
    is_fixed = bool(attempt.issuer or attempt.account.option("client_metadata_url"))
    path = "/callback" if is_fixed else "/{issuer_hash}/callback"
    uris = [f"http://{host}:{port}{path}" for host in ("127.0.0.1", "localhost")]
    if attempt.issuer and attempt.account.provider(attempt.issuer).prefers_localhost:
        uris.reverse()
    started = await _register_and_start(attempt, uris, is_fixed=is_fixed)
    if not attempt.issuer or not await _is_refused(attempt, started.request.url):
        return started
    # The provider would show its refusal only in the browser, and mcpctl would wait in vain.
    if not await _is_refused(attempt, started.request.url, redirect_uri=uris[1]):
        return await _register_and_start(attempt, uris[1:], is_fixed=True)
    if attempt.account.provider(attempt.issuer).send_resource:
        for uri in uris:
            if not await _is_refused(attempt, started.request.url, redirect_uri=uri, resource=""):
                fix = setting_fixes.resource_refused("its login page shows an error")
                raise SettingNeededError(Code.OAUTH_FAILED, attempt.account.server, [fix])
    set_line = attempt.account.server.set_command("oauth.redirect_uri=URI")
    attempt.ui.warn(
        f"The provider may refuse this login. If it shows an error, register the redirect URI {uris[0]} for "
        f"the client, or name the one that is registered with {set_line}."
    )
    return started


async def _register_and_start(attempt: LoginAttempt, uris: list[str], *, is_fixed: bool) -> Started:
    """If the provider refuses to register the client, try the other URI, and then asking for less."""
    refusals = []
    for registration in ({}, *_SIMPLER_REGISTRATIONS):
        for uri in uris:
            settings = attempt.account.settings(
                attempt.issuer,
                scopes=attempt.scopes,
                redirect_uri=uri,
                allow_fixed_redirect_uri=is_fixed,
                registration_params=registration,
            )
            auth = attempt.account.auth(settings, attempt.draft, attempt.steps)
            try:
                return Started(auth, await auth.start_authorization(session_id=SESSION))
            except OAuthError as error:
                if error.reason != "registration_refused":
                    raise
                refusals.append(error)
    raise refusals[0]


async def _is_refused(attempt: LoginAttempt, url: str, **changes: str) -> bool:
    """Whether the authorization page shows an error. An empty value leaves its parameter out.

    The trial has another state and code challenge, so a code that it may bring is of no use to anyone.
    """
    parts = urlsplit(url)
    query = dict(parse_qsl(parts.query)) | changes
    query |= {"state": secrets.token_urlsafe(32), "code_challenge": secrets.token_urlsafe(32)}
    trial = parts._replace(query=urlencode({name: value for name, value in query.items() if value})).geturl()
    with suppress(httpx2.HTTPError, httpx2.InvalidURL, McpctlError, TimeoutError):
        async with asyncio.timeout(_TRIAL_SECONDS), attempt.account.http_client() as client:
            response = await client.get(trial, headers={"accept": "text/html"})
        if location := response.headers.get("location"):
            is_response = location.startswith(query.get("redirect_uri", "?"))
            return not is_response and re.search(r"/error\b|[?&]error=", location) is not None
        return response.is_client_error or _ERROR_PAGE.search(response.text[:100_000]) is not None
    return False
