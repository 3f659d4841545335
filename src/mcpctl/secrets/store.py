"""The file of stored secrets. Names and grants can be read without the keyring; values cannot."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from mcpctl.base.paths import Paths, ServerId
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


@dataclass
class Store:
    secrets: dict[str, Record] = field(default_factory=dict)
    # Secrets that "args" names, but that have no value. Any other unset variable there is passed on as text.
    awaited: set[str] = field(default_factory=set)
    # For a removed secret, the servers that named it in vain. Storing it again must not let them in.
    refused: dict[str, list[ServerId]] = field(default_factory=dict)

    def put(self, name: str, record: Record) -> None:
        """A secret that is set again keeps its grants."""
        old = self.secrets.get(name)
        self.secrets[name] = record._replace(grants=old.grants if old else ())
        self.awaited.discard(name)
        self.refused.pop(name, None)

    def set_grants(self, name: str, grants: Iterable[Grant]) -> None:
        self.secrets[name] = self.secrets[name]._replace(grants=tuple(dict.fromkeys(grants)))


_FORMAT = StateFormat(
    "the secret store",
    1,
    Store,
    Code.BAD_SECRET_STORE,
    "restore it, or move it away and store the secrets again",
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
        yield contents
        contents.secrets = dict(sorted(contents.secrets.items()))
