"""Notices of changes, between a server and a relay's client.

Up to 2025-11-25 a server just sends them. From 2026-07-28, each belongs to a `subscriptions/listen` request.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from mcpctl.base.text import Json
from mcpctl.client.connection import Connection
from mcpctl.client.rpc.subscriptions import renewal
from mcpctl.errors import McpctlError
from mcpctl.protocol import message_shapes, revisions, rpc_errors
from mcpctl.protocol.revisions import SUBSCRIPTION_KEY
from mcpctl.proxy.told import ACKNOWLEDGED, FLAGS, KINDS, URIS, list_flags_in

UPDATED = "notifications/resources/updated"
_FIRST_RETRY_SECONDS, _MAX_RETRY_SECONDS = 0.25, 30


@dataclass(eq=False)
class _Subscription:
    """It outlasts any one connection."""

    # The id of the client's request, or None for an older client, which made none.
    client_id: Any
    wanted: Json
    # The `_meta` of the client's request.
    meta: Json = field(default_factory=dict)
    is_acknowledged: bool = False
    # Set once the current connection has taken it up, or has refused it.
    is_settled: asyncio.Event = field(default_factory=asyncio.Event)
    # Gets the response to the client's request.
    ending: "asyncio.Future[Json | McpctlError]" = field(default_factory=asyncio.Future)
    task: "asyncio.Task[None] | None" = None

    def wants(self, method: str, params: Json) -> bool:
        if method == UPDATED:
            # An update may be for a part of the resource.
            return str(params.get("uri")).startswith(tuple(self.wanted.get(URIS, ())))
        return bool(self.wanted.get(FLAGS.get(method, "")))


class Subscriptions:
    def __init__(self, notify: Callable[[str, Json], None], is_client_modern: Callable[[], bool]) -> None:
        self._notify, self._is_client_modern = notify, is_client_modern
        # A 2026-07-28 client's requests.
        self._listening: list[_Subscription] = []
        # An older client's, by the resource's URI.
        self._resources: dict[str, _Subscription] = {}
        # Those that a 2026-07-28 server has been sent, by the id of mcpctl's request.
        self._passed_on: dict[str, _Subscription] = {}

    def route(self, method: str, params: Json) -> bool:
        """Deliver a notification if it is a subscription's. Returns whether it is dealt with."""
        if (given_id := message_shapes.field(params, "_meta", SUBSCRIPTION_KEY)) is not None:
            receivers = [self._passed_on[str(given_id)]] if str(given_id) in self._passed_on else []
        elif method == ACKNOWLEDGED:
            receivers = list(self._passed_on.values())[-1:]
        elif self._is_client_modern() and method in (*FLAGS, UPDATED):
            receivers = [each for each in self._listening if each.wants(method, params)]
        else:
            return False
        for subscription in receivers:
            self._deliver(subscription, method, params)
        return True

    def announce(self, method: str) -> None:
        if not self.route(method, {}):
            self._notify(method, {})

    def _deliver(self, subscription: _Subscription, method: str, params: Json) -> None:
        if method == ACKNOWLEDGED:
            subscription.is_settled.set()
            if subscription.is_acknowledged or subscription.client_id is None:
                return
            subscription.is_acknowledged = True
            # The relay announces changed lists itself, whatever the server can do.
            own = list_flags_in(subscription.wanted)
            accepted = params.get("notifications")
            params = params | {"notifications": (accepted if isinstance(accepted, dict) else {}) | own}
        if subscription.client_id is not None:
            self._notify(method, _with_id(params, subscription.client_id))
        else:
            self._notify(method, {key: value for key, value in params.items() if key != "_meta"})

    async def listen(
        self, connection: Connection | None, client_id: Any, params: Json, *, is_acknowledged: bool = False
    ) -> Json:
        """For a 2026-07-28 client. It lasts until it is cancelled, or the server ends it.

        With no connection it is acknowledged at once, and the next one takes it up.
        """
        wanted = params.get("notifications")
        subscription = _Subscription(
            client_id, wanted if isinstance(wanted, dict) else {}, params.get("_meta", {}), is_acknowledged
        )
        self._listening.append(subscription)
        try:
            if connection:
                self._take_up(connection, subscription)
            else:
                self._deliver(subscription, ACKNOWLEDGED, {})
            outcome = await subscription.ending
        finally:
            self._listening.remove(subscription)
            _stop(subscription)
        if isinstance(outcome, McpctlError):
            raise outcome
        return {"resultType": "complete", **_with_id(outcome, client_id)}

    async def restore(self, connection: Connection, seconds: float) -> None:
        """A new connection takes up what the client expects to hear of."""
        # Its ids start again.
        self._passed_on = {}
        kept = [*self._listening, *self._resources.values()]
        if (
            connection.session.is_modern
            and not self._is_client_modern()
            and (flags := _announced(connection))
        ):
            self._take_up(connection, _Subscription(None, dict.fromkeys(flags, True)))
        for subscription in kept:
            self._take_up(connection, subscription)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for subscription in kept:
                    await subscription.is_settled.wait()

    def note(self, connection: Connection, method: str, params: Json) -> None:
        """Take note of an older client's request, if it subscribes to a resource or ends that."""
        if method not in ("resources/subscribe", "resources/unsubscribe"):
            return
        if earlier := self._resources.pop(uri := str(params.get("uri")), None):
            _stop(earlier)
        if method == "resources/subscribe":
            self._resources[uri] = _Subscription(None, {URIS: [uri]})
            # An older server gets the request itself.
            if connection.session.is_modern:
                self._take_up(connection, self._resources[uri])

    def _take_up(self, connection: Connection, subscription: _Subscription) -> None:
        _stop(subscription)
        subscription.is_settled.clear()
        follow = self._keep_listening if connection.session.is_modern else self._subscribe
        subscription.task = connection.session.in_background(follow(connection, subscription))

    async def _subscribe(self, connection: Connection, subscription: _Subscription) -> None:
        accepted: Json = {}
        can_subscribe = message_shapes.field(connection.handshake.capabilities, "resources", "subscribe")
        if can_subscribe or subscription.client_id is None:
            for uri in subscription.wanted.get(URIS) or ():
                with suppress(McpctlError):
                    await connection.session.request("resources/subscribe", {"uri": uri})
                    accepted.setdefault(URIS, []).append(uri)
        self._deliver(subscription, ACKNOWLEDGED, {"notifications": accepted})

    async def _keep_listening(self, connection: Connection, subscription: _Subscription) -> None:
        session, delay = connection.session, _FIRST_RETRY_SECONDS
        while not session.failure:
            outcome: Json | McpctlError
            try:
                async with renewal(session):
                    outcome = await self._pass_on(connection, subscription)
            except TimeoutError:
                delay = _FIRST_RETRY_SECONDS
                session.attempt.on_gap()
                continue
            except McpctlError as error:
                outcome = error
            if session.failure:
                return
            is_refused = isinstance(outcome, McpctlError) and not rpc_errors.is_transient(outcome)
            if (
                isinstance(outcome, rpc_errors.ServerError)
                and outcome.rpc_code == rpc_errors.METHOD_NOT_FOUND
            ):
                self._deliver(subscription, ACKNOWLEDGED, {})
                return
            if is_refused or (isinstance(outcome, dict) and subscription.client_id is not None):
                subscription.is_settled.set()
                if not subscription.ending.done():
                    subscription.ending.set_result(outcome)
                return
            await asyncio.sleep(delay)
            delay = min(delay * 2, _MAX_RETRY_SECONDS)
            session.attempt.on_gap()

    async def _pass_on(self, connection: Connection, subscription: _Subscription) -> Json:
        passed_on, own_ids = self._passed_on, []

        def on_id(request_id: int) -> None:
            own_ids.append(str(request_id))
            passed_on[str(request_id)] = subscription

        params = {"notifications": subscription.wanted, "_meta": subscription.meta}
        try:
            return await connection.session.request(revisions.LISTEN, params, on_id=on_id)
        finally:
            for own_id in own_ids:
                passed_on.pop(own_id, None)


def _stop(subscription: _Subscription) -> None:
    if subscription.task:
        subscription.task.cancel()


def _announced(connection: Connection) -> list[str]:
    capabilities = connection.handshake.capabilities
    return [f"{kind}ListChanged" for kind in KINDS if message_shapes.field(capabilities, kind, "listChanged")]


def _with_id(fields: Json, client_id: Any) -> Json:
    meta = fields.get("_meta")
    return fields | {"_meta": {**(meta if isinstance(meta, dict) else {}), SUBSCRIPTION_KEY: client_id}}
