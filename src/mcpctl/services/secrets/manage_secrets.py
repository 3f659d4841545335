"""Storing, listing, granting and removing secrets."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from mcpctl.base import hints, journal
from mcpctl.base.frozen import frozen
from mcpctl.base.git import repository
from mcpctl.base.paths import Paths
from mcpctl.client.daemon import control
from mcpctl.config import load
from mcpctl.config.model import Config, Server
from mcpctl.config.schema import BEARER_KEY
from mcpctl.config.secrets import stored_secrets
from mcpctl.config.transport_settings import Stdio
from mcpctl.config.variables import FOLDERS, references
from mcpctl.config.variables.expand import is_variable_name
from mcpctl.errors import Code, Diagnostic, McpctlError, UsageError, did_you_mean
from mcpctl.secrets import store
from mcpctl.secrets.store import Grant, Record, Store
from mcpctl.services.secrets import grants

MAX_NAME_LENGTH = 128


@frozen
class Listed:
    name: str
    record: Record
    # The loaded servers that name it.
    used_by: list[Server]
    not_allowed: list[Server]
    # The grants to servers of files that are not loaded here, such as another project's.
    elsewhere: list[Grant]

    @property
    def is_overridden(self) -> bool:
        return not self.record.was_adopted and bool(os.environ.get(store.variable_of(self.name)))


def check_name(name: str) -> None:
    """The error does not quote the word, which may be the secret itself."""
    name = re.sub(r"@[0-9a-f]{8}\Z", "", name)
    if not is_variable_name(name) or name in FOLDERS or len(name) > MAX_NAME_LENGTH:
        hint = "use a variable's name, such as GITHUB_TOKEN; the value is asked for, or read from stdin"
        raise UsageError("that cannot be a secret's name", hint)


def _project_account(paths: Paths) -> str:
    return repository.in_main_worktree(os.path.realpath(paths.project_file))


def meant_by(paths: Paths, name: str) -> str:
    """In a project that has a value of its own, the name means that one."""
    return store.read(paths).name_for(name, _project_account(paths))


def name_to_store(config: Config, name: str, *, project: bool) -> str:
    """With `project`, no other file's server gets the value."""
    paths = config.paths
    contents, file = store.read(paths), _project_account(paths)
    if project:
        paths.require_project()
    if name != store.variable_of(name):
        _require_stored(contents, name)
        return name
    if record := contents.secrets.get(name):
        is_anothers = {grant.file for grant in record.grants} != {file}
    else:
        is_anothers = any(
            each.origin.scope != "project" for each in _servers_by_variable(config).get(name, ())
        )
    return store.own_name(name, file) if project and is_anothers else contents.name_for(name, file)


def _servers_by_variable(config: Config) -> dict[str, list[Server]]:
    """By the name of the secret that each means."""
    contents = store.read_or_empty(config.paths)
    naming: dict[str, list[Server]] = {}
    for file in config.files:
        for server in file.servers.values():
            for name in references.storable(server):
                naming.setdefault(contents.name_for(name, server.account_id.file), []).append(server)
    return naming


def listing(config: Config) -> list[Listed]:
    naming = _servers_by_variable(config)
    loaded = {repository.in_main_worktree(os.path.realpath(file.path)) for file in config.files}
    found = []
    for name, record in sorted(store.read(config.paths).secrets.items()):
        servers = naming.get(name, [])
        allowed = [
            server for server in servers if stored_secrets.may_use(server, record, config.paths.workspace)
        ]
        refused = [
            server for server in servers if not stored_secrets.may_use(server, record, config.paths.workspace)
        ]
        elsewhere = [
            grant for grant in record.grants if repository.in_main_worktree(grant.file) not in loaded
        ]
        found.append(Listed(name, record, allowed, refused, elsewhere))
    return found


def required_by(server: Server) -> list[str]:
    """The variables that the store could fill in, and that the server cannot do without."""
    stdio = server.transport
    # A shell may give the variables in its own script their values.
    if isinstance(stdio, Stdio) and stdio.is_shell:
        named = list(dict.fromkeys(references.in_texts(stdio.env.values())))
    else:
        named = references.storable(server)
    return [name for name in named if name not in references.with_default(server)]


def missing(paths: Paths, servers: Iterable[Server]) -> dict[str, list[str]]:
    """The variables that enabled servers need and that are neither stored nor set, each with those servers."""
    contents = store.read_or_empty(paths)
    found: dict[str, list[str]] = {}
    for server in servers:
        if not server.enabled or server.problem or server.refusal:
            continue
        for name in required_by(server):
            if not stored_secrets.record_for(server, name, contents) and not os.environ.get(name):
                found.setdefault(name, []).append(server.name)
    return dict(sorted(found.items()))


async def value(paths: Paths, name: str) -> str:
    from mcpctl.secrets.values import value_of

    contents = store.read(paths)
    _require_stored(contents, name)
    return await value_of(name, contents.secrets[name])


def put(config: Config, name: str, record: Record) -> tuple[Listed, list[Server]]:
    """Store the secret. Returns also the servers that gain it, which only a new name's do."""
    with store.editing(config.paths) as contents:
        is_new, refused = name not in contents.secrets, contents.refused.get(name, [])
        contents.put(name, record)
    # Read the servers only now: an `add` that ran meanwhile either is seen here, or has seen the secret.
    config = load.load(config.paths)
    naming = _servers_by_variable(config).get(name, []) if is_new else []
    trusted = [server for server in naming if not (server.origin.scope == "project" and server.refusal)]
    if granted := [server for server in trusted if server.account_id not in refused]:
        with store.editing(config.paths) as contents:
            _require_stored(contents, name)
            for server in granted:
                grants.allow(config.paths, contents, name, server)
    _stop_users_of(config, [name])
    return next(each for each in listing(config) if each.name == name), granted


def allow(config: Config, name: str, server: Server) -> None:
    server.require_valid()
    with store.editing(config.paths) as contents:
        name = store.variable_of(name)
        _require_stored(contents, contents.name_for(name, server.account_id.file))
        if name not in references.storable(server):
            setting = (
                f"env.{name}=${{{name}}}" if isinstance(server.transport, Stdio) else f"{BEARER_KEY}={name}"
            )
            hint = server.advise("name it in the entry, which allows it too", setting)
            raise McpctlError(Code.SECRET_UNUSED, f'server "{server.name}" does not name {name}', hint)
        grants.allow(config.paths, contents, name, server)


def remove(config: Config, names: Sequence[str], *, erase: bool = False) -> list[Listed]:
    """All of them or none. Returns them as they were. `erase` also drops the values that `undo` would need."""
    removed, naming = [each for each in listing(config) if each.name in names], _servers_by_variable(config)
    with store.editing(config.paths) as contents:
        retired = {each.name for each in contents.retired.values()} if erase else set()
        for name in dict.fromkeys(names):
            if name not in retired:
                _require_stored(contents, name)
            contents.secrets.pop(name, None)
            contents.awaited |= {store.variable_of(name)} & awaited_by(naming.get(name, []))
        for each in removed:
            if each.not_allowed:
                contents.refused[each.name] = [server.account_id for server in each.not_allowed]
    if erase:
        journal.when_done(partial(store.erase_retired, config.paths, names))
    _stop_users_of(config, names)
    return removed


def _stop_users_of(config: Config, names: Sequence[str]) -> None:
    control.stop_where(
        config.paths,
        lambda record: not set(map(store.variable_of, names)).isdisjoint(record.secrets),
        because="its secret was changed",
    )


def awaited_by(servers: Sequence[Server]) -> set[str]:
    local = (server.transport for server in servers if isinstance(server.transport, Stdio))
    return {name for stdio in local for name in references.in_arguments(stdio)}


def _require_stored(contents: Store, name: str) -> None:
    if name not in contents.secrets:
        check_name(name)
        hint = did_you_mean(name, contents.secrets) or f"store it with {hints.command('secret', 'set', name)}"
        raise McpctlError(Code.UNKNOWN_SECRET, f"there is no stored secret named {name}", hint)


async def environment(config: Config) -> tuple[dict[str, str], list[Diagnostic]]:
    """The stored secrets that the enabled servers may use. One that cannot be read is left out, with a warning."""
    from mcpctl.secrets.values import value_of

    servers = [server for server in config.servers.values() if server.enabled]
    records = {name: record for server in servers for name, record in server.stored.records.items()}
    values, warnings = {}, []
    for server in servers:
        if server.refusal and references.storable(server):
            warnings.append(replace(server.refusal, severity="warning"))
        for name, refusal in server.stored.refusals.items():
            message, hint = refusal.message, refusal.hint
            # An environment cannot be given to some of a program's servers and not to others.
            if name in records:
                message += "; the program could pass it to this server, so it does not get it"
                hint = f"{hint}\n{server.advise_switch('or turn it off', 'disable')}"
            warnings.append(server.finding("warning", refusal.code, message, hint))
    refused = {name for server in servers for name in server.stored.refusals}
    for name in (each for each in records if each not in refused):
        try:
            values[name] = await value_of(name, records[name])
        except McpctlError as error:
            warnings.append(error.as_diagnostic("warning"))
    return values, warnings
