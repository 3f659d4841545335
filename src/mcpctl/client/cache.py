"""What the last connection to each server showed. Losing it costs only time, so a failure here is ignored."""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from mcpctl import masking
from mcpctl.base import files
from mcpctl.base.paths import Paths
from mcpctl.config.model import Server
from mcpctl.errors import McpctlError
from mcpctl.formats.state_file import StateFormat

# A server that is upgraded gets its chance to speak the new protocol within this time.
REVISION_SECONDS = 7 * 24 * 3600
MAX_BYTES = 256 * 1024 * 1024
# For a lazy server: how many combinations of definition, account, folder and client are kept.
MAX_VARIANTS = 64

T = TypeVar("T")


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


_FORMAT = StateFormat("the cache", 2, Entry, durable=False, indent=None, limit=MAX_BYTES)


def _path(paths: Paths, server: Server) -> Path:
    return paths.state / "cache" / f"{files.digest(json.dumps(server.id))[:32]}.json"


def _variants(paths: Paths, server: Server) -> list[Path]:
    path = _path(paths, server)
    return list(path.parent.glob(f"{path.stem}-*.json"))


def variant_path(paths: Paths, server: Server, key: str) -> Path:
    path = _path(paths, server)
    return path.with_stem(f"{path.stem}-{key[:32]}")


def write_variant(paths: Paths, server: Server, key: str, kind: StateFormat[T], content: T) -> None:
    with suppress(McpctlError, OSError):
        kind.write(variant_path(paths, server, key), content)
        for old in sorted(_variants(paths, server), key=lambda each: each.stat().st_mtime)[:-MAX_VARIANTS]:
            old.unlink()


def read(paths: Paths, server: Server, *, intact: bool = False, variant: str | None = None) -> Entry | None:
    """With `intact`, None if masking has spoilt a tool, so that no model is given it."""
    entry = _FORMAT.read_or_none(variant_path(paths, server, variant) if variant else _path(paths, server))
    names = [tool.get("name") for tool in entry.tools] if entry else []
    is_usable = all(isinstance(name, str) and not (intact and masking.MASK in name) for name in names)
    return entry if is_usable else None


def write(paths: Paths, server: Server, entry: Entry, *, variant: str | None = None) -> None:
    if server.origin.scope != "unsaved":
        tools, instructions = masking.mask_data(entry.tools), masking.mask_data(entry.instructions)
        entry = entry._replace(tools=tools, instructions=instructions)
        if variant:
            write_variant(paths, server, variant, _FORMAT, entry)
        else:
            with suppress(McpctlError):
                _FORMAT.write(_path(paths, server), entry)


def forget(paths: Paths, server: Server) -> None:
    with suppress(OSError):
        for path in (*_variants(paths, server), _path(paths, server)):
            path.unlink(missing_ok=True)
