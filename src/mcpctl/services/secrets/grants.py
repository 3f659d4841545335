"""Keeping the stored secrets' grants in step with edits to a server file."""

import os
from collections.abc import Collection, Iterable

from mcpctl.base.paths import Paths
from mcpctl.config.model import Server
from mcpctl.config.secrets import stored_secrets
from mcpctl.config.variables import references
from mcpctl.secrets import store
from mcpctl.secrets.store import Store


def after_typed_edit(
    paths: Paths, old: Server | None, new: Server, typed: Collection[str], *, dry_run: bool = False
) -> list[str]:
    """The server keeps the secrets that it had, and gains the `typed` ones. Returns all of these.

    A secret that it only named before stays out of reach: `set NAME connect_timeout=60` approves nothing.
    """

    def due(contents: Store) -> list[str]:
        return [
            name
            for name in named
            if (record := contents.secrets.get(name))
            and (name in typed or (old and stored_secrets.may_use(old, record)))
        ]

    if not (named := references.storable(new)):
        return []
    if (granted := due(store.read_or_empty(paths))) and not dry_run:
        with store.editing(paths) as contents:
            for name in (granted := due(contents)):
                contents.allow(name, stored_secrets.grant_for(new))
    return granted


def revoke(paths: Paths, servers: Iterable[Server]) -> None:
    """For servers that were removed, or replaced with an entry that someone else wrote."""
    revoked = {(os.path.realpath(server.origin.path), server.name) for server in servers}
    records = store.read_or_empty(paths).secrets.values()
    if any(grant[:2] in revoked for record in records for grant in record.grants):
        with store.editing(paths) as contents:
            for name, record in list(contents.secrets.items()):
                for grant in record.grants:
                    if grant[:2] in revoked:
                        contents.revoke(name, grant.file, grant.server)
