import sys
from pathlib import Path

from mcpctl.config.dialects.base import BASIC, Dialect, Key, application_data, same, xdg_config


def _user_files() -> list[Path]:
    if sys.platform == "win32":
        return [application_data() / "Zed" / "settings.json"]
    return [(Path.home() / ".config" if sys.platform == "darwin" else xdg_config()) / "zed" / "settings.json"]


DIALECT = Dialect(
    "zed",
    _user_files,
    project_files=(".zed/settings.json",),
    path_pattern=r"/\.?[Zz]ed/[^/]+|/zed[-_.][^/]*",
    keys={
        **BASIC,
        **same("oauth.client_id"),
        "disabled": Key("enabled", "negated"),
        "execute_timeout": Key("timeout", limit=600),
    },
    needs_args=True,
    root="context_servers",
    types={"stdio": None, "http": None},
    ignored_keys={
        "oauth.client_secret": "put it in a variable, and name that in oauth.client_secret_env_var",
        "settings": "it is for a Zed extension",
        **dict.fromkeys(("source", "remote")),
    },
    is_desktop=True,
)
