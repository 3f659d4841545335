"""Taking back a rename is a rename too: logins and rules that came since must follow the server."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from mcpctl.base.paths import Paths, ServerId
from mcpctl.client.auth import login_store
from mcpctl.config import load, trust, worktrees
from mcpctl.config.model import Scope, Server
from mcpctl.policy import rules
from mcpctl.services.edit import rename_server
from mcpctl.services.history.taking_back import Outcome


class Rename(NamedTuple):
    # As seen from the server's own project, wherever `undo` runs.
    paths: Paths
    server: Server
    earlier_name: str


def among(paths: Paths, outcome: Outcome) -> Iterator[Rename]:
    for change in outcome.changes:
        present, earlier = trust.entries_in(change.before or ""), trust.entries_in(change.after)
        kept = {name for name in present if ServerId.of(change.path, name) in outcome.servers_left}
        match [*(present.keys() - earlier.keys()) | kept], [*earlier.keys() - present.keys()]:
            case [name], [earlier_name] if present[name] == earlier[earlier_name]:
                folder = change.path.parent.parent
                own = os.path.realpath(load.main_file(paths))
                scope: Scope = "user" if os.path.realpath(change.path) == own else "project"
                place = paths if scope == "user" else replace(paths, workspace=folder, project=folder)
                if scope == "user" or change.path == place.project_file:
                    file = load.parse_file(change.before or "", change.path, scope)
                    yield Rename(place, file.servers[name], earlier_name)


def make_room(rename: Rename) -> None:
    """A login under the earlier name was left by another server, whose `add` has been taken back."""
    earlier = replace(rename.server, name=rename.earlier_name)
    if not worktrees.twins(earlier):
        for folder in login_store.folders_of_server(rename.paths, earlier):
            login_store.delete(folder)


def carry_restrictions(rename: Rename, outcome: Outcome, *, dry_run: bool) -> None:
    """Raises if a rule would stop matching, and cannot be copied."""
    paths, server, name = rename
    copied = rename_server.rule_changes(paths, server, name, only_restrictions=True).copied
    if (change := rules.rewrite(paths, copied, (), dry_run=dry_run)).changed:
        outcome.changes.append(change)
        outcome.files = list(dict.fromkeys([*outcome.files, change.path]))


def carry_logins(rename: Rename) -> None:
    paths, server, name = rename
    login_store.rename(paths, server, name, keep_old=bool(worktrees.twins(server)))
