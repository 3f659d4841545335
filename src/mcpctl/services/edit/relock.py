"""What to tell a user who has changed a locked server."""

from contextlib import suppress
from dataclasses import replace

from mcpctl.base.paths import Paths, lock_stamps
from mcpctl.config.model import Server
from mcpctl.errors import Code, Diagnostic, McpctlError


def reminders(paths: Paths, server: Server) -> list[Diagnostic]:
    """`server` is as it was before the change. Empty unless a lock of version 3 names it."""
    if lock_stamps(server.origin.path):
        from mcpctl.validate.lock import locked_tools

        # A lock that cannot be read says so at the next call.
        with suppress(McpctlError):
            if locked := locked_tools.of(paths, replace(server, lock_tools=True)):
                message = f'the lock has "{server.name}" as it was before this change'
                hint = f"run {locked.relock_command}, and read what changed"
                return [Diagnostic("warning", Code.NEEDS_REVIEW, message, hint, server.name)]
    return []
