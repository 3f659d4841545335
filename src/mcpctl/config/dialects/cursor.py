from pathlib import Path

from mcpctl.config.dialects.base import BASIC, Dialect, Key

DIALECT = Dialect(
    "cursor",
    lambda: [Path.home() / ".cursor" / "mcp.json"],
    project_files=(".cursor/mcp.json",),
    path_pattern=r"/\.cursor/[^/]+|cursor[^/]*",
    keys={
        **BASIC,
        "scopes": Key("auth.scopes"),
        "oauth.client_id": Key("auth.CLIENT_ID"),
        "oauth.client_secret_env_var": Key("auth.CLIENT_SECRET", "reference"),
    },
    syntax="env",
    has_folders=True,
    ignored_keys={"envFile": 'mcpctl reads no env file; list the variables in "env"'},
    markers=("envFile", "auth", "${env:"),
    is_desktop=True,
)
