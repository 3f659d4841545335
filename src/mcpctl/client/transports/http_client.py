"""The one HTTP client, for MCP and OAuth alike: trust, proxies and a limit on what is read."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import Any

import httpx2

from mcpctl import __version__
from mcpctl.base import late_imports, urls
from mcpctl.client.auth import credentials
from mcpctl.client.transports import handshakes, proxies, tls
from mcpctl.config.model import Config, Server
from mcpctl.config.secrets import stored_secrets
from mcpctl.errors import McpctlError
from mcpctl.policy import network
from mcpctl.protocol import message_shapes, rpc_errors

_ERROR_BODY_BYTES = 1024 * 1024
_ERROR_BODY_SECONDS = 2
_MAX_REDIRECTS = 5
_Origin = tuple[str, str, int | None]
# Each open call or subscription holds a connection, so a limit would make the next request wait for them.
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=20)


class _Router(httpx2.AsyncBaseTransport):
    """Checks each request's host, and chooses its proxy and certificates. A server decides where OAuth's go."""

    def __init__(self, config: Config, server: Server | None, adds_headers: bool) -> None:
        self._config = config
        self._server = server
        self._adds_headers = adds_headers
        self._pools: dict[_Origin, httpx2.AsyncHTTPTransport] = {}
        self._answered: set[_Origin] = set()
        self._opening = asyncio.Lock()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            network.check(self._config.settings, request.url.raw_host.decode())
            async with self._opening:
                if (origin := _origin(request.url)) not in self._pools:
                    self._pools[origin] = await self._new_pool(request.url)
            sent = await self._with_gate_headers(request) if self._adds_headers else request
            return await self._send(origin, sent)
        except McpctlError as error:
            # The SDK passes only httpx2's errors on.
            raise httpx2.ConnectError(error.message, request=request) from error

    async def _new_pool(self, url: httpx2.URL) -> httpx2.AsyncHTTPTransport:
        paths, proxy = self._config.paths, None
        if not urls.is_loopback(url.host) and (address := await asyncio.to_thread(proxies.for_url, url)):
            # The server's certificates are not for the proxy.
            trust = tls.shared_context(paths.ca_file) if address.scheme == "https" else None
            proxy = httpx2.Proxy(address, ssl_context=trust)
        if url.scheme != "https":
            # It trusts nobody, and takes no time to load.
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        else:
            if self._server and self._server.remote.tls.client_key_password_env_var:
                self._server = await stored_secrets.unlock(self._server)
            context = tls.context_for(paths, self._server)
        late_imports.load("httpcore2", socksio=(), truststore=())
        return httpx2.AsyncHTTPTransport(verify=context, proxy=proxy, limits=_LIMITS)

    async def _with_gate_headers(self, request: httpx2.Request) -> httpx2.Request:
        """A copy, as httpx2 would carry the original's headers along a redirect to another origin."""
        if not self._server or not (self._server.remote.headers or self._server.remote.env_headers):
            return request
        try:
            self._server = await stored_secrets.unlock(self._server)
            endpoint = credentials.endpoint(self._server, self._config.paths)
        except McpctlError:
            return request  # connecting reports this, and a logout goes on without the headers
        if not is_same_service(httpx2.URL(endpoint.url), request.url):
            return request
        headers = request.headers.copy()
        headers.update({name: value for name, value in endpoint.headers.items() if name != "authorization"})
        return httpx2.Request(
            request.method, request.url, headers=headers, stream=request.stream, extensions=request.extensions
        )

    async def _send(self, origin: _Origin, request: httpx2.Request) -> httpx2.Response:
        pool, watch = self._pools[origin], handshakes.Watch()
        if origin not in self._answered:
            request.extensions = {**request.extensions, "trace": watch.note}
        try:
            response = await pool.handle_async_request(request)
        except (httpx2.NetworkError, httpx2.RemoteProtocolError, ssl.SSLError) as error:
            if explained := await handshakes.explain(error, watch, pool, request.url, self._server):
                raise explained from error
            raise
        except Exception as error:
            # httpx2 lets this library's errors through.
            if type(error).__module__.startswith("socksio"):
                raise httpx2.ProxyError("it does not speak SOCKS5", request=request) from error
            raise
        self._answered.add(origin)
        return response

    async def aclose(self) -> None:
        for pool in list(self._pools.values()):
            await pool.aclose()


def _origin(url: httpx2.URL) -> _Origin:
    return url.scheme, url.host, url.port


def is_same_service(url: httpx2.URL, other: httpx2.URL) -> bool:
    """Whether credentials for the one may go to the other: the same origin, or its upgrade to https."""
    is_upgrade = (url.scheme, other.scheme, url.port) == ("http", "https", None)
    same_address = (url.host, url.port) == (other.host, other.port) and not other.userinfo
    return same_address and (url.scheme == other.scheme or is_upgrade)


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


def options(config: Config, server: Server | None, *, for_oauth: bool = True) -> dict[str, Any]:
    """The arguments that any httpx2 client of mcpctl's is made with.

    The server's `tls` settings hold for each request. With `for_oauth`, its own origin also gets its headers.
    """
    return {"transport": _Router(config, server, for_oauth), "max_redirects": _MAX_REDIRECTS}


class Client(httpx2.AsyncClient):
    """It has no timeouts of its own: each caller has one deadline for its whole job."""

    def __init__(
        self,
        config: Config,
        server: Server | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        for_oauth: bool = False,
    ) -> None:
        headers = {"user-agent": f"mcpctl/{__version__}", **(headers or {})}
        super().__init__(headers=headers, timeout=None, **options(config, server, for_oauth=for_oauth))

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
