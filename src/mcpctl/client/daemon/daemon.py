"""The daemon: it keeps one connection open, and lends it to the commands of this user."""

import asyncio
import hmac
import json
import os
import socket
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from mcpctl import masking
from mcpctl.base import files
from mcpctl.base.processes import by_identity
from mcpctl.base.text import Json
from mcpctl.client.connection import Connection
from mcpctl.client.daemon import records, sameness, wire
from mcpctl.client.daemon.attached_command import AttachedCommand
from mcpctl.client.daemon.control import GREETING_SECONDS
from mcpctl.client.rpc import subscriptions
from mcpctl.config.model import Config
from mcpctl.errors import Code, McpctlError

_POLL_SECONDS = 1
_LAST_RESPONSES_SECONDS = 1
_WAITING_COMMANDS = 1024


class Daemon:
    def __init__(self, config: Config, connection: Connection, idle: float) -> None:
        server, name = connection.status.server, os.urandom(6).hex()
        self._connection = connection
        self._idle = idle
        self._fingerprint = wire.fingerprint(config, server)
        self._commands: set[AttachedCommand] = set()
        self._last_used = time.monotonic()
        self._has_ended = asyncio.Event()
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
            "pid": os.getpid(),
            "idle": self._idle,
            "transport": connection.session.attempt.transport,
            "protocol": connection.handshake.protocol,
            "handshake": connection.handshake.result,
            "tools": len(connection.status.tools),
        }

    async def run(self, on_ready: Callable[[], None]) -> None:
        session = self._connection.session
        session.attempt.stderr.listeners.append(lambda line: self._tell_all({"stderr": line}))
        session.in_background(
            self._connection.follow_changes(lambda _: self._tell_all({"method": subscriptions.TOOLS_CHANGED}))
        )
        session.in_background(self._watch_server())
        self._server = await asyncio.start_server(
            self._welcome, sock=self._listener, limit=wire.MAX_LINE_BYTES, backlog=_WAITING_COMMANDS
        )
        try:
            records.write(self._record)
            on_ready()
            while not self._has_ended.is_set():
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._has_ended.wait(), min(_POLL_SECONDS, self._idle))
                self._end_if_unwanted()
        finally:
            self._end("its background process was told to end")
            if requests := [request for command in self._commands for request in command.requests.values()]:
                await asyncio.wait(requests, timeout=_LAST_RESPONSES_SECONDS if session.failure else 0.05)

    def _end_if_unwanted(self) -> None:
        address = self._record.address
        if not os.path.exists(self._record.path) or (
            isinstance(address, str) and not os.path.exists(address)
        ):
            self._end("its files were deleted")
        elif not self._commands and time.monotonic() - self._last_used >= self._idle:
            self._end(f"it was idle for {self._idle:g} s")

    async def _watch_server(self) -> None:
        session = self._connection.session
        await session.ended.wait()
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
        if because and os.path.exists(self._record.path):
            with suppress(McpctlError):
                records.write(self._record._replace(ended=because.removesuffix(" before answering")))
        else:
            records.delete(self._record)
        self._server.close()
        records.delete_socket(self._record)

    def _tell_all(self, message: Json) -> None:
        for command in self._commands:
            if command.has_spoken:
                command.notify(message)

    async def _welcome(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with (
            closing(writer),
            suppress(TimeoutError, OSError, ValueError, TypeError, KeyError, RecursionError),
        ):
            # Anyone can reach a port on Windows, so little is read before the key has been seen.
            greeting = json.loads(await asyncio.wait_for(reader.read(4096), GREETING_SECONDS))
            if not hmac.compare_digest(greeting["key"], self._record.keys[0]) or self._has_ended.is_set():
                return
            if greeting.get("idle"):
                self._idle, self._last_used = greeting["idle"], time.monotonic()
            # A command reads neither the secret store nor the login, but must mask what the server repeats.
            to_mask = list(masking.remembered) if greeting.get("use") else []
            writer.write(wire.encode({"key": self._record.keys[1], "to_mask": to_mask, **self.facts}))
            if greeting.get("stop"):
                self._end(greeting.get("because"))
            elif greeting.get("use"):
                await self._serve(AttachedCommand(writer, self._connection, self._end), reader)

    async def _serve(self, command: AttachedCommand, reader: asyncio.StreamReader) -> None:
        self._commands.add(command)
        try:
            await command.serve(reader)
        finally:
            self._commands.discard(command)
            self._last_used = time.monotonic()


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
