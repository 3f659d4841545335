"""Opening a URL in the user's browser."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from mcpctl.base import processes, programs
from mcpctl.errors import McpctlError


def _browser_command(url: str) -> list[str] | None:
    if choices := os.environ.get("BROWSER"):
        for choice in choices.split(os.pathsep):
            words = [choice] if programs.find(choice) else programs.split(choice)
            if words and (program := programs.find(words[0])):
                arguments = [word.replace("%s", url) for word in words[1:]]
                return [program, *arguments] if "%s" in choice else [program, *arguments, url]
        return None
    # Without a desktop, Python would start a text browser on top of this terminal.
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return None
    return [sys.executable, "-I", "-m", "webbrowser", url]


def open_browser(url: str) -> bool:
    """Returns whether a browser was started. It outlives mcpctl, and its output is discarded."""
    with suppress(OSError, ValueError, McpctlError):
        if command := _browser_command(url):
            processes.start_detached(*programs.safe_command(command, os.environ, Path.cwd()))
            return True
    return False
