"""The file of stored secrets. Names and grants can be read without the keyring; values cannot."""

import json
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from mcpctl.base import files, journal
from mcpctl.base.paths import Paths, ServerId
from mcpctl.base.text import Json
from mcpctl.errors import Code
from mcpctl.formats.state_file import StateFormat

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
    # It was written out in an entry, where no variable could replace it. So none replaces it now.
    was_adopted: bool = False


class Retired(NamedTuple):
    name: str
    record: Record


def own_name(variable: str, file: str) -> str:
    """Where a project's value is stored if the variable's name was taken. `file` is its account's."""
    return f"{variable}@{files.digest(file)[:8]}"


def variable_of(name: str) -> str:
    return name.partition("@")[0]


@dataclass
class Store:
    secrets: dict[str, Record] = field(default_factory=dict)
    # Secrets that "args" names, but that have no value. Any other unset variable there is passed on as text.
    awaited: set[str] = field(default_factory=set)
    # For a removed secret, the servers that named it in vain. Storing it again must not let them in.
    refused: dict[str, list[ServerId]] = field(default_factory=dict)
    # Replaced and removed secrets, by id, for as long as `undo` may need them.
    retired: dict[str, Retired] = field(default_factory=dict)

    def name_for(self, variable: str, file: str) -> str:
        """The secret that the servers of this file mean by the variable."""
        return own if (own := own_name(variable, file)) in self.secrets else variable

    def by_id(self) -> dict[str, Retired]:
        return self.retired | {record.id: Retired(name, record) for name, record in self.secrets.items()}

    def outline(self) -> bytes:
        """All that `undo` takes back, without any value."""
        secrets = {
            name: {"id": record.id, "grants": sorted(record.grants)} for name, record in self.secrets.items()
        }
        outline = {"secrets": secrets, "awaited": sorted(self.awaited), "refused": self.refused}
        return json.dumps(outline, sort_keys=True).encode()

    def take_outline(self, outline: Json) -> list[str]:
        """Returns the secrets that cannot come back, as their values were erased."""
        known, wanted = self.by_id(), outline["secrets"]
        erased = [name for name, secret in wanted.items() if secret["id"] not in known]
        self.awaited = set(outline["awaited"])
        self.refused = {name: [ServerId(*each) for each in ids] for name, ids in outline["refused"].items()}
        self.secrets = {name: self.secrets[name] for name in erased if name in self.secrets} | {
            name: known[secret["id"]].record._replace(grants=tuple(Grant(*each) for each in secret["grants"]))
            for name, secret in wanted.items()
            if name not in erased
        }
        return erased

    def put(self, name: str, record: Record) -> None:
        """A secret that is set again changes only its value."""
        old = self.secrets.get(name)
        self.secrets[name] = (
            record._replace(grants=old.grants, was_adopted=old.was_adopted) if old else record
        )
        self.awaited.discard(name)
        self.refused.pop(name, None)

    def set_grants(self, name: str, grants: Iterable[Grant]) -> None:
        self.secrets[name] = self.secrets[name]._replace(grants=tuple(dict.fromkeys(grants)))


_FORMAT = StateFormat(
    "the secret store",
    2,
    Store,
    Code.BAD_SECRET_STORE,
    "restore it, or move it away and store the secrets again",
    migrations={1: lambda store: store},
)


def path_of(paths: Paths) -> Path:
    return paths.state / "secrets.json"


def read(paths: Paths) -> Store:
    return _FORMAT.read(path_of(paths)) or Store()


def read_or_empty(paths: Paths) -> Store:
    """For an edit, which a damaged store must not stop. A server that needs the store says so itself."""
    return _FORMAT.read_or_none(path_of(paths)) or Store()


@contextmanager
def editing(paths: Paths) -> Iterator[Store]:
    with _FORMAT.editing(path_of(paths), Store()) as contents:
        before, earlier = contents.outline(), dict(contents.secrets)
        yield contents
        contents.secrets = dict(sorted(contents.secrets.items()))
        in_use = {record.id for record in contents.secrets.values()}
        retired = contents.retired | {record.id: Retired(name, record) for name, record in earlier.items()}
        contents.retired = {each: secret for each, secret in retired.items() if each not in in_use}
        journal.write(path_of(paths), before, contents.outline(), "secrets")


def ids_in_outline(outline: bytes | None) -> set[str]:
    return {secret["id"] for secret in json.loads(outline or b"")["secrets"].values()}


def forget_retired(paths: Paths, needed_ids: Callable[[], Container[str]]) -> None:
    """`needed_ids` is asked under the store's lock, so that it knows of every step that has retired one."""
    if read_or_empty(paths).retired:
        with editing(paths) as contents:
            needed = needed_ids()
            contents.retired = {each: secret for each, secret in contents.retired.items() if each in needed}


def erase_retired(paths: Paths, names: Container[str]) -> None:
    with editing(paths) as contents:
        contents.retired = {
            each: secret for each, secret in contents.retired.items() if secret.name not in names
        }
