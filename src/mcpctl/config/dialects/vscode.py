from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mcpctl.base.json_values.json_paths import value_at
from mcpctl.config.dialects.accepts import (
    Accepts,
)
from mcpctl.config.dialects.base import BASIC, Dialect, Key, application_data, same
from mcpctl.config.variables import Form, Syntax
from mcpctl.formats.jsonc import KeyPath


def profile_folders() -> list[Path]:
    editions = (("Code", ".vscode-server"), ("Code - Insiders", ".vscode-server-insiders"))
    return [
        folder / "User"
        for desktop, remote in editions
        for folder in (application_data() / desktop, Path.home() / remote / "data")
    ]


def inputs_of(root: Any) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    """The values that VS Code asks for. In settings.json they are under "mcp"."""
    for at in (("inputs",), ("mcp", "inputs")):
        inputs = value_at(root, at)
        if isinstance(inputs, list):
            yield from (((*at, index), item) for index, item in enumerate(inputs) if isinstance(item, dict))


DIALECT = Dialect(
    "vscode",
    lambda: [folder / "mcp.json" for folder in profile_folders()],
    project_files=(".vscode/mcp.json",),
    path_pattern=r"/\.vscode/[^/]+|/User/(mcp|settings)\.json|vscode[^/]*",
    keys={
        **BASIC,
        **same("cwd"),
        "env_file": Key("envFile", "full-path"),
        "oauth.client_id": Key("oauth.clientId"),
    },
    root="servers",
    types={"stdio": "stdio", "http": "http", "sse": "sse"},
    syntax=Syntax(Form.ENV, Form.EDITOR_FOLDER, Form.INPUT, Form.EDITOR_VALUE, empties_unset=True),
    ignored_keys={
        **dict.fromkeys(
            ("sandboxEnabled", "sandbox"), "mcpctl has no sandbox, so the server runs with all your rights"
        ),
        **dict.fromkeys(("dev", "gallery", "version")),
    },
    markers=("inputs", "${input:", "envFile", "gallery", "sandbox"),
    # Before mcp.json, servers were in settings.json.
    more_roots=lambda _workspace: [("mcp", "servers")],
    is_desktop=True,
    accepts=Accepts(ignored_switches=("disabled", "enabled")),
)
