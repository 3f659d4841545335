"""Reading files with a size limit, and replacing them atomically. `edits.py` builds on this."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from mcpctl.base import file_access
from mcpctl.base.frozen import frozen
from mcpctl.errors import Code, Location, McpctlError

# A client may keep its history beside its servers, as Claude Code does.
MAX_FILE_BYTES = 256 * 1024 * 1024
# For what holds only settings, and is parsed in full.
MAX_SETTINGS_BYTES = 16 * 1024 * 1024
LOCK_WAIT_SECONDS = 30
_PIECE_BYTES = 64 * 1024


class ChangedError(OSError):
    def __init__(self) -> None:
        super().__init__(None, "another program changed it meanwhile")


@frozen
class Change:
    path: Path
    before: str | None
    after: str
    backup: Path | None = None

    @property
    def changed(self) -> bool:
        return (self.before or "") != self.after


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes | None:
    """The file's content, or None if there is no such file."""
    try:
        # Opening a FIFO would wait for a writer.
        if not stat.S_ISREG(path.stat().st_mode):
            raise McpctlError(
                Code.UNREADABLE_FILE, "not a regular file", "name a file", location=Location(path)
            )
        with file_access.when_not_in_use(lambda: path.open("rb")) as file:
            return read_stream(file, path, limit)
    except FileNotFoundError:
        return None
    except OSError as error:
        message = f"cannot read the file: {error.strerror}"
        hint = permission_hint(error) or "check its path and permissions"
        raise McpctlError(Code.UNREADABLE_FILE, message, hint, location=Location(path)) from error


def read_stream(stream: BinaryIO, path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    # In pieces, as `read(limit)` takes that much memory first, and Windows really hands it out.
    data = io.BytesIO()
    # A short piece is the last. Reading on would make a terminal wait for a second Ctrl-D.
    while data.write(stream.read(_PIECE_BYTES)) == _PIECE_BYTES and data.tell() <= limit:
        pass
    if data.tell() > limit:
        message = f"the file is larger than the limit of {limit >> 20} MiB"
        raise McpctlError(Code.TOO_LARGE, message, "check that it is the right file", location=Location(path))
    return data.getvalue()


def decode(data: bytes, path: Path) -> str:
    """The text with its BOM and line ends as they are, so that an edit can keep them."""
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        before = data[: error.start].decode()
        location = Location(path, before.count("\n") + 1, len(before) - before.rfind("\n"))
        hint = "save it as UTF-8, not UTF-16 (Notepad's \"Unicode\", PowerShell 5's `>`) or a code page"
        raise McpctlError(Code.ENCODING, "the file is not UTF-8 text", hint, location=location) from error


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str | None:
    data = read_bytes(path, limit)
    return None if data is None else decode(data, path)


def make_private_folder(folder: Path) -> None:
    """Create the folder and its missing parents, each for the owner only."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        file_access.make_private(folder)
        file_access.give_to_folder_owner(folder)


def replace(
    path: Path, data: bytes, *, durable: bool = True, new_mode: int = 0o600, make_folder: bool = True
) -> None:
    """Replace the content atomically, whatever it was. Follows symlinks, and keeps what access it can."""
    target = Path(os.path.realpath(path))
    if make_folder:
        make_private_folder(target.parent)
    with _draft(target, data, durable=durable, new_mode=new_mode, strict=False) as draft:
        file_access.when_not_in_use(lambda: os.replace(draft, target))


def replace_if_unchanged(path: Path, old: bytes | None, data: bytes, *, new_mode: int = 0o600) -> None:
    """Like `replace`, but raises ChangedError unless the file holds `old`, and NotKeptError for any loss."""
    target = Path(os.path.realpath(path))
    make_private_folder(target.parent)
    stamp = _stamp(path)

    def check_and_replace(draft: str) -> None:
        require_unchanged(path, old)
        # No system compares and renames in one step, so the quickest check comes last.
        if _stamp(path) != stamp:
            raise ChangedError
        os.replace(draft, target)

    with _draft(target, data, durable=True, new_mode=new_mode, strict=True) as draft:
        file_access.when_not_in_use(lambda: check_and_replace(draft))


def require_replaceable(path: Path) -> None:
    """Raise NotKeptError now if `replace_if_unchanged` would. Only a trial shows what a file system allows."""
    with _draft(Path(os.path.realpath(path)), b"", durable=False, new_mode=0o600, strict=True):
        pass


def require_unchanged(path: Path, content: bytes | None) -> None:
    """Raise ChangedError unless this is the file's content. None stands for no file."""
    with suppress(McpctlError):
        if read_bytes(path, len(content or b"")) == content:
            return
    raise ChangedError


def _stamp(path: Path) -> tuple[int, ...] | None:
    with suppress(FileNotFoundError):
        found = path.stat()
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
    return None


@contextmanager
def _draft(target: Path, data: bytes, *, durable: bool, new_mode: int, strict: bool) -> Iterator[str]:
    """A complete file beside the target, ready to take its place. It is deleted if it does not."""
    import tempfile

    descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.", suffix=".mcpctl")
    try:
        with open(descriptor, "wb") as file:
            if new_mode == 0o600:
                file_access.make_private(Path(draft))
            file.write(data)
            file.flush()
            try:
                file_access.copy_access(target, Path(draft), descriptor, strict=strict)
            except FileNotFoundError:
                file_access.give_to_folder_owner(target, descriptor)
                file_access.set_mode(descriptor, new_mode)
            if durable:
                os.fsync(descriptor)
        yield draft
    finally:
        with suppress(OSError):
            os.unlink(draft)


def remove_drafts(path: Path) -> None:
    """A process that was killed during a write leaves its draft behind. Call this only under the file's lock."""
    import glob

    target = Path(os.path.realpath(path))
    for draft in target.parent.glob(f".{glob.escape(target.name)}.*.mcpctl"):
        with suppress(OSError):
            draft.unlink()


def lock_file(path: Path) -> Path:
    return Path(f"{path}.lock")


@contextmanager
def locked(path: Path, seconds: float = LOCK_WAIT_SECONDS) -> Iterator[None]:
    """Hold the lock that Codewhale takes for this file: an flock on the sibling `NAME.lock`.

    That file is never deleted: a Codewhale that is waiting on it would then hold a lock that nobody sees.
    """
    import filelock

    name = lock_file(path)
    make_private_folder(name.parent)
    with suppress(FileExistsError), open(os.open(name, os.O_CREAT | os.O_EXCL, 0o600), "rb") as created:
        file_access.give_to_folder_owner(name, created.fileno())
    lock = filelock.FileLock(name, mode=0o600, preserve_lock_file=True)
    try:
        lock.acquire(timeout=seconds, poll_interval=0.01)
    except filelock.Timeout as error:
        message = f"another program has held {name} for {seconds:g} s"
        raise McpctlError(Code.LOCKED, message, "let it finish, then try again") from error
    try:
        yield
    finally:
        lock.release()


def permission_hint(error: OSError) -> str | None:
    """The command that fixes a refusal, if its cause is a file that root left."""
    if isinstance(error, PermissionError) and isinstance(error.filename, str | Path):
        return file_access.left_by_root(Path(error.filename).absolute())
    return None


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report an operating-system failure inside the block as a failure to write this file."""
    try:
        yield
    except OSError as error:
        remedy = error.remedy if isinstance(error, file_access.NotKeptError) else permission_hint(error)
        remedy = (
            remedy or f"check the free space and permissions of {error.filename2 or error.filename or path}"
        )
        if isinstance(error, PermissionError) and os.name == "nt":
            remedy += ", and close any program that has it open"
        message = f"cannot write {path}: {error.strerror}"
        raise McpctlError(Code.WRITE_FAILED, message, remedy) from error


def digest(text: str) -> str:
    import hashlib

    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
