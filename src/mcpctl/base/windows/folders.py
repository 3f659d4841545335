"""Where Windows is installed."""

import sys
from functools import cache
from pathlib import Path

_MAX_PATH = 260


@cache
def windows_folder() -> Path:
    """Usually C:\\Windows. It is not read from a variable, with which a user could move the managed files."""
    if sys.platform != "win32":
        raise NotImplementedError
    import ctypes

    folder = ctypes.create_unicode_buffer(_MAX_PATH)
    if not ctypes.windll.kernel32.GetSystemWindowsDirectoryW(folder, _MAX_PATH):
        raise ctypes.WinError()
    return Path(folder.value)
