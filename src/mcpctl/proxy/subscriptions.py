"""Notices of changes, between a server and a relay's client.

Up to 2025-11-25 a server just sends them. From 2026-07-28, each belongs to a `subscriptions/listen` request.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from mcpctl.base.text import Json
from mcpctl.client.connection import Connection
from mcpctl.errors import McpctlError
from mcpctl.protocol import message_shapes, revisions, rpc_errors
from mcpctl.protocol.revisions import SUBSCRIPTION_KEY

ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
UPDATED = "notifications/resources/updated"
URIS = "resourceSubscriptions"
_KINDS = ("tools", "prompts", "resources")
_FLAGS = {f"notifications/{kind}/list_changed": f"{kind}ListChanged" for kind in _KINDS}
_RETRY_SECONDS = 5


class _Subscription(NamedTuple):
    # The id of the client's request, or None for an older client, which made none.
    client_id: Any
    wanted: Json

    def wants(self, method: str, params: Json) -> bool:
        if method == UPDATED:
            # An update may be for a part of the resource.
            return str(params.get("uri")).startswith(tuple(self.wanted.get(URIS, ())))
        return bool(self.wanted.get(_FLAGS.get(method, "")))


class Subscriptions:
    def __init__(self, notify: Callable[[str, Json], None]) -> None:
        self._notify = notify
        # Those of a 2026-07-28 server, by the id of mcpctl's request.
        self._passed_on: dict[str, _Subscription] = {}
        # Those that an older server knows nothing of.
        self._emulated: list[_Subscription] = []
        # The resources that an older client has subscribed to, each with what listens for it.
        self._resources: dict[str, asyncio.Task[Any] | None] = {}

    def route(self, method: str, params: Json, *, only_if_asked_for: bool) -> bool:
        """Deliver a notification if it is a subscription's. Returns whether it is dealt with."""
        if (given_id := message_shapes.field(params, "_meta", SUBSCRIPTION_KEY)) is not None:
            receivers = [self._passed_on[str(given_id)]] if str(given_id) in self._passed_on else []
        elif method == ACKNOWLEDGED:
            receivers = list(self._passed_on.values())[-1:]
        elif only_if_asked_for and method in (*_FLAGS, UPDATED):
            receivers = [
                each for each in (*self._passed_on.values(), *self._emulated) if each.wants(method, params)
            ]
        else:
            return False
        for subscription in receivers:
            self._deliver(subscription, method, params)
        return True

    def announce(self, method: str, *, is_client_modern: bool) -> None:
        if not self.route(method, {}, only_if_asked_for=is_client_modern):
            self._notify(method, {})

    def _deliver(self, subscription: _Subscription, method: str, params: Json) -> None:
        if subscription.client_id is not None:
            self._notify(method, _with_id(params, subscription.client_id))
        elif method != ACKNOWLEDGED:
            self._notify(method, {key: value for key, value in params.items() if key != "_meta"})

    async def listen(self, connection: Connection, client_id: Any, params: Json) -> Json:
        """For a 2026-07-28 client. It lasts until it is cancelled, or the server ends it."""
        wanted = params.get("notifications")
        subscription = _Subscription(client_id, wanted if isinstance(wanted, dict) else {})
        if connection.session.is_modern:
            result = await self._pass_on(connection, subscription, params)
        else:
            result = await self._emulate(connection, subscription)
        return {"resultType": "complete", **_with_id(result, client_id)}

    async def _pass_on(self, connection: Connection, subscription: _Subscription, params: Json) -> Json:
        own_ids: list[str] = []

        def on_id(request_id: int) -> None:
            own_ids.append(str(request_id))
            self._passed_on[str(request_id)] = subscription

        try:
            return await connection.session.request(revisions.LISTEN, params, on_id=on_id)
        finally:
            for own_id in own_ids:
                self._passed_on.pop(own_id, None)

    async def _emulate(self, connection: Connection, subscription: _Subscription) -> Json:
        accepted: Json = {flag: True for flag in _announced(connection) if subscription.wanted.get(flag)}
        if message_shapes.field(connection.handshake.capabilities, "resources", "subscribe"):
            for uri in subscription.wanted.get(URIS) or ():
                with suppress(rpc_errors.ServerError):
                    await connection.session.request("resources/subscribe", {"uri": uri})
                    accepted.setdefault(URIS, []).append(uri)
        self._emulated.append(subscription := subscription._replace(wanted=accepted))
        try:
            self._deliver(subscription, ACKNOWLEDGED, {"notifications": accepted})
            await connection.session.ended.wait()
        finally:
            self._emulated.remove(subscription)
        return {}

    def follow_for_older_client(self, connection: Connection) -> None:
        """A new connection takes up what the client expects to hear of."""
        session = connection.session
        if session.is_modern and (flags := _announced(connection)):
            session.in_background(self._keep_listening(connection, dict.fromkeys(flags, True)))
        for uri in self._resources:
            if session.is_modern:
                self._resources[uri] = session.in_background(self._keep_listening(connection, {URIS: [uri]}))
            else:
                session.in_background(session.request("resources/subscribe", {"uri": uri}))

    def note(self, connection: Connection, method: str, params: Json) -> None:
        """Take note of an older client's request, if it subscribes to a resource or ends that."""
        if method not in ("resources/subscribe", "resources/unsubscribe"):
            return
        if listening := self._resources.pop(uri := str(params.get("uri")), None):
            listening.cancel()
        if method == "resources/subscribe":
            self._resources[uri] = None
            if connection.session.is_modern:
                self._resources[uri] = connection.session.in_background(
                    self._keep_listening(connection, {URIS: [uri]})
                )

    async def _keep_listening(self, connection: Connection, wanted: Json) -> None:
        while not connection.session.failure:
            try:
                await self._pass_on(connection, _Subscription(None, wanted), {"notifications": wanted})
            except McpctlError as error:
                if not rpc_errors.is_transient(error):
                    raise
            await asyncio.sleep(_RETRY_SECONDS)


def _announced(connection: Connection) -> list[str]:
    capabilities = connection.handshake.capabilities
    return [
        f"{kind}ListChanged" for kind in _KINDS if message_shapes.field(capabilities, kind, "listChanged")
    ]


def _with_id(fields: Json, client_id: Any) -> Json:
    meta = fields.get("_meta")
    return fields | {"_meta": {**(meta if isinstance(meta, dict) else {}), SUBSCRIPTION_KEY: client_id}}
