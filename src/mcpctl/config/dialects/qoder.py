from dataclasses import replace
from pathlib import Path

from mcpctl.config.dialects import gemini
from mcpctl.config.dialects.base import APPROVAL, Key, folder_from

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
    syntax="plain",
    bare_url="http",
    ignored_keys={**gemini.DIALECT.ignored_keys, "alwaysAllow": APPROVAL, "requireApproval": APPROVAL},
    markers=("requireApproval",),
)
