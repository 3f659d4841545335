import os
from pathlib import Path

from mcpctl.config.dialects.accepts import (
    Accepts,
    Shape,
)
from mcpctl.config.dialects.base import (
    SDK_VARIABLES,
    Dialect,
    Inherited,
    application_data,
    same,
)

_FILE = "claude_desktop_config.json"


def _user_files() -> list[Path]:
    # The Microsoft Store build reads its own copy of AppData, and ignores the usual one.
    local = os.environ.get("LOCALAPPDATA")
    packaged = Path(local).glob("Packages/Claude_*/LocalCache/Roaming/Claude") if local else ()
    return [*(folder / _FILE for folder in packaged), application_data() / "Claude" / _FILE]


DIALECT = Dialect(
    "claude-desktop",
    _user_files,
    project_files=(),
    path_pattern=r"claude[-_]desktop[^/]*",
    keys=same("command", "args", "env"),
    types={"stdio": None},
    markers=("preferences", "globalShortcut"),
    inherited=Inherited(SDK_VARIABLES),
    is_desktop=True,
    accepts=Accepts(
        comments=False,
        trailing_commas=False,
        bom=False,
        shapes=(Shape("command"),),
        ignored_switches=("disabled", "enabled"),
    ),
)
