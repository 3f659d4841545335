"""Translates the SDK's OAuth errors into McpctlErrors whose hints name mcpctl's commands and flags."""

from collections.abc import Iterable

import httpx2
from mcp.client.oauth import (
    AuthorizationRequiredError,
    OAuthError,
    OAuthUnavailableError,
    PreRegistrationRequiredError,
)

from mcpctl.client import protocol
from mcpctl.client.auth.challenge import Challenge, login_line, login_needed
from mcpctl.client.transports import http_errors
from mcpctl.errors import McpctlError, causes, find_cause

_HINTS = {
    "access_denied": "log in again, and approve the request",
    "client_rejected": "check the client id, its secret or key, and the grants that the provider allows it",
    "issuer_not_listed": "if the server really has a new provider, name it with `mcpctl add --oauth-issuer`",
    "metadata_not_found": "if the server takes a fixed token, use `mcpctl add --bearer-token-env-var`",
    "resource_mismatch": "check the URL, or name the resource with `mcpctl add --oauth-resource`",
    "insecure_server_url": "use https://, or a tunnel to localhost",
    "new_token_rejected": "the server may expect another audience: see `mcpctl add --oauth-resource`",
    "registration_refused": "register a client yourself, and name it with `mcpctl add --oauth-client-id`",
    "scope_not_granted": 'add the scopes to "scopes", and allow them for the client at the provider',
}


def translate(name: str, error: OAuthError, held: Iterable[str] = ()) -> McpctlError:
    if mcpctl_error := find_cause(error, McpctlError):
        return mcpctl_error
    # Keep only the first sentence: the rest of the SDK's message is advice for programmers.
    summary = str(error).partition(". ")[0]
    summary = protocol.excerpt(
        summary[:1].lower() + summary[1:] + (f" ({error.description})" if error.description else "")
    )
    if isinstance(error, AuthorizationRequiredError):
        challenge = Challenge(error.challenge.params) if error.challenge else None
        return login_needed(name, challenge, why=f"the stored login has ended: {summary}", held=held)
    if isinstance(error, PreRegistrationRequiredError):
        hint = (
            "register one there with the redirect URI http://127.0.0.1:PORT/callback, then add the server again "
            "with --force --oauth-client-id ID --callback-port PORT, and --oauth-client-secret-env-var VAR if it "
            "has a secret; or use --oauth-client-metadata-url"
        )
        return McpctlError("client-needed", f"{error.issuer} does not let mcpctl register as a client", hint)
    if error.reason.startswith("store_"):
        hint = f"check that mcpctl's folder is writable; `{login_line(name)}` replaces a damaged login"
        *_, innermost = causes(error)
        return McpctlError("login-store", f"the stored login cannot be used: {innermost}", hint)
    if isinstance(error, OAuthUnavailableError):
        if network := find_cause(error, httpx2.RequestError):
            summary = http_errors.of_network(network, network.request.url).message
        return McpctlError(
            "provider-unavailable", f"the OAuth provider failed: {summary}", "try again; no login was lost"
        )
    step = "check the scopes" if error.error_code == "invalid_scope" else _HINTS.get(error.reason)
    return McpctlError("oauth-failed", summary, step or "check the server's OAuth settings with `mcpctl get`")
