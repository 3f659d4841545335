from pathlib import Path

from mcpctl.config.dialects.base import BASIC, Dialect, Key
from mcpctl.config.variables import Form, Syntax

DIALECT = Dialect(
    "cursor",
    lambda: [Path.home() / ".cursor" / "mcp.json"],
    project_files=(".cursor/mcp.json",),
    path_pattern=r"/\.cursor/[^/]+|cursor[^/]*",
    keys={
        **BASIC,
        "env_file": Key("envFile"),
        "scopes": Key("auth.scopes"),
        "oauth.client_id": Key("auth.CLIENT_ID"),
        "oauth.client_secret_env_var": Key("auth.CLIENT_SECRET", "reference"),
    },
    syntax=Syntax(Form.ENV, Form.EDITOR_FOLDER, Form.EDITOR_VALUE, empties_unset=True),
    markers=("envFile", "auth", "${env:"),
    is_desktop=True,
)
