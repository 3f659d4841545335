"""Several clients on one connection. What the server sends goes only to the client that it is for."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

from mcpctl.base.text import Json
from mcpctl.client.connection import Connection
from mcpctl.client.daemon import wire
from mcpctl.client.daemon.attached_client import AttachedClient
from mcpctl.client.daemon.callers import Callers
from mcpctl.client.rpc import tasks
from mcpctl.client.rpc.session import Listener
from mcpctl.client.rpc.subscriptions import TOOLS_CHANGED
from mcpctl.errors import Code, McpctlError
from mcpctl.masking import bugs
from mcpctl.protocol import revisions, rpc_errors
from mcpctl.protocol.message_shapes import field
from mcpctl.protocol.revisions import CAPABILITIES_KEY, OWN_CLIENT_INFO, SUBSCRIPTION_KEY

# No roots: a server has one set of them, and each client has its own.
SHARED_CLIENT_INFO = OWN_CLIENT_INFO._replace(capabilities=OWN_CLIENT_INFO.capabilities | {"sampling": {}})

_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
_ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
_RELATED_TASK_KEY = "io.modelcontextprotocol/related-task"
# A server asks nothing because of these, nor because of a list.
_QUIET = (revisions.LISTEN, "ping", "logging/setLevel", "resources/unsubscribe", "tasks/get", "tasks/cancel")
# For each client. Past this, its oldest task is forgotten.
_MAX_TASKS = 10_000


class _Route(NamedTuple):
    client: AttachedClient
    # The client's own progress token or request id.
    known_as: Any


class Switchboard:
    """The session's `DownstreamClient`."""

    def __init__(self, connection: Connection, end: Callable[[str], None]) -> None:
        """`end` ends the daemon, for this reason."""
        self._connection, self._session, self._end = connection, connection.session, end
        self.client_info = self._session.attempt.client_info
        # Each with the ids of its tasks, and the progress token that each of those goes on using.
        self.clients: dict[AttachedClient, dict[str, str]] = {}
        self._callers = Callers(has_streams=self._session.attempt.transport == "http")
        self._tokens = (f"shared-{number}" for number in itertools.count(1))
        # By what the server knows them as.
        self._progress: dict[str, _Route] = {}
        self._listening: dict[str, _Route] = {}
        self._has_told_end = False

    def join(self, client: AttachedClient) -> None:
        self.clients[client] = {}

    def leave(self, client: AttachedClient) -> None:
        session = self._session
        for task_id, token in self.clients.pop(client).items():
            self._progress.pop(token, None)
            session.finish_before_close(session.request("tasks/cancel", {"taskId": task_id}))
        for uri in client.resources:
            if not self._is_subscribed(uri):
                session.in_background(session.request("resources/unsubscribe", {"uri": uri}))

    def tell(self, message: Json, *, relays: bool) -> None:
        for client in self.clients:
            if client.is_relay == relays:
                client.notify(message)

    def tell_if_ended(self) -> None:
        """Before any request fails of it, so that no client sends its next one here."""
        if (failure := self._session.failure) and not self._has_told_end:
            self._has_told_end = True
            for client in self.clients:
                client.notify({"ended": wire.describe(self._connection.explain(failure))})

    async def reply_to(self, client: AttachedClient, request: Json) -> Json:
        if self._session.failure:
            # It has not run, so the client may send it to the next daemon.
            return {"failure": wire.describe(rpc_errors.SessionExpiredError())}
        try:
            return {"result": await self._result_for(client, request)}
        except McpctlError as error:
            if isinstance(self._session.attempt.lost or error, rpc_errors.SessionExpiredError):
                self._end("the server has forgotten its session")
            if isinstance(error, rpc_errors.ServerError) and error.rpc_error and error.status is None:
                return {"error": error.rpc_error}
            self.tell_if_ended()
            return {"failure": wire.describe(self._connection.explain(error))}
        except Exception as error:  # the client would otherwise wait until its timeout
            return {"failure": wire.describe(bugs.as_error(error))}

    async def _result_for(self, client: AttachedClient, request: Json) -> Json:
        """What a server keeps once for a connection is kept here for each client."""
        method, params, own_tasks = request["method"], request["params"], self.clients[client]
        is_about_task = method.startswith("tasks/") and method != "tasks/list"
        if method == "resources/subscribe":
            client.resources.add(str(params.get("uri")))
        elif method == "resources/unsubscribe":
            client.resources.discard(uri := str(params.get("uri")))
            if self._is_subscribed(uri):
                return {}
        elif method == "logging/setLevel" and params.get("level") in _LEVELS:
            client.log_level = params["level"]
            levels = (each.log_level for each in self.clients if each.log_level)
            params = params | {"level": min(levels, key=_LEVELS.index)}
        elif is_about_task and str(params.get("taskId")) not in own_tasks:
            raise rpc_errors.refusal(rpc_errors.INVALID_PARAMS, "this client has no such task")
        if method in _QUIET or method.endswith("/list"):
            result = await self._forward(client, request["id"], method, params)
        else:
            # The heartbeat must know that the server may be busy.
            async with self._session.calling(Listener(None, self.on_request)):
                with self._callers.calling(client):
                    result = await self._forward(client, request["id"], method, params)
        if method == "tasks/list" and isinstance(listed := result.get("tasks"), list):
            return result | {"tasks": [each for each in listed if str(field(each, "taskId")) in own_tasks]}
        asked = result.get("inputRequests")
        if isinstance(asked, dict) and any(field(each, "method") == "roots/list" for each in asked.values()):
            message = "the server asks for roots, which a kept or shared server is not offered"
            raise McpctlError(Code.UNSUPPORTED_INPUT, message, "name its folders in its arguments instead")
        return result

    async def _forward(self, client: AttachedClient, client_id: int, method: str, params: Json) -> Json:
        """It has no deadline. The client has one, at which it cancels the request."""
        session, token, listen_ids = self._session, "", []
        if isinstance(meta := params.get("_meta"), dict):
            if meta.get("progressToken") is not None:
                self._progress[token := next(self._tokens)] = _Route(client, meta["progressToken"])
                meta["progressToken"] = token
            if isinstance(declared := meta.get(CAPABILITIES_KEY), dict):
                declared.pop("roots", None)

        def on_id(own_id: int) -> None:
            if method == revisions.LISTEN:
                listen_ids.append(str(own_id))
                self._listening[str(own_id)] = _Route(client, client_id)

        try:
            result = await session.request(method, params, on_id=on_id)
            if not method.startswith("tasks/") and (task := tasks.created_in(result)):
                own_tasks = self.clients[client]
                own_tasks[task["taskId"]], token = token, ""
                if len(own_tasks) > _MAX_TASKS:
                    token = own_tasks.pop(next(iter(own_tasks)))
            return result
        finally:
            self._progress.pop(token, None)
            for own_id in listen_ids:
                del self._listening[own_id]

    def _is_subscribed(self, uri: str) -> bool:
        return any(uri in client.resources for client in self.clients)

    def _owner_of(self, task_id: object) -> AttachedClient | None:
        return next((client for client, own in self.clients.items() if str(task_id) in own), None)

    async def on_request(self, request: Json) -> Json:
        if is_elicitation := request["method"] == "elicitation/create":
            needed = "url" if field(request, "params", "mode") == "url" else "form"
        elif request["method"] == "sampling/createMessage":
            needed = "sampling"
        else:
            raise rpc_errors.refusal(rpc_errors.METHOD_NOT_FOUND, "Method not found")
        task_id = field(request, "params", "_meta", _RELATED_TASK_KEY, "taskId")
        client = self._callers.certain() if task_id is None else self._owner_of(task_id)
        can_answer = client in self.clients and client and needed in client.offers
        if client and can_answer and (result := await client.ask(request)) is not None:
            return result
        if is_elicitation:
            return {"action": "decline"}
        why = "the calling client cannot answer it" if client else "it is not clear which client it is for"
        raise rpc_errors.refusal(rpc_errors.INVALID_PARAMS, f"the request was declined: {why}")

    def on_stderr(self, line: str) -> None:
        for client in self._audience():
            client.notify({"stderr": line})

    def on_notification(self, method: str, params: Json) -> None:
        listen_id = field(params, "_meta", SUBSCRIPTION_KEY)
        if listen_id is None and method == _ACKNOWLEDGED:
            listen_id = next(reversed(self._listening), None)
        if route := self._listening.get(str(listen_id)):
            meta = params["_meta"] if isinstance(params.get("_meta"), dict) else {}
            params = params | {"_meta": meta | {SUBSCRIPTION_KEY: route.known_as}}
            route.client.notify({"method": method, "params": params})
        elif method == "notifications/progress":
            if route := self._progress.get(str(params.get("progressToken"))):
                route.client.notify({"method": method, "params": params | {"progressToken": route.known_as}})
        else:
            # The daemon follows the tools too.
            if method in (TOOLS_CHANGED, _ACKNOWLEDGED) and method in self._session.notification_handlers:
                self._session.notification_handlers[method](params)
            for client in self._receivers(method, params) if listen_id is None else ():
                if client.is_relay:
                    client.notify({"method": method, "params": params})

    def _receivers(self, method: str, params: Json) -> list[AttachedClient]:
        if method.endswith("/list_changed"):
            return list(self.clients)
        if method == "notifications/resources/updated":
            uri = str(params.get("uri"))
            return [each for each in self.clients if any(_is_part(uri, whole) for whole in each.resources)]
        task_id = params.get("taskId") or field(params, "_meta", _RELATED_TASK_KEY, "taskId")
        if task_id is not None:
            return [owner] if (owner := self._owner_of(task_id)) else []
        if method == "notifications/message" and (level := params.get("level")) in _LEVELS:
            wanted = (None, *_LEVELS[: _LEVELS.index(level) + 1])
            return [each for each in self._audience() if each.log_level in wanted]
        return self._audience()

    def _audience(self) -> list[AttachedClient]:
        """A log may repeat a call's data, so in doubt nobody gets it. Between calls everybody does."""
        callers = self._callers.possible()
        return [] if len(callers) > 1 else list(callers or self.clients)


def _is_part(uri: str, whole: str) -> bool:
    return uri == whole or uri.startswith((whole.removesuffix("/") + "/", f"{whole}#", f"{whole}?"))
