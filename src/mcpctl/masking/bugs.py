"""Reporting a bug in mcpctl. Its text may quote any value, so it is masked like a log."""

import logging
import os
import traceback

from mcpctl.errors import Code, McpctlError
from mcpctl.masking.outputs import mask_log

log = logging.getLogger(__name__)


def _installed() -> tuple[int, int] | None:
    try:
        stat = os.stat(__file__)
    except OSError:
        return None
    return stat.st_ino, stat.st_mtime_ns


_STARTED_FROM = _installed()


def as_error(error: Exception) -> McpctlError:
    """One of our own errors stays as it is. Any other is an `internal-error`, with a traceback for --verbose."""
    if isinstance(error, McpctlError):
        return error
    for line in mask_log("".join(traceback.format_exception(error))).splitlines():
        log.info("%s", line)
    is_own_import = isinstance(error, ImportError) and (error.name or "").startswith("mcpctl.")
    if is_own_import or _installed() != _STARTED_FROM:
        # Code that is loaded late is then missing, or does not fit what is already loaded.
        message = "mcpctl was upgraded or removed while it was running"
        return McpctlError(Code.INTERNAL_ERROR, message, "restart it, or the client that started it")
    hint = "this is a bug in mcpctl; please report it with the output of --verbose"
    return McpctlError(Code.INTERNAL_ERROR, mask_log(f"{type(error).__name__}: {error}"), hint)
