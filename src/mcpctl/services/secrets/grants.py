"""Keeping the stored secrets' grants in step with edits to a server file."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from mcpctl.base import files, hints
from mcpctl.base.paths import Paths
from mcpctl.config import trust, worktrees
from mcpctl.config.model import Server
from mcpctl.config.secrets import stored_secrets
from mcpctl.config.transport_settings import Stdio
from mcpctl.config.variables import references
from mcpctl.errors import Code, Diagnostic, McpctlError
from mcpctl.secrets import store
from mcpctl.secrets.store import Store

# A URL's scheme, and its host and port. A plain reference may be part of those.
_ORIGIN = re.compile(r"\b(\w{1,32}://)(?:[^/?#\s]*@)?((?:[^/?#\s$]|\$\{\w+\})*)(?=[/?#\s]|$)")


class Outcome(NamedTuple):
    # The stored secrets that the server may use.
    granted: list[str]
    # About each other one that it names.
    warnings: list[Diagnostic]


def allow(paths: Paths, contents: Store, name: str, server: Server) -> None:
    """This replaces the grant for an earlier definition of the same server."""
    name = contents.name_for(name, server.account_id.file)
    _end(paths, contents, name, server)
    contents.set_grants(
        name, [*contents.secrets[name].grants, stored_secrets.grant_for(server, paths.workspace)]
    )


def _end(paths: Paths, contents: Store, name: str, server: Server) -> None:
    """A grant that another worktree's file still uses stays."""
    grants = contents.secrets[name].grants
    if own := [grant for grant in grants if stored_secrets.is_for(server, grant)]:
        twins = worktrees.twins(server)
        ended = [
            grant
            for grant in own
            if not any(stored_secrets.holds(twin, grant, paths.workspace) for twin in twins)
        ]
        contents.set_grants(name, (grant for grant in grants if grant not in ended))


def _origins(texts: Iterable[str]) -> set[str]:
    return {"".join(found).lower() for text in texts for found in _ORIGIN.findall(text)}


def _has_new_host(old: Server, new: Server) -> bool:
    was, now = old.transport, new.transport
    if isinstance(was, Stdio) and isinstance(now, Stdio):
        # A local server may pass its key on to a URL, as a bridge does.
        before, after = (_origins([*each.args, *each.env.values()]) for each in (was, now))
        return bool(before - after and after - before)
    if isinstance(was, Stdio) or isinstance(now, Stdio):
        return True
    first, second = (_ORIGIN.match(each.url.lower()) for each in (was, now))
    return first.groups() != second.groups() if first and second else was.url != now.url


def after_typed_edit(
    paths: Paths, old: Server | None, new: Server, typed: Collection[str], *, dry_run: bool = False
) -> Outcome:
    """The server gains the `typed` secrets, and keeps those that it had unless its host has changed.

    A secret that it only named before stays out of reach: `set NAME connect_timeout=60` approves nothing.
    """
    named, has_moved = references.storable(new), bool(old and _has_new_host(old, new))

    def settle(contents: Store) -> Outcome:
        had = stored_secrets.usable_by(old, contents, paths.workspace) if old else []
        due = [*typed] if has_moved else [*typed, *had]
        granted = [name for name in named if stored_secrets.record_for(new, name, contents) and name in due]
        warnings = list(_refusals(paths, contents, old, new, granted))
        for name in contents.secrets:
            if (variable := store.variable_of(name)) in granted:
                allow(paths, contents, variable, new)
            elif has_moved:
                _end(paths, contents, name, new)
        for name in contents.refused.keys() & typed:
            contents.refused[name] = [each for each in contents.refused[name] if each != new.account_id]
        return Outcome(granted, warnings)

    if not named and not has_moved:
        return Outcome([], [])
    before = store.read_or_empty(paths)
    outcome = settle(after := replace(before, secrets={**before.secrets}, refused={**before.refused}))
    if dry_run or after == before:
        return outcome
    with store.editing(paths) as contents:
        return settle(contents)


def after_import(
    paths: Paths, changed: Collection[tuple[Server | None, Server]], *, dry_run: bool
) -> list[Diagnostic]:
    """An imported entry is someone else's, even if it has the name and the command of an earlier one."""
    contents = store.read_or_empty(paths)
    warnings = [found for old, new in changed for found in _refusals(paths, contents, old, new, ())]
    if not dry_run:
        revoke(paths, [new for _, new in changed])
    return warnings


def _refusals(
    paths: Paths, contents: Store, old: Server | None, new: Server, granted: Collection[str]
) -> Iterator[Diagnostic]:
    had = stored_secrets.usable_by(old, contents, paths.workspace) if old else []
    for name in references.storable(new):
        if name in granted or name not in contents.secrets or (name not in had and os.environ.get(name)):
            continue
        message = f"it may not use the stored secret {name}"
        if old and name in had:
            why = "its host has changed" if _has_new_host(old, new) else "its entry was replaced"
            message = f"it may no longer use the stored secret {name}, as {why}"
        hint = f"if you trust it, run {allow_command(paths, name, new)}"
        yield new.finding("warning", Code.SECRET_NOT_ALLOWED, message, hint)


def allow_command(paths: Paths, name: str, server: Server) -> str:
    """It chooses the file wherever the bare name could mean another server."""
    flags = hints.flags(project=server.origin.scope == "project")
    if server.origin.scope == "user" and paths.is_in_project:
        with suppress(McpctlError):
            flags = hints.flags(
                user=server.name in trust.entries_in(files.read_text(paths.project_file) or "")
            )
    return hints.command("secret", "allow", name, server.name, *flags)


def _with_grants(paths: Paths, servers: Iterable[Server]) -> list[Server]:
    grants = {grant for record in store.read_or_empty(paths).secrets.values() for grant in record.grants}
    return [server for server in servers if any(stored_secrets.is_for(server, grant) for grant in grants)]


def revoke(paths: Paths, servers: Iterable[Server]) -> None:
    """For servers that were removed, or replaced with an entry that someone else wrote."""
    if granted := _with_grants(paths, servers):
        with store.editing(paths) as contents:
            for name in contents.secrets:
                for server in granted:
                    _end(paths, contents, name, server)


def rename(paths: Paths, server: Server, new_name: str, *, keep_old: bool) -> None:
    """Carry its grants to the new name, which gains no other. `keep_old` copies them, for another worktree."""
    renamed = replace(server, name=new_name)
    was_refused = any(server.account_id in each for each in store.read_or_empty(paths).refused.values())
    if not was_refused and not _with_grants(paths, [server, renamed]):
        return
    with store.editing(paths) as contents:
        for name in contents.secrets:
            _end(paths, contents, name, renamed)
            grants = contents.secrets[name].grants
            own = [grant for grant in grants if stored_secrets.is_for(server, grant)]
            carried = [grant._replace(file=server.account_id.file, server=new_name) for grant in own]
            contents.set_grants(name, [*(each for each in grants if keep_old or each not in own), *carried])
        for refused in contents.refused.values():
            if server.account_id in refused:
                refused.append(renamed.account_id)
