"""One JSON request to a window, with its failures translated."""

import json
from contextlib import suppress
from typing import Any

import anyio
import httpx2

from mcpctl import masking
from mcpctl.base.text import shorten
from mcpctl.builtin_servers.whalecode.open_windows import Window
from mcpctl.errors import Code, McpctlError

REQUEST_SECONDS = 30.0
MAX_RESPONSE_BYTES = 64 * 1024 * 1024


class HttpStatusError(McpctlError):
    """A response whose status is not 2xx."""

    def __init__(self, status: int, message: str, hint: str | None = None) -> None:
        super().__init__(Code.UNAUTHORIZED if status in (401, 403) else Code.WINDOW_REFUSED, message, hint)
        self.status = status


def new_client() -> httpx2.AsyncClient:
    # The token must reach neither a proxy nor the target of a redirect.
    return httpx2.AsyncClient(trust_env=False, follow_redirects=False, timeout=None)


def unexpected_response(window: Window) -> McpctlError:
    message = f'the answer of window "{window.id}" is not what the Runtime API gives'
    return McpctlError(
        Code.BAD_ANSWER, message, f"check that `codewhale app-server --http` is at {window.url}"
    )


def masked(window: Window, text: str) -> str:
    """Mask secrets in a window's text, including its token, however short that is."""
    return masking.mask(masking.hide(text.encode(errors="replace").decode(), [window.token]), words_too=True)


async def request(
    client: httpx2.AsyncClient, window: Window, method: str, path: str, body: dict[str, str] | None = None
) -> Any:
    headers = {"Authorization": f"Bearer {_usable_token(window)}", "Accept-Encoding": "identity"}
    content = None
    if body is not None:
        headers["Content-Type"] = "application/json"
        content = json.dumps(body)
    name, data = f'window "{window.id}"', bytearray()
    try:
        with anyio.fail_after(REQUEST_SECONDS):
            async with client.stream(method, window.url + path, headers=headers, content=content) as response:
                async for chunk in response.aiter_raw():
                    data += chunk
                    if len(data) > MAX_RESPONSE_BYTES:
                        message = f"{name} sent more than the limit of {MAX_RESPONSE_BYTES >> 20} MiB"
                        raise McpctlError(Code.TOO_LARGE, message, "pass newChat for a shorter conversation")
    except httpx2.ConnectError as error:
        hint = "start it with `codewhale app-server --http`"
        raise McpctlError(Code.WINDOW_CLOSED, f"cannot connect to {name} at {window.url}", hint) from error
    except TimeoutError as error:
        raise McpctlError(Code.TIMEOUT, f"{name} did not answer in {REQUEST_SECONDS:g} s") from error
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        message = f"the request to {name} failed ({type(error).__name__})"
        raise McpctlError(Code.CONNECTION_LOST, message, "see whether Codewhale still runs") from error

    value = None
    with suppress(ValueError, RecursionError):
        value = json.loads(data)
    if not response.is_success:
        raise _refusal(window, response.status_code, value)
    return value


def _usable_token(window: Window) -> str:
    variable = window.token_variable
    if not window.token:
        hint = f'add {variable} to the "env" of this server\'s entry, with the token that Codewhale was given'
        raise McpctlError(Code.NO_TOKEN, f'{variable} is not set for window "{window.id}"', hint)
    if not (window.token.isascii() and window.token.isprintable()):
        message = f"{variable} holds a line break or a character outside ASCII"
        raise McpctlError(Code.BAD_TOKEN, message, "remove it; it often comes in with a paste")
    return window.token


def _refusal(window: Window, status: int, body: Any) -> HttpStatusError:
    message = f'window "{window.id}" answered HTTP {status}'
    match body:
        case {"error": {"message": str(reason)}}:
            message += f": {shorten(masked(window, reason), 500)}"
    hint = f"set {window.token_variable} to the token that Codewhale was started with"
    return HttpStatusError(status, message, hint if status in (401, 403) else None)
