from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from mcpctl.base.json_values.json_paths import value_at
from mcpctl.config.dialects import switches
from mcpctl.config.dialects.accepts import (
    COUNT,
    FILLED,
    OBJECT,
    STRING,
    STRING_VALUES,
    STRINGS,
    Accepts,
    Shape,
)
from mcpctl.config.dialects.base import BASIC, Dialect, Key, folder_from
from mcpctl.config.variables import Form, Syntax


def _is_excluded(root: Mapping[str, Any], name: str, workspace: Path) -> bool:
    value = value_at(root, ("projects", workspace.as_posix(), "disabledMcpServers"))
    return isinstance(value, list) and name in value


def _switched_off(file: Path) -> Callable[[str], bool]:
    if file.name != ".mcp.json":
        return lambda _name: False
    project, user = file.parent / ".claude", folder_from("CLAUDE_CONFIG_DIR", Path.home() / ".claude")
    settings = [project / "settings.local.json", project / "settings.json", user / "settings.json"]
    return switches.listed_in(settings, "disabledMcpjsonServers")


_LOCAL = {"command": FILLED, "args": STRINGS, "env": STRING_VALUES, "timeout": COUNT}
_REMOTE = {
    "url": STRING,
    "headers": STRING_VALUES,
    "headersHelper": STRING,
    "oauth": OBJECT,
    "timeout": COUNT,
}

DIALECT = Dialect(
    "claude-code",
    lambda: [folder_from("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"],
    project_files=(".mcp.json",),
    state_file=".claude.json",
    path_pattern=r"/\.mcp\.json|/\.claude\.json|claude[-_]code[^/]*",
    keys={
        **BASIC,
        "execute_timeout": Key("timeout", "milliseconds"),
        "scopes": Key("oauth.scopes", "words"),
        "oauth.client_id": Key("oauth.clientId"),
        "oauth.callback_port": Key("oauth.callbackPort"),
    },
    types={"stdio": "stdio", "http": "http", "sse": "sse"},
    syntax=Syntax(Form.PLAIN, Form.PROJECT_DIR),
    ignored_keys={
        "headersHelper": "mcpctl runs no command to get headers; use env_headers",
        "oauth.authServerMetadataUrl": "name the provider with oauth.issuer, if discovery does not find it",
        "alwaysLoad": None,
    },
    markers=("headersHelper", "projects"),
    is_excluded=_is_excluded,
    # By default, Claude Code stores a project's servers in the user's file, under "projects".
    more_roots=lambda workspace: [
        ("projects", path, "mcpServers") for path in {str(workspace), workspace.as_posix()}
    ],
    switched_off=_switched_off,
    switched_off_for_team=lambda file: switches.listed_in(
        [file.parent / ".claude" / "settings.json"], "disabledMcpjsonServers"
    ),
    accepts=Accepts(
        comments=False,
        trailing_commas=False,
        shapes=(
            Shape("command", _LOCAL, (None, "stdio")),
            Shape("url", _REMOTE, ("http", "sse", "ws", "streamable-http")),
        ),
        ignored_switches=("disabled", "enabled"),
        plugin_folder=".claude-plugin",
        was_run=True,
    ),
)
