"""The proxy of a lazy server, for as long as the cache answers everything.

It loads no event loop and no transport, which are a third of a proxy's memory. At the
first message that is anything but plain, and at any edit, it hands over to the whole proxy. That can give the
same answers, so this only saves time and memory.
"""

import json
import os
import select
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mcpctl.base import installation
from mcpctl.base.paths import Paths, lock_stamps
from mcpctl.base.text import Json, to_json
from mcpctl.client import targets
from mcpctl.config.launch import client_workspace
from mcpctl.config.model import Config
from mcpctl.errors import McpctlError
from mcpctl.policy import modes
from mcpctl.policy.gate import Gate, Subject
from mcpctl.protocol import message_shapes, revisions, rpc_errors
from mcpctl.protocol.revisions import MODERN, ClientInfo
from mcpctl.proxy import told
from mcpctl.proxy.pinning import load_for_client, load_pinned
from mcpctl.services.calls.config_changes import WatchedFiles

POLL_SECONDS = 2
# A longer line is no handshake and no request for a list.
_MAX_LINE_BYTES = 64 * 1024
_MAX_LISTENS = 16
_PLAIN_KEYS = {"_meta", "protocolVersion", "capabilities", "clientInfo", "level", "cursor", "notifications"}


class IdleProxy:
    def __init__(self, config: Config, name: str, mode: modes.Name | None) -> None:
        self.config, self.files = config, WatchedFiles(config)
        self._server, self._gate = config.server(name), Gate.load(config, mode)
        self._lock = None
        if stamps := lock_stamps(self._server.origin.path):
            from mcpctl.services.calls import lock_guard

            self._lock = lock_guard.of(config.paths, self._server, stamps)
        self.told = told.Told()
        self.client_info: ClientInfo | None = None
        # Whether the client may be sent notifications.
        self.is_ready = False
        # The open `subscriptions/listen` requests, which have been acknowledged.
        self.listens: list[Json] = []
        self.unread = b""

    @classmethod
    def of(cls, find_paths: Callable[[], Paths], name: str, mode: modes.Name | None) -> "IdleProxy | None":
        """None unless the server is lazy and usable. Windows cannot wait for a pipe with a timeout."""

        def paths() -> Paths:
            return client_workspace.at_start(find_paths())

        # The whole proxy meets the same failure, and reports it.
        with suppress(Exception):
            if sys.platform != "win32" and not os.isatty(0):
                server = load_pinned(paths(), name).server(name)
                if server.lazy:
                    targets.require_usable(server)
                    return cls(load_for_client(paths, name), name, mode)
        return None

    def serve(self) -> bool:
        """Returns True once the client has left, and False for the whole proxy to take over."""
        try:
            if self._serve():
                return True
        except (BrokenPipeError, ConnectionResetError):
            return True
        except Exception:  # the whole proxy meets the same failure, and reports it
            pass
        if not installation.has_changed():
            return False
        with suppress(OSError):
            self._refuse_the_rest()
        return True

    def _refuse_the_rest(self) -> None:
        """The whole proxy can no longer be loaded, and a client shows an error but not an exit."""
        error = rpc_errors.as_rpc_error(installation.restart_needed().with_prefix(self._server.name))
        while len(self.unread) <= message_shapes.MAX_MESSAGE_BYTES:
            *lines, self.unread = self.unread.split(b"\n")
            for line in lines:
                with suppress(ValueError, RecursionError, TypeError, KeyError):
                    _send(id=json.loads(line)["id"], error=error)
            select.select([0], [], [])
            if not (data := os.read(0, _MAX_LINE_BYTES)):
                return
            self.unread += data

    def _serve(self) -> bool:
        while len(self.unread) <= _MAX_LINE_BYTES:
            line, has_end, rest = self.unread.partition(b"\n")
            if self.files.have_changed:
                break
            if has_end:
                if not self._take(line):
                    break
                self.unread = rest
            elif select.select([0], [], [], POLL_SECONDS)[0]:
                if not (data := os.read(0, _MAX_LINE_BYTES)):
                    return not self.unread
                self.unread += data
        return False

    def _take(self, line: bytes) -> bool:
        """Returns whether the line is dealt with."""
        try:
            message = json.loads(line.decode(), parse_constant=lambda _: None)
        except (ValueError, RecursionError):
            return False
        given_id, method, params = (message_shapes.field(message, key) for key in ("id", "method", "params"))
        params = {} if params is None else params
        if method == "notifications/initialized" and self.client_info:
            self.is_ready = True
            return True
        if (
            type(given_id) in (str, int)
            and isinstance(method, str)
            and isinstance(params, dict)
            and params.keys() <= _PLAIN_KEYS
            and isinstance(params.get("_meta", {}), dict)
            and params.get("_meta", {}).get(revisions.VERSION_KEY, MODERN) == MODERN
            and all(given_id != each["id"] for each in self.listens)
        ):
            with suppress(McpctlError):
                return self._respond({"id": given_id, "method": method, "params": params})
        return False

    def _respond(self, request: Json) -> bool:
        method = request["method"]
        if self.client_info and method in (revisions.INITIALIZE, revisions.DISCOVER):
            return False
        client = self.client_info or revisions.client_info_in(request)
        if told.listens_only_to_lists(request) and client.version == MODERN:
            if len(self.listens) >= _MAX_LISTENS:
                return False
            accepted = told.list_flags_in(request["params"]["notifications"])
            meta = {revisions.SUBSCRIPTION_KEY: request["id"]}
            _send(method=told.ACKNOWLEDGED, params={"notifications": accepted, "_meta": meta})
            self.listens.append(request)
        elif (
            "notifications" in request["params"]
            or not self._is_allowed(method)
            or (result := self.told.answer_from_cache(self.config, self._server, client, request, self._lock))
            is None
        ):
            return False
        else:
            _send(id=request["id"], result=result)
        self.client_info = client
        self.is_ready |= method != revisions.INITIALIZE
        return True

    def _is_allowed(self, method: str) -> bool:
        if method not in told.READS:
            return True
        return self._gate.decide(Subject(told.READS[method], self._server)).action == "allow"


def _send(**message: Any) -> None:
    data = memoryview(to_json({"jsonrpc": "2.0", **message}, indent=None).encode() + b"\n")
    while data:
        try:
            data = data[os.write(1, data) :]
        except BlockingIOError:
            select.select([], [1], [])
