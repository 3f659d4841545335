from mcpctl.base.paths import codewhale_file
from mcpctl.config import schema
from mcpctl.config.dialects.base import APPROVAL, Dialect, same
from mcpctl.config.variables import Form, Syntax

_HANDLED_SEPARATELY = (
    "type",
    "transport",
    "oauth",
    "tls",
    "enabled",
    "env_http_headers",
    "always_allow_tools",
    "description",
    "keep_alive",
)

DIALECT = Dialect(
    "codewhale",
    lambda: [codewhale_file("mcp.json")],
    project_files=(".codewhale/mcp.json",),
    path_pattern=r"/\.(codewhale|deepseek)/[^/]+\.json|codewhale[^/]*",
    keys=same(
        *(key for key in schema.SERVER_KEYS if key not in _HANDLED_SEPARATELY),
        *(f"oauth.{key}" for key in schema.OAUTH_KEYS),
        *(f"tls.{key}" for key in schema.TLS_KEYS),
    ),
    root="servers",
    syntax=Syntax(Form.PLAIN, Form.PROJECT_DIR, Form.EDITOR_FOLDER),
    ignored_keys={
        "always_allow_tools": APPROVAL,
        "keep_alive": "only you can choose to leave a server running",
    },
    markers=(
        "timeouts",
        "required",
        "enabled_tools",
        "disabled_tools",
        "bearer_token_env_var",
        "env_headers",
    ),
    more_roots=lambda _workspace: [("mcpServers",)],
)
