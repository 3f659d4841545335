"""All the dialects, and detecting which one a file uses."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mcpctl.config.dialects import (
    claude_code,
    claude_desktop,
    cline,
    codewhale,
    codex,
    copilot,
    cursor,
    gemini,
    opencode,
    qoder,
    vscode,
    windsurf,
    zed,
)
from mcpctl.config.dialects.base import BASIC, Dialect
from mcpctl.config.dialects.managers import MANAGERS
from mcpctl.config.model import Source
from mcpctl.config.variables import Form, Syntax
from mcpctl.errors import UsageError, did_you_mean
from mcpctl.formats.toml import TomlDocument

# In the order in which their markers are tried.
_MODULES = (
    codewhale,
    codex,
    zed,
    opencode,
    claude_code,
    qoder,
    gemini,
    windsurf,
    cline,
    copilot,
    vscode,
    cursor,
    claude_desktop,
)
DIALECTS: dict[str, Dialect] = {module.DIALECT.name: module.DIALECT for module in _MODULES}
# What can be imported from.
SOURCES = DIALECTS | MANAGERS
CODEWHALE, CODEX = codewhale.DIALECT, codex.DIALECT

# For a snippet that could be any client's, such as one copied from a README.
UNKNOWN = Dialect(
    "unknown",
    list,
    project_files=(),
    path_pattern="",
    keys=BASIC,
    syntax=Syntax(Form.PLAIN, Form.PROJECT_DIR),
    ignored_keys={
        "timeout": "it is seconds in some clients and milliseconds in others; say whose it is with --from"
    },
)


def named(name: str) -> Dialect:
    if name not in DIALECTS:
        hint = did_you_mean(name, DIALECTS) or f"the clients are {', '.join(sorted(DIALECTS))}"
        raise UsageError(f'there is no client named "{name}"', hint)
    return DIALECTS[name]


def manager_of(root: Mapping[str, Any], path: Path) -> Dialect | None:
    """The other MCP manager whose file this is, by its path or else by its keys."""
    for manager in MANAGERS.values():
        if re.search(f"(?:{manager.path_pattern})$", path.as_posix()):
            return manager
    if by_path(path) or isinstance(root.get("servers"), dict):
        return None
    entries = root["mcpServers"] if isinstance(root.get("mcpServers"), dict) else root
    if re.search(r'": "\$env:\w+"', json.dumps(entries, default=str)):
        return MANAGERS["mcporter"]
    return next((each for each in MANAGERS.values() if _has_markers(each, root, entries)), None)


def by_path(path: Path) -> Dialect | None:
    # A variable can move a user's file to a path that says nothing.
    moved = (d for d in DIALECTS.values() if d is not CODEWHALE and path in d.user_files())
    named_so = (d for d in DIALECTS.values() if re.search(f"(?:{d.path_pattern})$", path.as_posix()))
    return next(named_so, None) or next(moved, None)


def owner_of(document: Source) -> Dialect | None:
    """The client whose file this is for certain: by its path, or by Codex's table in a TOML file."""
    by_its_path = by_path(document.path)
    if isinstance(document, TomlDocument):
        return CODEX if by_its_path is CODEX or CODEX.root in document.value else None
    return by_its_path


def by_shape(root: Mapping[str, Any]) -> Dialect:
    def holds_servers(key: str) -> bool:
        return isinstance(root.get(key), dict)

    if holds_servers("servers"):
        types = [entry.get("type") for entry in root["servers"].values() if isinstance(entry, dict)]
        is_vscode = _has_markers(vscode.DIALECT, root, root["servers"]) or "stdio" in types
        is_ours = "mcpServers" in root or _has_markers(CODEWHALE, root, root["servers"])
        return vscode.DIALECT if is_vscode and not is_ours else CODEWHALE
    if not holds_servers("mcpServers"):
        if holds_servers("mcp") and isinstance(root["mcp"].get("servers"), dict):
            return vscode.DIALECT
        if found := next((d for d in (zed.DIALECT, opencode.DIALECT, CODEX) if holds_servers(d.root)), None):
            return found
    entries = root["mcpServers"] if holds_servers("mcpServers") else root
    text = json.dumps(entries, default=str)
    # Copilot has the type "local" too, but with a string as its command.
    if "{env:" in text.replace("${env:", "") or ('"type": "local"' in text and '"command": [' in text):
        return opencode.DIALECT
    return next(
        (d for d in DIALECTS.values() if d is not vscode.DIALECT and _has_markers(d, root, entries)), UNKNOWN
    )


def _has_markers(dialect: Dialect, root: Mapping[str, Any], entries: Mapping[str, Any]) -> bool:
    words = set(root) if entries is not root else set()
    for entry in entries.values():
        if isinstance(entry, dict):
            words |= {*entry, str(entry.get("type")), *re.findall(r"\$\{\w+:(?!-)", str(entry))}
    return not words.isdisjoint(dialect.markers)
