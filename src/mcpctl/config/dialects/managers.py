"""The files of other MCP managers. They are only imported, never written."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mcpctl.base.json_values.json_strings import map_strings
from mcpctl.config.dialects.base import APPROVAL, BASIC, Dialect, Key, xdg_config
from mcpctl.config.launch import relative_paths
from mcpctl.config.variables import OURS, Form, Syntax

_MAX_INLINED = 4096


def _both_spellings(reason: str | None, *keys: str) -> dict[str, str | None]:
    return {name: reason for key in keys for name in (key, re.sub("([A-Z])", r"_\1", key).lower())}


MCPORTER = Dialect(
    "mcporter",
    lambda: [
        folder / name
        for folder in (xdg_config() / "mcporter", Path.home() / ".mcporter")
        for name in ("mcporter.json", "mcporter.jsonc")
    ],
    project_files=("config/mcporter.json",),
    path_pattern=r"mcporter[^/]*",
    keys=BASIC,
    syntax=Syntax(Form.PLAIN),
    ignored_keys={
        "lifecycle": "only you can choose to leave a server running",
        **_both_spellings(
            "put it in a variable, and name that in oauth.client_secret_env_var", "oauthClientSecret"
        ),
        **_both_spellings("logins are never imported", "tokenCacheDir", "refresh", "oauthCommand"),
        **_both_spellings(None, "auth", "clientName", "httpFetch", "logging", "oauthTokenEndpointAuthMethod"),
    },
    markers=(
        *("imports", "lifecycle"),
        *_both_spellings(None, "baseUrl", "allowedTools", "blockedTools", "bearerTokenEnv", "tokenCacheDir"),
    ),
)
MCPM = Dialect(
    "mcpm",
    lambda: [Path.home() / ".config" / "mcpm" / "servers.json"],
    project_files=(),
    path_pattern=r"/mcpm/[^/]+",
    keys={**BASIC, "tags": Key("profile_tags")},
    syntax=Syntax(Form.PLAIN),
    markers=("profile_tags",),
)
MCP_HUB = Dialect(
    "mcp-hub",
    lambda: [Path.home() / ".config" / "mcphub" / "servers.json"],
    project_files=(".mcphub/servers.json",),
    path_pattern=r"mcp-?hub(/servers\.json|[^/]*)",
    keys=BASIC,
    syntax=Syntax(Form.PLAIN, Form.ENV, Form.EDITOR_FOLDER, Form.EDITOR_VALUE),
    ignored_keys={
        "autoApprove": APPROVAL,
        **dict.fromkeys(
            ("disabled_resources", "disabled_resourceTemplates", "disabled_prompts"),
            "mcpctl filters only tools",
        ),
        "custom_instructions": "mcpctl adds no instructions",
    },
    markers=("${cmd:", "custom_instructions", "nativeMCPServers", "disabled_resources"),
)
MANAGERS = {each.name: each for each in (MCPORTER, MCPM, MCP_HUB)}


def spelled_out(raw: dict[str, Any], dialect: Dialect, file: Path) -> dict[str, Any]:
    """The entry, with what its manager would take for granted."""
    if dialect is MCPORTER:
        return _with_folder(map_strings(lambda text: re.sub(r"^\$env:(\w+)$", r"${\1}", text), raw), file)
    if dialect is not MCP_HUB or not isinstance(raw.get("env"), dict):
        return raw
    # An empty variable is the user's own, and any setting may refer to the entry's variables.
    env = {name: f"${{{name}}}" if value in (None, "") else value for name, value in raw["env"].items()}
    env = {name: _inlined(value, env, name) for name, value in env.items()}
    return {key: env if key == "env" else _inlined(value, env) for key, value in raw.items()}


def _inlined(value: Any, env: Mapping[str, Any], own_name: str = "") -> Any:
    def value_of(name: str) -> str | None:
        found = env.get(name) if name != own_name else None
        return found if isinstance(found, str) and len(found) <= _MAX_INLINED else None

    return map_strings(lambda text: OURS.fill(text, lambda reference: value_of(reference.name)), value)


def _with_folder(raw: dict[str, Any], file: Path) -> dict[str, Any]:
    """mcporter starts a server in the folder of its file."""
    command, args, cwd = raw.get("command"), raw.get("args") or [], raw.get("cwd") or ""
    if not (file.is_file() and isinstance(command, str) and isinstance(args, list) and isinstance(cwd, str)):
        return raw
    is_needed = cwd or relative_paths.needs_folder(
        {"command": command, "args": [*map(str, args)]}, file.parent
    )
    if is_needed and not cwd.startswith(("~", "$")):
        return raw | {"cwd": os.path.normpath(file.parent / cwd)}
    return raw
