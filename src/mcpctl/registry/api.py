"""The three routes that every MCP registry has. Only `search`, `install` and `upgrade` come here."""

import asyncio
import json
import logging
import os
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx2

from mcpctl import masking
from mcpctl.base import urls
from mcpctl.base.text import Json
from mcpctl.client.transports import http_client, http_errors
from mcpctl.config.model import Config
from mcpctl.errors import Code, McpctlError
from mcpctl.protocol import message_shapes
from mcpctl.registry import versions
from mcpctl.registry.entry import Entry, objects, text

log = logging.getLogger(__name__)
waits = logging.getLogger("waits.mcpctl")

PUBLIC_HOST = "registry.modelcontextprotocol.io"
URL_VARIABLE, TOKEN_VARIABLE = "MCPCTL_REGISTRY", "MCPCTL_REGISTRY_TOKEN"
PAGE_SIZE = 100
# For one request with its retries. The public registry has taken 25 s, and its gateway gives up after 60 s.
REQUEST_SECONDS = 90
ATTEMPTS = 3
_RETRIED = (429, 500, 502, 503, 504)
_MAX_PAUSE_SECONDS = 20
_QUIET_SECONDS = 3
_AT_ONCE = 6


class Page(NamedTuple):
    entries: list[Entry]
    # None on the last page.
    cursor: str | None


def named_url(given: str | None) -> str | None:
    """The registry of --registry, or else of the environment."""
    if not (url := (given or os.environ.get(URL_VARIABLE, "")).strip()):
        return None
    try:
        parts = urls.parse(url)
    except McpctlError as error:
        raise error.with_prefix("--registry" if given else URL_VARIABLE) from error
    if "@" in parts.netloc or parts.query or parts.fragment:
        hint = f"give only its address; a token goes in {TOKEN_VARIABLE}"
        raise McpctlError(Code.BAD_URL, "the registry's URL has a password or a query", hint)
    return url.rstrip("/").removesuffix("/v0.1")


def _owns_token(url: str) -> bool:
    """The token is for the registry that the environment names beside it."""
    try:
        first, second = (httpx2.URL(each) for each in (url, os.environ.get(URL_VARIABLE, "").strip()))
    except httpx2.InvalidURL:
        return False
    return (first.scheme, first.host, first.port) == (second.scheme, second.host, second.port)


class Registry:
    def __init__(self, config: Config, url: str | None) -> None:
        """Without a URL, it is the public registry."""
        self.url = url or f"https://{PUBLIC_HOST}"
        parts = urls.parse(self.url)
        self._is_public = is_public = f".{parts.hostname}".rstrip(".").endswith(f".{PUBLIC_HOST}")
        headers = {"accept": "application/json"}
        if (token := os.environ.get(TOKEN_VARIABLE, "").strip()) and _owns_token(self.url) and not is_public:
            masking.remember(token)
            urls.check_header("Authorization", token)
            if urls.is_cleartext(parts):
                message = f"{TOKEN_VARIABLE} would go to the registry over plain HTTP"
                raise McpctlError(Code.INSECURE_CREDENTIALS, message, "use its https:// address")
            headers["authorization"] = f"Bearer {token}"
        self._client = http_client.Client(config, headers=headers)
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._has_said_wait = False

    async def __aenter__(self) -> "Registry":
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self._client.aclose()

    async def page(self, search: str, cursor: str | None = None) -> Page:
        """The latest versions whose name holds the text. Some registries ignore it, and list everything."""
        params = {"search": search, "version": "latest", "limit": str(PAGE_SIZE)} | (
            {"cursor": cursor} if cursor else {}
        )
        body = await self._get("servers", params)
        if (
            body is None
            or not isinstance(items := body.get("servers", 0) or [], list)
            or "servers" not in body
        ):
            raise self._not_a_registry("has no list of servers")
        following = text(body.get("metadata"), "nextCursor")
        return Page(
            [entry for item in items if (entry := Entry.of(item))],
            following if items and following not in ("", cursor) else None,
        )

    async def version(self, name: str, version: str = "latest", *, deleted_too: bool = False) -> Entry | None:
        path = f"servers/{quote(name, safe='')}/versions"
        params = {"include_deleted": "true"} if deleted_too else {}
        body = await self._get(f"{path}/{quote(version, safe='')}", params, absent=(400, 404, 422))
        # Some registries know no "latest", or have only the list.
        if body is None and (body := _among(await self._get(path, params), version)) is None:
            return None
        if (entry := Entry.of(body)) is None or entry.name.lower() != name.lower():
            raise self._not_a_registry("answers with something other than the entry that was asked for")
        return replace(entry, is_public=self._is_public) if deleted_too or entry.status != "deleted" else None

    async def _get(self, path: str, params: dict[str, str], absent: tuple[int, ...] = (404,)) -> Json | None:
        """None for a status in `absent`."""
        async with self._slots:
            notice = asyncio.get_running_loop().call_later(_QUIET_SECONDS, self._say_wait)
            url = httpx2.URL(f"{self.url}/v0.1/{path}", params=params)
            try:
                async with asyncio.timeout(REQUEST_SECONDS):
                    response = await self._with_retries(url)
            except TimeoutError as error:
                message = f"the registry gave no answer within {REQUEST_SECONDS} s"
                raise McpctlError(Code.TIMEOUT, message, "try again later") from error
            except httpx2.HTTPError as error:
                raise http_errors.of_network(error, url).with_prefix("the registry") from error
            finally:
                notice.cancel()
        if response.status_code in absent:
            return None
        if not response.is_success:
            raise _refusal(response)
        if not isinstance(body := _json_in(response), dict):
            raise self._not_a_registry(
                "answers with a web page" if b"<" in response.content[:100] else "answers with no JSON"
            )
        return body

    async def _with_retries(self, url: httpx2.URL) -> httpx2.Response:
        for attempt in range(1, ATTEMPTS + 1):
            log.info("asking %s", url)
            response = await self._client.get(url, follow_redirects=True)
            asked = response.headers.get("retry-after", "")
            pause = int(asked) if asked.isdecimal() and len(asked) < 10 else attempt
            if response.status_code not in _RETRIED or attempt == ATTEMPTS or pause > _MAX_PAUSE_SECONDS:
                break
            waits.warning("The registry answered HTTP %d. Trying again in %d s.", response.status_code, pause)
            await asyncio.sleep(pause)
        return response

    def _say_wait(self) -> None:
        if not self._has_said_wait:
            self._has_said_wait = True
            waits.warning("Waiting for the registry, which can take half a minute.")

    def _not_a_registry(self, what: str) -> McpctlError:
        hint = (
            "check that it is a registry's address, without /v0.1; a proxy's login page looks like this too"
        )
        return McpctlError(Code.BAD_REGISTRY, f"{self.url} {what}", hint)


def _among(listing: Json | None, version: str) -> Json | None:
    """The latest is the one that is marked so, or else the highest release, or else the first."""
    listed = [(entry, item) for item in objects(listing, "servers") if (entry := Entry.of(item))]
    if version != "latest":
        return next((item for entry, item in listed if entry.version == version), None)

    def rank(pair: tuple[Entry, Json]) -> tuple[Any, ...]:
        key = versions.key(pair[0].version)
        return pair[0].status != "deleted", pair[0].is_latest, bool(key and key[1] >= 0), key or ()

    return max(listed, key=rank)[1] if listed else None


def _json_in(response: httpx2.Response) -> Any:
    try:
        return json.loads(response.content)
    except (ValueError, RecursionError):
        return None


def _refusal(response: httpx2.Response) -> McpctlError:
    status, said = response.status_code, text(_json_in(response), "detail", "error", "title")
    hint = "try again later" if status in _RETRIED else "check the registry's address"
    if status in (401, 403):
        hint = f"put a token that it accepts in {TOKEN_VARIABLE}, and its address in {URL_VARIABLE}"
    message = f"the registry answered HTTP {status}" + (f": {message_shapes.excerpt(said)}" if said else "")
    return McpctlError(Code.of_http(status), message, hint)
