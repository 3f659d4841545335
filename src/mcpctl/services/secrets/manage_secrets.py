"""Storing, listing, granting and removing secrets."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from mcpctl.base import hints
from mcpctl.client.daemon import control
from mcpctl.config.model import Config, Server, Stdio
from mcpctl.config.schema import BEARER_KEY
from mcpctl.config.secrets import stored_secrets
from mcpctl.config.variables import FOLDERS, references
from mcpctl.config.variables.expand import is_variable_name
from mcpctl.errors import Code, Diagnostic, McpctlError, UsageError, did_you_mean
from mcpctl.secrets import store
from mcpctl.secrets.store import Grant, Record, Store

MAX_NAME_LENGTH = 128


@dataclass(frozen=True)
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
        return bool(os.environ.get(self.name))


def check_name(name: str) -> None:
    """The error does not quote the word, which may be the secret itself."""
    if not is_variable_name(name) or name in FOLDERS or len(name) > MAX_NAME_LENGTH:
        hint = "use a variable's name, such as GITHUB_TOKEN; the value is asked for, or read from stdin"
        raise UsageError("that cannot be a secret's name", hint)


def _servers_by_variable(config: Config) -> dict[str, list[Server]]:
    naming: dict[str, list[Server]] = {}
    for file in config.files:
        for server in file.servers.values():
            for name in references.storable(server):
                naming.setdefault(name, []).append(server)
    return naming


def listing(config: Config) -> list[Listed]:
    naming, loaded = _servers_by_variable(config), {os.path.realpath(file.path) for file in config.files}
    found = []
    for name, record in sorted(store.read(config.paths).secrets.items()):
        servers = naming.get(name, [])
        allowed = [server for server in servers if stored_secrets.may_use(server, record)]
        refused = [server for server in servers if not stored_secrets.may_use(server, record)]
        found.append(
            Listed(name, record, allowed, refused, [g for g in record.grants if g.file not in loaded])
        )
    return found


def put(config: Config, name: str, record: Record) -> Listed:
    """Store the secret, and grant it to the servers of the user's own file that name it."""
    with store.editing(config.paths) as contents:
        contents.put(name, record)
        for server in config.files[0].servers.values():
            if name in references.storable(server):
                contents.allow(name, stored_secrets.grant_for(server))
    _stop_users_of(config, [name])
    return next(each for each in listing(config) if each.name == name)


def allow(config: Config, name: str, server: Server) -> None:
    server.require_valid()
    with store.editing(config.paths) as contents:
        _require_stored(contents, name)
        if name not in references.storable(server):
            setting = (
                f"env.{name}=${{{name}}}" if isinstance(server.transport, Stdio) else f"{BEARER_KEY}={name}"
            )
            hint = server.advise("name it in the entry, which allows it too", setting)
            raise McpctlError(Code.SECRET_UNUSED, f'server "{server.name}" does not name {name}', hint)
        contents.allow(name, stored_secrets.grant_for(server))


def remove(config: Config, names: Sequence[str]) -> list[Listed]:
    """All of them or none. Returns them as they were."""
    removed, naming = [each for each in listing(config) if each.name in names], _servers_by_variable(config)
    with store.editing(config.paths) as contents:
        for name in dict.fromkeys(names):
            _require_stored(contents, name)
            del contents.secrets[name]
            contents.awaited |= {name} & awaited_by(naming.get(name, []))
    _stop_users_of(config, names)
    return removed


def _stop_users_of(config: Config, names: Sequence[str]) -> None:
    control.stop_where(
        config.paths,
        lambda record: not set(names).isdisjoint(record.secrets),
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
    for name, record in records.items():
        try:
            values[name] = await value_of(name, record)
        except McpctlError as error:
            warnings.append(error.as_diagnostic("warning"))
    for server in servers:
        for name, refusal in server.stored.refusals.items():
            # An environment cannot be given to some of a program's servers and not to others.
            also = "; the program gets it for another server, and may pass it to this one" * (name in values)
            warnings.append(server.finding("warning", refusal.code, refusal.message + also, refusal.hint))
    return values, warnings
