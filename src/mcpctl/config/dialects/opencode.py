import os
from pathlib import Path

from mcpctl.config.dialects.accepts import (
    BOOLEAN,
    COUNT,
    STRING,
    STRING_VALUES,
    STRINGS,
    Accepts,
    Shape,
)
from mcpctl.config.dialects.base import BASIC, ONE_TIMEOUT, Dialect, Key, same, xdg_config
from mcpctl.config.variables import Form, Syntax

_NAMES = ("opencode.json", "opencode.jsonc")


def _user_files() -> list[Path]:
    extra = os.environ.get("OPENCODE_CONFIG")
    return [*(xdg_config() / "opencode" / name for name in _NAMES), *([Path(extra)] if extra else [])]


_COMMON = {"enabled": BOOLEAN, "timeout": COUNT}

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
        **ONE_TIMEOUT,
        "scopes": Key("oauth.scope", "words"),
        "oauth.client_id": Key("oauth.clientId"),
        "oauth.callback_port": Key("oauth.callbackPort"),
        "oauth.client_secret_env_var": Key("oauth.clientSecret", "reference"),
    },
    root="mcp",
    types={"stdio": "local", "http": "remote", "sse": "remote"},
    syntax=Syntax(Form.BRACES, Form.FILE, empties_unset=True),
    ignored_keys={"oauth.redirectUri": "set mcp_oauth_callback_url in config.toml"},
    command_is_list=True,
    cannot_ask="opencode",
    accepts=Accepts(
        shapes=(
            Shape(
                "command",
                _COMMON | {"command": STRINGS, "environment": STRING_VALUES, "cwd": STRING},
                ("local",),
            ),
            Shape("url", _COMMON | {"url": STRING, "headers": STRING_VALUES}, ("remote",)),
        ),
        all_or_nothing=True,
        switch_key="enabled",
        was_run=True,
    ),
)
