"""Why a host's first TLS handshake failed, and above all whether it wanted a client certificate."""

import asyncio
import re
import ssl
from contextlib import suppress
from typing import Any

import httpx2

from mcpctl.client.transports import tls
from mcpctl.config.model import Server
from mcpctl.errors import Code, McpctlError, find_cause

_PROBE_SECONDS = 1
_ABOUT_A_CERTIFICATE = "ALERT_.*(CERTIFICATE|UNKNOWN_CA|ACCESS_DENIED)"
# TLS 1.2 has no alert for a missing certificate, and Python's asyncio sends none at all.
_MAYBE_ABOUT_A_CERTIFICATE = "ALERT_(HANDSHAKE_FAILURE|DECRYPT_ERROR)|EOF"


class Watch:
    """Follows one request, as httpx2's `trace` extension."""

    def __init__(self) -> None:
        # The host of a handshake that has not ended well, which may be a proxy's.
        self.unfinished_with: str | None = None
        self.stream: Any = None

    async def note(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith("start_tls.started"):
            self.unfinished_with = info["server_hostname"]
        elif event.endswith("start_tls.complete"):
            self.unfinished_with, self.stream = None, info["return_value"]


async def explain(
    error: Exception, watch: Watch, pool: httpx2.AsyncHTTPTransport, url: httpx2.URL, server: Server | None
) -> McpctlError | None:
    """None if the failure of this first request has nothing to do with the handshake."""
    host = url.netloc.decode()
    if watch.unfinished_with not in (None, url.raw_host.decode()):
        reason = (
            getattr(find_cause(error, ssl.SSLError), "verify_message", None) or _reason(error) or "it hung up"
        )
        message = f"the TLS handshake with the proxy {watch.unfinished_with} failed: {reason}"
        return McpctlError(Code.PROXY, message, "most proxies take http://; for a private CA, pass --ca-file")
    if untrusted := find_cause(error, ssl.SSLCertVerificationError):
        return tls.not_trusted(host, server, untrusted)
    if url.scheme != "https" or not (watch.unfinished_with or watch.stream):
        return None
    if not watch.unfinished_with and "ALERT" not in _reason(error):
        if not (refusal := await _refusal_without_a_request(pool, url)):
            return None
        error = refusal
    reason = _reason(error)
    if re.search(_ABOUT_A_CERTIFICATE, reason):
        return tls.certificate_wanted(host, server, reason)
    if reason and not re.search(_MAYBE_ABOUT_A_CERTIFICATE, reason):
        return None
    # A firewall, too, resets a handshake.
    code = Code.UNREACHABLE if watch.unfinished_with and not reason else Code.TLS
    return tls.certificate_perhaps_wanted(code, host, server)


def _reason(error: Exception) -> str:
    return getattr(find_cause(error, ssl.SSLError), "reason", None) or ""


async def _refusal_without_a_request(pool: httpx2.AsyncHTTPTransport, url: httpx2.URL) -> Exception | None:
    """Shake hands again, and only listen.

    In TLS 1.3 the refusal comes after the handshake, and is often lost in the reset that our request provokes.
    """
    watch = Watch()

    async def listen(event: str, info: dict[str, Any]) -> None:
        await watch.note(event, info)
        if event.endswith("send_request_headers.started") and info["request"].method != b"CONNECT":
            async with asyncio.timeout(_PROBE_SECONDS):
                has_spoken = not watch.stream or await watch.stream.read(1)
            raise TimeoutError if has_spoken else httpx2.ReadError("it hung up")

    try:
        with suppress(TimeoutError, httpx2.ConnectError, httpx2.ProxyError):
            await pool.handle_async_request(httpx2.Request("HEAD", url, extensions={"trace": listen}))
    except (httpx2.TransportError, ssl.SSLError) as refusal:
        return refusal
    return None
