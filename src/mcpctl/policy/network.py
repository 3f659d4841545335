"""Codewhale's `[network]` table: which hosts may be contacted."""

import ipaddress
import socket
from contextlib import suppress

from mcpctl.base.paths import display_path
from mcpctl.config.settings import Settings
from mcpctl.errors import Code, McpctlError


def _canonical(host: str) -> str:
    """Normalise the host, so that 127.1 or a trailing dot cannot bypass a deny entry."""
    host = host.strip().lower().strip("[]").rstrip(".")
    with suppress(OSError, ValueError):
        return socket.inet_ntoa(socket.inet_aton(host))
    with suppress(ValueError):
        address = ipaddress.IPv6Address(host)
        return str(address.ipv4_mapped or address)
    with suppress(UnicodeError):
        return host.encode("idna").decode()
    return host


def _matches(entry: object, host: str) -> bool:
    pattern = str(entry).strip().removeprefix("*")
    return (
        host.endswith(f".{_canonical(pattern[1:])}")
        if pattern.startswith(".")
        else host == _canonical(pattern)
    )


def check(settings: Settings, host: str) -> None:
    """Raise unless the host may be contacted."""
    if not (table := settings.find(dict, "network")):
        return
    host = _canonical(host)
    # The deny lists of all files apply. For `allow` and `default`, the managed file wins.
    for layer in settings.layers:
        if any(_matches(entry, host) for entry in Settings((layer,)).get(list, "network", "deny") or ()):
            message = f"{host} is denied by [network] in {display_path(layer[0])}"
            raise McpctlError(Code.NETWORK_DENIED, message, "remove it from deny there")
    default, file = settings.find(str, "network", "default") or ("prompt", table[1])
    if default.lower() != "allow" and not any(
        _matches(e, host) for e in settings.get(list, "network", "allow") or ()
    ):
        message = f'{host} is not allowed by [network] in {display_path(file)}, whose default is "{default}"'
        raise McpctlError(Code.NETWORK_DENIED, message, "add it to allow there")
