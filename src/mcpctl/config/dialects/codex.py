from pathlib import Path

from mcpctl.config.dialects.accepts import (
    ABSENT,
    BOOLEAN,
    LIST,
    NOT_NEGATIVE,
    STRING,
    STRING_VALUES,
    STRINGS,
    Accepts,
    Shape,
)
from mcpctl.config.dialects.base import (
    APPROVAL,
    SDK_VARIABLES,
    Dialect,
    Inherited,
    Key,
    folder_from,
    same,
)

_COMMON = {
    **dict.fromkeys(("enabled", "required"), BOOLEAN),
    **dict.fromkeys(("startup_timeout_sec", "tool_timeout_sec"), NOT_NEGATIVE),
    **dict.fromkeys(("enabled_tools", "disabled_tools", "scopes"), STRINGS),
    "bearer_token": ABSENT,
}
_LOCAL = {"command": STRING, "args": STRINGS, "env": STRING_VALUES, "env_vars": LIST, "cwd": STRING}
_REMOTE = {
    "url": STRING,
    "bearer_token_env_var": STRING,
    "http_headers": STRING_VALUES,
    "env_http_headers": STRING_VALUES,
}

DIALECT = Dialect(
    "codex",
    lambda: [folder_from("CODEX_HOME", Path.home() / ".codex") / "config.toml"],
    project_files=(".codex/config.toml",),
    path_pattern=r"(/\.codex/|codex)[^/]*\.toml",
    keys={
        **same("command", "args", "env", "cwd", "url", "bearer_token_env_var", "required", "scopes"),
        **same("enabled_tools", "disabled_tools", "oauth_resource", "oauth.client_id", "oauth.callback_port"),
        # The names of variables to pass on, which is "NAME": "${NAME}" in our env.
        "env_vars": Key("env_vars"),
        "headers": Key("http_headers"),
        "env_headers": Key("env_http_headers"),
        "disabled": Key("enabled", "negated"),
        "connect_timeout": Key("startup_timeout_sec"),
        "execute_timeout": Key("tool_timeout_sec"),
    },
    root="mcp_servers",
    types={"stdio": None, "http": None},
    ignored_keys={
        "http_headers_helper": "mcpctl runs no command to get headers; use env_headers",
        "oauth.callback_url": "set mcp_oauth_callback_url in config.toml",
        "default_tools_approval_mode": APPROVAL,
        "tools": APPROVAL,
        **dict.fromkeys(("auth", "supports_parallel_tool_calls", "experimental_environment")),
    },
    is_toml=True,
    needs_plain_names=True,
    inherited=Inherited((*SDK_VARIABLES, "LANG", "LC_ALL", "TMPDIR", "TZ", "COMSPEC", "PATHEXT", "TMP")),
    accepts=Accepts(
        shapes=(
            Shape("command", _COMMON | _LOCAL | dict.fromkeys(_REMOTE, ABSENT)),
            Shape("url", _COMMON | _REMOTE | dict.fromkeys(_LOCAL, ABSENT)),
        ),
        name=r"[A-Za-z0-9_:@/.-]+",
        all_or_nothing=True,
        ignored_switches=("disabled",),
        was_run=True,
    ),
)
