from pathlib import Path

from mcpctl.config.dialects.accepts import (
    BOOLEAN,
    FILLED,
    OBJECT,
    STRING_VALUES,
    STRINGS,
    URL,
    Accepts,
    Kind,
    Shape,
)
from mcpctl.config.dialects.base import APPROVAL, BASIC, Dialect, Key, folder_from, same
from mcpctl.config.dialects.vscode import profile_folders
from mcpctl.config.variables import Form, Syntax

_LOGIN_STATE = (
    *("clientInformation", "codeVerifier", "discoveryState", "redirectUrl"),
    *("lastError", "lastAuthenticatedAt", "authorizationRequired"),
)


def _user_files() -> list[Path]:
    folders = [profile / "globalStorage" / "saoudrizwan.claude-dev" for profile in profile_folders()]
    data = folder_from("CLINE_DATA_DIR", folder_from("CLINE_DIR", Path.home() / ".cline") / "data")
    own, *editors = (folder / "settings" / "cline_mcp_settings.json" for folder in (data, *folders))
    return [folder_from("CLINE_MCP_SETTINGS_PATH", own), *editors]


_COMMON = {"disabled": BOOLEAN, "metadata": OBJECT, "oauth": OBJECT, "oauthClient": OBJECT}
_LOCAL = {"command": FILLED, "args": STRINGS, "env": STRING_VALUES, "cwd": FILLED}
_REMOTE = {"url": URL, "headers": STRING_VALUES}


def _shapes(required: str, kinds: dict[str, Kind], *types: str) -> tuple[Shape, Shape]:
    """The settings may be in the entry itself, or in its "transport" object."""
    nested = {f"transport.{key}": kind for key, kind in kinds.items()}
    return (
        Shape(required, _COMMON | kinds, (None, *types)),
        Shape(f"transport.{required}", _COMMON | nested, types, "transport.type"),
    )


DIALECT = Dialect(
    "cline",
    _user_files,
    project_files=(),
    path_pattern=r"cline[^/]*",
    keys={
        **BASIC,
        **same("cwd", "disabled"),
        "execute_timeout": Key("timeout"),
        "oauth.client_id": Key("oauthClient.clientId"),
    },
    types={"stdio": "stdio", "http": "streamableHttp", "sse": "sse"},
    syntax=Syntax(Form.ENV, Form.EDITOR_VALUE, empties_unset=True),
    bare_url="sse",
    defaults={"timeout": 60},
    cannot_ask="cline",
    ignored_keys={
        "autoApprove": APPROVAL,
        "alwaysAllow": APPROVAL,
        "oauthClient.clientSecret": "put it in a variable, and name that in oauth.client_secret_env_var",
        "oauth.tokens": "logins are never imported",
        **dict.fromkeys(("metadata", *(f"oauth.{key}" for key in _LOGIN_STATE))),
    },
    markers=("autoApprove", "alwaysAllow", "transportType", "streamableHttp", "oauthClient"),
    variables_caveat="only its editor extension fills in variables; its CLI passes them on as typed",
    accepts=Accepts(
        comments=False,
        trailing_commas=False,
        bom=False,
        shapes=(*_shapes("command", _LOCAL, "stdio"), *_shapes("url", _REMOTE, "streamableHttp", "sse")),
        all_or_nothing=True,
        ignored_switches=("enabled",),
        not_for="/globalStorage/",
        was_run=True,
    ),
)
