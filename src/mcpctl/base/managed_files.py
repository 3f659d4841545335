"""Where an administrator puts the settings that bind every user."""

import sys
from pathlib import Path

from mcpctl.base.paths import legacy_home

if sys.platform == "win32":
    from mcpctl.base.windows.folders import windows_folder

    # A path with no drive would be on the current one.
    _ETC = Path(windows_folder().anchor, "etc")
else:
    _ETC = Path("/etc")

OWN_FOLDER = _ETC / "mcpctl"
CODEWHALE_FOLDER = _ETC / "deepseek"


def codewhale_files(name: str) -> list[Path]:
    """Where a managed file of Codewhale's may be. On Windows, Codewhale looks in the user's profile."""
    if sys.platform == "win32":
        current = Path.home() / ".codewhale" / name
        return [CODEWHALE_FOLDER / name, current if current.exists() else legacy_home() / name]
    return [CODEWHALE_FOLDER / name]
