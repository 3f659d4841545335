"""Whether the user allows a workspace's own server file, recorded where Codewhale records it."""

from collections.abc import Callable
from typing import Any

from mcpctl.base import edits, files
from mcpctl.base.json_strings import is_encodable
from mcpctl.base.paths import Paths
from mcpctl.config.settings import Settings
from mcpctl.errors import Code, Location, McpctlError
from mcpctl.formats.toml_edit import edit_toml

_Table = dict[str, Any]


def _project_key(paths: Paths) -> str:
    """TOML cannot hold a name that is not UTF-8. Its URL can, and is the key of no other folder."""
    return str(paths.workspace) if is_encodable(str(paths.workspace)) else paths.workspace.as_uri()


def is_trusted_folder(paths: Paths, settings: Settings) -> bool:
    return settings.get(str, "projects", _project_key(paths), "trust_level") == "trusted"


def _approved_digest(paths: Paths, settings: Settings) -> str | None:
    return settings.get(str, "projects", _project_key(paths), "mcp_sha256")


def is_approved(paths: Paths, settings: Settings, text: str) -> bool:
    """Codewhale may have tied the trust to one version of the project file, by its hash."""
    return _approved_digest(paths, settings) in (None, files.digest(text))


def trust(paths: Paths) -> files.Change:
    if not paths.workspace_is_project:
        message = f"{paths.project_file.parent} is your own settings folder, not a project's"
        raise McpctlError(Code.NOT_A_PROJECT, message, "run this in a project, or pass --workspace")

    def grant(project: _Table) -> None:
        project["trust_level"] = "trusted"
        if "mcp_sha256" in project:
            project["mcp_sha256"] = files.digest(files.read_text(paths.project_file) or "")

    return _edit_project_table(paths, grant)


def untrust(paths: Paths) -> files.Change:
    def revoke(project: _Table) -> None:
        if project.get("trust_level") == "trusted":
            project["trust_level"] = "untrusted"

    return _edit_project_table(paths, revoke)


def carry_approval(paths: Paths, settings: Settings, change: files.Change) -> None:
    """The user's own edit of an approved project file leaves it approved."""
    was_approved = _approved_digest(paths, settings) == files.digest(change.before or "")
    if change.path == paths.project_file and was_approved:
        _edit_project_table(paths, lambda project: project.update(mcp_sha256=files.digest(change.after)))


def _edit_project_table(paths: Paths, change: Callable[[_Table], None]) -> files.Change:
    path, key = paths.settings_file, _project_key(paths)

    def transform(document: _Table) -> None:
        projects = document.get("projects", {})
        if not isinstance(projects, dict) or not isinstance(projects.get(key, {}), dict):
            message = "projects must be a table of tables"
            raise McpctlError(Code.WRONG_TYPE, message, "correct it or remove it", location=Location(path))
        project = projects.get(key, {})
        change(project)
        if project and key not in projects:
            document.setdefault("projects", {})[key] = project

    return edits.edit(path, lambda text: edit_toml(text or "", path, transform), backups=paths.backups)
