"""Which credentials a remote server gets: a header, else a bearer variable, else an OAuth login."""

import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from mcpctl import redact, urls
from mcpctl.config.expand import Expander, secret_variable
from mcpctl.config.model import Remote
from mcpctl.errors import McpctlError

AuthSource = Literal["header", "bearer-token", "url", "oauth"]

# The protocol decides these.
RESERVED_HEADERS = frozenset({"accept", "content-type", "content-length", "transfer-encoding"})


@dataclass(frozen=True)
class Endpoint:
    """A remote server with its variables expanded."""

    url: str
    headers: Mapping[str, str]
    auth: AuthSource


def auth_source(remote: Remote) -> AuthSource:
    if any(name.lower() == "authorization" for name in (*remote.headers, *remote.env_headers)):
        return "header"
    if remote.bearer_token_env_var:
        return "bearer-token"
    return "url" if re.match(r"\w+://[^/?#]*@", remote.url) else "oauth"


def expanded_url(remote: Remote, workspace: Path) -> str:
    return Expander(workspace).required(remote.url, "url").strip()


def endpoint(remote: Remote, workspace: Path) -> Endpoint:
    """Fails before anything is sent if a variable is unset or a credential would travel in the clear."""
    url = expanded_url(remote, workspace)
    parts = urls.parse(url)
    headers = {
        name.lower(): value for name, value in Expander(workspace).mapping(remote.headers, "headers").items()
    }
    for name, variable in remote.env_headers.items():
        headers[name.lower()] = secret_variable(variable, f'"{name}" in env_headers')
    auth = auth_source(remote)
    if auth == "bearer-token" and remote.bearer_token_env_var:
        headers["authorization"] = (
            f"Bearer {secret_variable(remote.bearer_token_env_var, 'bearer_token_env_var')}"
        )
    if parts.username is not None:
        # Left in the URL, these would overrule a configured Authorization header.
        url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        pair = b64encode(f"{unquote(parts.username)}:{unquote(parts.password or '')}".encode()).decode()
        redact.remember(pair)
        if "authorization" not in headers:
            auth, headers["authorization"] = "url", f"Basic {pair}"
    headers = {name: value.strip() for name, value in headers.items() if name not in RESERVED_HEADERS}
    for name, value in headers.items():
        urls.check_header(name, value)
    has_secret = remote.env_headers or any(redact.find(v, k) for k, v in [("", url), *headers.items()])
    if urls.is_cleartext(parts) and (has_secret or "authorization" in headers):
        raise cleartext_refusal(parts.hostname)
    return Endpoint(url, headers, auth)


def cleartext_refusal(host: str | None) -> McpctlError:
    message = f"credentials would go to {host} over plain HTTP"
    return McpctlError("insecure-credentials", message, "use https://, or a tunnel to localhost")
