import sys
from pathlib import Path

from mcpctl.config.dialects.accepts import (
    Accepts,
)
from mcpctl.config.dialects.base import (
    BASIC,
    Dialect,
    Key,
    application_data,
    same,
    xdg_config,
)
from mcpctl.config.variables import Form, Syntax


def _user_files() -> list[Path]:
    renamed = application_data() if sys.platform == "win32" else xdg_config()
    codeium = Path.home() / ".codeium"
    # The folders of the Windsurf editor, of its plugins for other editors, and of Devin (its new name).
    return [folder / "mcp_config.json" for folder in (codeium / "windsurf", codeium, renamed / "devin")]


DIALECT = Dialect(
    "windsurf",
    _user_files,
    project_files=(),
    path_pattern=r"/mcp_config\.json|windsurf[^/]*",
    keys={**BASIC, **same("disabled"), "url": Key("serverUrl"), "disabled_tools": Key("disabledTools")},
    syntax=Syntax(Form.ENV, Form.EDITOR_VALUE, empties_unset=True),
    bare_url="by-path",
    markers=("serverUrl", "disabledTools"),
    is_desktop=True,
    accepts=Accepts(bom=False),
)
