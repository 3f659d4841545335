"""Who may open a file: the ACLs that stand in for a mode."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

assert sys.platform == "win32"

import ntsecuritycon  # noqa: E402
import pywintypes  # noqa: E402
import win32api  # noqa: E402
import win32security  # noqa: E402

_DACL = win32security.DACL_SECURITY_INFORMATION
# FAT and some network drives have no ACLs: ERROR_INVALID_FUNCTION and ERROR_NOT_SUPPORTED.
_NO_ACLS_HERE = (1, 50)


@contextmanager
def _as_os_error(path: Path) -> Iterator[None]:
    try:
        yield
    except pywintypes.error as error:
        if error.winerror not in _NO_ACLS_HERE:
            raise OSError(0, error.strerror, str(path), error.winerror) from error


def make_private(path: Path) -> None:
    """Only this user and the system may open it, or what is later created in it."""
    token = win32security.OpenProcessToken(win32api.GetCurrentProcess(), win32security.TOKEN_QUERY)
    user = win32security.GetTokenInformation(token, win32security.TokenUser)[0]
    system = win32security.CreateWellKnownSid(win32security.WinLocalSystemSid)
    inherited = (
        (win32security.OBJECT_INHERIT_ACE | win32security.CONTAINER_INHERIT_ACE) if path.is_dir() else 0
    )
    acl = win32security.ACL()
    for account in (user, system):
        acl.AddAccessAllowedAceEx(
            win32security.ACL_REVISION, inherited, ntsecuritycon.FILE_ALL_ACCESS, account
        )
    _set_acl(path, acl, inherits=False)


def copy_acl(source: Path, target: Path) -> None:
    with _as_os_error(source):
        old = win32security.GetNamedSecurityInfo(str(source), win32security.SE_FILE_OBJECT, _DACL)
        is_protected = old.GetSecurityDescriptorControl()[0] & win32security.SE_DACL_PROTECTED
        _set_acl(target, old.GetSecurityDescriptorDacl(), inherits=not is_protected)


def _set_acl(path: Path, acl: Any, *, inherits: bool) -> None:
    inheritance = (
        win32security.UNPROTECTED_DACL_SECURITY_INFORMATION
        if inherits
        else win32security.PROTECTED_DACL_SECURITY_INFORMATION
    )
    with _as_os_error(path):
        win32security.SetNamedSecurityInfo(
            str(path), win32security.SE_FILE_OBJECT, _DACL | inheritance, None, None, acl, None
        )
