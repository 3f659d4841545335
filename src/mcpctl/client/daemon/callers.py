"""Whose call may have caused a message of the server that names no request."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from mcpctl.client.daemon.attached_client import AttachedClient

# A server may go on with a call that was cancelled, and need never say when it has stopped.
_ABANDONED_SECONDS = 30
# A call's last log lines, or a question, may come behind its result.
_AFTERMATH_SECONDS = 1

# Streamable HTTP reads a request's own stream in a task of that request, which inherits this.
_stream_owner: ContextVar[AttachedClient | None] = ContextVar("stream_owner", default=None)


class Callers:
    def __init__(self, *, has_streams: bool) -> None:
        self._has_streams = has_streams
        self._open: list[AttachedClient] = []
        # Until when each counts.
        self._abandoned: dict[AttachedClient, float] = {}
        self._finished: dict[AttachedClient, float] = {}
        # Only these finished calls cast doubt on an open one, or clients that take turns could never be asked.
        self._finished_beside_another: dict[AttachedClient, float] = {}

    @contextmanager
    def calling(self, client: AttachedClient) -> Iterator[None]:
        _stream_owner.set(client if self._has_streams else None)
        self._open.append(client)
        try:
            yield
        except asyncio.CancelledError:
            self._abandoned = _unexpired(self._abandoned) | {client: time.monotonic() + _ABANDONED_SECONDS}
            raise
        finally:
            self._open.remove(client)
            self._finished = _unexpired(self._finished) | {client: time.monotonic() + _AFTERMATH_SECONDS}
            if self._open and self._open.count(client) < len(self._open):
                beside = _unexpired(self._finished_beside_another)
                self._finished_beside_another = beside | {client: self._finished[client]}

    def possible(self) -> set[AttachedClient]:
        if owner := _stream_owner.get():
            return {owner}
        finished = self._finished_beside_another if self._open else self._finished
        return {*self._open, *_unexpired(self._abandoned), *_unexpired(finished)}

    def certain(self) -> AttachedClient | None:
        """The only client that can be meant, if it still waits for a call."""
        first, *others = self.possible() or [None]
        return first if not others and first in self._open else None


def _unexpired(deadlines: dict[AttachedClient, float]) -> dict[AttachedClient, float]:
    now = time.monotonic()
    return {client: until for client, until in deadlines.items() if until > now}
