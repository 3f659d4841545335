"""Who may open a file: the ACLs that stand in for a mode."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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
    descriptor = win32security.SECURITY_DESCRIPTOR()
    descriptor.SetSecurityDescriptorDacl(True, acl, False)
    # Protected, so that it inherits no further accounts from its folder.
    descriptor.SetSecurityDescriptorControl(win32security.SE_DACL_PROTECTED, win32security.SE_DACL_PROTECTED)
    with _as_os_error(path):
        win32security.SetFileSecurity(str(path), _DACL, descriptor)


def copy_acl(source: Path, target: Path) -> None:
    with _as_os_error(source):
        win32security.SetFileSecurity(str(target), _DACL, win32security.GetFileSecurity(str(source), _DACL))
