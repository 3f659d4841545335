"""The private file by which commands find a daemon: the background process that keeps one server running."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mcpctl.base import files
from mcpctl.base.paths import Paths
from mcpctl.config.model import Server
from mcpctl.errors import McpctlError

# A later version must still give `address`, the keys and `processes`, so that any mcpctl can stop any daemon.
VERSION = 1
LABEL_VARIABLE = "MCPCTL_SESSION"


class Record(NamedTuple):
    # Its own place. Each daemon has another, so that none can delete its successor's.
    path: Path
    server: str
    file: str
    label: str
    # A socket's path, or on Windows a port on loopback.
    address: str | int
    # A command opens with the first, and the daemon answers with the second.
    keys: list[str]
    # The daemon, and a local server, each as its id and its start time.
    processes: list[tuple[int, float]]
    # The names of the stored secrets that the server was given.
    secrets: list[str]
    # Once the daemon has ended: why. The next command that uses the server says that its state is lost.
    ended: str | None = None

    def is_for(self, server: Server) -> bool:
        """Under any label."""
        return (self.file, self.server) == (os.path.realpath(server.origin.path), server.name)


def label() -> str:
    return os.environ.get(LABEL_VARIABLE, "")


def folder(paths: Paths) -> Path:
    return paths.state / "kept"


def stem_for(paths: Paths, server: Server) -> Path:
    """How the names of this server's files begin, under the current label."""
    return (
        folder(paths)
        / files.digest(json.dumps([os.path.realpath(server.origin.path), server.name, label()]))[:20]
    )


def every(paths: Paths) -> list[Record]:
    with suppress(OSError):
        names = sorted(name for name in os.listdir(folder(paths)) if name.endswith(".json"))
        return [record for name in names if (record := _read(folder(paths) / name))]
    return []


def of(paths: Paths, server: Server) -> list[Record]:
    return [record for record in every(paths) if record.is_for(server) and record.label == label()]


def _read(path: Path) -> Record | None:
    with suppress(McpctlError, ValueError, TypeError, KeyError):
        data = json.loads(files.read_bytes(path) or b"")
        return Record(path, *(data[field] for field in Record._fields[1:]))
    return None


def write(record: Record) -> None:
    data = {"version": VERSION, **record._asdict()}
    del data["path"]
    files.replace(record.path, json.dumps(data).encode(), durable=False, make_folder=False)


def delete(record: Record) -> None:
    with suppress(OSError):
        record.path.unlink()


def delete_socket(record: Record) -> None:
    if isinstance(record.address, str):
        with suppress(OSError):
            os.unlink(record.address)
        if (parent := Path(record.address).parent) != record.path.parent:
            with suppress(OSError):
                parent.rmdir()
