"""The entries in clients' files that mcpctl wrote or imported, whether or not the client is linked.

While such an entry is unchanged, it holds nothing that mcpctl has not seen, so sync may replace it.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mcpctl import masking
from mcpctl.base import files
from mcpctl.base.frozen import frozen
from mcpctl.base.paths import Paths, ServerId
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.editing import client_file, restrictions
from mcpctl.config.model import Server
from mcpctl.errors import Code
from mcpctl.formats.state_file import StateFormat
from mcpctl.services.sync import links


@frozen
class Known:
    # The real path of the server file, and our name for the server in it.
    source: str
    server: str
    # Empty for an entry that sync would not write like that.
    hash: str
    # If sync took the entry out because the server is disabled: the client's own keys in it, without secrets.
    set_aside: dict[str, Any] | None = None
    # See `target_of`. It may be empty for an entry that shows its target itself.
    target: str = ""
    # Sync has replaced the entry but kept the client's off switch, which is therefore no conflict.
    is_kept_off: bool = False

    @property
    def id(self) -> ServerId:
        return ServerId(self.source, self.server)

    def has_moved(self, target: str) -> bool:
        """Whether the client's approvals were given to another command line or host than this one."""
        return bool(self.target and target and self.target != target)

    def put_back(self, entry: dict[str, Any], dialect: Dialect) -> dict[str, Any]:
        """`entry` with the keys that were set aside. Approvals return only to the entry that had them."""
        own = self.set_aside or {}
        if hash_of(entry, dialect) == self.hash:
            old = own | {
                key: own[key] | value if isinstance(own.get(key), dict) and isinstance(value, dict) else value
                for key, value in entry.items()
            }
        else:
            old = restrictions.without_approvals(own)
        return client_file.with_own_keys(client_file.with_own_filters(entry, own, dialect), old, dialect)


@dataclass
class _Record:
    # The real path of the client's file.
    file: str
    # By the client's name for the entry.
    entries: dict[str, Known] = field(default_factory=dict)


_FORMAT = StateFormat(
    "the record of a client's entries", 1, _Record, Code.BAD_SYNC_RECORD, indent=None, is_undone=True
)


def _folder(paths: Paths) -> Path:
    return paths.state / "client-entries"


def _path(paths: Paths, file: Path) -> Path:
    return _folder(paths) / f"{files.digest(os.path.realpath(file))[:32]}.json"


def hash_of(entry: Any, dialect: Dialect) -> str:
    return links.hash_of(client_file.normalize_entry(entry, dialect))


def target_of(server: Server) -> str:
    """A hash of the command line or host behind a proxy entry, which stays the same when they change."""
    return links.hash_of(restrictions.target_of(server.entry))


def read(paths: Paths, file: Path) -> dict[str, Known]:
    record = _FORMAT.read(_path(paths, file))
    return record.entries if record else {}


def files_with(paths: Paths, server: ServerId) -> list[Path]:
    records = filter(None, map(_FORMAT.read, _folder(paths).glob("*.json")))
    return sorted(Path(each.file) for each in records if server in (e.id for e in each.entries.values()))


def note(paths: Paths, file: Path, entries: Mapping[str, Known | None]) -> None:
    """None forgets an entry."""
    if entries:
        with _FORMAT.editing(_path(paths, file), _Record(os.path.realpath(file))) as record:
            record.entries = {name: known for name, known in {**record.entries, **entries}.items() if known}


def rename(paths: Paths, server: ServerId, new: str) -> None:
    for file in files_with(paths, server):
        known = read(paths, file).items()
        note(paths, file, {name: replace(each, server=new) for name, each in known if each.id == server})


def without_secrets(keys: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """What may be set aside, and the names of the values that may not."""
    secret = {found.path for found in masking.find_in_setting(keys)}

    def copy(value: Any, at: tuple[str | int, ...]) -> Any:
        if isinstance(value, dict):
            return {key: copy(item, (*at, key)) for key, item in value.items() if (*at, key) not in secret}
        if isinstance(value, list):
            return [copy(item, (*at, n)) for n, item in enumerate(value) if (*at, n) not in secret]
        return value

    return copy(keys, ()), sorted(".".join(map(str, at)) for at in secret)
