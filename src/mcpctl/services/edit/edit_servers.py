"""Add, remove, enable and disable servers, including warnings and the clean-up of caches and logins."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from mcpctl.base import files, journal
from mcpctl.base.frozen import frozen
from mcpctl.base.paths import Paths
from mcpctl.client import cache
from mcpctl.client.auth import login_store
from mcpctl.client.daemon import control
from mcpctl.config import load, trust, worktrees
from mcpctl.config.editing import edit, restrictions
from mcpctl.config.model import Config, Scope, Server, ServerFile
from mcpctl.config.secrets import for_masking, stored_secrets
from mcpctl.config.settings import Settings
from mcpctl.config.variables import references
from mcpctl.errors import Code, Diagnostic, McpctlError, did_you_mean
from mcpctl.services.install import install_records
from mcpctl.services.secrets import grants
from mcpctl.tools.names import full_name


@frozen
class Addition:
    name: str
    enabled: bool
    outcome: str
    change: files.Change
    warnings: tuple[Diagnostic, ...]
    # The stored secrets that it may use.
    secrets: list[str]
    # The restrictions that it has from the entry that it replaced.
    kept: Sequence[str] = ()


def add(
    paths: Paths,
    name: str,
    entry: Mapping[str, Any],
    *,
    project: bool = False,
    force: bool = False,
    dry_run: bool = False,
    typed: Collection[str] | None = None,
) -> Addition:
    """`typed` are the secrets that the user named or gave, if the entry is not all of the user's typing."""
    path = edit.target_file(paths, project=project)
    outcome, change = edit.add(paths, path, name, entry, force=force, dry_run=dry_run)
    server = written_file(paths, change, project=project).servers[name]
    old = None
    if outcome != "added":
        old = load.parse_file(change.before or change.after, path, server.origin.scope).servers.get(name)
    typed = references.storable(server) if typed is None else typed
    secrets, warnings = grants.after_typed_edit(paths, old, server, typed, dry_run=dry_run)
    warnings += check_written(paths, change, [name], project=project)
    kept = ["its off switch"] if not server.enabled and not entry.get("disabled") else []
    if any(getattr(server, key) != set(entry.get(key, ())) for key in restrictions.FILTERS):
        kept.append("its tool filter")
    return Addition(name, server.enabled, outcome, change, tuple(warnings), secrets, kept)


def written_file(paths: Paths, change: files.Change, *, project: bool) -> ServerFile:
    scope: Scope = "project" if project else "named" if paths.only_server_file else "user"
    return _parse(change.after, change.path, scope)


# An edit looks at its result several times, and a large file is slow to parse.
_parse = lru_cache(maxsize=1)(load.parse_file)


def check_written(
    paths: Paths, change: files.Change, names: Sequence[str], *, project: bool
) -> list[Diagnostic]:
    """Warnings about the servers that were just written. Those about grants come from `grants`."""
    from mcpctl.validate.report import check_server

    file = stored_secrets.attach(paths, written_file(paths, change, project=project))
    for_masking.remember(file.servers.values())
    found = [
        finding
        for name in names
        if name in file.servers
        for finding in check_server(file, file.servers[name], paths.workspace)
        if finding.code != Code.SECRET_NOT_ALLOWED
    ]
    # Errors become warnings: the server may be meant for another machine, so it is written anyway.
    warnings = [replace(finding, severity="warning") for finding in found]
    if project:
        settings = Settings.load(paths.settings_file)
        # After a dry run the file is as before.
        return (
            warnings
            if trust.is_trusted(paths, settings)
            else [*warnings, load.untrusted_notice(paths, settings)]
        )
    for server in project_servers(paths):
        if server.name in names:
            message = f'the project has its own server "{server.name}", which wins here'
            warnings.append(
                Diagnostic(
                    "warning", Code.SHADOWED_SERVER, message, None, server.name, server.origin.locate()
                )
            )
    return warnings


def project_servers(paths: Paths) -> list[Server]:
    """The project's servers, if they are trusted and can be read."""
    with suppress(McpctlError):
        if os.path.exists(paths.project_file):
            return [
                server for server in load.load(paths).servers.values() if server.origin.scope == "project"
            ]
    return []


def remove(config: Config, servers: Sequence[Server]) -> list[files.Change]:
    changes = edit.remove(config, servers)
    control.stop_servers(config.paths, servers)
    grants.revoke(config.paths, servers)
    install_records.forget(config.paths, servers)
    for server in servers:
        cache.forget(config.paths, server)
        if not worktrees.twins(server):
            has_login = bool(login_store.folders_of_server(config.paths, server))
            lost = f'the login to "{server.name}", which was deleted' if has_login else None
            journal.when_done(partial(login_store.forget, config.paths, server), lost=lost)
    gone = [server for server in servers if not worktrees.twins(server)]
    kept = [server for server in config.servers.values() if server not in gone]
    for folder in login_store.unused_company_folders(config.paths, gone, kept):
        journal.when_done(partial(login_store.delete, folder), lost="the company's login, which was deleted")
    return changes


def set_enabled(
    config: Config, servers: Sequence[Server], *, on: bool, tools: Sequence[str] = ()
) -> tuple[list[files.Change], list[Diagnostic]]:
    """Enable or disable servers, or only their `tools` (written as `git_log` or `mcp_git_git_log`)."""
    own_names, warnings = {}, []
    for server in servers:
        cached = cache.read(config.paths, server)
        known = [tool["name"] for tool in cached.tools] if cached else []
        prefix = full_name(server.name, "")
        own_names[server.name] = [tool if tool in known else tool.removeprefix(prefix) for tool in tools]
        for tool in own_names[server.name]:
            if known and tool not in known:
                message = f'server "{server.name}" had no tool "{tool}" when it was last connected'
                warnings.append(
                    Diagnostic("warning", Code.UNKNOWN_TOOL, message, did_you_mean(tool, known), server.name)
                )
    changes = edit.switch(config, servers, on=on, tools=own_names)
    if not on and not tools:
        control.stop_servers(config.paths, servers, because="it was disabled")
    return changes, warnings
