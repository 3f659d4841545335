"""Opening a URL in the user's browser."""

import os
import shlex
import shutil
import sys
from contextlib import suppress

from mcpctl.base import processes


def _browser_command(url: str) -> list[str] | None:
    if choices := os.environ.get("BROWSER"):
        for choice in choices.split(os.pathsep):
            words = [choice] if shutil.which(choice) else shlex.split(choice, posix=os.name != "nt")
            if words and shutil.which(words[0]):
                return [word.replace("%s", url) for word in words] if "%s" in choice else [*words, url]
        return None
    # Without a desktop, Python would start a text browser on top of this terminal.
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return None
    return [sys.executable, "-I", "-m", "webbrowser", url]


def open_browser(url: str) -> bool:
    """Returns whether a browser was started. It outlives mcpctl, and its output is discarded."""
    with suppress(OSError, ValueError):
        if command := _browser_command(url):
            processes.start_detached(command)
            return True
    return False
