"""The prompts of an OAuth login on a terminal."""

from mcpctl.base import streams, text
from mcpctl.errors import McpctlError
from mcpctl.ui import messages
from mcpctl.ui.browser import open_browser
from mcpctl.ui.output import Stream, Styled
from mcpctl.ui.prompts.stdin import read_line


class TerminalLoginPrompts:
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
        self._takes_paste |= not opened and streams.is_terminal(0)
        if self._takes_paste:
            self._stream.message("If it ends on a page that cannot be reached, paste that page's URL here.")

    def show_code(self, url: str, code: str) -> None:
        self._stream.line("On any device, open this and confirm the code ", Styled(code, "name"), ":")
        self._show(url)

    def _show(self, url: str) -> None:
        # Not masked: the URL is made for the user to open, and masking a part of it would break it.
        self._stream.write(f"\n  {text.printable(url)}\n\n")

    def warn(self, message: str) -> None:
        self._stream.message(Styled(message, "warn"))

    async def pasted_url(self) -> str | None:
        return await read_line() if self._takes_paste else None


async def offer_settings(stream: Stream, failure: McpctlError) -> bool:
    """The default is no, as a hostile server can provoke this question."""
    messages.error(stream, failure)
    answer = await read_line(lambda: stream.write("Run that command now, and go on? [y/N] "))
    return (answer or "").strip().lower() in ("y", "yes")
