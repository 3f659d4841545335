"""Reporting a bug in mcpctl. Its text may quote any value, so it is masked like a log."""

import logging
import traceback

from mcpctl.base import installation
from mcpctl.errors import Code, McpctlError
from mcpctl.masking.outputs import mask_log

log = logging.getLogger(__name__)


def as_error(error: Exception) -> McpctlError:
    """One of our own errors stays as it is. Any other is an `internal-error`, with a traceback for --verbose."""
    if isinstance(error, McpctlError):
        return error
    for line in mask_log("".join(traceback.format_exception(error))).splitlines():
        log.info("%s", line)
    is_own_import = isinstance(error, ImportError) and (error.name or "").startswith("mcpctl.")
    if is_own_import or installation.has_changed():
        return installation.restart_needed()
    hint = "this is a bug in mcpctl; please report it with the output of --verbose"
    return McpctlError(Code.INTERNAL_ERROR, mask_log(f"{type(error).__name__}: {error}"), hint)
