import os
from pathlib import Path

from mcpctl.config.dialects.base import BASIC, Dialect, Key, same, xdg_config

_NAMES = ("opencode.json", "opencode.jsonc")


def _user_files() -> list[Path]:
    extra = os.environ.get("OPENCODE_CONFIG")
    return [*(xdg_config() / "opencode" / name for name in _NAMES), *([Path(extra)] if extra else [])]


DIALECT = Dialect(
    "opencode",
    _user_files,
    project_files=_NAMES,
    path_pattern=r"opencode[^/]*",
    keys={
        **BASIC,
        **same("cwd"),
        "env": Key("environment"),
        "disabled": Key("enabled", "negated"),
        "connect_timeout": Key("timeout", "milliseconds"),
        "scopes": Key("oauth.scope", "words"),
        "oauth.client_id": Key("oauth.clientId"),
        "oauth.client_secret_env_var": Key("oauth.clientSecret", "reference"),
    },
    root="mcp",
    types={"stdio": "local", "http": "remote", "sse": "remote"},
    syntax="braces",
    ignored_keys={"oauth.redirectUri": "set mcp_oauth_callback_url in config.toml"},
    command_is_list=True,
)
