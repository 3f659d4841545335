"""Editing a file that other programs also save, with a lock and a backup, so that no change is lost."""

import glob
import os
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path

from mcpctl.base import file_access, files, journal
from mcpctl.errors import Code, McpctlError

ATTEMPTS = 5
# How long another program gets to finish a save.
_SAVE_SECONDS = 0.1

# From the old content, or None for a missing file, to the new content, or None to leave the file alone.
Rewrite = Callable[[bytes | None], bytes | None]


def edit(
    path: Path,
    transform: Callable[[str | None], str],
    *,
    backups: Path | None,
    dry_run: bool = False,
    lock: Path | None = None,
    kind: journal.Kind = "file",
) -> files.Change:
    """`rewrite` for text, under the lock of `lock` or else of the file. A missing file's text is None."""
    before: str | None = None
    after = ""

    def as_bytes(old: bytes | None) -> bytes | None:
        nonlocal before, after
        before = None if old is None else files.decode(old, path)
        after = transform(before)
        return None if dry_run or after == (before or "") else after.encode()

    backup = rewrite(path, as_bytes, backups=backups, lock=None if dry_run else lock or path, kind=kind)
    return files.Change(path, before, after, backup)


def rewrite(
    path: Path,
    transform: Rewrite,
    *,
    backups: Path | None = None,
    lock: Path | None = None,
    limit: int = files.MAX_FILE_BYTES,
    kind: journal.Kind | None = "file",
) -> Path | None:
    """Lock, read, transform, back up and replace. Returns the backup's path.

    Most programs do not take the lock. If one saves the file meanwhile, `transform` runs again.
    Without a `kind`, the write is no part of the command's change.
    """
    with files.writing(path):
        # Refuse before locking: a lock file of ours beside another user's file would shut that user out.
        if lock and file_access.is_another_users(path):
            if transform(files.read_bytes(path, limit)) is None:
                return None
            require_writable(path)
            files.require_replaceable(path)
        if lock and kind:
            journal.prepare()
        with files.locked(lock) if lock else nullcontext():
            if lock:
                files.remove_drafts(path)
            for attempt in range(ATTEMPTS):
                time.sleep(attempt * _SAVE_SECONDS / ATTEMPTS)
                with suppress(files.ChangedError):
                    return _attempt(path, transform, backups, limit, kind, lock)
    message = f"another program saved {path} during each of {ATTEMPTS} attempts to edit it"
    raise McpctlError(Code.WRITE_FAILED, message, "close that program, or try again")


def _attempt(
    path: Path,
    transform: Rewrite,
    backups: Path | None,
    limit: int,
    kind: journal.Kind | None,
    lock: Path | None,
) -> Path | None:
    old = files.read_bytes(path, limit)
    # A program that saves in place first empties the file, and then fills it a piece at a time.
    if old == b"":
        _require_at_rest(path, old)
    try:
        new = transform(old)
    except McpctlError as error:
        if error.code in (Code.SYNTAX, Code.ENCODING):
            _require_at_rest(path, old)
        raise
    if new is None:
        return None
    if old is not None:
        require_writable(path)
    backup = _back_up(path, old, backups) if backups and old is not None else None
    try:
        if kind:
            journal.write(path, old, new, kind, backup=backup, lock=lock)
        files.replace_if_unchanged(path, old, new)
    except OSError:
        if backup:
            backup.unlink(missing_ok=True)
        raise
    return backup


def _require_at_rest(path: Path, content: bytes | None) -> None:
    time.sleep(_SAVE_SECONDS)
    files.require_unchanged(path, content)


def require_writable(path: Path) -> None:
    """A replace needs write access only to the folder, so check the file's own."""
    if os.path.exists(path) and not os.access(path, os.W_OK):
        hint = file_access.left_by_root(path) or "make it writable, then try again"
        raise McpctlError(Code.WRITE_FAILED, f"{path} is read-only", hint)


def _backup_stem(path: Path) -> str:
    return f"{path.name}.{files.digest(str(path))[:8]}"


def _back_up(path: Path, data: bytes, backups: Path) -> Path:
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    moment = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime(seconds))}.{nanoseconds:09}"
    # A kill leaves a draft behind. Those of this file are not in use, as its lock is held.
    for draft in backups.glob(f".{glob.escape(_backup_stem(path))}.*.mcpctl"):
        draft.unlink(missing_ok=True)
    files.replace(backup := backups / f"{_backup_stem(path)}.{moment}.bak", data)
    return backup
