"""The workspace's text files: opened through the guard, and saved all together or not at all."""

import hashlib
import os
import stat
from collections.abc import Container, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

from mcpctl.base import file_access, files
from mcpctl.base.frozen import frozen
from mcpctl.base.safe_regex import Budget
from mcpctl.builtin_servers.files import private_files
from mcpctl.builtin_servers.files.definitions import SEARCH_SECONDS
from mcpctl.builtin_servers.files.path_guard import PathGuard
from mcpctl.errors import Code, McpctlError
from mcpctl.formats.jsonc import BOM

MAX_FILE_BYTES = 10 * 1024 * 1024
MAX_REMEMBERED_FILES = 10_000

SeenHashes = dict[Path, str]


def content_hash(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def default_file_mode() -> int:
    """Call this before starting threads: the only way to read the umask is to set it."""
    os.umask(mask := os.umask(0o077))
    return 0o666 & ~mask


@frozen
class Document:
    path: Path
    name: str
    data: bytes | None  # None for a file that does not exist
    text: str  # without the BOM

    @cached_property
    def hash(self) -> str:
        return content_hash(self.data or b"")

    def require_exists(self, hint: str = "check the path, or find the file with search") -> None:
        if self.data is None:
            raise McpctlError(Code.NOT_FOUND, f"{self.name} does not exist", hint)

    def require_hash(self, expected_hash: str | None) -> None:
        if expected_hash is None:
            return
        self.require_exists("leave out expected_hash to create it")
        if expected_hash.lower().removeprefix("sha256:") != self.hash.removeprefix("sha256:"):
            raise McpctlError(Code.STALE_FILE, f"{self.name} does not match expected_hash", "read it again")


@frozen
class Revision:
    document: Document
    text: str | None  # None deletes the file
    executable: bool = False  # for a new file

    @cached_property
    def data(self) -> bytes:
        if (self.document.data or b"").startswith(BOM.encode()):
            return (BOM + (self.text or "").removeprefix(BOM)).encode()
        return (self.text or "").encode()


@frozen
class Documents:
    guard: PathGuard
    seen: SeenHashes
    new_file_mode: int
    # The private files that this call may see.
    approved: Container[Path]

    def open(self, given: str, *, writing: bool = False) -> Document:
        path = self.guard.resolve(given, writing=writing)
        name = self.guard.show(path)
        if path.is_dir() or given.endswith(("/", os.sep)):
            raise McpctlError(Code.NOT_A_FILE, f"{given or name} is a folder", "name a file")
        # For a write too: its diff shows the old text, and a failed match tells what is not there.
        private_files.require_approval(self.guard, given, path, self.approved, Budget(SEARCH_SECONDS))
        try:
            data = files.read_bytes(path, MAX_FILE_BYTES)
            text = files.decode(data or b"", path)
        except McpctlError as error:
            raise McpctlError(error.code, f"{name}: {error.message}", error.hint) from error
        if "\0" in text:
            raise McpctlError(
                Code.BINARY_FILE, f"{name} is a binary file", "these tools handle UTF-8 text only"
            )
        return Document(path, name, data, text.removeprefix(BOM))

    def remember(self, path: Path, known_hash: str) -> None:
        """Note that the client knows this version of the file."""
        self.seen.pop(path, None)
        self.seen[path] = known_hash
        if len(self.seen) > MAX_REMEMBERED_FILES:
            del self.seen[next(iter(self.seen))]

    def save(self, revisions: Sequence[Revision]) -> None:
        for revision in revisions:
            _check_savable(revision)
        not_restored: list[str] = []
        try:
            with ExitStack() as undo:
                for revision in revisions:
                    self._save(revision, undo, not_restored)
                undo.pop_all()
        except OSError as error:
            message = f"cannot write {revision.document.name}: {error.strerror}"
            hint = f"could not restore {', '.join(not_restored)}" if not_restored else "nothing was changed"
            if isinstance(error, files.ChangedError):
                raise McpctlError(Code.STALE_FILE, message, f"{hint}; read it again") from error
            raise McpctlError(Code.WRITE_FAILED, message, hint) from error

    def _save(self, revision: Revision, undo: ExitStack, not_restored: list[str]) -> None:
        document, path = revision.document, revision.document.path
        if document.data is None:
            # `files.replace` would create private folders, which suits a config but not a project.
            for folder in reversed(path.parents):
                if not folder.is_dir():
                    folder.mkdir()
                    file_access.give_to_folder_owner(folder)
                    undo.callback(_remove_if_empty, folder)
            mode = self.new_file_mode
            if revision.executable:
                # Whoever may read it may also execute it.
                mode |= (mode & 0o444) >> 2
        else:
            mode = stat.S_IMODE(path.stat().st_mode)

        if revision.text is None:
            files.require_unchanged(path, document.data)
            path.unlink()
        elif revision.data != document.data:
            files.replace_if_unchanged(path, document.data, revision.data, new_mode=mode)
        else:
            return
        undo.callback(_restore, revision, mode, not_restored)


def _check_savable(revision: Revision) -> None:
    name = revision.document.name
    if len(revision.data) > MAX_FILE_BYTES:
        raise McpctlError(
            Code.TOO_LARGE, f"{name} would be larger than the limit of {MAX_FILE_BYTES >> 20} MiB"
        )
    if b"\0" in revision.data:
        raise McpctlError(Code.BINARY_FILE, f"{name} would contain a NUL character", "write text only")
    # An atomic replace needs only write access to the folder, so check the file's own mode here.
    if revision.document.data is not None and not os.access(revision.document.path, os.W_OK):
        raise McpctlError(Code.WRITE_FAILED, f"{name} is read-only", "nothing was changed")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _restore(revision: Revision, mode: int, not_restored: list[str]) -> None:
    document, written = revision.document, None if revision.text is None else revision.data
    try:
        if document.data is None:
            files.require_unchanged(document.path, written)
            document.path.unlink()
        else:
            files.replace_if_unchanged(document.path, written, document.data, new_mode=mode)
    except OSError:
        not_restored.append(document.name)
