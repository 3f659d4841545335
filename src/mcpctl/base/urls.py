"""Checks of a server's URL and headers, made before any request is sent."""

import ipaddress
import re
from urllib.parse import SplitResult, urlsplit

from mcpctl.errors import Code, McpctlError

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")


def parse(url: str) -> SplitResult:
    """Split a server's URL, or raise. The error never quotes the URL, which may hold a secret."""
    hint = "write it like https://example.com/mcp"
    try:
        parts = urlsplit(url)
        parts.port  # noqa: B018 (raises for a port that is not a number)
    except ValueError as error:
        raise McpctlError(Code.BAD_URL, "the URL has a bad host or port", hint) from error
    if parts.scheme not in ("http", "https"):
        raise McpctlError(Code.BAD_URL, "the URL does not start with http:// or https://", hint)
    if not parts.hostname:
        raise McpctlError(Code.BAD_URL, "the URL has no host", hint)
    if re.search(r"[\s\x00-\x1f\x7f]", url):
        raise McpctlError(Code.BAD_URL, "the URL holds a space or a control character", hint)
    return parts


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower().rstrip(".") == "localhost"


def is_loopback_redirect(url: str) -> bool:
    """Whether a login could listen for a redirect to this URL."""
    try:
        parts = parse(url)
    except McpctlError:
        return False
    return parts.scheme == "http" and is_loopback(parts.hostname or "") and "@" not in parts.netloc


def is_cleartext(parts: SplitResult) -> bool:
    """Whether a request to this URL would cross a network unencrypted."""
    return parts.scheme == "http" and not is_loopback(parts.hostname or "")


def is_header_name(name: str) -> bool:
    return _HEADER_NAME.fullmatch(name) is not None


def is_header_value(value: str) -> bool:
    return re.search(r"[^\t\x20-\x7e]", value) is None


def check_header(name: str, value: str) -> None:
    if not is_header_name(name):
        raise McpctlError(
            Code.BAD_HEADER, f'"{name}" cannot be the name of a header', "use letters, digits and -"
        )
    if not is_header_value(value):
        message = f'the value of the header "{name}" holds a line break or a character outside ASCII'
        raise McpctlError(Code.BAD_HEADER, message, "remove it; it often comes in with a paste")
