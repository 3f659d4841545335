"""Which proxy a request goes through, by the environment or else by the system's settings."""

import ipaddress
import re
import urllib.request
from contextlib import suppress
from fnmatch import fnmatchcase

import httpx2

from mcpctl.base import urls
from mcpctl.errors import Code, McpctlError

# What a desktop writes for a proxy whose host was left empty.
_NO_HOST = re.compile(r"(\w+://)?(:\d*)?/?")


def for_url(url: httpx2.URL) -> httpx2.URL | None:
    """It may block: on macOS and Windows, Python looks the host up to compare it with the bypass list."""
    # A proxy cannot reach this machine's loopback, and would see its credentials in the clear.
    if urls.is_loopback(url.host):
        return None
    # Windows' `set` and Docker's env files keep the quotes.
    proxies = {kind: value.strip().strip("'\"") for kind, value in urllib.request.getproxies().items()}
    kinds = (kind for kind in (url.scheme, "all", "socks") if not _NO_HOST.fullmatch(proxies.get(kind, "")))
    kind = next(kinds, None)
    if not kind or any(_covers(entry, url) for entry in re.findall(r"[^\s,;|'\"]+", proxies.get("no", ""))):
        return None
    if not urllib.request.getproxies_environment() and urllib.request.proxy_bypass(url.host):
        return None
    return _parse(kind, proxies[kind])


def _parse(kind: str, written: str) -> httpx2.URL:
    scheme, address = re.findall(r"(?s)^(?:(\w+)://)?(.*)", written.strip())[0]
    # GNOME writes socks://. Python reports Windows' SOCKS proxy as socks4://, and macOS's as http://.
    scheme = "socks5" if kind == "socks" or scheme.lower().startswith("socks") else scheme.lower() or "http"
    # KDE puts a space before the port.
    address = re.sub(r" +(\d+)$", r":\1", address)
    # A password is seldom escaped.
    address = re.sub(r"[/?#](?=.*@)", lambda found: f"%{ord(found[0]):X}", address)
    with suppress(httpx2.InvalidURL, ValueError):
        proxy = httpx2.URL(f"{scheme}://{address}")
        if scheme in ("http", "https", "socks5") and proxy.host and (proxy.port or 0) < 65536:
            return proxy.copy_with(port=proxy.port or 1080) if scheme == "socks5" else proxy
    hint = "write it like http://proxy.example.com:3128, or socks5://…"
    raise McpctlError(Code.PROXY, f"the proxy setting {kind.upper()}_PROXY holds no usable URL", hint)


def _covers(entry: str, url: httpx2.URL) -> bool:
    """Whether one entry of NO_PROXY names this URL. Desktops copy their own lists there, in their own forms."""
    host = url.raw_host.decode().lower().rstrip(".")
    scheme, _, entry = entry.lower().rstrip("/").rpartition("://")
    if scheme not in ("", "all", url.scheme):
        return False
    if with_port := re.fullmatch(r"(\[.*\]|[^:]*):(\d{1,5})", entry):
        if int(with_port[2]) != (url.port or (443 if url.scheme == "https" else 80)):
            return False
        entry = with_port[1]
    entry = re.sub(r"[\[\]]", "", entry).strip(".")
    # macOS writes 169.254/16.
    entry = re.sub(r"^\d+(\.\d+){0,2}(?=/)", lambda found: found[0] + ".0" * (3 - found[0].count(".")), entry)
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    if entry == "<local>":
        return not re.search(r"[.:]", host)
    return fnmatchcase(host, entry) or host.endswith(f".{entry}")
