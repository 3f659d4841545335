"""What the last connection to each server showed. Losing it costs only time, so no error here is an error."""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from mcpctl import masking
from mcpctl.base import files
from mcpctl.base.paths import Paths
from mcpctl.config.model import Server
from mcpctl.errors import McpctlError

# Version 1 is the same without "instructions".
VERSION = 2
# A server that is upgraded gets its chance to speak the new protocol within this time.
REVISION_SECONDS = 7 * 24 * 3600
_MAX_BYTES = 256 * 1024 * 1024


class Entry(NamedTuple):
    # A hash of the expanded definition and its credentials.
    fingerprint: str
    protocol: str
    transport: str
    # When the server was found to ignore `server/discover` or to exit on it.
    ignored_discover_at: float | None
    tools: list[dict[str, Any]]
    instructions: str | None = None

    @property
    def ignores_discover(self) -> bool:
        return (
            self.ignored_discover_at is not None and time.time() - self.ignored_discover_at < REVISION_SECONDS
        )


def _path(paths: Paths, server: Server) -> Path:
    return (
        paths.state
        / "cache"
        / f"{files.digest(json.dumps([str(server.origin.path), server.name]))[:32]}.json"
    )


def read(paths: Paths, server: Server, *, intact: bool = False) -> Entry | None:
    """With `intact`, None if masking has spoilt a tool, so that no model is given it."""
    with suppress(McpctlError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        data = json.loads(files.read_bytes(_path(paths, server), _MAX_BYTES) or b"")
        if (version := data.pop("version")) in (1, VERSION):
            entry = Entry(**data)
            # Version 1 masked whatever looked like a secret, even in a schema.
            at_risk = entry.tools if version == 1 else [tool["name"] for tool in entry.tools]
            if intact and masking.MASK in str(at_risk):
                return None
            named = all(isinstance(tool["name"], str) for tool in entry.tools)
            return entry if named and isinstance(entry.ignored_discover_at, float | None) else None
    return None


def write(paths: Paths, server: Server, entry: Entry) -> None:
    if server.origin.scope == "unsaved":
        return
    data = {"version": VERSION, **entry._asdict(), "tools": masking.mask_data(entry.tools)}
    data["instructions"] = masking.mask_data(entry.instructions)
    with suppress(OSError):
        files.replace(_path(paths, server), json.dumps(data).encode(), durable=False)


def forget(paths: Paths, server: Server) -> None:
    with suppress(OSError):
        _path(paths, server).unlink()
