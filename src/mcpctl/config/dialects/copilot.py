from pathlib import Path

from mcpctl.config.dialects import switches
from mcpctl.config.dialects.accepts import (
    BOOLEAN,
    COUNT,
    FILLED,
    STRING,
    STRING_VALUES,
    STRINGS,
    Accepts,
    Shape,
)
from mcpctl.config.dialects.base import BASIC, ONE_TIMEOUT, Dialect, Inherited, Key, folder_from, same
from mcpctl.config.variables import Form, Syntax


def _home() -> Path:
    return folder_from("COPILOT_HOME", Path.home() / ".copilot")


_COMMON = {"tools": STRINGS, "timeout": COUNT, "disabled": BOOLEAN}
_LOCAL = {"command": FILLED, "args": STRINGS, "env": STRING_VALUES, "cwd": STRING}

DIALECT = Dialect(
    "copilot",
    lambda: [_home() / "mcp-config.json"],
    # It also reads .mcp.json, which counts as Claude Code's.
    project_files=(".github/mcp.json",),
    path_pattern=r"/\.copilot/[^/]+|/\.github/mcp\.json|copilot[^/]*",
    keys={**BASIC, **same("cwd", "disabled"), **ONE_TIMEOUT, "enabled_tools": Key("tools", "starred")},
    types={"stdio": "local", "http": "http", "sse": "sse"},
    syntax=Syntax(Form.PLAIN, Form.BARE),
    markers=("tools", "local"),
    switched_off=lambda _file: switches.listed_in([_home() / "settings.json"], "disabledMcpServers"),
    inherited=Inherited(hidden="^GITHUB_TOKEN$"),
    accepts=Accepts(
        shapes=(
            Shape("command", _COMMON | _LOCAL, (None, "local", "stdio")),
            Shape(
                "url",
                _COMMON | {"url": STRING, "headers": STRING_VALUES},
                (None, "http", "sse", "streamable-http"),
            ),
        ),
        ignored_switches=("enabled",),
        was_run=True,
    ),
)
