"""The keys that a project's servers still need on this machine."""

import os
from dataclasses import dataclass, field

from mcpctl.base import hints
from mcpctl.base.paths import Paths
from mcpctl.config.model import Server, ServerFile
from mcpctl.config.secrets import stored_secrets
from mcpctl.config.variables import references
from mcpctl.errors import Code, Diagnostic
from mcpctl.secrets import store, values
from mcpctl.secrets.store import Grant
from mcpctl.services.secrets import grants, manage_secrets, store_key


@dataclass
class Needed:
    name: str
    is_stored: bool
    # The servers that may use the stored one.
    holders: tuple[Grant, ...]
    servers: list[Server] = field(default_factory=list)

    @property
    def is_this_projects(self) -> bool:
        """Then a new value would replace the one that the project uses."""
        return any(grant.file == self.servers[0].account_id.file for grant in self.holders)

    @property
    def users(self) -> str:
        return ", ".join(f'"{server.name}"' for server in self.servers)

    def diagnostic(self, paths: Paths) -> Diagnostic:
        message, first = f"{self.name} is missing, for {self.users}", self.servers[0]
        hint = f"store it with {hints.command('secret', 'set', self.name, '--project')}"
        if not self.is_stored:
            return Diagnostic("error", Code.UNSET_VARIABLE, message, hint, first.name)
        allow = f"to share the stored one, run {grants.allow_command(paths, self.name, first)}"
        message += ": the stored one was not given to it as it is now"
        hint = allow if self.is_this_projects else f"{hint}\n{allow}"
        return Diagnostic("error", Code.SECRET_NOT_ALLOWED, message, hint, first.name)


def needed(paths: Paths, file: ServerFile) -> list[Needed]:
    contents, found = store.read(paths), dict[str, Needed]()
    for server in file.servers.values():
        if not server.enabled or server.problem:
            continue
        usable = stored_secrets.usable_by(server, contents, paths.workspace)
        for name in references.storable(server):
            record = stored_secrets.record_for(server, name, contents)
            is_optional = name not in manage_secrets.required_by(server) and not record
            if name not in usable and not is_optional and not os.environ.get(name):
                new = Needed(name, record is not None, record.grants if record else ())
                found.setdefault(name, new).servers.append(server)
    return list(found.values())


async def put(paths: Paths, key: Needed, value: str) -> bool:
    """Another project's secret of that name stays as it is. Returns whether the value is encrypted."""
    encryption = await store_key.for_writing(paths)
    with store.editing(paths) as contents:
        file = key.servers[0].account_id.file
        name = store.own_name(key.name, file) if key.name in contents.secrets else key.name
        contents.put(contents.name_for(name, file), values.new_record(key.name, value, encryption))
        for server in key.servers:
            grants.allow(paths, contents, key.name, server)
    return encryption is not None


def share(paths: Paths, key: Needed) -> None:
    with store.editing(paths) as contents:
        for server in key.servers:
            grants.allow(paths, contents, key.name, server)
