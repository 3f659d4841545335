"""The files and pastes that servers are imported from."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mcpctl.base import files, hints
from mcpctl.base.frozen import frozen
from mcpctl.base.paths import Paths, display_path
from mcpctl.config import load, other_files, servers_in_toml
from mcpctl.config.dialects import foreign_file, known_clients, loose_forms
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.dialects.import_entry import ImportedEntry, looks_like_server, read_all, read_entry
from mcpctl.config.editing import edit
from mcpctl.config.model import Source
from mcpctl.errors import Code, Diagnostic, Location, McpctlError, UsageError, did_you_mean
from mcpctl.validate.other_clients import client_files

# A full tool name has at most 64 characters, so a longer server name leaves too few for the tool.
_LONG_NAME = 32


@frozen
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


def from_text(
    text: str, path: Path, paths: Paths, dialect: Dialect | None, name: str | None = None
) -> ImportSource:
    document = foreign_file.parse_for_import(text, path, dialect, paths.project)
    root = load.root_object(document)
    other_files.refuse_description(root, path)
    if looks_like_server(root):
        if not name:
            raise UsageError("that is one server's entry, without its name", "give it one with --name")
        dialect = (
            dialect or known_clients.manager_of({name: root}, path) or known_clients.by_shape({name: root})
        )
        return ImportSource(
            dialect, path, [loose_forms.reread(read_entry(name, (), root, dialect), dialect, path)], document
        )
    dialect = dialect or known_clients.manager_of(root, path) or foreign_file.recognise(document, root)
    if dialect.is_toml:
        dialect = replace(dialect, more_roots=lambda _workspace: list(servers_in_toml.TOML_ROOTS))
    as_written = [*read_all(root, dialect, paths.project, path), *loose_forms.in_lists(root, dialect)]
    imported_entries = [loose_forms.reread(each, dialect, path) for each in as_written]
    if not imported_entries:
        _refuse_misspelt_root(root, document, dialect)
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


def _refuse_misspelt_root(root: dict[str, Any], document: Source, dialect: Dialect) -> None:
    roots = (dialect.root, "mcpServers", "servers")
    for key, value in root.items():
        holds_servers = isinstance(value, dict) and any(map(looks_like_server, value.values()))
        if holds_servers and key not in roots and (meant := loose_forms.meant_by(key, roots)):
            message, hint = f'there are no servers, as the key "{key}" is unknown', f'did you mean "{meant}"?'
            raise McpctlError(Code.NO_SERVERS, message, hint, location=document.locate((key,)))


def from_file(path: Path, paths: Paths, dialect: Dialect | None, name: str | None = None) -> ImportSource:
    other_files.refuse_bundle(path)
    if (text := files.read_text(path)) is None:
        hint = "name a file, - for a paste, or a client: " + ", ".join(sorted(known_clients.SOURCES))
        raise McpctlError(Code.MISSING_FILE, "there is no such file", hint, location=Location(path))
    try:
        return from_text(text, path, paths, dialect, name)
    except McpctlError as error:
        if error.code is not Code.SYNTAX or path.suffix.lower() not in (".yaml", ".yml"):
            raise
        hint = f"convert it to JSON, as `yq -o json` does, and pipe that to {hints.command('import', '-')}"
        raise McpctlError(error.code, "mcpctl reads no YAML", hint, location=Location(path)) from error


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
            converted for _, converted in found if name in (converted.name, usable_name(converted.name))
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


def usable_name(name: str) -> str:
    if len(name) > _LONG_NAME:
        name = name.rstrip("/").rpartition("/")[2]
    return re.sub(r"[^\w-]+", "-", name).strip("-")[: edit.MAX_NAME_LENGTH - 4] or "server"
