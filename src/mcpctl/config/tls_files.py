"""The files that a server's `tls` settings name."""

import os
from contextlib import suppress
from pathlib import Path

from mcpctl.base import files
from mcpctl.base.paths import display_path
from mcpctl.config import schema
from mcpctl.config.model import Server
from mcpctl.config.transport_settings import Remote
from mcpctl.config.variables.expand import Expander
from mcpctl.errors import Code, McpctlError


def named_by(server: Server) -> list[str]:
    return [key for key in schema.TLS_FILES if server.remote.tls.written.get(key)]


def _path(server: Server, key: str, workspace: Path) -> Path:
    """A relative path counts from the server file's folder, as that of "oauth.private_key_file" does."""
    expander = Expander.of(server, workspace).without_store()
    written = expander.required(server.remote.tls.written[key], f"tls.{key}")
    return server.origin.path.parent / os.path.expanduser(written)


def existing(server: Server, key: str, workspace: Path) -> Path:
    path = _path(server, key, workspace)
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        fault = "is no file that can be read" if os.path.exists(path) else "does not exist"
        hint = server.advise("correct the path", f"tls.{key}=FILE")
        raise McpctlError(Code.TLS, f'"tls.{key}" names {display_path(path)}, which {fault}', hint)
    return path


def _digest(path: Path) -> str:
    return files.digest((files.read_bytes(path) or b"").decode("latin-1"))


def ca_digest(server: Server, workspace: Path) -> str:
    """Empty if there is no file to read."""
    with suppress(McpctlError):
        if server.remote.tls.ca_file:
            return _digest(existing(server, "ca_file", workspace))
    return ""


def paths_of(server: Server, workspace: Path) -> list[Path]:
    """Also those that do not exist. A path that cannot be expanded is reported on connecting."""
    with suppress(McpctlError):
        if isinstance(server.transport, Remote):
            return [_path(server, key, workspace) for key in named_by(server)]
    return []


def digests(server: Server, workspace: Path) -> list[str]:
    """A connection reads the files once, and another certificate may mean another account."""
    found = []
    for path in filter(os.path.isfile, paths_of(server, workspace)):
        with suppress(McpctlError):
            found.append(_digest(path))
    return found
