"""Where each installed server came from. The server file cannot say, as Codewhale drops unknown keys."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from mcpctl.base.paths import Paths, ServerId
from mcpctl.config.model import Server
from mcpctl.errors import Code, McpctlError
from mcpctl.formats.state_file import StateFormat


class Origin(NamedTuple):
    # The real path of the server file, and the server's name.
    file: str
    name: str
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


@dataclass
class _Installed:
    servers: list[Origin] = field(default_factory=list)


_FORMAT = StateFormat(
    "the record of installed servers",
    1,
    _Installed,
    Code.BAD_INSTALL_RECORD,
    "restore it, or delete it; the servers then count as added by hand",
    is_undone=True,
)


def path_of(paths: Paths) -> Path:
    return paths.state / "installed.json"


def read(paths: Paths) -> dict[ServerId, Origin]:
    return {
        ServerId(each.file, each.name): each
        for each in (_FORMAT.read(path_of(paths)) or _Installed()).servers
    }


@contextmanager
def editing(paths: Paths) -> Iterator[dict[ServerId, Origin]]:
    with _FORMAT.editing(path_of(paths), _Installed()) as installed:
        yield (origins := {ServerId(each.file, each.name): each for each in installed.servers})
        installed.servers = [
            each._replace(file=file, name=name) for (file, name), each in sorted(origins.items())
        ]


@contextmanager
def keeping(paths: Paths, servers: Collection[ServerId]) -> Iterator[None]:
    """These servers' records outlast a block that takes the file back."""
    kept = {server: origin for server, origin in read(paths).items() if server in servers} if servers else {}
    yield
    if kept:
        with editing(paths) as origins:
            origins.update(kept)


def forget(paths: Paths, servers: Sequence[Server]) -> None:
    """A damaged record must not keep a server from being removed."""
    if os.path.exists(path_of(paths)):
        with suppress(McpctlError), editing(paths) as origins:
            for server in servers:
                origins.pop(server.id, None)
