"""Import servers from other clients' files. No server is started."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Literal

from mcpctl.base import files, hints
from mcpctl.base.json_strings import map_strings
from mcpctl.base.paths import Paths, display_path
from mcpctl.config import load, schema, servers_in_toml
from mcpctl.config.dialects import foreign_file, known_clients, loose_forms
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.dialects.import_entry import ImportedEntry, looks_like_server, read_all, read_entry
from mcpctl.config.editing import differences, edit, entry_keys, import_merge
from mcpctl.config.editing.differences import Difference
from mcpctl.config.entry import read_server
from mcpctl.config.launch import launch, relative_paths
from mcpctl.config.launch.runs_mcpctl import serves_our_servers
from mcpctl.config.model import Origin, Remote, Source
from mcpctl.config.variables import FOREIGN, Reference
from mcpctl.errors import Code, Diagnostic, Location, McpctlError, UsageError, did_you_mean
from mcpctl.formats.jsonc_edit import Editor
from mcpctl.secrets import store
from mcpctl.services.edit import edit_servers
from mcpctl.services.secrets import grants
from mcpctl.services.sync import known_entries, links
from mcpctl.validate.other_clients import client_files

Outcome = Literal["added", "replaced", "unchanged", "conflict", "skipped", "invalid"]

# A full tool name has at most 64 characters, so a longer server name leaves too few for the tool.
_LONG_NAME = 32


@dataclass(frozen=True)
class ImportSource:
    """A client's file or pasted text, with the server entries in it."""

    dialect: Dialect
    path: Path
    imported_entries: Sequence[ImportedEntry] = ()
    document: Source | None = None
    error: McpctlError | None = None

    def project_of(self, converted: ImportedEntry) -> Path | None:
        """The project's folder if the server is a project's, as those in .vscode/mcp.json are."""
        if self.path.name == self.dialect.state_file and converted.key_path[:1] == ("projects",):
            return Path(str(converted.key_path[1]))
        if self.path in self.dialect.user_files():
            return None
        for name in self.dialect.project_files:
            if self.path.match(name):
                return self.path.parents[name.count("/")]
        return None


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
    # From the server of the same name that was there before.
    differences: list[Difference] = field(default_factory=list)

    @property
    def original_name(self) -> str:
        return self.converted.name

    @property
    def comparison(self) -> str | None:
        """None if it cannot be imported."""
        words = {"added": "new", "unchanged": "same", "replaced": "different", "conflict": "different"}
        return words.get(self.outcome)


@dataclass(frozen=True)
class ImportResult:
    servers: list[ImportedServer]
    change: files.Change
    warnings: list[Diagnostic]

    @property
    def ok(self) -> bool:
        return not any(server.is_lost or server.outcome in ("conflict", "invalid") for server in self.servers)


def from_text(
    text: str, path: Path, paths: Paths, dialect: Dialect | None, name: str | None = None
) -> ImportSource:
    document = foreign_file.parse_for_import(text, path, dialect, paths.project)
    root = load.root_object(document)
    if looks_like_server(root):
        if not name:
            raise UsageError("that is one server's entry, without its name", "give it one with --name")
        dialect = dialect or known_clients.by_shape({name: root})
        return ImportSource(
            dialect, path, [loose_forms.reread(read_entry(name, (), root, dialect), dialect)], document
        )
    dialect = dialect or foreign_file.recognise(document, root)
    if dialect.is_toml:
        dialect = replace(dialect, more_roots=lambda _workspace: list(servers_in_toml.TOML_ROOTS))
    imported_entries = [
        loose_forms.reread(each, dialect) for each in read_all(root, dialect, paths.project, path)
    ]
    if problem := next(iter(load.duplicates(document)), None):
        raise McpctlError(problem.code, problem.message, "remove one first", location=problem.location)
    if name and len(imported_entries) > 1:
        raise UsageError(f"--name needs one server, and there are {len(imported_entries)}")
    return ImportSource(
        dialect,
        path,
        [replace(each, name=name) for each in imported_entries] if name else imported_entries,
        document,
    )


def from_file(path: Path, paths: Paths, dialect: Dialect | None, name: str | None = None) -> ImportSource:
    if (text := files.read_text(path)) is None:
        hint = "name a file, - for a paste, or a client: " + ", ".join(sorted(known_clients.DIALECTS))
        raise McpctlError(Code.MISSING_FILE, "there is no such file", hint, location=Location(path))
    return from_text(text, path, paths, dialect, name)


def find_client_files(paths: Paths, dialects: Sequence[Dialect], target: Path) -> Iterator[ImportSource]:
    """Find the clients' files. A broken one is yielded with its error, and the search goes on."""
    for dialect in dialects:
        for path in dict.fromkeys(
            [*dialect.user_files(), *(paths.project / name for name in dialect.project_files)]
        ):
            if os.path.exists(path) and path != target:
                try:
                    yield from_file(path, paths, dialect)
                except McpctlError as error:
                    yield ImportSource(dialect, path, error=error)


def leave_out_untrusted(
    paths: Paths, sources: Sequence[ImportSource]
) -> tuple[list[ImportSource], list[Diagnostic]]:
    """For files that mcpctl found by itself: an untrusted project's servers do not enter the user's file."""
    strangers = {
        source.path: client_files.is_untrusted(paths, source.path, source.dialect) for source in sources
    }
    warnings = [
        client_files.left_out(source.path, "imported", hints.command("import", display_path(source.path)))
        for source in sources
        if strangers[source.path] and source.imported_entries
    ]
    return [source for source in sources if not strangers[source.path]], warnings


def only_named(sources: Sequence[ImportSource], names: Sequence[str], *, project: bool) -> list[ImportSource]:
    """If a client's user file and its project file both have a name, the one of the same scope is taken."""
    found = [(source, converted) for source in sources for converted in source.imported_entries]
    found.sort(key=lambda pair: (pair[0].project_of(pair[1]) is not None) != project)
    chosen = []
    for name in names:
        matches = [
            converted for _, converted in found if name in (converted.name, _usable_name(converted.name))
        ]
        if not matches:
            known = [converted.name for _, converted in found]
            hint = did_you_mean(name, known) or f"it has {', '.join(known)}"
            raise McpctlError(Code.UNKNOWN_SERVER, f'the source has no server named "{name}"', hint)
        chosen.append(min(matches, key=lambda converted: converted.name != name))
    return only(sources, chosen)


def only(sources: Sequence[ImportSource], chosen: Sequence[ImportedEntry]) -> list[ImportSource]:
    ids = set(map(id, chosen))
    picked = (
        replace(source, imported_entries=[each for each in source.imported_entries if id(each) in ids])
        for source in sources
    )
    return [source for source in picked if source.imported_entries]


def _usable_name(name: str) -> str:
    if len(name) > _LONG_NAME:
        name = name.rstrip("/").rpartition("/")[2]
    return re.sub(r"[^\w-]+", "-", name).strip("-")[: edit.MAX_NAME_LENGTH - 4] or "server"


def _convert(
    source: ImportSource, converted: ImportedEntry, variables: dict[str, str], *, into_project: bool
) -> ImportedServer:
    assert source.document
    server, problems = foreign_file.as_server(converted, source.document, "checked")
    imported = ImportedServer(source, converted, _usable_name(converted.name))
    if converted.skipped:
        is_lost = not converted.is_override and "http" in source.dialect.types
        return replace(imported, outcome="skipped", notes=[converted.skipped], is_lost=is_lost)
    if serves_our_servers(server):
        return replace(imported, outcome="skipped", notes=["it runs mcpctl's own proxy or gateway"])
    if errors := [problem.cause for problem in problems if problem.severity == "error"]:
        return replace(imported, outcome="invalid", notes=errors)
    dropped = converted.dropped | dict.fromkeys(converted.unknown, "mcpctl does not know it")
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
    return imported


def _translate_variables(
    text: str, *, project: Path | None, into_project: bool, variables: dict[str, str], notes: list[str]
) -> str:
    def as_variable(reference: Reference) -> str:
        name = _variable_for(reference.text, variables)
        if (note := f"{reference.text} became ${{{name}}}; set that variable") not in notes:
            notes.append(note)
        return f"${{{name}}}"

    # Codewhale expands neither variable, so the user's file gets real paths.
    # A project's file keeps the variables, as it is shared between machines.
    if project:
        text = text.replace("${workspaceFolder}", str(project))
    if not into_project:
        text = text.replace("${userHome}", str(Path.home()))
    return FOREIGN.fill(text, as_variable)


def _variable_for(reference: str, taken: dict[str, str]) -> str:
    """A variable name for a reference: ${input:api-key} gives API_KEY.

    Two references never share a name, as that would send one server's secret to another.
    """
    last_part = reference.partition(":")[2].rpartition("/")[2]
    name = re.sub(r"[^A-Za-z0-9]+", "_", last_part).strip("_").upper() or "VALUE"
    if name[0].isdigit() or launch.is_inherited(name):
        name = f"MCP_{name}"
    return _unique_name(name, "_", reference, taken)


def _unique_name(name: str, separator: str, owner: Any, taken: dict[str, Any]) -> str:
    """Reserve the name in `taken`. If it has another owner, add a number: "git-2"."""
    candidates = (f"{name}{separator}{number}" if number > 1 else name for number in count(1))
    return next(candidate for candidate in candidates if taken.setdefault(candidate, owner) == owner)


def run(
    paths: Paths,
    sources: Sequence[ImportSource],
    *,
    project: bool,
    force: bool,
    dry_run: bool,
    only_compares: bool = False,
) -> ImportResult:
    variables: dict[str, str] = {}
    servers = [
        _convert(source, converted, variables, into_project=project)
        for source in sources
        for converted in source.imported_entries
    ]
    wanted = [server for server in servers if server.entry]
    path = edit.target_file(paths, project=project)
    _use_our_names(paths, sources, wanted, path)
    _make_names_unique(wanted)

    def change(editor: Editor) -> None:
        entries: dict[str, dict[str, Any]] = {}
        for server in wanted:
            entries.setdefault(server.name, _against_present(server, editor))
        outcomes = edit.put_all(editor, entries, force=force)
        seen = set()
        for server in wanted:
            server.outcome = "unchanged" if server.name in seen else outcomes[server.name]
            seen.add(server.name)

    file_change = (
        edit.edit_file(paths, path, change, dry_run=dry_run, only_compares=only_compares)
        if wanted
        else files.Change(path, "", "")
    )
    written = [server.name for server in wanted if server.outcome in ("added", "replaced")]
    if not dry_run:
        _note_entries(paths, sources, wanted, path)
    warnings: list[Diagnostic] = []
    if written:
        warnings += _revoke_secrets(paths, file_change, written, project=project, dry_run=dry_run)
        warnings += edit_servers.check_written(paths, file_change, written, project=project)
    return ImportResult(servers, file_change, warnings)


def compare(paths: Paths, sources: Sequence[ImportSource], *, project: bool) -> list[ImportedServer]:
    """What importing each source by itself would do. Empty if the server file cannot be read."""
    with suppress(McpctlError):
        results = [
            run(paths, [source], project=project, force=False, dry_run=True, only_compares=True)
            for source in sources
        ]
        return [server for result in results for server in result.servers]
    return []


def _use_our_names(
    paths: Paths, sources: Sequence[ImportSource], servers: Sequence[ImportedServer], target: Path
) -> None:
    for source in sources:
        link = links.of_file(paths, source.dialect.name, source.path)
        if not link or link.source != os.path.realpath(target):
            continue
        for server in servers:
            theirs = server.original_name
            key = entry_keys.at(server.converted.key_path, source.dialect.root)
            if server.source is source and key and entry_keys.name_in(key) == theirs != link.our_name(key):
                server.name = server.linked_name = link.our_name(key)


def _against_present(server: ImportedServer, editor: Editor) -> dict[str, Any]:
    """The entry to write. Notes how it differs from the one that is there."""
    if not (declared := edit.declarations(editor, server.name)):
        return server.entry
    present = editor.value[declared[0][0]][server.name]
    if edit.definition(present) == edit.definition(server.entry):
        return server.entry
    old, _ = read_server(server.name, present, Origin(editor.document, declared[0], "user"), {})
    entry = import_merge.merged(old, server.entry, server.source.dialect)
    server.differences = differences.between(edit.definition(present), edit.definition(entry))
    return entry


def _note_entries(
    paths: Paths, sources: Sequence[ImportSource], servers: Sequence[ImportedServer], target: Path
) -> None:
    refused = {server.name for server in servers if server.outcome == "conflict"}
    for source in sources:
        taken = {
            key: known_entries.Known(
                os.path.realpath(target),
                server.name,
                known_entries.hash_of(server.converted.raw, source.dialect),
            )
            for server in servers
            if server.source is source and server.name not in refused
            if (key := entry_keys.at(server.converted.key_path, source.dialect.root))
            if entry_keys.name_in(key) == server.original_name
        }
        if os.path.isfile(source.path):
            known_entries.note(paths, source.path, taken)


def _revoke_secrets(
    paths: Paths, change: files.Change, names: Sequence[str], *, project: bool, dry_run: bool
) -> list[Diagnostic]:
    if not os.path.exists(store.path_of(paths)):
        return []
    new = edit_servers.written_file(paths, change, project=project)
    old = load.parse_file(change.before or "", change.path, new.scope).servers
    pairs = [(old.get(name), new.servers[name]) for name in names]
    changed = [(was, now) for was, now in pairs if not was or was.transport != now.transport]
    return grants.after_import(paths, changed, dry_run=dry_run)


def _make_names_unique(servers: Sequence[ImportedServer]) -> None:
    """Give different servers different names. A server that kept its original name has priority."""
    taken: dict[str, Any] = {}
    for server in sorted(
        servers, key=lambda server: server.name != (server.linked_name or server.original_name)
    ):
        server.name = _unique_name(server.name, "-", edit.definition(server.entry), taken)
