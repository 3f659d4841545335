"""Asking the client which folders it has open."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from mcpctl.base.text import Json
from mcpctl.config.launch import client_workspace
from mcpctl.errors import McpctlError
from mcpctl.protocol.revisions import client_info_in
from mcpctl.serving.downstream import Client
from mcpctl.serving.input_required import METHODS

_WAIT_SECONDS = 10


def are_offered(client: Client, request: Json) -> bool:
    info = client_info_in(request) if client.is_modern else client.client_info
    return isinstance(info.capabilities.get("roots"), dict)


async def folders(client: Client, request: Json, ask: Callable[[Json], Awaitable[Json]]) -> list[Path]:
    """Empty if the client has none, or cannot be asked during this request."""
    if are_offered(client, request) and (not client.is_modern or request["method"] in METHODS):
        with suppress(McpctlError, TimeoutError):
            async with asyncio.timeout(_WAIT_SECONDS):
                return client_workspace.in_roots(await ask({"method": "roots/list"}))
    return []


class TakenRoot:
    """The root that was taken for the workspace. The client may close it later."""

    def __init__(self) -> None:
        self.folder: Path | None = None
        self._changes = self._changes_checked = 0

    def note(self, notification: str) -> None:
        self._changes += notification == "notifications/roots/list_changed"

    async def is_closed(self, client: Client, request: Json, ask: Callable[[Json], Awaitable[Json]]) -> bool:
        changes = self._changes
        if not self.folder or changes == self._changes_checked:
            return False
        if self.folder not in await folders(client, request, ask):
            return True
        self._changes_checked = changes
        return False
