"""Whether the user allows a workspace's own server file, recorded where Codewhale records it."""

from collections.abc import Callable
from typing import Any

from mcpctl.base import files
from mcpctl.base.paths import Places
from mcpctl.config.settings import Settings
from mcpctl.errors import Location, McpctlError
from mcpctl.formats.toml_edit import edit_toml

_Table = dict[str, Any]


def is_trusted_folder(places: Places, settings: Settings) -> bool:
    return settings.get(str, "projects", str(places.workspace), "trust_level") == "trusted"


def _approved_digest(places: Places, settings: Settings) -> str | None:
    return settings.get(str, "projects", str(places.workspace), "mcp_sha256")


def is_approved(places: Places, settings: Settings, text: str) -> bool:
    """Codewhale may have tied the trust to one version of the project file, by its hash."""
    return _approved_digest(places, settings) in (None, files.digest(text))


def trust(places: Places) -> files.Change:
    if not places.workspace_is_project:
        message = f"{places.project_file.parent} is your own settings folder, not a project's"
        raise McpctlError("not-a-project", message, "run this in a project, or pass --workspace")

    def grant(project: _Table) -> None:
        project["trust_level"] = "trusted"
        if "mcp_sha256" in project:
            project["mcp_sha256"] = files.digest(files.read_text(places.project_file) or "")

    return _edit_project_table(places, grant)


def untrust(places: Places) -> files.Change:
    def revoke(project: _Table) -> None:
        if project.get("trust_level") == "trusted":
            project["trust_level"] = "untrusted"

    return _edit_project_table(places, revoke)


def carry_approval(places: Places, settings: Settings, change: files.Change) -> None:
    """The user's own edit of an approved project file leaves it approved."""
    was_approved = _approved_digest(places, settings) == files.digest(change.before or "")
    if change.path == places.project_file and was_approved:
        _edit_project_table(places, lambda project: project.update(mcp_sha256=files.digest(change.after)))


def _edit_project_table(places: Places, change: Callable[[_Table], None]) -> files.Change:
    path, key = places.settings_file, str(places.workspace)

    def transform(document: _Table) -> None:
        projects = document.get("projects", {})
        if not isinstance(projects, dict) or not isinstance(projects.get(key, {}), dict):
            message = "projects must be a table of tables"
            raise McpctlError("wrong-type", message, "correct it or remove it", location=Location(path))
        project = projects.get(key, {})
        change(project)
        if project and key not in projects:
            document.setdefault("projects", {})[key] = project

    return files.edit(path, lambda text: edit_toml(text or "", path, transform), backups=places.backups)
