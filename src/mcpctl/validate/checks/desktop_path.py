"""Finds the commands that a shell finds, and an app that was started from a dock or a menu may not."""

import os
from collections.abc import Iterator

from mcpctl.base import programs
from mcpctl.config.launch import desktop_app
from mcpctl.config.model import Server
from mcpctl.config.transport_settings import Stdio
from mcpctl.errors import Code, Diagnostic


def check(server: Server, client: str, *, is_shared: bool) -> Iterator[Diagnostic]:
    """The server's references are filled in already, from the app's environment."""
    stdio = server.transport
    if server.problem or not isinstance(stdio, Stdio):
        return
    search_path = stdio.env.get("PATH", desktop_app.environment().get("PATH", ""))
    if "\0" in stdio.command + search_path:
        return
    program = programs.find(stdio.command, search_path)
    needed = desktop_app.interpreter(program) if program else stdio.command
    if not needed or programs.find(needed, search_path) or not (found := programs.find(needed)):
        return
    message = (
        f'{client} may not find "{needed}" when started from a dock or a menu: only your shell\'s PATH has it'
    )
    folders = os.pathsep.join([os.path.dirname(found), search_path])
    hint = f'set "PATH" in "env" to {folders}'
    if not program:
        hint = f'set "command" to {found}' + (f", and {hint}" if desktop_app.interpreter(found) else "")
    if is_shared:
        # A path of this machine does not belong in a project's file.
        hint = f"start {client} from a shell, or link {found} into /usr/local/bin"
    yield server.finding("warning", Code.DESKTOP_PATH, message, hint, "command")
