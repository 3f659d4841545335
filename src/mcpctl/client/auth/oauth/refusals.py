"""What a provider's refusal is about, and sending a client's secret in another way after one."""

import re
from collections.abc import Awaitable, Callable
from typing import TypeVar

from mcp.client.oauth import OAuthError, OAuthUnavailableError, RegisteredClient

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


def _may_be_about_the_secret(error: OAuthError) -> bool:
    is_refusal = error.reason in ("client_rejected", "token_request_refused")
    return is_refusal and error.error_code != "invalid_grant" and not is_about_resource(error)


async def with_each_authentication(
    client: RegisteredClient, request: Callable[[RegisteredClient], Awaitable[T]]
) -> T:
    """Some providers issue a secret and want it, though they register the client for "none" or another method."""
    methods = dict.fromkeys(
        [client.token_endpoint_auth_method, *(_SECRET_METHODS if client.client_secret else ())]
    )
    refusals = []
    for method in methods:
        try:
            return await request(client.model_copy(update={"token_endpoint_auth_method": method}))
        except OAuthError as error:
            if not _may_be_about_the_secret(error):
                raise
            refusals.append(error)
    raise refusals[0]
