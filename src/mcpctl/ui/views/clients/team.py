"""Views of `setup --project`."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from mcpctl import masking
from mcpctl.base import text
from mcpctl.base.paths import display_path
from mcpctl.config.model import Server
from mcpctl.ui.output import Stream, Styled

_FIRST = ("command", "args", "url")


def servers(stream: Stream, title: str, listed: Iterable[Server], *, with_files: bool = False) -> None:
    """Nothing is cut, as the user is about to let them run."""
    stream.message(title)
    for server in listed:
        entry = masking.mask_setting(server.entry) if isinstance(server.entry, dict) else {}
        words = [entry.get("command"), *(args if isinstance(args := entry.get("args"), list) else ())]
        target = text.command_line([str(word) for word in words]) if words[0] else str(entry.get("url", ""))
        where = f" in {display_path(server.origin.path)}" if with_files else ""
        stream.message("  ", Styled(server.name, "name"), f"{where}  {target}", indent=6)
        for key, value in entry.items():
            if key not in _FIRST or (key == "url" and words[0]):
                stream.message(Styled(f"    {key}: {text.to_json(value, indent=None)}", "dim"), indent=6)


def for_the_lead(stream: Stream, files: Sequence[Path], ci_line: str) -> None:
    """The commands are never wrapped, so that they can be copied."""
    stream.line("Commit these files:")
    stream.line("  ", text.command_line(["git", "add", *map(os.path.relpath, files)]))
    stream.line("Run this in CI, which needs no keys:")
    stream.line("  ", ci_line)
    stream.line("Each teammate then runs:")
    stream.line("  mcpctl setup --project")
