"""Turning HTTP responses and network exceptions into a cause and a next step."""

import json
import re
import socket
import ssl
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

import httpx2

from mcpctl.base import hints
from mcpctl.client.auth.challenge import Challenge
from mcpctl.client.transports import proxies
from mcpctl.config.model import Server
from mcpctl.errors import Code, McpctlError, causes, find_cause
from mcpctl.protocol import message_shapes, rpc_errors
from mcpctl.protocol.rpc_errors import ServerError

# No error code means this, so only the server's words can tell.
_LOST_SESSION = re.compile(
    r"(no( valid| active| such)?|invalid|unknown|expired|stale|terminated)[ _-]*(mcp[ _-])?session"
    r"|session.{0,80}(expired|invalid|unknown|not[ _-]?found|terminated|does not exist|no longer)",
    re.IGNORECASE,
)
# A whole message that leaves no room for a tool's own session, as "Checkout session cs_1 has expired" does.
_ONLY_LOST_SESSION = re.compile(
    r"((bad|request|not|found|no|valid|active|such|invalid|unknown|expired|stale|terminated|the|mcp|session"
    r"|id|provided|has|been|is|was|or|does|exists?|longer)[\W_]*)+",
    re.IGNORECASE,
)
# With these, a 404 is about the method, tool or resource that was asked for.
_NOT_FOUND_CODES = (rpc_errors.METHOD_NOT_FOUND, rpc_errors.INVALID_PARAMS, rpc_errors.RESOURCE_NOT_FOUND)
_CHECK_THE_URL = "check the URL; an MCP endpoint often ends in /mcp or /sse"
_STATUS_HINTS = {
    400: _CHECK_THE_URL,
    403: "the credentials lack a permission, or the server refuses this network",
    404: _CHECK_THE_URL,
    405: _CHECK_THE_URL,
    407: "put the proxy's user and password in HTTPS_PROXY",
    410: "the endpoint has been retired; look up the new URL",
    413: "send less at once",
    429: "wait, then try again",
    511: "this network wants a login of its own; open any web page in a browser",
}


def _json_in(text: str) -> Any:
    """The body, or its first event. None if that is not JSON."""
    event = re.search(r"^data: ?(.*)", text, re.MULTILINE)
    try:
        return json.loads(event[1] if event else text)
    except (ValueError, RecursionError):
        return None


def _read_error(response: httpx2.Response) -> tuple[str, Any]:
    """What the body says in a few words, and the JSON-RPC error in it, if any."""
    text = response.content.decode(errors="replace")
    if "html" in response.headers.get("content-type", "") and "<" in text:
        title = re.search(r"<title>([^<]*)", text, re.IGNORECASE)
        import html

        return html.unescape(title[1]) if title else "", None
    error = message_shapes.field(_json_in(text), "error")
    return (str(error["message"]), error) if isinstance(error, dict) and "message" in error else (text, None)


def names_lost_session(said: Any) -> bool:
    return _LOST_SESSION.search(str(said)[:1000]) is not None


def says_session_is_lost(response: httpx2.Response) -> bool:
    """The specification asks for 404, but servers also respond with 400, 401 and others, and say it in words."""
    if "mcp-session-id" not in response.request.headers or not response.is_client_error:
        return False
    if "www-authenticate" in response.headers:
        return False
    said, rpc_error = _read_error(response)
    rpc_code = message_shapes.field(rpc_error, "code")
    if rpc_code == rpc_errors.INTERNAL_ERROR and re.search(rb'"id"\s*:\s*"?\d', response.content):
        return False  # the request has run, and a tool may speak of a session of its own
    return names_lost_session(said) or (
        response.status_code in (404, 410) and rpc_code not in _NOT_FOUND_CODES
    )


def may_have_run(response: httpx2.Response, request_id: object) -> bool:
    """Whether a failure may be the tool's own: the server has read the request, and did not plainly turn it away."""
    body = _json_in(response.content.decode(errors="replace"))
    if str(message_shapes.field(body, "id")) != str(request_id):
        return False
    if (challenge := Challenge.of(response)) and not challenge.is_guess:
        return False
    said, rpc_error = _read_error(response)
    if message_shapes.field(rpc_error, "code") in (rpc_errors.INVALID_PARAMS, rpc_errors.INTERNAL_ERROR):
        return True
    said = said.replace(response.request.headers.get("mcp-session-id", ""), "")
    return not (names_lost_session(said) and _ONLY_LOST_SESSION.fullmatch(said[:200]))


def says_certificate_is_wanted(response: httpx2.Response) -> bool:
    """nginx finishes the handshake, and refuses with a page."""
    if response.status_code != 400:
        return response.status_code in (495, 496)
    return (
        re.search("No required SSL certificate|SSL certificate error", _read_error(response)[0]) is not None
    )


def of_status(response: httpx2.Response, method: str) -> ServerError:
    """The response's body has been read."""
    status = response.status_code
    said, rpc_error = _read_error(response)
    if message_shapes.field(rpc_error, "code") in (rpc_errors.UNSUPPORTED_VERSION, rpc_errors.URL_NEEDED):
        return rpc_errors.rpc_error(method, rpc_error)
    phrase = HTTPStatus(status).phrase if status in set(HTTPStatus) else ""
    said = message_shapes.excerpt(said)
    message = f"HTTP {status} {phrase}".strip() + (f": {said}" if said and said != phrase else "")
    hint = _STATUS_HINTS.get(status, "the fault is on the server's side" if status >= 500 else _CHECK_THE_URL)
    if (wait := response.headers.get("retry-after", "")).isdecimal():
        hint = f"try again in {wait} s"
    return ServerError(Code.of_http(status), message, hint, rpc_error=rpc_error, status=status, said=said)


def of_redirect(response: httpx2.Response, target: httpx2.URL, server: Server) -> McpctlError:
    source = response.request.url
    shown = target.copy_with(userinfo=b"", query=None, fragment=None)
    hint = f"if that is the same service, set the URL to {shown}"
    # The command would drop a query or a variable of the present URL, and could spell out a secret.
    if hints.is_plain_word(str(shown)) and not target.query and not re.search(r"[?@$]", server.remote.url):
        hint = server.advise("if that is the same service, change the URL", f"url={shown}")
    if source.scheme == "https" and target.scheme == "http":
        hint = f"that would drop encryption; try {shown.copy_with(scheme='https')}"
    message = f"HTTP {response.status_code} redirects to {shown}, which was not followed"
    return McpctlError(Code.REDIRECT, message, hint)


def of_content_type(content_type: str) -> McpctlError:
    if "html" in content_type:
        hint = f"{_CHECK_THE_URL}; a proxy's login page looks like this too"
        return McpctlError(Code.HTML_PAGE, "the URL gives a web page, not MCP", hint)
    what = message_shapes.excerpt(content_type) or "no content type"
    return McpctlError(Code.NOT_MCP, f"the URL answers with {what}, not MCP", _CHECK_THE_URL)


def of_network(error: BaseException, url: httpx2.URL) -> McpctlError:
    if own := find_cause(error, McpctlError):
        return own
    host = url.netloc.decode()
    if tls := find_cause(error, ssl.SSLError):
        hint = "check that this port speaks HTTPS rather than HTTP"
        return McpctlError(Code.TLS, f"the TLS handshake with {host} failed: {tls.reason or tls}", hint)
    reason = message_shapes.excerpt(next(_reasons(list(causes(error))), type(error).__name__))
    not_connected = find_cause(error, httpx2.ConnectError)
    if (not_connected or find_cause(error, httpx2.ProxyError)) and (address := proxies.for_url(url)):
        proxy = f"{address.scheme}://{address.netloc.decode()}"
        hint = "check HTTPS_PROXY and HTTP_PROXY, or add the host to NO_PROXY"
        hint = _STATUS_HINTS[407] if reason.startswith("407") else hint
        return McpctlError(Code.PROXY, f"cannot reach {host} through the proxy {proxy}: {reason}", hint)
    if find_cause(error, socket.gaierror):
        return McpctlError(
            Code.DNS, f"the host name {url.host} was not found", "check its spelling, and the VPN"
        )
    if find_cause(error, ConnectionRefusedError):
        hint = "start the server, or correct the port"
        return McpctlError(Code.CONNECTION_REFUSED, f"nothing is listening at {host}", hint)
    if not_connected:
        return McpctlError(Code.UNREACHABLE, f"cannot connect to {host}: {reason}", "check the network")
    hint = "try again; check whether the URL should be http:// or https://"
    return McpctlError(Code.DISCONNECTED, f"the connection to {host} broke: {reason}", hint)


def _reasons(chain: list[BaseException]) -> Iterator[str]:
    yield from (cause.strerror for cause in chain if isinstance(cause, OSError) and cause.strerror)
    yield from filter(None, map(str, chain))
