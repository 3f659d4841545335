"""Translates the SDK's OAuth errors into McpctlErrors whose hints name mcpctl's commands and flags."""

from collections.abc import Iterable

import httpx2
from mcp.client.oauth import (
    AuthorizationRequiredError,
    OAuthError,
    OAuthUnavailableError,
    PreRegistrationRequiredError,
)

from mcpctl.base import hints
from mcpctl.client.auth.challenge import Challenge, fixed_token_hint, login_needed
from mcpctl.client.auth.oauth import known_providers, refusals
from mcpctl.client.transports import http_errors
from mcpctl.config.model import Server
from mcpctl.errors import Code, McpctlError, causes, find_cause
from mcpctl.protocol import message_shapes

_SUGGESTED_PORT = 8765


def provider_words(error: OAuthError) -> str:
    return message_shapes.excerpt(": ".join(filter(None, [error.error_code, error.description])))


def translate(
    server: Server, error: OAuthError, held: Iterable[str] = (), *, is_refresh: bool = False
) -> McpctlError:
    if mcpctl_error := find_cause(error, McpctlError):
        return mcpctl_error
    # Keep only the first sentence: the rest of the SDK's message is advice for programmers.
    summary = str(error).partition(". ")[0]
    summary = message_shapes.excerpt(
        summary[:1].lower() + summary[1:] + (f" ({error.description})" if error.description else "")
    )
    if isinstance(error, AuthorizationRequiredError):
        challenge = Challenge(error.challenge.params) if error.challenge else None
        return login_needed(server.name, challenge, why=f"the stored login has ended: {summary}", held=held)
    if isinstance(error, PreRegistrationRequiredError):
        message = f"{message_shapes.excerpt(error.issuer)} does not let mcpctl register as a client"
        return McpctlError(Code.CLIENT_NEEDED, message, _own_client_hint(server, error.issuer))
    if error.reason.startswith("store_"):
        line = hints.command("login", server.name)
        hint = f"check that mcpctl's folder is writable; {line} replaces a damaged login"
        *_, innermost = causes(error)
        return McpctlError(Code.LOGIN_STORE, f"the stored login cannot be used: {innermost}", hint)
    if refusals.is_turned_away(error) and error.reason != "access_denied" and not is_refresh:
        hint = "check the client id, its secret or key, and that no firewall blocks the provider"
        return McpctlError(Code.OAUTH_FAILED, f"the provider refused: {summary}", hint)
    if isinstance(error, OAuthUnavailableError):
        if network := find_cause(error, httpx2.RequestError):
            summary = http_errors.of_network(network, network.request.url).message
        hint = "try again"
        if is_refresh and not isinstance(network, httpx2.ConnectError | httpx2.ConnectTimeout):
            # The request may have arrived, and many providers take a refresh token only once.
            hint += f"; if the provider has used up the login meanwhile, run {hints.command('login', server.name)}"
        return McpctlError(Code.PROVIDER_UNAVAILABLE, f"the OAuth provider failed: {summary}", hint)
    return McpctlError(Code.OAUTH_FAILED, summary, _hint(server, error))


def _own_client_hint(server: Server, issuer: str = "") -> str:
    host = "localhost" if known_providers.find(issuer).prefers_localhost else "127.0.0.1"
    # Codewhale refuses a client id without its issuer.
    provider = [f"oauth.issuer={issuer}"] if hints.is_plain_word(issuer) else []
    line = server.set_command("oauth.client_id=ID", *provider, f"oauth.callback_port={_SUGGESTED_PORT}")
    return (
        f"register a client there with the redirect URI http://{host}:{_SUGGESTED_PORT}/callback, then run {line}"
        "\nif it has a secret, add oauth.client_secret_env_var=VARIABLE"
    )


def _hint(server: Server, error: OAuthError) -> str:
    if error.error_code == "invalid_scope":
        return f"name scopes that the provider allows with {hints.command('login', server.name, '--scope', 'SCOPES')}"
    if error.reason in ("iss_missing", "pkce_not_advertised", "unsafe_url"):
        return "no setting turns this check off; tell whoever runs the server"
    if error.reason == "client_rejected" and server.remote.oauth.private_key_file:
        return "check the client id, its key, oauth.assertion_audience, and the grants that the provider allows it"
    name_resource = server.set_command("oauth_resource=URL")
    by_reason = {
        "access_denied": f"run {hints.command('login', server.name)} again, and approve the request",
        "client_rejected": "check the client id, its secret or key, and the grants that the provider allows it",
        "issuer_not_listed": f"if the server really has a new provider, run {server.set_command('oauth.issuer=URL')}",
        "metadata_not_found": (
            f"if only some of its tools need a login, call one of them first; otherwise {fixed_token_hint(server)}"
        ),
        "resource_mismatch": f"check the URL; if that resource is really this server's, run {name_resource}",
        "new_token_rejected": f"if the server expects another audience, name it with {name_resource}",
        "registration_refused": _own_client_hint(server),
        "scope_not_granted": 'add the scopes to "scopes", and allow them for the client at the provider',
    }
    return by_reason.get(
        error.reason, f"check the server's OAuth settings with {hints.command('get', server.name)}"
    )
