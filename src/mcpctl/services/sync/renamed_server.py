"""After a rename, a linked client keeps its name for the server, and its proxy entries follow."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from mcpctl.base import files, hints
from mcpctl.base.paths import Paths
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.dialects.import_entry import read_entry
from mcpctl.config.editing import client_file, entry_keys
from mcpctl.config.entry import read_server
from mcpctl.config.launch.runs_mcpctl import serves_our_servers
from mcpctl.config.model import Server
from mcpctl.errors import McpctlError
from mcpctl.services.sync import known_entries, links, sync_clients
from mcpctl.services.sync.links import Link
from mcpctl.tools.names import is_plain

_OPTIONS_WITH_VALUE = ("--workspace", "--config", "--ca-file", "--mode", "--allow", "--trace", "--client")


class Followed(NamedTuple):
    client: str
    # What the client calls the server. None if it only has a proxy entry that sync does not manage.
    name: str | None
    change: files.Change


def follow(paths: Paths, server: Server, new: str, *, dry_run: bool) -> list[Followed]:
    followed = []
    for project in (False, True):
        for dialect in sync_clients.linked(paths, project=project):
            try:
                with nullcontext() if dry_run else links.locked(paths):
                    link = links.read(paths, dialect.name, project=project)
                    each = _follow(paths, link, dialect, server, new, dry_run)
            except McpctlError as error:
                forget = hints.command("sync", dialect.name, *hints.flags(project=project), "--forget")
                message = f"{dialect.name} cannot follow the rename: {error.message}"
                hint = f"mend that, or unlink it with {forget}"
                raise McpctlError(error.code, message, hint, location=error.location) from error
            followed += [each] if each.name or each.change.changed else []
    if not dry_run:
        known_entries.rename(paths, server.id.file, server.name, new)
    return followed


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

    change = client_file.change_entries(paths, dialect, path, decide, dry_run=dry_run, folders=link.folders)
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
