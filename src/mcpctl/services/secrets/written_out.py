"""Knowing a server in a client's file that still spells out a key which has moved to the store."""

from typing import Any

from mcpctl import masking
from mcpctl.base.paths import Paths
from mcpctl.config import schema
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.dialects.import_entry import read_entry
from mcpctl.config.editing import edit, import_merge, restrictions, same_server
from mcpctl.config.model import Server
from mcpctl.config.secrets import stored_secrets
from mcpctl.secrets.store import Store


def is_same_server(paths: Paths, store: Store, server: Server, present: Any, dialect: Dialect) -> bool:
    """Whether replacing the entry loses nothing, provided that its tool filters are kept."""
    if not isinstance(present, dict) or server.problem or not any(masking.find_in_setting(present)):
        return False
    names = stored_secrets.usable_by(server, store, paths.workspace)
    usable = ((name, stored_secrets.record_for(server, name, store)) for name in names)
    records = [(name, record) for name, record in usable if record and record.kind == "value"]
    if not records:
        return False
    theirs = schema.check(read_entry("", (), present, dialect).entry, schema.SERVER_KEYS, lambda *_: None)
    ours, skipped = edit.definition(server.entry), (*import_merge.TARGET_KEYS, *restrictions.FILTERS)
    if any(value != ours.get(key) for key, value in edit.definition(theirs).items() if key not in skipped):
        return False
    from mcpctl.secrets import values

    found = values.decrypt_all(records)
    stored = {name: value for name, record in records if isinstance(value := found.get(record.id), str)}
    return same_server.identity(server.entry, stored) == same_server.identity(theirs)
