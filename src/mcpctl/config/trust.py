"""Whether the user allows one content of a project's server file, recorded where Codewhale records it."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from mcpctl import masking
from mcpctl.base import files
from mcpctl.base.git import repository
from mcpctl.base.json_values.json_strings import is_encodable
from mcpctl.base.paths import Paths
from mcpctl.base.text import Json
from mcpctl.config import schema
from mcpctl.config.settings import Settings
from mcpctl.errors import Code, Location, McpctlError
from mcpctl.formats.jsonc import Document
from mcpctl.formats.state_file import StateFormat

_Table = dict[str, Any]


class Entry(NamedTuple):
    masked: Any
    # It shows a change inside a masked value.
    sha256: str


class Content(NamedTuple):
    """What is kept of a trusted file, to show later what has changed."""

    sha256: str
    servers: dict[str, Entry]

    @classmethod
    def of(cls, text: str) -> "Content":
        servers = {
            name: Entry(masking.mask_setting(entry), files.digest(json.dumps(entry, sort_keys=True)))
            for name, entry in entries_in(text).items()
        }
        return cls(files.digest(text), servers)


_FORMAT = StateFormat("the record of what was trusted", 1, Content, hint_if_damaged="run `mcpctl trust`")


def entries_in(text: str) -> Json:
    """By name, and none if the text cannot be parsed."""
    with suppress(McpctlError):
        root = Document(text, Path()).value
        blocks = [root.get(key) for key in reversed(schema.ROOT_NAMES)] if isinstance(root, dict) else []
        return {name: entry for block in blocks if isinstance(block, dict) for name, entry in block.items()}
    return {}


def _key(project: Path) -> str:
    """TOML cannot hold a name that is not UTF-8. Its URL can, and is the key of no other folder."""
    return str(project) if is_encodable(str(project)) else project.as_uri()


def _setting(settings: Settings, project: Path, name: str) -> str | None:
    return settings.get(str, "projects", _key(project), name)


def _record_file(paths: Paths, project: Path) -> Path:
    return paths.state / "trusted" / f"{files.digest(str(project))[:32]}.json"


def _level(settings: Settings, folder: Path) -> str | None:
    """Codewhale's `/mcp revoke` empties the hash, and leaves the folder itself trusted."""
    is_revoked = _setting(settings, folder, "mcp_sha256") == ""
    return "untrusted" if is_revoked else _setting(settings, folder, "trust_level")


def _trusted_folders(paths: Paths, settings: Settings) -> list[Path]:
    """The project if it is trusted, and then its trusted copies in the repository's other worktrees."""
    if _level(settings, paths.project) == "untrusted":
        return []
    folders = dict.fromkeys([paths.project, *repository.in_each_worktree(paths.project)])
    return [folder for folder in folders if _level(settings, folder) == "trusted"]


def _trusted_hash(paths: Paths, settings: Settings, folder: Path) -> str | None:
    """None for a trust without a hash whose content has not been used yet."""
    if given := _setting(settings, folder, "mcp_sha256"):
        return given
    if not (record := _record_file(paths, folder)).exists():
        return None
    content = _FORMAT.read_or_none(record)
    return content.sha256 if content else "unknown"


def _trusted_through(paths: Paths, settings: Settings, text: str) -> Path | None:
    for folder in _trusted_folders(paths, settings):
        trusted = _trusted_hash(paths, settings, folder)
        if trusted is None:
            there = text if folder == paths.project else _text_in(paths, folder)
            trusted = files.digest(there)
        if trusted == files.digest(text):
            return folder
    return None


def _text_in(paths: Paths, folder: Path) -> str:
    with suppress(McpctlError):
        return (
            files.read_text(folder / paths.project_file.relative_to(paths.project), files.MAX_SETTINGS_BYTES)
            or ""
        )
    return ""


def is_trusted(paths: Paths, settings: Settings, text: str | None = None) -> bool:
    """Whether this content, or else the file's present one, is trusted. If so, it is noted as the one in use."""
    text = _text_in(paths, paths.project) if text is None else text
    if folder := _trusted_through(paths, settings, text):
        _note(paths, folder, text)
    return folder is not None


def was_trusted(paths: Paths, settings: Settings) -> bool:
    """Whether any content of the project's file is trusted."""
    return bool(_trusted_folders(paths, settings))


def unreadable_record(paths: Paths, settings: Settings) -> McpctlError | None:
    """Why the content of a trust without a hash is unknown, if it is."""
    try:
        for folder in _trusted_folders(paths, settings):
            if not _setting(settings, folder, "mcp_sha256"):
                _FORMAT.read(_record_file(paths, folder))
    except McpctlError as error:
        return error
    return None


def is_untrusted_content(paths: Paths, path: Path, content: bytes | None) -> bool:
    """Whether this would be a project's server file, and is not known to be trusted with this content."""
    paths = replace(paths, project=path.parent.parent)
    if path != paths.project_file:
        return False
    with suppress(McpctlError):
        return not _trusted_through(
            paths, Settings.load(paths.settings_file), files.decode(content or b"", path)
        )
    return True


def last_trusted(paths: Paths, settings: Settings) -> Content | None:
    records = (_record_file(paths, folder) for folder in _trusted_folders(paths, settings))
    return next(filter(None, map(_FORMAT.read_or_none, records)), None)


def _note(paths: Paths, folder: Path, text: str) -> None:
    noted = _FORMAT.read_or_none(record := _record_file(paths, folder))
    if not noted or noted.sha256 != files.digest(text):
        # A CI job's home may be read-only, and is thrown away anyway.
        with suppress(McpctlError):
            _FORMAT.write(record, Content.of(text))


def trust(paths: Paths, text: str, *, is_undone: bool = False) -> files.Change:
    """Trust the content that the user was shown, even if the file has changed again since.

    `is_undone` makes it part of a larger change, so that it does not outlast that change.
    """
    paths.require_project()
    trusted = {"trust_level": "trusted", "mcp_sha256": files.digest(text)}
    change = _edit_project_tables(paths, [paths.project], lambda table: table.update(trusted), is_undone)
    _note(paths, paths.project, text)
    return change


def untrust(paths: Paths) -> files.Change:
    """In every worktree, since each would lend its trust to the others."""

    def revoke(table: _Table) -> None:
        if table.get("trust_level") == "trusted":
            table["trust_level"] = "untrusted"

    return _edit_project_tables(paths, repository.in_each_worktree(paths.project), revoke)


def keep_after_edit(paths: Paths, change: files.Change) -> None:
    """mcpctl's own edit of a trusted project file leaves it trusted."""
    if change.path != paths.project_file or not change.changed or not paths.is_in_project:
        return
    settings = Settings.load(paths.settings_file)
    folder = _trusted_through(paths, settings, change.before or "")
    if folder == paths.project and not _setting(settings, folder, "mcp_sha256"):
        _note(paths, folder, change.after)
    elif folder:
        trust(paths, change.after)


def _edit_project_tables(
    paths: Paths, folders: list[Path], change: Callable[[_Table], None], is_undone: bool = False
) -> files.Change:
    path = paths.settings_file

    def transform(document: _Table) -> None:
        for key in map(_key, folders):
            projects = document.get("projects", {})
            if not isinstance(projects, dict) or not isinstance(projects.get(key, {}), dict):
                message = "projects must be a table of tables"
                raise McpctlError(
                    Code.WRONG_TYPE, message, "correct it or remove it", location=Location(path)
                )
            change(table := projects.get(key, {}))
            if table and key not in projects:
                document.setdefault("projects", {})[key] = table

    from mcpctl.base import edits
    from mcpctl.formats.toml_edit import edit_toml

    return edits.edit(
        path,
        lambda text: edit_toml(text or "", path, transform),
        backups=paths.backups,
        kind="file" if is_undone else "backup-only",
    )
