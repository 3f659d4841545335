"""Which stored secrets a server may use, and reading them when it connects."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from mcpctl.base import files
from mcpctl.base.git import repository
from mcpctl.base.paths import Paths
from mcpctl.config import tls_files
from mcpctl.config.launch import env_file
from mcpctl.config.model import Server, ServerFile, StoredSecrets
from mcpctl.config.transport_settings import Stdio
from mcpctl.config.variables import references
from mcpctl.config.variables.expand import unset_variable
from mcpctl.errors import Code, McpctlError
from mcpctl.secrets import store
from mcpctl.secrets.store import Grant, Record, Store


def _from_file(server: Server, workspace: Path) -> Mapping[str, str]:
    """What the files that it names say about who gets a secret."""
    if not isinstance(server.transport, Stdio):
        return {"ca_file": tls_files.ca_digest(server, workspace)}
    return env_file.read_or_none(server, workspace) or {}


def grant_for(server: Server, workspace: Path) -> Grant:
    return _grant(server, server.origin.scope == "user", _from_file(server, workspace))


def _grant(server: Server, is_own_file: bool, from_file: Mapping[str, str]) -> Grant:
    target = json.dumps([is_own_file, _target(server, is_own_file, from_file)])
    return Grant(*server.account_id, files.digest(target))


def _target(server: Server, is_own_file: bool, from_file: Mapping[str, str]) -> object:
    """All that decides who gets to see a secret."""
    transport = server.transport
    if isinstance(transport, Stdio):
        from mcpctl.config.variables.code_variables import chooses_code

        # In a file that others can change, any variable might send the secret elsewhere, as API_URL would.
        env = sorted(item for item in transport.env.items() if not is_own_file or chooses_code(item[0]))
        target: list[object] = [transport.command, transport.args, transport.cwd, env]
        if transport.env_file:
            # All of it counts, as even the user's own entry may name a file that a `git pull` changes.
            target += [transport.env_file, sorted(from_file.items())]
        return target
    origin = re.match(r"\w+://[^/?#$]*(?=[/?#]|$)", transport.url)
    provider = [transport.oauth.issuer, transport.oauth.accept_issuer]
    if transport.oauth.idp_issuer:
        provider.append(transport.oauth.idp_issuer)
    target = [origin[0].lower() if origin else transport.url, *provider]
    if transport.tls.ca_file:
        # Whoever has that CA's key can pose as the host, and a `git pull` may replace a project's CA file.
        target += [transport.tls.ca_file, None if is_own_file else from_file.get("ca_file")]
    return target


def is_for(server: Server, grant: Grant) -> bool:
    """Whether it was given to this server, as it is or was. 0.2.0 named a linked worktree's own file."""
    if grant.server != server.name:
        return False
    file = server.account_id.file
    return (
        grant.file == file
        or repository.in_main_worktree(grant.file) == file
        or (grant.file, grant.server) in server.ids_before_link
    )


def _holds(server: Server, grant: Grant, from_file: Mapping[str, str]) -> bool:
    """The user's own file stays that when --config names it."""
    targets = (_grant(server, is_own, from_file).target for is_own in (True, False))
    return is_for(server, grant) and grant.target in targets


def holds(server: Server, grant: Grant, workspace: Path) -> bool:
    return is_for(server, grant) and _holds(server, grant, _from_file(server, workspace))


def may_use(server: Server, record: Record, workspace: Path) -> bool:
    return any(holds(server, grant, workspace) for grant in record.grants)


def _was_granted(server: Server, record: Record) -> bool:
    """As it is now, or before its command or address changed."""
    return any(is_for(server, grant) for grant in record.grants)


def require_still_allowed(server: Server, from_file: Mapping[str, str]) -> None:
    """A proxy or a gateway may start a server long after `attach`, when its env file says something else."""
    for name, record in server.stored.records.items():
        if not any(_holds(server, grant, from_file) for grant in record.grants):
            raise _not_allowed(server, name, record)


def record_for(server: Server, name: str, contents: Store) -> Record | None:
    return contents.secrets.get(contents.name_for(name, server.account_id.file))


def _named_by(server: Server, contents: Store) -> list[tuple[str, Record]]:
    named = references.storable(server) if contents.secrets else ()
    return [(name, record) for name in named if (record := record_for(server, name, contents))]


def usable_by(server: Server, contents: Store, workspace: Path) -> list[str]:
    """The stored secrets that it names and may use, whether or not this environment overrides them."""
    return [name for name, record in _named_by(server, contents) if may_use(server, record, workspace)]


def granted_to(server: Server, contents: Store) -> list[str]:
    """Like `usable_by`, but also those that have to be allowed again."""
    return [name for name, record in _named_by(server, contents) if _was_granted(server, record)]


def attach(paths: Paths, file: ServerFile) -> ServerFile:
    """Note on each server what the store has for it. This opens no keyring, and runs no command."""

    @cache
    def read_once() -> Store | McpctlError:
        try:
            return store.read(paths)
        except McpctlError as error:
            return error

    servers = dict(file.servers)
    for name, server in file.servers.items():
        if server.refusal:
            continue
        if wanted := [
            variable
            for variable in references.storable(server)
            if not os.environ.get(variable) or _may_be_adopted(server, variable, read_once())
        ]:
            servers[name] = replace(server, stored=_look_up(server, wanted, read_once(), paths.workspace))
    return replace(file, servers=servers)


def _may_be_adopted(server: Server, name: str, contents: Store | McpctlError) -> bool:
    """A store that cannot be read might say so."""
    if isinstance(contents, McpctlError):
        return True
    record = record_for(server, name, contents)
    return bool(record and record.was_adopted and _was_granted(server, record))


def _look_up(
    server: Server, names: list[str], contents: Store | McpctlError, workspace: Path
) -> StoredSecrets:
    if isinstance(contents, McpctlError):
        return StoredSecrets(refusals=dict.fromkeys(names, contents))
    records, refusals = {}, {}
    in_arguments = references.in_arguments(server.transport) if isinstance(server.transport, Stdio) else []
    for name in names:
        if (record := record_for(server, name, contents)) and may_use(server, record, workspace):
            records[name] = record
        elif record:
            refusals[name] = _not_allowed(server, name, record)
        elif name in contents.awaited and name in in_arguments:
            refusals[name] = unset_variable(name, "args", may_be_stored=True)
    return StoredSecrets(records, refusals)


def _not_allowed(server: Server, name: str, record: Record) -> McpctlError:
    message = f"it may not use the stored secret {name}"
    if _was_granted(server, record):
        what = "command or variables have" if isinstance(server.transport, Stdio) else "address has"
        if isinstance(server.transport, Stdio) and server.transport.env_file:
            what = f"command, variables or env file {server.transport.env_file} have"
        elif not isinstance(server.transport, Stdio) and server.transport.tls.ca_file:
            what = f"address or CA file {server.transport.tls.ca_file} has"
        message += f", as its {what} changed since that was allowed"
    hint = (
        f"read it with {server.command('get')}; if you trust it, run {server.secret_command('allow', name)}"
    )
    return McpctlError(Code.SECRET_NOT_ALLOWED, message, hint)


async def unlock(server: Server, rejected: Mapping[str, str] | None = None) -> Server:
    """The server with its secrets' values. A command runs again if it last gave a value in `rejected`."""
    stored = server.stored
    is_unlocked = stored.values is not None and not rejected
    if not stored.records or is_unlocked or server.client_environment is not None:
        return server
    # A server that is going to fail anyway must not make the user unlock a vault.
    server.require_valid()
    for refusal in stored.refusals.values():
        raise refusal
    from mcpctl.secrets.values import value_of

    values = dict(stored.values or {})
    for name, record in stored.records.items():
        if not rejected or name in rejected:
            values[name] = await value_of(name, record, rejected=(rejected or {}).get(name))
    return replace(server, stored=replace(stored, values=values))
