"""The one HTTP client, for MCP and OAuth alike: trust, proxies and a limit on what is read."""

import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import anyio
import httpx2

from mcpctl import __version__
from mcpctl.base import urls
from mcpctl.client import protocol
from mcpctl.client.transports import http_errors
from mcpctl.config.model import Config
from mcpctl.errors import McpctlError
from mcpctl.policy import network

_ERROR_BODY_BYTES = 1024 * 1024
_ERROR_BODY_SECONDS = 2
_MAX_REDIRECTS = 5
# A proxy cannot reach this machine's loopback, and would see its credentials in the clear.
_DIRECT = dict.fromkeys(("all://localhost", "all://127.0.0.1", "all://[::1]"))


class BodyError(httpx2.SSEError):
    """A failure while reading a body. Of this type because the SDK swallows any other on an SSE stream."""


@cache
def _tls_context(ca_file: Path | None) -> ssl.SSLContext:
    try:
        context = httpx2.create_ssl_context()
        if ca_file:
            context.load_verify_locations(ca_file)
    except OSError as error:
        message = f"cannot load the certificates of {ca_file or 'SSL_CERT_FILE'}: {error.strerror}"
        raise McpctlError("tls", message, "name a file of PEM certificates") from error
    return context


class _Body(httpx2.AsyncByteStream):
    """A decompressed body that ends in an error once one message in it passes the limit."""

    def __init__(self, client: "Client", response: httpx2.Response) -> None:
        self._client = client
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        is_event_stream = media_type(self._response) == "text/event-stream"
        size, tail = 0, b""
        try:
            async for chunk in self._response.aiter_bytes():
                size += len(chunk)
                if is_event_stream:
                    seam, tail = tail + chunk, chunk[-3:]
                    if (event_end := max(seam.rfind(b"\n\n"), seam.rfind(b"\r\n\r\n"))) >= 0:
                        size = len(seam) - event_end
                if size > protocol.MAX_MESSAGE_BYTES:
                    raise protocol.too_large()
                self._client.inspect(self._response, chunk)
                yield chunk
        except McpctlError as error:
            self._client.note_failure(self._response.request, error)
            raise BodyError(error.message) from error
        except httpx2.RequestError as error:
            self._client.note_failure(
                self._response.request, http_errors.of_network(error, self._response.url)
            )
            raise

    async def aclose(self) -> None:
        await self._response.aclose()


def media_type(response: httpx2.Response) -> str:
    return str(response.headers.get("content-type", "")).partition(";")[0].strip().lower()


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
        auth: httpx2.Auth | None = None,
        needs_tls: bool = True,
    ) -> None:
        headers = {"user-agent": f"mcpctl/{__version__}", **(headers or {})}
        try:
            super().__init__(
                headers=headers, auth=auth, timeout=None, **options(config, url, needs_tls=needs_tls)
            )
        except (ValueError, httpx2.InvalidURL) as error:
            hint = "write it like http://proxy.example.com:3128, or socks5://…"
            raise McpctlError("proxy", "a proxy variable holds no usable URL", hint) from error

    def inspect(self, response: httpx2.Response, chunk: bytes) -> None:
        """For subclasses: look at a body as it arrives, and raise McpctlError to end it."""

    def note_failure(self, request: httpx2.Request, error: McpctlError) -> None:
        """For subclasses: learn of a failure that the reader of a body may swallow."""

    async def send(self, request: httpx2.Request, *, stream: bool = False, **options: Any) -> httpx2.Response:
        raw = await super().send(request, stream=True, **options)
        headers = [
            (k, v) for k, v in raw.headers.raw if k.lower() not in (b"content-encoding", b"content-length")
        ]
        body: dict[str, Any] = {"stream": _Body(self, raw)}
        if not raw.is_success:
            body = {"content": await _start_of_body(raw)}
        response = httpx2.Response(raw.status_code, headers=headers, request=raw.request, **body)
        response.next_request = raw.next_request
        if not stream:
            try:
                await response.aread()
            finally:
                await response.aclose()
        return response


async def _start_of_body(response: httpx2.Response) -> bytes:
    """The status is the answer, so an endless or broken error page must not replace it."""
    start = bytearray()
    try:
        with anyio.move_on_after(_ERROR_BODY_SECONDS), suppress(httpx2.RequestError):
            async for chunk in response.aiter_bytes():
                start += chunk
                if len(start) > _ERROR_BODY_BYTES:
                    break
    finally:
        await response.aclose()
    return bytes(start)
