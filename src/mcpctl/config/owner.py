"""Telling Codewhale's server files from other clients'."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mcpctl.config.model import Scope

_OWN_FOLDERS = (".codewhale", ".deepseek")
_OTHER_NAMES = re.compile(
    r"^\.mcp\.json$|claude|cursor|vscode|gemini|windsurf|codeium|cline|opencode|qoder|\bzed\b|^settings\.json$"
)
_OWN_KEYS = {
    "transport",
    "required",
    "enabled_tools",
    "disabled_tools",
    "bearer_token_env_var",
    "env_headers",
}


def is_codewhales(path: Path, scope: Scope, root: Mapping[str, Any]) -> bool:
    if scope in ("user", "project") or path.parent.name in _OWN_FOLDERS or "codewhale" in path.name:
        return True
    if _OTHER_NAMES.search(path.name) or _OTHER_NAMES.search(path.parent.name) or "inputs" in root:
        return False
    entries = root.get("mcpServers")
    if scope == "named" or "servers" in root or "timeouts" in root or not isinstance(entries, dict):
        return True
    return any(isinstance(entry, dict) and _OWN_KEYS & entry.keys() for entry in entries.values())
