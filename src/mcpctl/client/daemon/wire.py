"""What a command and a daemon say to each other: lines of JSON.

After the greeting these are MCP's own messages, and five more: {"stderr": LINE}, {"gap": true} when
notifications may have been missed, {"to_mask": [SECRET]} for new secrets, {"ended": FAILURE} when the server
has gone, and {"id", "failure"} for a request that failed with more to say than a JSON-RPC error can.
"""

import asyncio
import json
import os
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace

from mcpctl import __version__
from mcpctl.base import files, programs
from mcpctl.base.text import Json
from mcpctl.client.auth import credentials
from mcpctl.client.daemon import sameness
from mcpctl.config import tls_files
from mcpctl.config.launch import env_file
from mcpctl.config.model import Config, Server
from mcpctl.config.transport_settings import Remote, Stdio
from mcpctl.config.variables import references
from mcpctl.errors import Code, McpctlError
from mcpctl.protocol import message_shapes, rpc_errors

# A daemon serves only the mcpctl that started it. Raise the number when these messages change.
VERSION = f"{__version__}/6"
MAX_LINE_BYTES = 8 * message_shapes.MAX_MESSAGE_BYTES


def encode(message: Json) -> bytes:
    return json.dumps(message).encode() + b"\n"


async def messages(reader: asyncio.StreamReader) -> AsyncIterator[Json]:
    """Until the other side has gone, even in the middle of a line."""
    with suppress(OSError, ValueError):
        while line := await reader.readline():
            yield json.loads(line)


def fingerprint(config: Config, server: Server) -> str:
    """All that makes it this server. It opens no keyring, and runs no secret's command."""
    stored = replace(server.stored, values=None)
    values = [stored.value(name) or os.environ.get(name) for name in references.all_of(server)]
    folders = sameness.in_effect(server, sameness.of_caller(config.paths, server))
    facts: list[object] = [server.id, folders, server.transport.as_json(), values]
    facts += [env_file.read_or_none(server, config.paths.workspace), sameness.inherited_account(server)]
    facts.append(sameness.working_folder_id(config.paths, server))
    if isinstance(server.transport, Remote):
        login = credentials.stored_login(replace(server, stored=stored), config.paths)
        facts += [login and login.status.id, [layer.get("network") for _, layer in config.settings.layers]]
        facts += tls_files.digests(server, config.paths.workspace)
    return files.digest(json.dumps(facts, sort_keys=True, default=str))


def entry_digest(server: Server) -> str:
    """Unlike the fingerprint, this is the same for all callers, and changes only with an edit."""
    return files.digest(json.dumps([server.transport.as_json(), server.shared], sort_keys=True, default=str))


def program(server: Server) -> str | None:
    """The same command may be another program on another client's PATH."""
    stdio = server.transport
    if not isinstance(stdio, Stdio) or "PATH" in stdio.env or os.path.dirname(stdio.command):
        return None
    return programs.find(stdio.command)


def describe(error: McpctlError) -> Json:
    fields = {name: getattr(error, name) for name in ("code", "message", "hint", "exit_status", "stderr")}
    if isinstance(error, rpc_errors.ServerError):
        fields["refusal"] = {"rpc_error": error.rpc_error, "status": error.status, "said": error.said}
    return fields


def error_in(fields: Json) -> McpctlError:
    code, message, hint = Code(fields["code"]), fields["message"], fields["hint"]
    if code == Code.SESSION_EXPIRED:
        return rpc_errors.SessionExpiredError()
    if "refusal" in fields:
        return rpc_errors.ServerError(code, message, hint, **fields["refusal"])
    return McpctlError(code, message, hint, exit_status=fields["exit_status"], stderr=fields["stderr"])
