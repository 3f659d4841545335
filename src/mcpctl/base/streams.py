"""The standard streams, with all that differs by platform in them."""

import errno
import io
import os
import sys


def prepare() -> None:
    """Output is UTF-8, and a result's line ends stay as they are: Windows would turn each LF into CRLF."""
    # Open the null device for any closed stream. In this order they get descriptors 0, 1 and 2.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def is_terminal(descriptor: int) -> bool:
    if sys.platform == "win32" and os.isatty(descriptor):
        # There `isatty` is true of any character device, NUL included. Only a console has a mode.
        import ctypes
        import msvcrt

        handle = ctypes.c_void_p(msvcrt.get_osfhandle(descriptor))
        return bool(ctypes.WinDLL("kernel32").GetConsoleMode(handle, ctypes.byref(ctypes.c_ulong())))
    return os.isatty(descriptor)


def is_reader_gone(error: OSError) -> bool:
    """Whether a write failed because the other end of the pipe was closed, which Windows reports as EINVAL."""
    return isinstance(error, ConnectionError) or (sys.platform == "win32" and error.errno == errno.EINVAL)
