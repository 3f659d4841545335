"""The private file by which commands find a daemon: the background process that keeps one server running."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mcpctl.base import files
from mcpctl.base.paths import Paths, ServerId
from mcpctl.config.model import Server
from mcpctl.errors import McpctlError
from mcpctl.formats.state_file import DamagedError, StateFormat

LABEL_VARIABLE = "MCPCTL_SESSION"
# Why a daemon that nothing holds has ended. That is no loss, so nobody is told.
UNUSED = "its last client left"


class Record(NamedTuple):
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
    # Where it is stored. Each daemon has another file, so that none can delete its successor's.
    stored_at: str = ""
    # Those of the command that started it, as `sameness.of_caller` gives them.
    folder: str = ""
    workspace: str = ""

    @property
    def path(self) -> Path:
        return Path(self.stored_at)

    @property
    def id(self) -> ServerId:
        return ServerId(self.file, self.server)


# A later version must still give `address`, the keys and `processes`, so that any mcpctl can stop any daemon.
_FORMAT = StateFormat("its record", 1, Record, durable=False)


def label() -> str:
    return os.environ.get(LABEL_VARIABLE, "")


def folder(paths: Paths) -> Path:
    return paths.state / "kept"


def stem_for(paths: Paths, server: Server) -> Path:
    """How the names of this server's files begin, under the current label."""
    return folder(paths) / files.digest(json.dumps([*server.id, label()]))[:20]


def _files(paths: Paths) -> list[Path]:
    with suppress(OSError):
        names = sorted(os.listdir(folder(paths)))
        return [folder(paths) / name for name in names if name.endswith(".json")]
    return []


def every(paths: Paths) -> list[Record]:
    return [record for path in _files(paths) if (record := _read(path))]


def of(paths: Paths, server: Server) -> list[Record]:
    """Under the current label, whichever folder they were started in."""
    own = (path for path in _files(paths) if path.name.startswith(stem_for(paths, server).name))
    return [record for path in own if (record := _read(path))]


def _read(path: Path) -> Record | None:
    """A damaged record counts as that of a daemon that has ended. Its daemon does so once the file is gone."""
    with suppress(McpctlError):
        try:
            record = _FORMAT.read(path, even_later=True)
        except DamagedError as error:
            record = Record("", "", "", 0, [], [], [], ended=f"{error.location}: {error.message}")
        return record and record._replace(stored_at=str(path))
    return None


def write(record: Record) -> None:
    _FORMAT.write(record.path, record, make_folder=False)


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
