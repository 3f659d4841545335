"""The loopback listener that the provider sends the browser back to."""

import asyncio
import html
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

from mcpctl import masking
from mcpctl.base import urls
from mcpctl.base.frozen import frozen
from mcpctl.client.auth.oauth.account import Account
from mcpctl.config import schema
from mcpctl.errors import Code, Location, McpctlError

_REQUEST_SECONDS = 10
_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>
<meta name="color-scheme" content="light dark">
<body style="font: 18px/1.5 system-ui, sans-serif; max-width: 36em; margin: 20vh auto; padding: 0 1em">
<h1>{title}</h1><p>{text}</p></body></html>"""

# Takes the URL that the browser asked for, and raises McpctlError if that does not complete the login.
Finish = Callable[[str], Awaitable[None]]


@frozen
class Address:
    host: str
    port: int
    # The redirect URI, if a setting gives it.
    url: str | None
    # Whether that URI gets the port that the listener has, as RFC 8252 allows on loopback.
    takes_any_port: bool = False

    def redirect_uri(self, port: int) -> str | None:
        if not self.url or not self.takes_any_port:
            return self.url
        parts = urlsplit(self.url)
        return parts._replace(netloc=f"{parts.netloc}:{port}").geturl()

    @classmethod
    def of(cls, account: Account, port: int | None) -> "Address":
        settings = account.config.settings
        if own := account.option("redirect_uri"):
            if problem := schema.oauth_error({"redirect_uri": own}):
                raise McpctlError(Code.OAUTH_SETTINGS, problem, "correct the variable that it refers to")
            parts = urls.parse(own)
            port = port or parts.port or account.remote.oauth.callback_port or 0
            host = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname
            return cls(host or "", port, own, takes_any_port=parts.port is None)
        port = port or account.remote.oauth.callback_port
        if not port and (found := settings.find(int, "mcp_oauth_callback_port")):
            port, file = found
            if not 0 < port < 65536:
                message = "mcp_oauth_callback_port must be from 1 to 65535"
                raise McpctlError(
                    Code.WRONG_TYPE, message, "correct it or remove it", location=Location(file)
                )
        if not (url := settings.get(str, "mcp_oauth_callback_url")):
            return cls("127.0.0.1", port or 0, None)
        parts = urls.parse(url)
        if not urls.is_loopback(host := parts.hostname or ""):
            # The user's own proxy or tunnel forwards that URL to this local port.
            return cls("127.0.0.1", port or 0, url)
        return cls(host, port or parts.port or 80, url)


@asynccontextmanager
async def listen(address: Address, name: str, finish: Finish) -> AsyncIterator[int]:
    """Listen for the redirect while the block runs. Yields the port."""
    clients: set[asyncio.Task[None]] = set()
    response_lock = asyncio.Lock()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
                # Browsers open spare connections and send nothing on them.
                async with asyncio.timeout(_REQUEST_SECONDS):
                    head = await reader.readuntil(b"\r\n\r\n")
                method, target, _ = head.decode("latin-1").split(" ", 2)
                async with response_lock:
                    writer.write(await _handle_request(method, target, name, finish))
                    await writer.drain()
        finally:
            writer.close()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        clients.add(task := asyncio.create_task(serve(reader, writer)))
        task.add_done_callback(clients.discard)

    try:
        server = await asyncio.start_server(accept, address.host, address.port)
    except OSError as error:
        message = f"cannot listen for the callback on port {address.port}: {error.strerror}"
        raise McpctlError(
            Code.CALLBACK_PORT, message, "free it, or choose another with --callback-port"
        ) from error
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()
        # Let a response in progress finish, so that the browser gets its page.
        async with response_lock:
            for client in clients:
                client.cancel()


async def _handle_request(method: str, target: str, name: str, finish: Finish) -> bytes:
    if method != "GET" or not urlsplit(target).query:
        return _response("404 Not Found", "Not found", "mcpctl is waiting for the provider's redirect.")
    try:
        await finish(f"http://callback{target}")
    except McpctlError as error:
        return _response(
            "400 Bad Request", "Login failed", f"{error.message}. See the terminal for what to do."
        )
    return _response("200 OK", "Logged in", f'mcpctl is logged in to "{name}". You can close this tab.')


def _response(status: str, title: str, text: str) -> bytes:
    body = _PAGE.format(title=title, text=html.escape(masking.mask(text))).encode(errors="replace")
    headers = [
        f"HTTP/1.1 {status}",
        "Content-Type: text/html; charset=utf-8",
        f"Content-Length: {len(body)}",
        "Content-Security-Policy: default-src 'none'; style-src 'unsafe-inline'",
        "Cache-Control: no-store",
        "Referrer-Policy: no-referrer",
        "Connection: close",
    ]
    return "\r\n".join([*headers, "", ""]).encode() + body
