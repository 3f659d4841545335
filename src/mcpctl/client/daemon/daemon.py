"""The daemon: it keeps one connection open, and lends it to this user's commands, proxies and gateways."""

import asyncio
import hmac
import json
import os
import socket
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from mcpctl import masking
from mcpctl.base import files
from mcpctl.base.processes import by_identity
from mcpctl.base.text import Json
from mcpctl.client.connection import Connection
from mcpctl.client.daemon import records, sameness, wire
from mcpctl.client.daemon.attached_client import AttachedClient
from mcpctl.client.daemon.control import GREETING_SECONDS
from mcpctl.client.daemon.switchboard import Switchboard
from mcpctl.client.rpc import heartbeat, subscriptions
from mcpctl.config.model import Config
from mcpctl.errors import Code, McpctlError

_POLL_SECONDS = 1
# With the 4 s that a server may take to stop, it is gone within 5 s of its last client.
_LINGER_SECONDS = 0.4
_FIRST_CLIENT_SECONDS = 3
_LAST_RESPONSES_SECONDS = 1
_WAITING_COMMANDS = 1024


class Daemon:
    def __init__(self, config: Config, connection: Connection, idle: float | None) -> None:
        """Without `idle` nothing holds it, and it ends with its last client."""
        server, name = connection.status.server, os.urandom(6).hex()
        self._connection = connection
        self._idle = idle
        self._fingerprint = wire.fingerprint(config, server)
        self._entry_digest = wire.entry_digest(server)
        self._folder_id = sameness.working_folder_id(config.paths, server)
        self._program = wire.program(server)
        self._board = Switchboard(connection, self._end)
        self._linger: float = _FIRST_CLIENT_SECONDS
        self._last_used = time.monotonic()
        self._has_ended = asyncio.Event()
        self._ended_because: str | None = None
        self._listener, address = _listen(records.folder(config.paths) / f"{name}.sock")
        pids = filter(None, (os.getpid(), connection.session.attempt.pid))
        starter = sameness.of_caller(config.paths, server)
        self._record = records.Record(
            server.name,
            server.id.file,
            records.label(),
            address,
            keys=[os.urandom(16).hex(), os.urandom(16).hex()],
            processes=list(filter(None, map(by_identity.identity_of, pids))),
            secrets=list(server.stored.records),
            stored_at=f"{records.stem_for(config.paths, server)}.{name}.json",
            folder=starter.working,
            workspace=starter.workspace,
        )

    @property
    def facts(self) -> Json:
        connection = self._connection
        return {
            "version": wire.VERSION,
            "fingerprint": self._fingerprint,
            "entry_digest": self._entry_digest,
            "folder_id": self._folder_id,
            "pid": os.getpid(),
            "program": self._program,
            "idle": self._idle,
            "clients": len(self._board.clients),
            "is_busy": any(client.requests for client in self._board.clients),
            "transport": connection.session.attempt.transport,
            "protocol": connection.handshake.protocol,
            "handshake": connection.handshake.result,
            "tools": len(connection.status.tools),
        }

    async def run(self, on_ready: Callable[[], None]) -> None:
        session, board = self._connection.session, self._board
        session.attempt.downstream = board
        session.attempt.stderr.listeners.append(board.on_stderr)
        session.attempt.on_gap = self._on_gap
        changed = {"method": subscriptions.TOOLS_CHANGED}
        session.in_background(self._connection.follow_changes(lambda _: board.tell(changed, relays=False)))
        if session.attempt.transport == "sse":
            session.in_background(heartbeat.watch(session, self._connection.status.server.timeouts.read))
        session.in_background(self._watch_server())
        self._server = await asyncio.start_server(
            self._welcome, sock=self._listener, limit=wire.MAX_LINE_BYTES, backlog=_WAITING_COMMANDS
        )
        try:
            records.write(self._record)
            on_ready()
            while not self._has_ended.is_set():
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(_POLL_SECONDS, self._patience)):
                        await self._has_ended.wait()
                self._end_if_unwanted()
        finally:
            self._end("its background process was told to end")
            await self._fail_open_requests()

    async def _fail_open_requests(self) -> None:
        """Those that are about to end keep their own outcome."""
        session = self._connection.session
        if not (requests := [each for client in self._board.clients for each in client.requests.values()]):
            return
        _, still_open = await asyncio.wait(requests, timeout=0.05)
        if still_open:
            message = "the kept server was stopped, and its state is lost"
            message += f": {self._ended_because}" if self._ended_because else ""
            hint = "a request may have run, so it was not sent again"
            session.on_end(McpctlError(Code.DISCONNECTED, message, hint))
            await asyncio.wait(still_open, timeout=_LAST_RESPONSES_SECONDS)

    def clean_up(self) -> None:
        """Call this once the server has exited. Until then, the record makes a successor wait."""
        if self._record.ended == records.UNUSED:
            records.delete(self._record)

    @property
    def _patience(self) -> float:
        return self._idle or self._linger

    def _on_gap(self) -> None:
        self._connection.tools_changed.set()
        self._board.tell({"gap": True}, relays=True)

    def _end_if_unwanted(self) -> None:
        address = self._record.address
        if not os.path.exists(self._record.path) or (
            isinstance(address, str) and not os.path.exists(address)
        ):
            self._end("its files were deleted")
        elif lost := self._connection.session.attempt.lost:
            self._end(lost.message)
        elif not self._board.clients and time.monotonic() - self._last_used >= self._patience:
            self._end(f"it was idle for {self._idle:g} s" if self._idle else records.UNUSED)

    async def _watch_server(self) -> None:
        session = self._connection.session
        await session.ended.wait()
        self._board.tell_if_ended()
        self._end(
            f"the server {session.failure}"
            if session.failure and session.failure.code == Code.EXITED
            else str(session.failure)
        )

    def _end(self, because: str | None) -> None:
        """Without a reason, no later command is told of it."""
        if self._has_ended.is_set():
            return
        self._has_ended.set()
        self._ended_because = because
        if because and os.path.exists(self._record.path):
            self._record = self._record._replace(ended=because.removesuffix(" before answering"))
            with suppress(McpctlError):
                records.write(self._record)
        else:
            records.delete(self._record)
        self._server.close()
        records.delete_socket(self._record)

    async def _welcome(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with (
            closing(writer),
            suppress(TimeoutError, OSError, ValueError, TypeError, KeyError, RecursionError),
        ):
            # Anyone can reach a port on Windows, so little is read before the key has been seen.
            async with asyncio.timeout(GREETING_SECONDS):
                greeting = json.loads(await reader.read(4096))
            if not hmac.compare_digest(greeting["key"], self._record.keys[0]) or self._has_ended.is_set():
                return
            if greeting.get("fingerprint") == self._fingerprint:
                self._hold(greeting.get("idle") or self._idle or greeting.get("default_idle"))
            # A client reads neither the secret store nor the login, but must mask what the server repeats.
            to_mask = list(masking.remembered) if greeting.get("use") else []
            writer.write(wire.encode({"key": self._record.keys[1], "to_mask": to_mask, **self.facts}))
            if greeting.get("stop"):
                self._end(greeting.get("because"))
            elif greeting.get("use"):
                client = AttachedClient(
                    writer, greeting["offers"], set(to_mask), is_relay=greeting["is_relay"]
                )
                await self._serve(client, reader)

    def _hold(self, idle: float | None) -> None:
        self._idle, self._last_used = idle, time.monotonic()

    async def _serve(self, client: AttachedClient, reader: asyncio.StreamReader) -> None:
        self._board.join(client)
        try:
            await client.serve(reader, partial(self._board.reply_to, client))
        finally:
            self._board.leave(client)
            self._last_used, self._linger = time.monotonic(), _LINGER_SECONDS
            asyncio.get_running_loop().call_later(_LINGER_SECONDS + 0.05, self._end_if_unwanted)


def _listen(path: Path) -> tuple[socket.socket, str | int]:
    files.make_private_folder(path.parent)
    if sys.platform == "win32":
        listener = socket.create_server(("127.0.0.1", 0))
        return listener, listener.getsockname()[1]
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(str(path))
    except OSError:  # a socket's path has at most about 100 bytes, and some file systems have no sockets
        import tempfile

        path = Path(tempfile.mkdtemp(prefix="mcpctl-", dir="/tmp"), path.name)
        listener.bind(str(path))
    path.chmod(0o600)
    return listener, str(path)
