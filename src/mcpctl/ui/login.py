"""The user at a terminal, as a login needs them."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress

from mcpctl.base import processes, text
from mcpctl.base.aio import in_daemon_thread
from mcpctl.ui.output import Stream, Styled

_MAX_LINE_BYTES = 64 * 1024


async def read_line() -> str | None:
    """A line of stdin, or None at its end. Unbuffered, so that an abandoned read holds no lock at exit."""

    def read() -> bytes:
        with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as stdin:
            return stdin.readline(_MAX_LINE_BYTES)
        return b""

    line = await in_daemon_thread(read)
    return line.decode(errors="replace").rstrip("\r\n") if line else None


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
    """The browser is the user's, so it is left running. Its chatter must not reach our stdout."""
    with suppress(OSError, ValueError):
        if command := _browser_command(url):
            quiet = subprocess.DEVNULL
            browser = subprocess.Popen(
                command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
            )
            processes.spared_sessions.add(browser.pid)
            return True
    return False


class AtTerminal:
    def __init__(self, stream: Stream, *, use_browser: bool) -> None:
        self._stream = stream
        self._use_browser = use_browser
        self._takes_paste = not use_browser

    def open_url(self, url: str) -> None:
        opened = self._use_browser and open_browser(url)
        self._stream.line(
            "Opening your browser. If nothing appears, open:" if opened else "Open this in a browser:"
        )
        self._show(url)
        self._takes_paste |= not opened and os.isatty(0)
        if self._takes_paste:
            self._stream.line("If it ends on a page that cannot be reached, paste that page's URL here.")

    def show_code(self, url: str, code: str) -> None:
        self._stream.line("On any device, open this and confirm the code ", Styled(code, "name"), ":")
        self._show(url)

    def _show(self, url: str) -> None:
        # Not masked: the URL is made for the user to open, and masking a part of it would break it.
        self._stream.write(f"\n  {text.printable(url)}\n\n")

    def warn(self, message: str) -> None:
        self._stream.line(Styled(message, "warn"))

    async def pasted_url(self) -> str | None:
        return await read_line() if self._takes_paste else None
