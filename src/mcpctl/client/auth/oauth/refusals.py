"""What a provider's refusal is about, and sending a client's secret in another way after one."""

import re
from collections.abc import Awaitable, Callable
from typing import TypeVar

from mcp.client.oauth import OAuthError, OAuthUnavailableError, RegisteredClient

from mcpctl.errors import find_cause

T = TypeVar("T")

_SECRET_METHODS = ("client_secret_post", "client_secret_basic")
# In OAuth's own terms, the "resource owner" is the user.
_NAMES_RESOURCE = re.compile(r"\bresource\b(?! (owner|server|not found))", re.I)


def is_about_resource(error: OAuthError) -> bool:
    # Only invalid_target is meant for this. Others use a general code, and name the parameter in words.
    if error.error_code in ("invalid_target", "invalid_resource"):
        return True
    has_own_meaning = error.error_code in (
        "access_denied",
        "invalid_client",
        "invalid_grant",
        "invalid_scope",
    )
    is_named = _NAMES_RESOURCE.search(error.description or "") is not None
    return is_named and not has_own_meaning and not isinstance(error, OAuthUnavailableError)


def is_turned_away(error: OAuthError) -> bool:
    """A 401 or 403 that does not say why. glewlwyd answers so to a secret in the form."""
    is_vague = error.error_code in (None, "access_denied", "forbidden", "unauthorized")
    return is_vague and error.response is not None and error.response.status_code in (401, 403)


def is_web_page(error: OAuthError) -> bool:
    """A redirect or a page without an OAuth error comes from a gate or from maintenance, not from the provider."""
    if (response := error.response) is None or error.error_code:
        return False
    says_html = "html" in response.headers.get("content-type", "")
    return response.is_redirect or (says_html and response.content.lstrip().startswith(b"<"))


def may_be_from_gate(failure: BaseException) -> bool:
    """Whether an access gate may have kept the request from the provider."""
    error = find_cause(failure, OAuthError)
    if error is None or error.error_code == "invalid_grant" or error.reason == "no_refresh_token":
        return False
    if error.response is None:
        return not isinstance(error, OAuthUnavailableError)
    return not error.response.is_server_error


def _may_be_about_the_secret(error: OAuthError) -> bool:
    is_refusal = error.reason in ("client_rejected", "token_request_refused") or is_turned_away(error)
    return is_refusal and error.error_code != "invalid_grant" and not is_about_resource(error)


async def with_each_authentication(
    client: RegisteredClient,
    request: Callable[[RegisteredClient], Awaitable[T]],
    configured: RegisteredClient | None = None,
) -> T:
    """Some providers issue a secret and want it, though they register the client for "none" or another method.

    The SDK adds the secret of the `configured` client itself, and tries each method after an `invalid_client`.
    """
    has_secret = (configured or client).client_secret
    methods = dict.fromkeys([client.token_endpoint_auth_method, *(_SECRET_METHODS if has_secret else ())])
    refusals = []
    for method in methods:
        try:
            return await request(client.model_copy(update={"token_endpoint_auth_method": method}))
        except OAuthError as error:
            if not _may_be_about_the_secret(error):
                raise
            refusals.append(error)
            if configured and not is_turned_away(refusals[0]):
                break
    raise refusals[0]
