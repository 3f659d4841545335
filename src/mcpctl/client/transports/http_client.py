"""The one HTTP client, for MCP and OAuth alike: trust, proxies and a limit on what is read."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import httpx2

from mcpctl import __version__
from mcpctl.base import urls
from mcpctl.config.model import Config
from mcpctl.errors import Code, McpctlError
from mcpctl.policy import network
from mcpctl.protocol import message_shapes, rpc_errors

_ERROR_BODY_BYTES = 1024 * 1024
_ERROR_BODY_SECONDS = 2
_MAX_REDIRECTS = 5
# Each open call or subscription holds a connection, so a limit would make the next request wait for them.
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=20)
# A proxy cannot reach this machine's loopback, and would see its credentials in the clear.
_DIRECT = dict.fromkeys(("all://localhost", "all://127.0.0.1", "all://[::1]"))


@cache
def _tls_context(ca_file: Path | None) -> ssl.SSLContext:
    try:
        context = httpx2.create_ssl_context()
        if ca_file:
            context.load_verify_locations(ca_file)
    except OSError as error:
        message = f"cannot load the certificates of {ca_file or 'SSL_CERT_FILE'}: {error.strerror}"
        raise McpctlError(Code.TLS, message, "name a file of PEM certificates") from error
    return context


class _LimitedBody(httpx2.AsyncByteStream):
    """A decompressed body that ends in an error once it passes the size limit."""

    def __init__(self, response: httpx2.Response) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._response.aiter_bytes():
            if (size := size + len(chunk)) > message_shapes.MAX_MESSAGE_BYTES:
                raise httpx2.ReadError(
                    "too large", request=self._response.request
                ) from rpc_errors.too_large()
            yield chunk

    async def aclose(self) -> None:
        await self._response.aclose()


def options(config: Config, url: str, *, needs_tls: bool = True) -> dict[str, Any]:
    """The arguments that any httpx2 client of mcpctl's is made with."""
    host = urls.parse(url).hostname or ""

    # On every request, because a server chooses where OAuth's go.
    async def check_host(request: httpx2.Request) -> None:
        try:
            network.check(config.settings, request.url.raw_host.decode())
        except McpctlError as error:
            raise httpx2.ConnectError(error.message, request=request) from error

    return {
        "event_hooks": {"request": [check_host]},
        # Loading the system's certificates takes 30 ms. A context without them trusts nobody.
        "verify": _tls_context(config.paths.ca_file)
        if needs_tls
        else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        "mounts": _DIRECT | ({f"all://{host}": None} if urls.is_loopback(host) and ":" not in host else {}),
        "max_redirects": _MAX_REDIRECTS,
    }


class Client(httpx2.AsyncClient):
    """It has no timeouts of its own: each caller has one deadline for its whole job."""

    def __init__(
        self,
        config: Config,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        needs_tls: bool = True,
    ) -> None:
        headers = {"user-agent": f"mcpctl/{__version__}", **(headers or {})}
        try:
            super().__init__(
                headers=headers, timeout=None, limits=_LIMITS, **options(config, url, needs_tls=needs_tls)
            )
        except (ValueError, httpx2.InvalidURL) as error:
            hint = "write it like http://proxy.example.com:3128, or socks5://…"
            raise McpctlError(Code.PROXY, "a proxy variable holds no usable URL", hint) from error

    async def open(
        self, verb: str, url: httpx2.URL, headers: Mapping[str, str], body: bytes | None
    ) -> httpx2.Response:
        """The body of a 2xx response is left for the caller to read and to limit. Any other is already read."""
        response = await super().send(
            self.build_request(verb, url, headers=headers, content=body), stream=True
        )
        return response if response.is_success else _copy(response, content=await _start_of_body(response))

    async def send(self, request: httpx2.Request, *, stream: bool = False, **options: Any) -> httpx2.Response:
        """For the SDK's OAuth requests, which would otherwise read a body of any size."""
        raw = await super().send(request, stream=True, **options)
        if not raw.is_success:
            return _copy(raw, content=await _start_of_body(raw))
        response = _copy(raw, stream=_LimitedBody(raw))
        if not stream:
            try:
                await response.aread()
            finally:
                await response.aclose()
        return response


def _copy(response: httpx2.Response, **body: Any) -> httpx2.Response:
    """The same response around a body that is already decompressed."""
    outdated = (b"content-encoding", b"content-length")
    headers = [(name, value) for name, value in response.headers.raw if name.lower() not in outdated]
    copy = httpx2.Response(response.status_code, headers=headers, request=response.request, **body)
    copy.next_request = response.next_request
    return copy


async def _start_of_body(response: httpx2.Response) -> bytes:
    """The status is what counts, so an endless or broken error page must not replace it."""
    start = bytearray()
    try:
        with suppress(httpx2.RequestError, TimeoutError):
            async with asyncio.timeout(_ERROR_BODY_SECONDS):
                async for chunk in response.aiter_bytes():
                    start += chunk
                    if len(start) > _ERROR_BODY_BYTES:
                        break
    finally:
        await response.aclose()
    return bytes(start)
