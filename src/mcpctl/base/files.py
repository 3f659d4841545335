"""Reading files with a size limit, and replacing them atomically, with locks and backups."""

import glob
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from mcpctl.errors import Location, McpctlError

MAX_FILE_BYTES = 16 * 1024 * 1024
LOCK_WAIT_SECONDS = 30
BACKUPS_KEPT = 20


@dataclass(frozen=True)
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
            raise McpctlError("unreadable-file", "not a regular file", "name a file", location=Location(path))
        with path.open("rb") as file:
            return read_stream(file, path, limit)
    except FileNotFoundError:
        return None
    except OSError as error:
        message = f"cannot read the file: {error.strerror}"
        hint = "check its path and permissions"
        raise McpctlError("unreadable-file", message, hint, location=Location(path)) from error


def read_stream(stream: BinaryIO, path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    data = stream.read(limit + 1)
    if len(data) > limit:
        message = f"the file is larger than the limit of {limit >> 20} MiB"
        raise McpctlError("too-large", message, "check that it is the right file", location=Location(path))
    return data


def decode(data: bytes, path: Path) -> str:
    """The text with its BOM and line ends as they are, so that an edit can keep them."""
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        before = data[: error.start].decode()
        location = Location(path, before.count("\n") + 1, len(before) - before.rfind("\n"))
        hint = "save it as UTF-8, not UTF-16 (Notepad's \"Unicode\", PowerShell 5's `>`) or a code page"
        raise McpctlError("encoding", "the file is not UTF-8 text", hint, location=location) from error


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str | None:
    data = read_bytes(path, limit)
    return None if data is None else decode(data, path)


def make_private_folder(folder: Path) -> None:
    """Create the folder and its missing parents, each for the owner only."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def replace(
    path: Path, data: bytes, *, durable: bool = True, new_mode: int = 0o600, make_folder: bool = True
) -> None:
    """Replace the content atomically, following symlinks and keeping the owner and mode."""
    import tempfile

    target = Path(os.path.realpath(path))
    if make_folder:
        make_private_folder(target.parent)
    descriptor, temporary = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.", suffix=".mcpctl")
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(descriptor)
        _copy_owner_and_mode(target, temporary, new_mode)
        os.replace(temporary, target)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary)
        raise


def _copy_owner_and_mode(target: Path, temporary: str, new_mode: int) -> None:
    try:
        old = target.stat()
    except FileNotFoundError:
        os.chmod(temporary, new_mode)
        return
    os.chmod(temporary, stat.S_IMODE(old.st_mode))
    if hasattr(os, "chown"):
        # Keep the original owner when run under sudo.
        with suppress(PermissionError):
            os.chown(temporary, old.st_uid, old.st_gid)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock that Codewhale takes for this file: an flock on the sibling `NAME.lock`."""
    import filelock

    make_private_folder(path.parent)
    lock = filelock.FileLock(f"{path}.lock", mode=0o600, preserve_lock_file=True)
    try:
        lock.acquire(timeout=LOCK_WAIT_SECONDS, poll_interval=0.01)
    except filelock.Timeout as error:
        message = f"another program has held {path}.lock for {LOCK_WAIT_SECONDS} s"
        raise McpctlError("locked", message, "let it finish, then try again") from error
    try:
        yield
    finally:
        lock.release()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report an operating-system failure inside the block as a failure to write this file."""
    try:
        yield
    except OSError as error:
        message = f"cannot write {path}: {error.strerror}"
        hint = f"nothing was changed; check the free space and permissions of {error.filename or path}"
        raise McpctlError("write-failed", message, hint) from error


def edit(
    path: Path,
    transform: Callable[[str | None], str],
    *,
    backups: Path,
    dry_run: bool = False,
    lock: Path | None = None,
) -> Change:
    """Lock, re-read, transform, back up and replace. `transform` gets None for a missing file."""
    if dry_run:
        before = read_text(path)
        return Change(path, before, transform(before))
    with writing(path), locked(lock or path):
        before = read_text(path)
        after = transform(before)
        backup = overwrite(path, after.encode(), backups=backups) if after != (before or "") else None
    return Change(path, before, after, backup)


def overwrite(path: Path, data: bytes, *, backups: Path) -> Path | None:
    """Back up and replace a file, and return the backup's path. The caller must hold the lock."""
    old = read_bytes(path)
    if old is not None and not os.access(path, os.W_OK):
        raise McpctlError("write-failed", f"{path} is read-only", "make it writable, then try again")
    target = Path(os.path.realpath(path))
    # A process that was killed during a write leaves its temporary file behind.
    for leftover in target.parent.glob(f".{glob.escape(target.name)}.*.mcpctl"):
        leftover.unlink(missing_ok=True)
    backup = None if old is None else _back_up(path, old, backups)
    replace(path, data)
    return backup


def _back_up(path: Path, data: bytes, backups: Path) -> Path:
    stem = f"{path.name}.{digest(str(path))[:8]}"
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    backup = backups / f"{stem}.{time.strftime('%Y%m%dT%H%M%S', time.gmtime(seconds))}.{nanoseconds:09}.bak"
    replace(backup, data)
    for old in sorted(backups.glob(f"{glob.escape(stem)}.*.bak"))[:-BACKUPS_KEPT]:
        old.unlink(missing_ok=True)
    return backup


def digest(text: str) -> str:
    import hashlib

    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
