"""Asking git itself, for what only git can know."""

import subprocess
from contextlib import suppress
from pathlib import Path

from mcpctl.base import programs

_SECONDS = 120


def output(folder: Path, *words: str) -> bytes | None:
    """None if git is missing or fails."""
    if git := programs.find("git"):
        with suppress(OSError, subprocess.SubprocessError):
            # A repository's own settings could name a program as the monitor.
            return subprocess.run(
                [git, "-c", "core.fsmonitor=", *words],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=True,
                timeout=_SECONDS,
            ).stdout
    return None
