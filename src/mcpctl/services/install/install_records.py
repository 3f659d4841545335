"""Where each installed server came from. The server file cannot say, as Codewhale drops unknown keys."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from mcpctl.base import files
from mcpctl.base.paths import Paths
from mcpctl.config.model import Server
from mcpctl.errors import Code, Location, McpctlError

VERSION = 1
# The real path of the server file, and the server's name.
Key = tuple[str, str]


class Origin(NamedTuple):
    # A registry's URL, or the path of a server.json.
    source: str
    registry_name: str
    # The entry's version, which may differ from its package's.
    version: str
    kind: str
    # The package's name and version, or a remote's URL as the entry gives it.
    package: str
    package_version: str
    # For each secret input, the name that was made for it.
    secrets: dict[str, str]
    required_inputs: list[str]

    @property
    def is_registry(self) -> bool:
        return self.source.startswith(("http://", "https://"))


def key_of(file: Path, name: str) -> Key:
    return os.path.realpath(file), name


def _path(paths: Paths) -> Path:
    return paths.state / "installed.json"


def read(paths: Paths) -> dict[Key, Origin]:
    if (data := files.read_bytes(path := _path(paths))) is None:
        return {}
    try:
        document = json.loads(data)
        if document["version"] == VERSION:
            return {(each.pop("file"), each.pop("name")): Origin(**each) for each in document["servers"]}
        what, hint = f"has version {document['version']}, which this mcpctl cannot read", "update mcpctl"
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        what, hint = "is damaged", "restore it, or delete it; the servers then count as added by hand"
    raise McpctlError(
        Code.BAD_INSTALL_RECORD, f"the record of installed servers {what}", hint, location=Location(path)
    )


@contextmanager
def editing(paths: Paths) -> Iterator[dict[Key, Origin]]:
    with files.writing(path := _path(paths)), files.locked(path):
        origins = read(paths)
        yield origins
        servers = [
            {"file": file, "name": name, **origin._asdict()}
            for (file, name), origin in sorted(origins.items())
        ]
        files.remove_drafts(path)
        files.replace(path, json.dumps({"version": VERSION, "servers": servers}, indent=2).encode())


def forget(paths: Paths, servers: Sequence[Server]) -> None:
    """A damaged record must not keep a server from being removed."""
    if os.path.exists(_path(paths)):
        with suppress(McpctlError), editing(paths) as origins:
            for server in servers:
                origins.pop(key_of(server.origin.path, server.name), None)
