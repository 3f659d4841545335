"""Turning another client's entry into one for the server file."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import Any, Literal

from mcpctl.base.json_values.json_strings import map_strings
from mcpctl.base.paths import display_path
from mcpctl.config import schema
from mcpctl.config.dialects import foreign_file, known_clients
from mcpctl.config.dialects.import_entry import ImportedEntry
from mcpctl.config.editing import entry_keys
from mcpctl.config.editing.differences import Difference
from mcpctl.config.launch import launch, relative_paths
from mcpctl.config.launch.runs_mcpctl import serves_our_servers
from mcpctl.config.transport_settings import Remote
from mcpctl.config.variables import FOREIGN, Reference
from mcpctl.services.sync.importing.sources import ImportSource, usable_name

Outcome = Literal["added", "replaced", "unchanged", "conflict", "skipped", "invalid"]


@dataclass
class ImportedServer:
    source: ImportSource
    converted: ImportedEntry
    name: str
    entry: dict[str, Any] = field(default_factory=dict)
    outcome: Outcome = "added"
    notes: list[str] = field(default_factory=list)
    # True if it was skipped though its own client would load it as a server.
    is_lost: bool = False
    # Our name for it, if its client is linked and keeps another.
    linked_name: str | None = None
    # True if it has the name of another entry, which is the same server.
    is_merged: bool = False
    runs_mcpctl: bool = False
    # In its client. `entry` may become that of the server that it joins.
    is_off: bool = False
    # From the server of the same name that was there before.
    differences: list[Difference] = field(default_factory=list)

    @property
    def original_name(self) -> str:
        return self.converted.name

    @property
    def key(self) -> str | None:
        """See `entry_keys`."""
        return entry_keys.at(self.converted.key_path, self.source.dialect.root)

    @property
    def folder(self) -> str | None:
        """The project whose block in Claude Code's file holds it."""
        return entry_keys.split(key)[1] if (key := self.key) else None

    @cached_property
    def client(self) -> str | None:
        """None for a paste, a project's file, or any other file that no link of the user's list follows."""
        dialect = self.source.dialect
        is_own_file = dialect is not known_clients.CODEWHALE and self.source.path in dialect.user_files()
        return dialect.name if is_own_file else None

    def start_in_its_project(self) -> None:
        if self.folder and "command" in self.entry:
            self.entry.setdefault("cwd", self.folder)

    @property
    def comparison(self) -> str | None:
        """None if it cannot be imported."""
        words = {"added": "new", "unchanged": "same", "replaced": "different", "conflict": "different"}
        return words.get(self.outcome)


def convert(sources: Sequence[ImportSource], *, project: bool) -> list[ImportedServer]:
    """One that cannot be imported has no entry."""
    variables: dict[str, str] = {}
    return [
        _convert(source, converted, variables, into_project=project)
        for source in sources
        for converted in source.imported_entries
    ]


def _convert(
    source: ImportSource, converted: ImportedEntry, variables: dict[str, str], *, into_project: bool
) -> ImportedServer:
    assert source.document
    server, problems = foreign_file.as_server(converted, source.document, "checked")
    imported = ImportedServer(source, converted, usable_name(converted.name))
    if converted.skipped:
        is_lost = not converted.is_override and "http" in source.dialect.types
        return replace(imported, outcome="skipped", notes=[converted.skipped], is_lost=is_lost)
    if serves_our_servers(server):
        return replace(
            imported, outcome="skipped", notes=["it runs mcpctl's own proxy or gateway"], runs_mcpctl=True
        )
    slips = {key: f'did you mean "{meant}"?' for key, meant in converted.unknown.items() if meant}
    if errors := [problem.cause for problem in problems if problem.severity == "error"]:
        errors += [f'unknown key "{key}": {question}' for key, question in slips.items()]
        return replace(imported, outcome="invalid", notes=errors)
    dropped = converted.dropped | dict.fromkeys(converted.unknown, "mcpctl does not know it") | slips
    imported.notes += converted.notes
    imported.notes += [f'left out "{key}": {reason}' for key, reason in dropped.items()]
    entry = schema.check(converted.entry, schema.SERVER_KEYS, lambda *_finding: None)
    for key in schema.RELAXING_KEYS:
        parent, _, name = key.rpartition(".")
        if (entry.get(parent, {}) if parent else entry).pop(name, None) is not None:
            imported.notes.append(f'left out "{key}": it turns a security check off, so set it yourself')
    if entry.get("enabled_tools") == [] and source.dialect is not known_clients.CODEWHALE:
        entry["disabled"] = True
        imported.notes.append("disabled, as its list of allowed tools is empty, which here would mean all")
    project = None if into_project else source.project_of(converted)
    translate = partial(
        _translate_variables,
        project=project,
        into_project=into_project,
        variables=variables,
        notes=imported.notes,
    )
    entry = map_strings(translate, entry)
    if isinstance(server.transport, Remote):
        # Codewhale does not expand ${VAR} in "headers", so move it to a key that names the variable.
        server.transport.name_header_variables(entry)
    if (
        project
        and "command" in entry
        and ("cwd" in entry or relative_paths.needs_folder(entry, project))
        and not os.path.isabs(cwd := entry.get("cwd", ""))
        and "$" not in cwd
    ):
        entry["cwd"] = os.path.normpath(project / cwd)
        imported.notes.append(
            f'set "cwd" to {display_path(Path(entry["cwd"]))}, as its paths count from that project'
        )
    if project and (env_file := entry.get("env_file")) and not env_file.startswith(("$", "~")):
        entry["env_file"] = os.path.normpath(project / env_file)
    if entry.get("oauth", {}).get("client_id") and source.dialect is not known_clients.CODEWHALE:
        imported.notes.append("its OAuth client may allow only the other client's redirect URI")
    imported.entry = {key: entry[key] for key in schema.SERVER_KEYS if entry.get(key)}
    imported.is_off = "disabled" in imported.entry
    return imported


def _translate_variables(
    text: str, *, project: Path | None, into_project: bool, variables: dict[str, str], notes: list[str]
) -> str:
    def as_variable(reference: Reference) -> str:
        name = variable_for(reference.text, variables)
        if (note := f"{reference.text} became ${{{name}}}; set that variable") not in notes:
            notes.append(note)
        return f"${{{name}}}"

    # Codewhale expands neither variable, so the user's file gets real paths.
    # A project's file keeps the variables, as it is shared between machines.
    if project:
        text = text.replace("${workspaceFolder}", str(project))
        text = text.replace("${workspaceFolderBasename}", project.name)
    if not into_project:
        text = text.replace("${userHome}", str(Path.home()))
    return FOREIGN.fill(text, as_variable)


def variable_for(reference: str, taken: dict[str, str]) -> str:
    """A variable name for a reference: ${input:api-key} gives API_KEY.

    Two references never share a name, as that would send one server's secret to another.
    """
    last_part = reference.partition(":")[2].rpartition("/")[2]
    name = re.sub(r"[^A-Za-z0-9]+", "_", last_part).strip("_").upper() or "VALUE"
    if name[0].isdigit() or launch.is_inherited(name):
        name = f"MCP_{name}"
    return unique_name(name, "_", reference, taken)


def unique_name(name: str, separator: str, owner: Any, taken: dict[str, Any]) -> str:
    """Reserve the name in `taken`. If it has another owner, add a number: "git-2"."""
    candidates = (f"{name}{separator}{number}" if number > 1 else name for number in count(1))
    return next(candidate for candidate in candidates if taken.setdefault(candidate, owner) == owner)
