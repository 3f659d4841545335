"""mcpctl's own JSON files: each has a version, is edited under a lock, and is replaced in one step."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import field
from pathlib import Path
from typing import Generic, TypeVar

from mcpctl.base import files, journal
from mcpctl.base.frozen import frozen
from mcpctl.base.text import Json
from mcpctl.errors import Code, Location, McpctlError
from mcpctl.formats import typed_json
from mcpctl.formats.jsonc import BOM, Document

T = TypeVar("T")


class DamagedError(McpctlError):
    pass


class LaterVersionError(McpctlError):
    pass


@frozen
class StateFormat(Generic[T]):
    # How a message names such a file, as in "the secret store".
    noun: str
    version: int
    content: type[T]
    code: Code = Code.UNREADABLE_FILE
    hint_if_damaged: str = "restore it, or delete it"
    # For each earlier version, how to turn it into the next one.
    migrations: Mapping[int, Callable[[Json], Json]] = field(default_factory=dict)
    # False where a power cut may lose it, which saves the wait for the disk.
    durable: bool = True
    # None for a large file, as indenting makes a write several times as slow.
    indent: int | None = 2
    limit: int = files.MAX_FILE_BYTES
    # Whether its writes are part of the command's change, which `undo` takes back.
    is_undone: bool = False

    def read(self, path: Path, *, even_later: bool = False) -> T | None:
        """None if there is no such file. `even_later` is for a format whose later versions only add keys."""
        if (data := files.read_bytes(path, self.limit)) is None:
            return None
        text = data.decode(errors="replace").removeprefix(BOM)
        try:
            document = self._migrated(json.loads(text), path, even_later)
            content: T = typed_json.decode(self.content, document)
        except json.JSONDecodeError as error:
            raise self._damaged("it is not JSON", Location(path, error.lineno, error.colno)) from error
        except typed_json.ShapeError as error:
            location = Location(path)
            with suppress(McpctlError):
                location = Document(text, path).locate(error.at)
            raise self._damaged(str(error), location) from error
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise self._damaged("it does not have the form of its version", Location(path)) from error
        return content

    def read_or_none(self, path: Path) -> T | None:
        """For a file that only saves time, or a reader that has no way to report."""
        with suppress(McpctlError):
            return self.read(path)
        return None

    def _migrated(self, document: Json, path: Path, even_later: bool) -> Json:
        version = typed_json.decode(int, document.get("version"), ("version",))
        if version > self.version and not even_later:
            message = f"{self.noun} has version {version}, which this mcpctl cannot read"
            raise LaterVersionError(self.code, message, "update mcpctl", location=Location(path))
        for earlier in range(version, self.version):
            document = self.migrations[earlier](document)
        return document

    def _damaged(self, cause: str, location: Location) -> DamagedError:
        message = f"{self.noun} is damaged: {cause}"
        return DamagedError(self.code, message, self.hint_if_damaged, location=location)

    def refuse_later_version(self, path: Path) -> None:
        """What a later mcpctl has written is never overwritten or deleted. A damaged file may be."""
        with suppress(DamagedError):
            self.read(path)

    def write(self, path: Path, content: T, *, make_folder: bool = True) -> None:
        self.refuse_later_version(path)
        self.overwrite(path, content, make_folder=make_folder)

    def overwrite(self, path: Path, content: T, *, make_folder: bool = True) -> None:
        """For a file that only this process writes, which is thus of no later version."""
        self._replace(path, self._as_bytes(content), make_folder)

    @contextmanager
    def editing(self, path: Path, empty: T) -> Iterator[T]:
        """Yields the content, or `empty` for a missing file, and saves it if the block has changed it."""
        with files.writing(path), files.locked(path):
            stored = self.read(path)
            content = empty if stored is None else stored
            before = typed_json.encode(content)
            yield content
            files.remove_drafts(path)
            if typed_json.encode(content) != before:
                self._replace(path, self._as_bytes(content), make_folder=True)

    def _as_bytes(self, content: T) -> bytes:
        document = {"version": self.version, **typed_json.encode(content)}
        return json.dumps(document, indent=self.indent).encode()

    def _replace(self, path: Path, data: bytes, make_folder: bool) -> None:
        if len(data) > self.limit:
            message = f"{self.noun} would be larger than the limit of {self.limit >> 20} MiB"
            raise McpctlError(
                Code.TOO_LARGE, message, "remove something from it first", location=Location(path)
            )
        with files.writing(path):
            if self.is_undone:
                journal.write(path, files.read_bytes(path, self.limit), data, "record")
            files.replace(path, data, durable=self.durable, make_folder=make_folder)

    def delete(self, path: Path) -> None:
        self.refuse_later_version(path)
        with files.writing(path):
            if self.is_undone:
                journal.write(path, files.read_bytes(path, self.limit), None, "record")
            path.unlink(missing_ok=True)
