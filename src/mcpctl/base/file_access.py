"""A file's owner, mode, ACL and extended attributes: all that differs by platform in writing one.

On Windows an ACL stands in for the mode, and a file that another program has open cannot be replaced.
"""

import errno
import os
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from mcpctl.base.paths import home, state_folder
from mcpctl.base.text import command_line

T = TypeVar("T")

IN_USE_WAIT_SECONDS = 3
_ROOT = 0
# The kernel ties these to the content, and drops or renews them on any write.
_CONTENT_ATTRIBUTES = {"security.capability", "security.evm", "security.ima"}
_COPYFILE_ACL, _COPYFILE_XATTR = 1, 4


class NotKeptError(OSError):
    """A new file cannot take the old one's place without losing something. `strerror` says what."""

    def __init__(self, reason: str, remedy: str) -> None:
        super().__init__(errno.EPERM, reason)
        self.remedy = remedy


def is_another_users(path: Path) -> bool:
    if sys.platform != "win32":
        with suppress(OSError):
            return path.stat().st_uid != os.geteuid()
    return False


def give_to_folder_owner(path: Path, descriptor: int | None = None) -> None:
    """Call this for whatever was just created. Under `sudo -E` it would otherwise be root's."""
    if sys.platform == "win32" or os.geteuid() != _ROOT:
        return
    # Some file systems, and containers, do not let even root give a file away.
    with suppress(OSError, KeyError, ValueError):
        folder = path.parent.stat()
        owner = folder.st_uid, folder.st_gid
        if folder.st_uid == _ROOT:
            if not folder.st_mode & stat.S_IWOTH:
                return
            # A folder such as /tmp, whose owner says nothing about its user.
            owner = int(os.environ["SUDO_UID"]), int(os.environ["SUDO_GID"])
        if descriptor is None:
            os.chown(path, *owner, follow_symlinks=False)
        else:
            os.fchown(descriptor, *owner)


def make_private(path: Path) -> None:
    """Call this for a new file or folder of mode 0600 or 0700, which Windows ignores."""
    if sys.platform == "win32":
        from mcpctl.base.windows import access

        access.make_private(path)


def when_not_in_use(action: Callable[[], T]) -> T:
    """On Windows, try again for a while: an editor, a virus scanner or another mcpctl may have the file open."""
    deadline = time.monotonic() + IN_USE_WAIT_SECONDS
    while True:
        try:
            return action()
        except PermissionError:
            if sys.platform != "win32" or time.monotonic() > deadline:
                raise
        time.sleep(0.02)


def set_mode(descriptor: int, mode: int) -> None:
    if sys.platform != "win32":
        os.fchmod(descriptor, mode)


def copy_access(source: Path, draft: Path, descriptor: int, *, strict: bool) -> None:
    """Prepare an open file to replace `source`. If `strict`, raise NotKeptError rather than lose anything."""

    @contextmanager
    def keeping(what: str, remedy: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if strict:
                raise NotKeptError(f"its {what} would be lost ({error.strerror})", remedy) from error

    old, new = source.stat(), os.fstat(descriptor)
    if strict and old.st_nlink > 1:
        reason = f"it has {old.st_nlink} hard links, and the others would keep the old text"
        raise NotKeptError(reason, "make the other names symlinks, or edit it by hand")
    if sys.platform != "win32":
        if old.st_gid != new.st_gid:
            with keeping(f"group {old.st_gid}", "run this as a member of that group, or edit it by hand"):
                os.fchown(descriptor, -1, old.st_gid)
        if old.st_uid != new.st_uid:
            remedy = left_by_root(source) or "run this as its owner or with `sudo -E`, or edit it by hand"
            with keeping(f"owner {old.st_uid}", remedy):
                os.fchown(descriptor, old.st_uid, -1)
    with keeping("ACL or extended attributes", "edit it by hand"):
        _copy_attributes(source, draft, descriptor)
    # Last, because a change of owner clears the set-id bits.
    set_mode(descriptor, stat.S_IMODE(old.st_mode))


def _copy_attributes(source: Path, draft: Path, descriptor: int) -> None:
    if sys.platform == "win32":
        from mcpctl.base.windows import access

        access.copy_acl(source, draft)
    elif sys.platform == "linux":
        # An ACL is an attribute here. The new file may have inherited one that the old file lacks.
        old, new = _attributes(source), _attributes(descriptor)
        for name in new.keys() - old.keys():
            if name.startswith("system."):
                os.removexattr(descriptor, name)
        for name, value in old.items() - new.items():
            os.setxattr(descriptor, name, value)
    elif sys.platform == "darwin":
        import ctypes

        copy = ctypes.CDLL(None, use_errno=True).fcopyfile
        with source.open("rb") as file:
            failed = copy(file.fileno(), descriptor, None, _COPYFILE_ACL | _COPYFILE_XATTR)
        if failed and (number := ctypes.get_errno()) != errno.ENOTSUP:
            raise OSError(number, os.strerror(number))


if sys.platform == "linux":

    def _attributes(file: Path | int) -> dict[str, bytes]:
        try:
            names = os.listxattr(file)
        except OSError as error:
            if error.errno in (errno.ENOTSUP, errno.ENOSYS):
                return {}
            raise
        return {name: os.getxattr(file, name) for name in names if name not in _CONTENT_ATTRIBUTES}


def left_by_root(*paths: Path) -> str | None:
    """If root owns one of these paths inside a folder of this user's, the hint that fixes it and its like."""
    user, group = _own_ids()
    if user == _ROOT or not (found := _roots_among(paths, user)):
        return None
    # One run under sudo leaves several, and one command should fix them all.
    state = state_folder(home())
    locks = [*(Path(f"{path}.lock") for path in paths), *_children(home(), ".lock")]
    found += _roots_among([*locks, *state_parts(state)], user)
    names = sorted({str(state if path.is_relative_to(state) else path) for path in found})
    line = command_line(["sudo", "chown", "-R", f"{user}:{group}", *names])
    return f"root owns {found[0]}; if a run under sudo left it so, run `{line}`"


def _own_ids() -> tuple[int, int]:
    """Windows has no such ids, and as for root, no file there is one that sudo left."""
    if sys.platform == "win32":
        return _ROOT, _ROOT
    return os.geteuid(), os.getegid()


def state_parts(state: Path) -> list[Path]:
    """The parts of the state folder that mcpctl cannot do without: it replaces any other file of root's."""
    return [state, *_children(state), *_children(state / "logins"), *_children(state / "locks")]


def _children(folder: Path, suffix: str = "") -> list[Path]:
    with suppress(OSError):
        return [folder / name for name in os.listdir(folder) if name.endswith(suffix)]
    return []


def _roots_among(paths: Iterable[Path], user: int) -> list[Path]:
    """For each path, the part of it where the owner changes from this user to root."""
    return [
        part
        for path in paths
        for part in (path, *path.parents)
        if _owner(part, follow_symlinks=False) == _ROOT and _owner(part.parent) == user
    ]


def _owner(path: Path, *, follow_symlinks: bool = True) -> int | None:
    with suppress(OSError):
        return path.stat(follow_symlinks=follow_symlinks).st_uid
    return None
