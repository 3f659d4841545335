"""Servers written into config.toml, where Codex reads them but Codewhale and mcpctl do not."""

from collections.abc import Container
from pathlib import Path

from mcpctl.base import hints
from mcpctl.base.json_values.json_paths import value_at
from mcpctl.base.paths import Paths, codewhale_file, display_path, path_from_environment
from mcpctl.config.settings import Settings
from mcpctl.errors import Code, Diagnostic, Location

TOML_ROOTS = (("mcp_servers",), ("mcp", "servers"), ("mcpServers",), ("servers",))


def notice(paths: Paths, settings: Settings, server_file: Path, loaded: Container[str]) -> Diagnostic | None:
    path, data = settings.layers[-1]
    names = []
    for root in TOML_ROOTS:
        table = value_at(data, root)
        if isinstance(table, dict):
            names += [name for name, entry in table.items() if isinstance(entry, dict)]
    is_named = paths.settings_file != (
        path_from_environment("CODEWHALE_CONFIG_PATH") or codewhale_file("config.toml")
    )
    # Once they are imported there is nothing to say, unless the user asked for this very file.
    if not names or (not is_named and all(name in loaded for name in names)):
        return None
    message = f"the servers in {path.name} are not read; mcpctl uses those in {display_path(server_file)}"
    # Without Codex's own table, nothing in the file says whose form its servers have.
    is_codexs = "mcp_servers" in data
    copy = hints.command("import", str(path), *([] if is_codexs else ["--from", "codex"]))
    hint = f"to copy them there, run {copy}"
    if is_named and is_codexs:
        check = hints.command("validate", str(path), "--all")
        hint = f"--config takes only settings from a .toml file; to check its servers, run {check}\n{hint}"
    return Diagnostic("warning", Code.UNREAD_SERVERS, message, hint, location=Location(path))
