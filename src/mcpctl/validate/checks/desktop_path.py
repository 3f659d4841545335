"""Finds the commands that a shell finds, and an app that was started from a dock or a menu may not."""

import os
import re
import sys
from collections.abc import Iterator

from mcpctl.base import programs
from mcpctl.config.model import Server, Stdio
from mcpctl.errors import Code, Diagnostic

_MACOS = "/usr/bin:/bin:/usr/sbin:/sbin"
_LINUX = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/snap/bin"
_FIRST_LINE_BYTES = 256


def environment() -> dict[str, str]:
    """Windows gives an app the same PATH as a new shell."""
    if sys.platform == "win32":
        return dict(os.environ)
    return {**os.environ, "PATH": _MACOS if sys.platform == "darwin" else _LINUX}


def check(server: Server, client: str) -> Iterator[Diagnostic]:
    """The server's references are filled in already, from `environment()`."""
    stdio = server.transport
    if server.problem or not isinstance(stdio, Stdio):
        return
    search_path = stdio.env.get("PATH", environment().get("PATH", ""))
    if "\0" in stdio.command + search_path:
        return
    program = programs.find(stdio.command, search_path)
    needed = _interpreter(program) if program else stdio.command
    if not needed or programs.find(needed, search_path) or not (found := programs.find(needed)):
        return
    message = (
        f'{client} may not find "{needed}" when started from a dock or a menu: only your shell\'s PATH has it'
    )
    folders = os.pathsep.join([os.path.dirname(found), search_path])
    hint = f'set "PATH" in "env" to {folders}'
    if not program:
        hint = f'set "command" to {found}' + (f", and {hint}" if _interpreter(found) else "")
    yield server.finding("warning", Code.DESKTOP_PATH, message, hint, "command")


def _interpreter(program: str) -> str | None:
    """What a script looks for on PATH to run itself, as npx does with `#!/usr/bin/env node`."""
    try:
        with open(program, "rb") as file:
            match = re.match(rb"#! *\S*/env +(?:-S +)?(\w[\w.-]*)", file.read(_FIRST_LINE_BYTES))
    except OSError:
        return None
    return match[1].decode("ascii") if match else None
