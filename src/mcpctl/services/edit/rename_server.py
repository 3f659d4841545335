"""Renaming a server, with all that is kept under its name."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mcpctl.base import edits, files, hints
from mcpctl.base.frozen import frozen
from mcpctl.base.git import repository
from mcpctl.base.paths import Paths, display_path
from mcpctl.client import cache
from mcpctl.client.auth import login_store
from mcpctl.client.daemon import control
from mcpctl.config import load, origins, trust, worktrees
from mcpctl.config.editing import edit
from mcpctl.config.model import Config, Server
from mcpctl.errors import Code, Location, McpctlError, UsageError
from mcpctl.formats.jsonc_edit import Editor
from mcpctl.policy import rules
from mcpctl.policy.renamed_rules import Renaming, RuleChanges
from mcpctl.secrets import store
from mcpctl.services.install import install_records
from mcpctl.services.secrets import grants
from mcpctl.services.sync import renamed_server
from mcpctl.services.sync.entries.enforced_restrictions import Enforced
from mcpctl.services.sync.renamed_server import Followed
from mcpctl.validate.lock import lockfile, repository_files


@frozen
class Renamed:
    # The server file's comes first.
    changes: list[files.Change]
    rules: RuleChanges
    clients: list[Followed]
    # The other file, if it has a server of the old name too.
    namesake_in: Path | None
    was_stopped: bool = False


def rename(config: Config, server: Server, new: str, *, dry_run: bool) -> Renamed:
    paths = config.paths
    edit.check_name(new)
    if new == server.name:
        raise UsageError(f'it is named "{new}" already', "give another name")
    other_file = _other_file(paths, server)
    other_names = _names_in(other_file) if other_file else []
    if other_file and new in other_names:
        effect = "hide" if server.origin.scope == "project" else "be hidden by"
        message = f'"{new}" would {effect} the server of that name in {display_path(other_file)}'
        raise McpctlError(Code.SERVER_EXISTS, message, "choose another name, or rename that server first")
    planned_rules = rule_changes(paths, server, new)

    def write(*, dry_run: bool) -> Renamed:
        # Copies first, so that the server is at no moment without its restrictions.
        ruled = rules.rewrite(paths, planned_rules.copied, planned_rules.moved, dry_run=dry_run)
        imported = origins.read(paths, server.origin.path).get(server.name)
        main = edit.edit_file(
            paths, server.origin.path, lambda editor: _rename_key(editor, server, new), dry_run=dry_run
        )
        if not dry_run:
            origins.write(paths, server.origin.path, {new: imported})
        clients = renamed_server.follow(paths, server, new, dry_run=dry_run)
        file = next(file for file in config.files if file.path == server.origin.path)
        locked = lockfile.rename(file, server.name, new, dry_run=dry_run)
        changes = [main, ruled, locked, *(client.change for client in clients)]
        namesake_in = other_file if server.name in other_names else None
        return Renamed([each for each in changes if each.changed], planned_rules, clients, namesake_in)

    # Whatever can be seen to fail does so before the first write.
    planned = write(dry_run=True)
    for change in planned.changes:
        edits.require_writable(change.path)
    store.read(paths)
    installed = install_records.read(paths)
    if dry_run:
        return planned
    done = write(dry_run=False)
    stopped = control.stop_where(paths, lambda record: record.id == server.id)
    new_id = server.id._replace(name=new)
    if server.id in installed or new_id in installed:
        with install_records.editing(paths) as installed:
            installed.pop(new_id, None)
            if origin := installed.pop(server.id, None):
                installed[new_id] = origin
    if cached := cache.read(paths, server):
        cache.write(paths, replace(server, name=new), cached)
    cache.forget(paths, server)
    keep_old = bool(worktrees.twins(server))
    login_store.rename(paths, server, new, keep_old=keep_old)
    grants.rename(paths, server, new, keep_old=keep_old)
    return replace(done, was_stopped=bool(stopped))


def _rename_key(editor: Editor, server: Server, new: str) -> None:
    if taken := edit.declarations(editor, new):
        message, hint = f'a server named "{new}" already exists', "choose another name, or remove that server"
        raise McpctlError(Code.SERVER_EXISTS, message, hint, location=editor.document.locate(taken[0]))
    declared = edit.declarations(editor, server.name)
    location = Location(server.origin.path)
    if not declared:
        message = f'there is no server named "{server.name}" in this file'
        raise McpctlError(Code.UNKNOWN_SERVER, message, f"run {hints.command('list')}", location=location)
    if len(declared) > 1 or any(at == declared[0] for at, _ in editor.document.duplicates):
        message = f'server "{server.name}" is given twice'
        raise McpctlError(Code.DUPLICATE_NAME, message, "remove one first", location=location)
    editor.rename(declared[0], new)


def _other_file(paths: Paths, server: Server) -> Path | None:
    """The project's for one of the user's servers, trusted or not, and the user's for a project's."""
    if paths.only_server_file or not paths.is_in_project:
        return None
    other = load.main_file(paths) if server.origin.scope == "project" else paths.project_file
    return None if os.path.realpath(other) == server.id.file else other


def _names_in(path: Path) -> list[str]:
    with suppress(McpctlError):
        return list(trust.entries_in(files.read_text(path) or ""))
    return []


def rule_changes(paths: Paths, server: Server, new: str, *, only_restrictions: bool = False) -> RuleChanges:
    cached, other_file = cache.read(paths, server), _other_file(paths, server)
    siblings = [name for name in _names_in(server.origin.path) if name not in (server.name, new)]
    renaming = Renaming(
        server.name,
        new,
        [tool["name"] for tool in cached.tools] if cached else [],
        [*siblings, *(_names_in(other_file) if other_file else ())],
        takes_allow_rules=server.origin.scope == "user",
    )
    # The user's server is used in other projects too, unless they have their own of that name.
    places = Enforced(paths, is_for_project=server.origin.scope != "user").elsewhere
    if repository.up_to_root(paths.project):
        below = repository_files.folders_with(paths.project, rules.FILE_NAME)
        places = [*places, *(replace(paths, workspace=each, project=each) for each in below)]
    places = [paths, *(each for each in places if server.name not in _names_in(each.project_file))]
    found = dict.fromkeys(rule for place in places for rule in rules.load(place, in_any_workspace=True))
    return renaming.changes([rule for rule in found if rule.action != "allow" or not only_restrictions])
