"""Bringing servers in from other clients. Nothing is started."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Literal

from mcpctl.base import files
from mcpctl.base.paths import Paths, display_path
from mcpctl.base.text import map_strings
from mcpctl.config import edit, foreign, launch, load, schema
from mcpctl.config.dialects import registry
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.dialects.reading import Reading, looks_like_server, read_all, read_entry
from mcpctl.config.expand import FOREIGN_REFERENCE
from mcpctl.config.model import Remote, Source
from mcpctl.errors import Diagnostic, Location, McpctlError, UsageError
from mcpctl.formats.jsonc_edit import Editor
from mcpctl.services import edit_servers

Outcome = Literal["added", "replaced", "unchanged", "conflict", "skipped", "invalid"]

# Past this, a name leaves too little of the 64 characters for its tools.
_LONG_NAME = 32


@dataclass(frozen=True)
class Found:
    """One place that servers can come from."""

    dialect: Dialect
    path: Path
    readings: Sequence[Reading] = ()
    document: Source | None = None
    error: McpctlError | None = None

    @property
    def project(self) -> Path | None:
        """The folder of the project whose file this is."""
        user_files = self.dialect.user_files()
        for name in () if self.path in user_files else self.dialect.project_files:
            if self.path.match(name):
                return self.path.parents[name.count("/")]
        return None


@dataclass
class Incoming:
    source: Found
    their_name: str
    name: str
    entry: dict[str, Any] = field(default_factory=dict)
    outcome: Outcome = "added"
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Import:
    servers: list[Incoming]
    change: files.Change
    warnings: list[Diagnostic]

    @property
    def ok(self) -> bool:
        return not any(server.outcome in ("conflict", "invalid") for server in self.servers)


def from_text(text: str, path: Path, paths: Paths, dialect: Dialect | None, name: str | None = None) -> Found:
    document = foreign.parse_paste(text, path, dialect)
    root = load.root_object(document)
    if looks_like_server(root):
        if not name:
            raise UsageError("that is one server's entry, without its name", "give it one with --name")
        dialect = dialect or registry.by_shape({name: root})
        return Found(dialect, path, [read_entry(name, (), root, dialect)], document)
    dialect = dialect or foreign.recognise(document, root)
    readings = list(read_all(root, dialect, paths.workspace))
    for fault in load.duplicates(document):
        raise McpctlError(fault.code, fault.message, "remove one first", location=fault.location)
    if name and len(readings) > 1:
        raise UsageError(f"--name needs one server, and there are {len(readings)}")
    return Found(dialect, path, [replace(r, name=name) for r in readings] if name else readings, document)


def from_file(path: Path, paths: Paths, dialect: Dialect | None, name: str | None = None) -> Found:
    if (text := files.read_text(path)) is None:
        hint = "name a file, - for a paste, or a client: " + ", ".join(sorted(registry.DIALECTS))
        raise McpctlError("missing-file", "there is no such file", hint, location=Location(path))
    return from_text(text, path, paths, dialect, name)


def on_this_machine(paths: Paths, dialects: Sequence[Dialect], target: Path) -> Iterator[Found]:
    """A broken file is one entry with an error, and hides no other."""
    for dialect in dialects:
        for path in dict.fromkeys(
            [*dialect.user_files(), *(paths.workspace / name for name in dialect.project_files)]
        ):
            if os.path.exists(path) and path != target:
                try:
                    yield from_file(path, paths, dialect)
                except McpctlError as error:
                    yield Found(dialect, path, error=error)


def _usable_name(name: str) -> str:
    if len(name) > _LONG_NAME:
        name = name.rstrip("/").rpartition("/")[2]
    return re.sub(r"[^\w-]+", "-", name).strip("-")[: edit.MAX_NAME_LENGTH - 4] or "server"


def _convert(source: Found, reading: Reading, variables: dict[str, str], *, into_project: bool) -> Incoming:
    assert source.document
    server, faults = foreign.as_server(reading, source.document, "checked")
    incoming = Incoming(source, reading.name, _usable_name(reading.name))
    if reading.skipped:
        return replace(incoming, outcome="skipped", notes=[reading.skipped])
    if errors := [fault.message for fault in faults if fault.severity == "error"]:
        return replace(incoming, outcome="invalid", notes=errors)
    dropped = reading.dropped | dict.fromkeys(reading.unknown, "mcpctl does not know it")
    incoming.notes += [f'left out "{key}": {reason}' for key, reason in dropped.items()]
    entry = schema.check(reading.entry, schema.SERVER_KEYS, lambda *_finding: None)
    if entry.get("enabled_tools") == [] and source.dialect is not registry.CODEWHALE:
        entry["disabled"] = True
        incoming.notes.append("disabled, as its list of allowed tools is empty, which here would mean all")
    project = None if into_project else source.project
    translate = partial(
        _with_our_variables,
        project=project,
        into_project=into_project,
        variables=variables,
        notes=incoming.notes,
    )
    entry = map_strings(translate, entry)
    if isinstance(server.transport, Remote):
        # Codewhale sends a header as it stands, so a reference has to become the name of its variable.
        server.transport.name_header_variables(entry)
    is_relative = any(
        re.match(r"\.\.?([/\\]|$)|\.\w+/", word)
        for word in [entry.get("command", ""), *entry.get("args", ())]
    )
    if (
        project
        and "command" in entry
        and (is_relative or "cwd" in entry)
        and not os.path.isabs(cwd := entry.get("cwd", ""))
        and "$" not in cwd
    ):
        entry["cwd"] = os.path.normpath(project / cwd)
        incoming.notes.append(
            f'set "cwd" to {display_path(Path(entry["cwd"]))}, as its paths count from that project'
        )
    if entry.get("oauth", {}).get("client_id") and source.dialect is not registry.CODEWHALE:
        incoming.notes.append("its OAuth client may allow only the other client's redirect URI")
    incoming.entry = {key: entry[key] for key in schema.SERVER_KEYS if entry.get(key)}
    return incoming


def _with_our_variables(
    text: str, *, project: Path | None, into_project: bool, variables: dict[str, str], notes: list[str]
) -> str:
    def as_variable(reference: re.Match[str]) -> str:
        name = _variable_for(reference[0], variables)
        if (note := f"{reference[0]} became ${{{name}}}; set that variable") not in notes:
            notes.append(note)
        return f"${{{name}}}"

    # The user's file is read in every folder, and Codewhale knows neither name. A project's is shared.
    text = text.replace("${workspaceFolder}", str(project)) if project else text
    text = text if into_project else text.replace("${userHome}", str(Path.home()))
    return FOREIGN_REFERENCE.sub(as_variable, text)


def _variable_for(reference: str, taken: dict[str, str]) -> str:
    """Two references never share one, which would send one server's secret to another."""
    last_part = reference.partition(":")[2].rpartition("/")[2]
    name = re.sub(r"[^A-Za-z0-9]+", "_", last_part).strip("_").upper() or "VALUE"
    if name[0].isdigit() or launch.is_inherited(name):
        name = f"MCP_{name}"
    return _claim(name, "_", reference, taken)


def _claim(name: str, joint: str, meaning: Any, taken: dict[str, Any]) -> str:
    """The name, numbered if it already means something else."""
    candidates = (f"{name}{joint}{number}" if number > 1 else name for number in count(1))
    return next(candidate for candidate in candidates if taken.setdefault(candidate, meaning) == meaning)


def run(paths: Paths, sources: Sequence[Found], *, project: bool, force: bool, dry_run: bool) -> Import:
    variables: dict[str, str] = {}
    servers = [
        _convert(source, reading, variables, into_project=project)
        for source in sources
        for reading in source.readings
    ]
    wanted = [server for server in servers if server.entry]
    _tell_apart(wanted)

    def change(editor: Editor) -> None:
        outcomes = edit.put_all(editor, {server.name: server.entry for server in wanted}, force=force)
        seen = set()
        for server in wanted:
            server.outcome = "unchanged" if server.name in seen else outcomes[server.name]
            seen.add(server.name)

    path = edit.target_file(paths, project=project)
    made = edit.edit_file(paths, path, change, dry_run=dry_run) if wanted else files.Change(path, "", "")
    written = [server.name for server in wanted if server.outcome in ("added", "replaced")]
    return Import(
        servers, made, edit_servers.review(paths, made, written, project=project) if written else []
    )


def _tell_apart(servers: Sequence[Incoming]) -> None:
    """Different servers must not end up under one name. One that needed no renaming keeps its own."""
    taken: dict[str, Any] = {}
    for server in sorted(servers, key=lambda server: server.name != server.their_name):
        server.name = _claim(server.name, "-", edit.definition(server.entry), taken)
