"""The rules of every permissions.toml that applies: the user's, the repository's and the managed ones."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from mcpctl.base import files, journal, managed_files
from mcpctl.base.frozen import frozen
from mcpctl.base.git import repository
from mcpctl.base.paths import (
    Paths,
    absolute_path,
    codewhale_file,
    current_folder,
    display_path,
    path_from_environment,
)
from mcpctl.errors import Code, Location, McpctlError, did_you_mean
from mcpctl.formats.jsonc import BOM
from mcpctl.formats.toml import parse_toml
from mcpctl.tools import names

FILE_NAME = "permissions.toml"
MANAGED_FILE = managed_files.OWN_FOLDER / FILE_NAME

Source = Literal["user", "repository", "managed"]

_ACTIONS = ("allow", "ask", "deny")
_KEYS = {
    "tool": str,
    "action": str,
    "workspace": str,
    "path": str,
    "command": str,
    "command_exact": (bool, str),
}

# For each folder, those up to its repository's root. A repository that is deleted and cloned again stays watched.
_repositories: dict[Path, list[Path]] = {}


def matches(pattern: str, name: str) -> bool:
    return name.startswith(pattern[:-1]) if pattern.endswith("*") else name == pattern


@frozen
class Rule:
    tool: str
    action: str
    source: Source
    file: Path
    number: int
    workspace: str | None = None
    # What the file says, if that is another program's spelling of `tool`.
    written_as: str | None = None

    def covers(self, spellings: Sequence[str]) -> bool:
        """Whether the rule matches any of a tool's names. Only allow rules are case-sensitive."""
        if self.action == "allow":
            return any(matches(self.tool, name) for name in spellings)
        return any(matches(self.tool.casefold(), name.casefold()) for name in spellings)

    def __str__(self) -> str:
        owner = "your" if self.source == "user" else f"the {self.source}"
        tool = self.written_as or self.tool
        return f'{owner} {self.action} rule "{tool}" (number {self.number} in {display_path(self.file)})'


def user_file() -> Path:
    """Always in Codewhale's home, so that `--config` cannot swap in other rules."""
    return codewhale_file(FILE_NAME)


def _managed_file_from_environment() -> Path | None:
    return path_from_environment("MCPCTL_MANAGED_POLICY")


def sources(paths: Paths) -> dict[Path, Source]:
    """Every file that may hold rules, whether it exists or not."""
    found: dict[Path, Source] = {user_file(): "user"}
    found |= dict.fromkeys(_repository_files(paths), "repository")
    return found | dict.fromkeys(filter(None, [MANAGED_FILE, _managed_file_from_environment()]), "managed")


def load(paths: Paths, *, in_any_workspace: bool = False) -> list[Rule]:
    """Raises McpctlError if any of the files is unusable: a rule that cannot be read might be a deny."""
    rules: list[Rule] = []
    for file, source in sources(paths).items():
        text = files.read_text(file, files.MAX_SETTINGS_BYTES) if os.path.isdir(file.parent) else None
        if text is None and (file == _managed_file_from_environment() or os.path.islink(file)):
            raise _unusable(file, "there is no such file")
        rules += _parse(
            parse_toml(text, file) if text else {}, file, source, None if in_any_workspace else paths
        )
    return rules


def _repository_files(paths: Paths) -> Iterator[Path]:
    for start in (current_folder(), paths.workspace):
        folders = _repositories[start] = repository.up_to_root(start) or _repositories.get(start, [])
        # A file inside a git repository is the repository's, even if CODEWHALE_HOME points at it.
        is_own = os.path.realpath(start / ".codewhale") == os.path.realpath(paths.home)
        if not folders and not is_own and not Path.home().resolve().is_relative_to(start):
            folders = [start]
        yield from (folder / ".codewhale" / FILE_NAME for folder in folders)


def _unusable(file: Path, message: str, hint: str | None = None) -> McpctlError:
    return McpctlError(Code.BAD_RULES, message, hint, location=Location(file))


def _parse(data: dict[str, Any], file: Path, source: Source, paths: Paths | None) -> Iterator[Rule]:
    tables = data.pop("rules", [])
    if data or not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise _unusable(file, "it must hold only [[rules]] tables")
    for number, table in enumerate(tables, 1):
        for key, value in table.items():
            if key not in _KEYS or not isinstance(value, _KEYS[key]):  # type: ignore[arg-type]
                raise _unusable(
                    file, f'rule {number} has an unknown or mistyped "{key}"', did_you_mean(key, _KEYS)
                )
        tool, action = table.get("tool", "").strip(), table.get("action", "ask")
        if not tool or "*" in tool[:-1] or action not in _ACTIONS:
            message = f"rule {number} needs a tool, with * only at its end, and the action allow, ask or deny"
            raise _unusable(file, message)
        if "workspace" in table and not os.path.isabs(os.path.expanduser(table["workspace"])):
            raise _unusable(file, f"the workspace of rule {number} is not an absolute path")
        if _applies_here(table, action, source, paths):
            yield Rule(tool, action, source, file, number, table.get("workspace"))
            # Not for an allow rule, whose name with a dot may be meant for one of Codewhale's own tools.
            for full_name in names.as_full_names(tool) if action != "allow" else ():
                yield Rule(full_name, action, source, file, number, table.get("workspace"), tool)


def _applies_here(table: dict[str, Any], action: str, source: Source, paths: Paths | None) -> bool:
    # Only the user may allow. A path or command condition cannot be checked for an MCP tool, so an
    # allow rule with one is skipped, while an ask or deny rule applies regardless.
    if action == "allow" and (source != "user" or {"path", "command", "command_exact"} & table.keys()):
        return False
    if "workspace" not in table or paths is None:
        return True
    folders = [paths.workspace] if action == "allow" else [paths.workspace, current_folder()]
    return any(folder.is_relative_to(absolute_path(table["workspace"]).resolve()) for folder in folders)


def allow_always(paths: Paths, tool: str) -> Rule:
    """Save the user's allow rule for exactly this tool."""
    from mcpctl.base import edits
    from mcpctl.formats.toml_edit import edit_toml

    file, number = user_file(), 0
    # A name that ends in * would be read as a prefix.
    name = tool if "*" not in tool and tool == tool.strip() else names.safe_form(tool)

    def append(document: dict[str, Any]) -> None:
        nonlocal number
        tables = document.setdefault("rules", [])
        tables.append({"tool": name, "action": "allow"})
        number = len(tables)

    edits.edit(file, lambda text: edit_toml(text or "", file, append), backups=paths.backups)
    journal.commit()
    return Rule(name, "allow", "user", file, number)


def rewrite(paths: Paths, copied: Sequence[Rule], moved: Sequence[Rule], *, dry_run: bool) -> files.Change:
    """Copy or change the user's rules of these numbers, to name these tools. Their conditions stay."""
    import tomlkit

    from mcpctl.base import edits
    from mcpctl.formats.toml_edit import edit_toml

    file = user_file()
    if not copied and not moved:
        return files.Change(file, "", "")
    planned_on = files.read_text(file)

    def append(document: dict[str, Any]) -> None:
        document["rules"] += [document["rules"][rule.number - 1] | {"tool": rule.tool} for rule in copied]

    def transform(text: str | None) -> str:
        if not text or text != planned_on:
            raise _unusable(file, "another program changed it meanwhile", "try again")
        if moved:
            body = text.removeprefix(BOM)
            document: Any = tomlkit.parse(body)
            for rule in moved:
                document["rules"][rule.number - 1]["tool"] = rule.tool
            text = text.removesuffix(body) + tomlkit.dumps(document)
        return edit_toml(text, file, append)

    return edits.edit(file, transform, backups=paths.backups, dry_run=dry_run)
