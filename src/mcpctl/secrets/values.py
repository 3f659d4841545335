"""From a value or a command to a record of the store, and back."""

import asyncio
import json
import os
import time
from collections.abc import Iterable
from typing import NamedTuple

from mcpctl import masking
from mcpctl.base import hints
from mcpctl.base.async_helpers import start_daemon_thread
from mcpctl.errors import Code, McpctlError
from mcpctl.secrets import keyring_key, sources
from mcpctl.secrets.sources import Command
from mcpctl.secrets.store import Kind, Record, variable_of

# Servers that start together share one run of a command, so that the user is asked once.
_REUSE_SECONDS = 30


class _Lookup(NamedTuple):
    task: "asyncio.Task[str]"
    # When it ended. Empty until then.
    ended: list[float]


_lookups: dict[str, _Lookup] = {}


def _label(name: str, kind: Kind) -> str:
    return f"secret/{kind}/{variable_of(name)}"


def new_record(name: str, source: str | Command, key: str | None) -> Record:
    """Without a key, the record is not encrypted."""
    kind: Kind = "value" if isinstance(source, str) else "command"
    data = source if isinstance(source, str) else json.dumps(source._asdict())
    record = Record(kind, os.urandom(8).hex(), None, data)
    return encrypted(name, record, key) if key else record


def encrypted(name: str, record: Record, key: str) -> Record:
    """It keeps its id, by which backups and `undo` know it."""
    if record.key_id:
        return record
    from mcpctl.secrets import encryption

    data = encryption.encrypt(key, record.data, label=_label(name, record.kind))
    return record._replace(key_id=keyring_key.key_id(key), data=data)


async def value_of(name: str, record: Record, *, rejected: str | None = None) -> str:
    """The value, which is masked from now on. A command runs again if it last gave the `rejected` value."""
    lookup = _lookups.get(record.id)
    if lookup is None or not _is_current(lookup, rejected):
        ended: list[float] = []
        lookup = _lookups[record.id] = _Lookup(asyncio.create_task(_read(name, record)), ended)
        lookup.task.add_done_callback(lambda _: ended.append(time.monotonic()))
    return await asyncio.shield(lookup.task)


def _is_current(lookup: _Lookup, rejected: str | None) -> bool:
    if not lookup.ended:
        return True
    if lookup.task.cancelled() or lookup.task.exception():
        return False
    return lookup.task.result() != rejected and time.monotonic() - lookup.ended[0] < _REUSE_SECONDS


async def _read(name: str, record: Record) -> str:
    value = await _decrypt(name, record)
    if record.kind == "command":
        value = await sources.run(variable_of(name), Command(**json.loads(value)))
    remember(value)
    return value


def decrypt_all(secrets: Iterable[tuple[str, Record]]) -> dict[str, str | McpctlError]:
    """By id. This blocks, and works whether or not an event loop is running."""

    async def one_by_one() -> dict[str, str | McpctlError]:
        found: dict[str, str | McpctlError] = {}
        keyring_failure = None
        for name, record in secrets:
            try:
                found[record.id] = (record.key_id and keyring_failure) or await _decrypt(name, record)
            except McpctlError as error:
                found[record.id] = error
                keyring_failure = None if error.code is Code.SECRET_UNREADABLE else error
        return found

    found = start_daemon_thread(lambda: asyncio.run(one_by_one())).result()
    masking.remember(*(value for value in found.values() if isinstance(value, str)))
    return found


def remember(value: str) -> None:
    # "Bearer abc" may be echoed as "abc", and a URL's password without the URL.
    masking.remember(value, *masking.find(value, "Authorization"), *masking.find(value))


async def _decrypt(name: str, record: Record) -> str:
    if record.key_id is None:
        return record.data
    store_again = hints.command("secret", "set", name)
    try:
        key = await keyring_key.key_with_id(record.key_id)
    except keyring_key.NoKeyringError as error:
        message = f"the secret {name} is encrypted with a key in the OS keyring, which is out of reach here"
        hint = f"use a desktop session, or set {name} in the environment"
        raise McpctlError(Code.KEYRING_UNAVAILABLE, message, hint) from error
    from mcpctl.secrets import encryption

    if key and (value := encryption.decrypt(key, record.data, label=_label(name, record.kind))):
        return value
    why = "it is damaged" if key else "its key is no longer in the OS keyring"
    message = f"the secret {name} cannot be decrypted, as {why}"
    raise McpctlError(Code.SECRET_UNREADABLE, message, f"store it again with {store_again}")
