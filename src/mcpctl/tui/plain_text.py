"""Text for Textual's widgets, which would read a plain string as markup."""

import io
from collections.abc import Callable

from rich.text import Text

from mcpctl import masking
from mcpctl.base.text import printable
from mcpctl.ui.output import Stream

# Laying out a longer text would freeze the screen.
MAX_CHARACTERS = 100_000


def plain(words: str, style: str = "", *, masked: bool = True) -> Text:
    """Most text here is data. The caller masks a message, such as an error's, with `masking.mask`."""
    words = masking.mask_data(words) if masked else words
    cut = f"\n… and {len(words) - MAX_CHARACTERS:,} more characters" if len(words) > MAX_CHARACTERS else ""
    return Text(printable(words[:MAX_CHARACTERS], multiline=True) + cut, style)


def captured(view: Callable[[Stream], None]) -> str:
    """What one of the command line's views would print."""
    buffer = io.StringIO()
    view(Stream(buffer))
    return buffer.getvalue().rstrip()
