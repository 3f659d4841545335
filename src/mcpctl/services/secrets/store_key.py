"""The key for a new secret or login. Once a keyring has been used, nothing falls back to plain text."""

import logging
import os
from contextlib import suppress
from pathlib import Path

from mcpctl.base import files
from mcpctl.base.paths import Paths
from mcpctl.base.text import count
from mcpctl.client.auth import login_store
from mcpctl.errors import Code, McpctlError
from mcpctl.secrets import keyring_key, store, values


async def for_writing(paths: Paths) -> str | None:
    """None means plain text. With a key, the secrets that are still in plain text are encrypted first."""
    if key := await keyring_key.key_for_writing(paths):
        if not _marker(paths).exists():
            with suppress(OSError):
                files.replace(_marker(paths), b"")
        _encrypt_the_rest(paths, key)
    elif not os.environ.get("MCPCTL_NO_KEYRING") and _has_used_a_keyring(paths):
        message = "the OS keyring that encrypts your secrets and logins is out of reach here"
        hint = "use a desktop session, or set MCPCTL_NO_KEYRING=1 to store this one as plain text"
        raise McpctlError(Code.KEYRING_UNAVAILABLE, message, hint)
    return key


def _marker(paths: Paths) -> Path:
    """It outlasts the last encrypted secret or login."""
    return login_store.root(paths) / "keyring-was-used"


def _has_used_a_keyring(paths: Paths) -> bool:
    logins = (login_store.read(folder) for folder in login_store.root(paths).glob("*/"))
    return (
        _marker(paths).exists()
        or any(record.key_id for _, record in store.read_or_empty(paths).by_id().values())
        or any(login and login.status.key_id for login in logins)
    )


def _encrypt_the_rest(paths: Paths, key: str) -> None:
    if all(record.key_id for _, record in store.read_or_empty(paths).by_id().values()):
        return
    with store.editing(paths) as contents:
        plain = sum(not record.key_id for record in contents.secrets.values())
        for name, record in contents.secrets.items():
            contents.secrets[name] = values.encrypted(name, record, key)
        for each, (name, record) in contents.retired.items():
            contents.retired[each] = store.Retired(name, values.encrypted(name, record, key))
    if plain:
        notice = f"Encrypted {count(plain, 'secret')} that had been stored as plain text."
        logging.getLogger("waits.mcpctl").warning(notice)
