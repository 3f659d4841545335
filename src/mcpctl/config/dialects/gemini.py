from pathlib import Path

from mcpctl.config.dialects.base import APPROVAL, BASIC, Dialect, Inherited, Key, excluded_by_mcp_lists, same

_DISCOVERED = "mcpctl discovers the provider's endpoints"

DIALECT = Dialect(
    "gemini",
    lambda: [Path.home() / ".gemini" / "settings.json"],
    project_files=(".gemini/settings.json",),
    path_pattern=r"/\.gemini/[^/]+|gemini[^/]*",
    keys={
        **BASIC,
        **same("cwd"),
        "enabled_tools": Key("includeTools"),
        "disabled_tools": Key("excludeTools"),
        "execute_timeout": Key("timeout", "milliseconds"),
        "scopes": Key("oauth.scopes"),
        "oauth.client_id": Key("oauth.clientId"),
        "oauth.client_secret_env_var": Key("oauth.clientSecret", "reference"),
    },
    types={"stdio": None, "http": "http", "sse": "sse"},
    syntax="shell",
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
)
