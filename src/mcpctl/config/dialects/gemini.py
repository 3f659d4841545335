from collections.abc import Callable
from pathlib import Path

from mcpctl.config.dialects import switches
from mcpctl.config.dialects.accepts import (
    FILLED,
    NOT_NEGATIVE,
    STRING,
    STRING_VALUES,
    Accepts,
    Kind,
    Shape,
    is_number,
)
from mcpctl.config.dialects.base import (
    APPROVAL,
    BASIC,
    ONE_TIMEOUT,
    Dialect,
    Inherited,
    Key,
    excluded_by_mcp_lists,
    folder_from,
    same,
)
from mcpctl.config.variables import Form, Syntax

_DISCOVERED = "mcpctl discovers the provider's endpoints"

# It only complains of most wrong types, and goes on. These are the ones that stop a server.
_VALUES = Kind(
    STRING_VALUES.description,
    lambda value: not isinstance(value, dict) or all(isinstance(v, str) or not v for v in value.values()),
)
_TIMEOUT = Kind(NOT_NEGATIVE.description, lambda value: not is_number(value) or value >= 0)


def _home() -> Path:
    return folder_from("GEMINI_CLI_HOME", Path.home()) / ".gemini"


def _switched_off(file: Path) -> Callable[[str], bool]:
    states = switches.settings_in(_home() / "mcp-server-enablement.json")
    off = {
        name for name, state in states.items() if isinstance(state, dict) and state.get("enabled") is False
    }
    # The user's lists hold in a project too.
    users = _home() / "settings.json"
    settings = switches.settings_in(users) if file != users and file.parent.name == ".gemini" else {}
    return lambda name: name.lower().strip() in off or excluded_by_mcp_lists(settings, name, file.parent)


DIALECT = Dialect(
    "gemini",
    lambda: [_home() / "settings.json"],
    project_files=(".gemini/settings.json",),
    path_pattern=r"/\.gemini/[^/]+|gemini[^/]*",
    keys={
        **BASIC,
        **same("cwd"),
        "enabled_tools": Key("includeTools"),
        "disabled_tools": Key("excludeTools"),
        **ONE_TIMEOUT,
        "scopes": Key("oauth.scopes"),
        "oauth.client_id": Key("oauth.clientId"),
        "oauth.client_secret_env_var": Key("oauth.clientSecret", "reference"),
    },
    types={"stdio": None, "http": "http", "sse": "sse"},
    syntax=Syntax(Form.PLAIN, Form.BARE, empties_unset=True),
    # A bare URL meant SSE in older releases, and means HTTP first in newer ones.
    bare_url="by-path",
    ignored_keys={
        "trust": APPROVAL,
        "oauth.authorizationUrl": _DISCOVERED,
        "oauth.tokenUrl": _DISCOVERED,
        "oauth.redirectUri": "set mcp_oauth_callback_url in config.toml",
        "oauth.tokenParamName": "mcpctl sends the token in a header",
        "oauth.enabled": None,
        **dict.fromkeys(
            ("authProviderType", "targetAudience", "targetServiceAccount"), "mcpctl has no Google login"
        ),
    },
    markers=("httpUrl", "trust", "includeTools", "excludeTools"),
    is_excluded=excluded_by_mcp_lists,
    inherited=Inherited(hidden="TOKEN|SECRET|PASSWORD|PASSWD|KEY|AUTH|CREDENTIAL|CREDS|PRIVATE|CERT"),
    cannot_ask="gemini, when run headless,",
    switched_off=_switched_off,
    accepts=Accepts(
        trailing_commas=False,
        bom=False,
        shapes=(
            Shape("command", {"command": FILLED, "env": _VALUES, "cwd": STRING, "timeout": _TIMEOUT}),
            *(
                Shape(key, {key: STRING, "headers": _VALUES, "timeout": _TIMEOUT})
                for key in ("url", "httpUrl")
            ),
        ),
        ignored_switches=("disabled", "enabled"),
        was_run=True,
    ),
)
