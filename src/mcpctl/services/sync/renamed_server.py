"""After a rename, a client keeps its name for the server, and its proxy entries follow."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from mcpctl.base import files, hints
from mcpctl.base.paths import Paths
from mcpctl.config.dialects import known_clients
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.dialects.import_entry import read_entry
from mcpctl.config.editing import client_file, entry_keys
from mcpctl.config.entry import read_server
from mcpctl.config.launch.runs_mcpctl import serves_our_servers
from mcpctl.config.model import Server
from mcpctl.errors import Code, McpctlError
from mcpctl.services.sync import known_entries, links, sync_clients
from mcpctl.services.sync.links import Link
from mcpctl.tools.names import is_plain

_OPTIONS_WITH_VALUE = ("--workspace", "--config", "--ca-file", "--mode", "--allow", "--trace", "--client")


class Followed(NamedTuple):
    client: str
    # What the client calls the server. None if it only has a proxy entry that sync does not manage.
    name: str | None
    change: files.Change
    # Its proxy entries that mcpctl did not write, and that go on naming the old name.
    left: Sequence[str] = ()


def follow(paths: Paths, server: Server, new: str, *, dry_run: bool) -> list[Followed]:
    followed, seen_files = [], set()
    for project in (False, True):
        for dialect in sync_clients.linked(paths, project=project):
            try:
                with nullcontext() if dry_run else links.locked(paths):
                    link = links.read(paths, dialect.name, project=project)
                    each = _follow(paths, link, dialect, server, new, dry_run)
            except McpctlError as error:
                forget = hints.command("sync", dialect.name, *hints.flags(project=project), "--forget")
                message = f"{dialect.name} cannot follow the rename: {error.message}"
                # Unlinking cures neither a full disk nor a damaged record of our own, which have their own advice.
                is_ours = error.code in (Code.WRITE_FAILED, Code.BAD_SYNC_RECORD)
                hint = error.hint if is_ours else f"mend that, or unlink it with {forget}"
                raise McpctlError(error.code, message, hint, location=error.location) from error
            seen_files.add(os.path.realpath(each.change.path))
            followed.append(each)
    for link in _unlinked(paths, server):
        if (real := os.path.realpath(link.file)) not in seen_files:
            seen_files.add(real)
            followed.append(_follow_unlinked(paths, link, server, new, dry_run))
    if not dry_run:
        known_entries.rename(paths, server.id, new)
    return [each for each in followed if each.name or each.change.changed or each.left]


def _unlinked(paths: Paths, server: Server) -> Iterator[Link]:
    """The files that may have a proxy entry for it, each with the link that it would have."""
    for project in (False, True):
        source = server.id.file if project == (server.origin.scope == "project") else ""
        for client, file in sync_clients.found_here(paths, project=project).items():
            yield Link(client, project, str(file), source)
    for file in known_entries.files_with(paths, server.id):
        yield Link((known_clients.by_path(file) or known_clients.UNKNOWN).name, False, str(file))


def _follow_unlinked(paths: Paths, link: Link, server: Server, new: str, dry_run: bool) -> Followed:
    """Only the entries that `export` wrote are changed."""
    path, dialect = Path(link.file), known_clients.DIALECTS.get(link.client, known_clients.UNKNOWN)
    exported = [name for name, each in known_entries.read(paths, path).items() if each.id == server.id]
    own_link = replace(link, is_project=True, source=server.id.file)
    left: list[str] = []

    def decide(existing: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        found = {
            name: _repointed(paths, own_link if name in exported else link, dialect, entry, server, new)
            for name, entry in existing.items()
        }
        left[:] = [name for name, entry in found.items() if entry and name not in exported]
        return {name: entry for name, entry in found.items() if entry and name in exported}

    try:
        change = client_file.change_entries(paths, dialect, path, decide, dry_run=True)
    except McpctlError:
        return Followed(link.client, None, files.Change(path, "", ""), exported)
    if change.changed and not dry_run:
        change = _change(paths, dialect, path, decide, dry_run=False)
    return Followed(link.client, None, change, left)


def _change(
    paths: Paths,
    dialect: Dialect,
    path: Path,
    decide: client_file.Decide,
    *,
    dry_run: bool,
    folders: Sequence[str] = (),
) -> files.Change:
    """An entry that was as mcpctl wrote it still counts as that afterwards."""
    known, renewed = known_entries.read(paths, path), {}

    def noting(existing: Mapping[str, Any]) -> Mapping[str, dict[str, Any] | None]:
        edits = decide(existing)
        for name in edits.keys() & known.keys():
            if known[name].hash == known_entries.hash_of(existing[name], dialect):
                renewed[name] = replace(known[name], hash=known_entries.hash_of(edits[name], dialect))
        return edits

    change = client_file.change_entries(paths, dialect, path, noting, dry_run=dry_run, folders=folders)
    if not dry_run:
        known_entries.note(paths, path, renewed)
    return change


def _follow(paths: Paths, link: Link, dialect: Dialect, server: Server, new: str, dry_run: bool) -> Followed:
    path = client_file.find(dialect, paths, project=True) if link.is_project else Path(link.file)
    is_source = link.source == server.id.file
    own_name = link.with_names_for([server.name], keep_all=True).their_name(server.name)
    # A disabled server may be missing from the client, whose rules still name it.
    is_known = server.name in link.choices or (not server.enabled and is_plain(own_name))
    is_known |= entry_keys.of(own_name, link.choice(server.name).project) in link.hashes

    def decide(existing: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        nonlocal is_known
        edits = {}
        for name, entry in existing.items():
            if edited := _repointed(paths, link, dialect, entry, server, new):
                edits[name] = edited
                before, after = (
                    links.hash_of(client_file.normalize_entry(each, dialect)) for each in (entry, edited)
                )
                if before in link.hashes.get(name, ()):
                    link.hashes[name] = [after]
        is_known |= own_name in edits
        return edits

    change = _change(paths, dialect, path, decide, dry_run=dry_run, folders=link.folders)
    if is_source:
        link.choices.pop(new, None)
        choices = link.choices.pop(server.name, links.Choices())
        link.choices[new] = replace(choices, name=own_name if is_known and own_name != new else None)
    if not dry_run:
        links.write(paths, link)
    return Followed(link.client, own_name if is_source and is_known else None, change)


def _repointed(
    paths: Paths, link: Link, dialect: Dialect, entry: Any, server: Server, new: str
) -> dict[str, Any] | None:
    """The entry with the new name, if it runs the proxy for this server. All else in it stays as it is."""
    if not isinstance(entry, dict):
        return None
    for key, words in entry.items():
        if not isinstance(words, list) or "proxy" not in words:
            continue
        for index in range(words.index("proxy") + 1, len(words)):
            if words[index] == server.name and words[index - 1] not in _OPTIONS_WITH_VALUE:
                theirs, _ = read_server("", read_entry("", (), entry, dialect).entry, server.origin, {})
                if serves_our_servers(theirs) and _reads_file_of(paths, link, words, server):
                    return entry | {key: [*words[:index], new, *words[index + 1 :]]}
    return None


def _reads_file_of(paths: Paths, link: Link, words: list[Any], server: Server) -> bool:
    split = [part for word in map(str, words) for part in word.split("=", word.startswith("--"))]
    given = dict(pairwise(split))
    if (named := given.get("--config")) and not named.lower().endswith(".toml"):
        return os.path.realpath(os.path.expanduser(named)) == server.id.file
    if "--user" in words:
        return server.origin.scope == "user" if link.is_project else link.source == server.id.file
    if "--workspace" in given and ("--project" in words or server.origin.scope == "project"):
        is_here = os.path.realpath(paths.project / given["--workspace"]) == str(paths.project)
        return is_here and server.origin.scope == "project"
    return link.source == server.id.file and (link.is_project or "--project" not in words)
