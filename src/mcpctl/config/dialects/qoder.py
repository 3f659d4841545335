from dataclasses import replace
from pathlib import Path

from mcpctl.config.dialects import gemini
from mcpctl.config.dialects.accepts import (
    BOOLEAN,
    NUMBER,
    STRING,
    STRING_VALUES,
    STRINGS,
    Accepts,
    Shape,
)
from mcpctl.config.dialects.base import APPROVAL, Key, folder_from
from mcpctl.config.variables import Form, Syntax

_KINDS = {
    **dict.fromkeys(("command", "url", "cwd"), STRING),
    **dict.fromkeys(("args", "includeTools", "excludeTools"), STRINGS),
    **dict.fromkeys(("env", "headers"), STRING_VALUES),
    "timeout": NUMBER,
    "disabled": BOOLEAN,
}
_TYPES = (None, "stdio", "http", "sse", "ws", "streamable-http")

# Its entries are Gemini's, with a few additions.
DIALECT = replace(
    gemini.DIALECT,
    name="qoder",
    user_files=lambda: [
        folder_from("QODER_CONFIG_DIR", Path.home() / ".qoder") / name
        for name in ("settings.json", "mcp.json")
    ],
    project_files=(".qoder/settings.json", ".qoder/settings.local.json", ".qoder/mcp.json"),
    path_pattern=r"/\.qoder/[^/]+|qoder[^/]*",
    keys={
        **gemini.DIALECT.keys,
        "disabled": Key("disabled"),
        "oauth.callback_port": Key("oauth.callbackPort"),
    },
    bare_url="http",
    ignored_keys={**gemini.DIALECT.ignored_keys, "alwaysAllow": APPROVAL, "requireApproval": APPROVAL},
    markers=("requireApproval",),
    syntax=Syntax(Form.PLAIN, Form.BARE),
    cannot_ask=None,
    switched_off=lambda _file: lambda _name: False,
    accepts=Accepts(
        trailing_commas=False,
        shapes=(Shape("command", _KINDS, _TYPES), Shape("url", _KINDS, _TYPES)),
        ignored_switches=("enabled",),
        not_for=r"/mcp\.json$",
        was_run=True,
    ),
)
