"""Whether mcpctl's own files have been replaced under this process."""

import os

from mcpctl.errors import Code, McpctlError


def _stamp() -> tuple[int, int] | None:
    try:
        stat = os.stat(__file__)
    except OSError:
        return None
    return stat.st_ino, stat.st_mtime_ns


_STARTED_FROM = _stamp()


def has_changed() -> bool:
    """Code that is loaded late is then missing, or does not fit what is already loaded."""
    return _stamp() != _STARTED_FROM


def restart_needed() -> McpctlError:
    message = "mcpctl was upgraded or removed while it was running"
    return McpctlError(Code.INTERNAL_ERROR, message, "restart it, or the client that started it")
