"""Which credentials a remote server gets: a header, else a bearer variable, else an OAuth login."""

import re
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import Literal
from urllib.parse import SplitResult, unquote

from mcpctl import masking
from mcpctl.base import urls
from mcpctl.base.frozen import frozen
from mcpctl.base.paths import Paths
from mcpctl.client.auth import login_store
from mcpctl.client.auth.login_store import Login
from mcpctl.config.model import Server
from mcpctl.config.transport_settings import Credential, Remote
from mcpctl.config.variables import OURS
from mcpctl.config.variables.expand import Expander

AuthSource = Literal["header", "bearer-token", "url", "oauth"]

# The transport sets these headers, so configured values are dropped.
RESERVED_HEADERS = frozenset({"accept", "content-type", "content-length", "transfer-encoding"})


@frozen
class Endpoint:
    """A remote server with its variables expanded."""

    url: str
    headers: Mapping[str, str]
    auth: AuthSource
    # The stored login, if there is one and `auth` is "oauth".
    login: Login | None


def _is_blank(server: Server, header: str, value: str) -> bool:
    """`"Authorization": "Bearer ${KEY:-}"` means to send a key only if there is one."""
    if header.lower() != "authorization":
        return False
    expander = Expander(Path(), stored=server.stored)
    if expander.problems(value, header):
        return False
    return expander.required(value, header).strip().lower() in ("", "bearer", "basic", "token", "apikey")


def _sent_headers(server: Server) -> dict[str, str]:
    headers = server.remote.headers
    return {name: value for name, value in headers.items() if not _is_blank(server, name, value)}


def auth_source(server: Server) -> AuthSource:
    remote = server.remote
    if any(name.lower() == "authorization" for name in (*_sent_headers(server), *remote.env_headers)):
        return "header"
    if remote.bearer:
        return "bearer-token"
    return "url" if re.match(r"\w+://[^/?#]*@", remote.url) else "oauth"


def variables_in_use(server: Server) -> list[Credential]:
    """The server's credentials, without those that another one wins over."""
    source = auth_source(server)
    return [
        each
        for each in server.remote.credentials
        if (not each.prefix or source == "bearer-token") and (each.path[0] != "oauth" or source == "oauth")
    ]


def has_credentials(server: Server) -> bool:
    remote = server.remote
    is_secret = any(
        masking.is_secret_name(name) or masking.find(value) for name, value in _sent_headers(server).items()
    )
    in_url = masking.find(OURS.fill(remote.url, "value"))
    is_configured = remote.env_headers or remote.oauth or server.stored.records
    return bool(is_secret or in_url or is_configured or auth_source(server) != "oauth")


def describe(remote: Remote, source: AuthSource) -> str:
    return {
        "header": "the configured Authorization header",
        "bearer-token": f"the token in {remote.bearer and remote.bearer.variable}",
        "url": "the user and password in the URL",
        "oauth": "the OAuth token",
    }[source]


def stored_login(server: Server, paths: Paths) -> Login | None:
    url = login_store.url_of(paths, server) if server.origin.scope != "unsaved" else None
    return login_store.find(paths, server, url) if url else None


def endpoint(server: Server, paths: Paths) -> Endpoint:
    """Expand the URL and headers. Raises if a variable is unset or a credential would go over plain HTTP."""
    expander = Expander.of(server, paths.workspace)
    url = expander.required(server.remote.url, "url").strip()
    parts = urls.parse(url)
    headers = {
        name.lower(): value for name, value in expander.mapping(_sent_headers(server), "headers").items()
    }
    for each in variables_in_use(server):
        if each.header:
            where = str(each.path[0]) if each.prefix else f'"{each.header}" in env_headers'
            headers[each.header.lower()] = each.prefix + expander.credential(each.variable, where)
    auth = auth_source(server)
    if parts.username is not None:
        # Take user:password out of the URL, where it would override a configured Authorization header.
        url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        pair = b64encode(f"{unquote(parts.username)}:{unquote(parts.password or '')}".encode()).decode()
        masking.remember(pair)
        if "authorization" not in headers:
            auth, headers["authorization"] = "url", f"Basic {pair}"
    headers = {name: value.strip() for name, value in headers.items() if name not in RESERVED_HEADERS}
    if "authorization" in headers:
        # A key is often copied together with its scheme.
        headers["authorization"] = re.sub(r"(?i)^(bearer[ \t]+){2,}", "Bearer ", headers["authorization"])
    for name, value in headers.items():
        urls.check_header(name, value)
    # Check the expanded values too: a variable may hold a secret.
    has_secret = any(masking.find(value, name) for name, value in [("", url), *headers.items()])
    login = stored_login(server, paths) if auth == "oauth" else None
    if login or has_secret or "authorization" in headers or has_credentials(server):
        require_encryption(server, parts)
    return Endpoint(url, headers, auth, login)


def require_encryption(server: Server, url: SplitResult) -> None:
    """Raises if credentials for this URL would cross a network in the clear, unless the user allows that."""
    if urls.is_cleartext(url) and not server.remote.allows_cleartext(url):
        from mcpctl.client.auth import setting_fixes

        raise setting_fixes.cleartext(server, url.hostname or "")
