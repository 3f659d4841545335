"""What a transport is: JSON-RPC messages to and from one server.

A transport learns all that it needs, such as a session id, from the messages that pass through it. So
whatever can send and receive messages can drive one, and one transport can wrap another.
"""

from typing import Protocol

from mcpctl.base.text import Json
from mcpctl.errors import McpctlError

# No ping travels over a stream that only carries notifications. So one that is silent this long is opened anew.
RENEW_STREAM_SECONDS = 60


class Receiver(Protocol):
    def on_message(self, message: Json) -> None: ...

    def on_unreadable(self, error: McpctlError) -> None:
        """A response has arrived, too damaged to tell which request it is for."""

    def on_end(self, error: McpctlError) -> None:
        """No more messages will arrive."""


class Transport(Protocol):
    async def open(self, receiver: Receiver) -> None: ...

    async def send(self, message: Json) -> None:
        """Raises McpctlError if this message failed. For a request, it may return only after the response."""

    async def listen(self) -> None:
        """From now on, also receive the messages that belong to no request."""

    async def close(self) -> None:
        """Does not wait for a local server to exit. Safe to call if `open` failed."""
