"""The file of stored secrets. Names and grants can be read without the keyring; values cannot."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from mcpctl.base import files
from mcpctl.base.paths import Paths
from mcpctl.errors import Code, Location, McpctlError

VERSION = 1

Kind = Literal["value", "command"]


class Grant(NamedTuple):
    """One server that may use a secret."""

    file: str
    server: str
    # A hash of its command or its origin.
    target: str


class Record(NamedTuple):
    kind: Kind
    # Random, and new each time that the secret is set.
    id: str
    # Which key encrypts `data`. None if it is not encrypted.
    key_id: str | None
    # The value, or the command as JSON.
    data: str
    grants: tuple[Grant, ...] = ()


@dataclass
class Store:
    records: dict[str, Record] = field(default_factory=dict)
    # Secrets that "args" names, but that have no value. Any other unset variable there is passed on as text.
    awaited: set[str] = field(default_factory=set)

    def put(self, name: str, record: Record) -> None:
        """A secret that is set again keeps its grants."""
        old = self.records.get(name)
        self.records[name] = record._replace(grants=old.grants if old else ())
        self.awaited.discard(name)

    def allow(self, name: str, grant: Grant) -> None:
        """This replaces the grant for an earlier definition of the same server."""
        self.revoke(name, grant.file, grant.server)
        record = self.records[name]
        self.records[name] = record._replace(grants=(*record.grants, grant))

    def revoke(self, name: str, file: str, server: str) -> None:
        record = self.records[name]
        kept = (grant for grant in record.grants if (grant.file, grant.server) != (file, server))
        self.records[name] = record._replace(grants=tuple(kept))


def path_of(paths: Paths) -> Path:
    return paths.state / "secrets.json"


def read(paths: Paths) -> Store:
    path = path_of(paths)
    if (data := files.read_bytes(path)) is None:
        return Store()
    try:
        document = json.loads(data)
        if (version := document["version"]) != VERSION:
            message = f"the secret store has version {version}, which this mcpctl cannot read"
            raise McpctlError(Code.BAD_SECRET_STORE, message, "update mcpctl", location=Location(path))
        records = {name: _record(fields) for name, fields in document["secrets"].items()}
        return Store(records, set(document["awaited"]))
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        hint = f"restore {path}, or move it away and store the secrets again"
        raise McpctlError(Code.BAD_SECRET_STORE, "the secret store is damaged", hint) from error


def read_or_empty(paths: Paths) -> Store:
    """For an edit, which a damaged store must not stop. A server that needs the store says so itself."""
    try:
        return read(paths)
    except McpctlError:
        return Store()


def _record(fields: dict[str, Any]) -> Record:
    record = Record(**fields)._replace(grants=tuple(Grant(**grant) for grant in fields["grants"]))
    texts = (
        record.id,
        record.key_id or "",
        record.data,
        *(part for grant in record.grants for part in grant),
    )
    if record.kind not in ("value", "command") or not all(isinstance(text, str) for text in texts):
        raise TypeError("a field has the wrong type")
    return record


def _as_bytes(store: Store) -> bytes:
    secrets = {
        name: record._asdict() | {"grants": [grant._asdict() for grant in sorted(record.grants)]}
        for name, record in sorted(store.records.items())
    }
    document = {"version": VERSION, "secrets": secrets, "awaited": sorted(store.awaited)}
    return json.dumps(document, indent=2).encode()


@contextmanager
def editing(paths: Paths) -> Iterator[Store]:
    """Change the store under its lock. It is replaced in one step, and has no backups."""
    path = path_of(paths)
    with files.writing(path), files.locked(path):
        store = read(paths)
        before = _as_bytes(store)
        yield store
        after = _as_bytes(store)
        if len(after) > files.MAX_FILE_BYTES:
            message = f"the secret store would be larger than the limit of {files.MAX_FILE_BYTES >> 20} MiB"
            raise McpctlError(Code.TOO_LARGE, message, "remove some secrets first")
        files.remove_drafts(path)
        if after != before:
            files.replace(path, after)
