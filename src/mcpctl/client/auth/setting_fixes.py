"""Failures that one `mcpctl set` fixes, each with what that setting gives up."""

from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote

from mcpctl.base import hints
from mcpctl.config.model import Server
from mcpctl.errors import Code, McpctlError
from mcpctl.protocol.message_shapes import excerpt


class Fix(NamedTuple):
    problem: str
    # KEY=VALUE for `mcpctl set`. None if no setting helps, or the server's text is unfit for a command line.
    assignment: str | None
    # Completes the sentence "With that, …".
    gives_up: str


class SettingNeededError(McpctlError):
    def __init__(self, code: Code, server: Server, fixes: Sequence[Fix]) -> None:
        # Empty if no setting would help.
        self.assignments = [fix.assignment for fix in fixes if fix.assignment]
        hint = f"if you trust this server, run {server.set_command(*self.assignments)}"
        hint += f"\nthe risk: {', and '.join(fix.gives_up for fix in fixes)}"
        if len(self.assignments) < len(fixes):
            self.assignments, hint = [], "no setting can allow that; tell whoever runs the server"
        super().__init__(code, ", and ".join(fix.problem for fix in fixes), hint)


def _assignment(key: str, received: str) -> str | None:
    return f"{key}={received}" if hints.is_plain_word(received) else None


def _quoted(url: str) -> str:
    """Percent-encoded, so that a server's text cannot pass for a command that mcpctl suggests."""
    encoded = quote(excerpt(url), safe=":/@+={}?&#%*", errors="replace")
    return f'"{encoded}"'


def no_pkce() -> Fix:
    return Fix(
        "the provider does not say that it supports PKCE",
        "oauth.assume_pkce=true",
        "a stolen authorization code can be used, if the provider really ignores PKCE",
    )


def other_issuer(where: str, received: str, expected: str) -> Fix:
    """`where` is "the provider's metadata" or "the provider's redirect"."""
    return Fix(
        f"{where} names the issuer {_quoted(received)}, not {_quoted(expected)}",
        _assignment("oauth.accept_issuer", received),
        "mcpctl cannot notice if this server passes another provider off as its own (a mix-up attack)",
    )


def other_resource(published: str) -> Fix:
    return Fix(
        f"the server asks for a token for {_quoted(published)}, which is not its own URL",
        _assignment("oauth_resource", published),
        "this server gets a token for that resource, even if the resource is another service's",
    )


def new_provider(issuer: str) -> Fix:
    return Fix(
        f"the server now names the provider {_quoted(issuer)}, not the one that your client was used with",
        _assignment("oauth.issuer", issuer),
        "your client's id and secret go to that provider",
    )


def resource_refused(said: str) -> Fix:
    return Fix(
        f'the provider refuses the "resource" parameter ({said})',
        "oauth.send_resource=false",
        "the token is not bound to this server, which could use it at the provider's other services",
    )


def cleartext(server: Server, host: str) -> SettingNeededError:
    fix = Fix(
        f"credentials would go to {host} over plain HTTP",
        f"insecure_http_host={host}",
        "anyone on the network between can read them; https:// or a tunnel to localhost avoids that",
    )
    return SettingNeededError(Code.INSECURE_CREDENTIALS, server, [fix])
