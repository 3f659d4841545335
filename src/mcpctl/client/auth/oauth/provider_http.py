"""The HTTP client that the SDK's OAuth steps use."""

from contextlib import suppress
from typing import Any

import httpx2

from mcpctl.base import urls
from mcpctl.client.auth.oauth import token_answers
from mcpctl.client.transports import http_client
from mcpctl.config.model import Config, Server
from mcpctl.errors import McpctlError


class ProviderHttp(http_client.Client):
    """It puts token answers into the standard shape, and notes which issuer the metadata names."""

    def __init__(self, config: Config, server: Server, url: str, published_issuers: list[str]) -> None:
        super().__init__(config, url)
        self._remote = server.remote
        self._published_issuers = published_issuers

    async def send(self, request: httpx2.Request, *, stream: bool = False, **options: Any) -> httpx2.Response:
        # The SDK's `allow_insecure_http` would allow every host, not just the one that the user named.
        parts = urls.parse(str(request.url))
        if urls.is_cleartext(parts) and not self._remote.allows_cleartext(parts):
            refusal = McpctlError(
                "insecure-credentials", f"the provider {parts.hostname} uses plain HTTP", "use https://"
            )
            raise httpx2.ConnectError(refusal.message, request=request) from refusal
        is_token_request = request.method == "POST" and b"grant_type=" in await request.aread()
        if not is_token_request and request.method != "GET":
            return await super().send(request, stream=stream, **options)
        response = await super().send(request, **options)
        if is_token_request or not response.is_success:
            return in_standard_form(response)
        with suppress(ValueError, RecursionError, TypeError, KeyError):
            if "token_endpoint" in (metadata := response.json()):
                self._published_issuers.append(str(metadata["issuer"]))
        return response


def in_standard_form(response: httpx2.Response) -> httpx2.Response:
    answer = token_answers.standard_form(response.content) if response.is_success else None
    return httpx2.Response(200, json=answer, request=response.request) if answer else response
