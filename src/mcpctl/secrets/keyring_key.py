"""The key that encrypts stored logins, which is kept in the operating system's keyring."""

import asyncio
import os
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from mcpctl.base import files, redact
from mcpctl.base.aio import in_daemon_thread
from mcpctl.base.paths import Paths
from mcpctl.errors import McpctlError

T = TypeVar("T")

SERVICE, ACCOUNT = "mcpctl", "login-store-key"
TIMEOUT_SECONDS = 5


class NoKeyringError(Exception):
    """No OS keyring is available, as in a container or over SSH, or MCPCTL_NO_KEYRING is set."""


def key_id(key: str) -> str:
    return files.digest(key)[:16]


async def _use_keyring(action: Callable[[], T]) -> T:
    if os.environ.get("MCPCTL_NO_KEYRING"):
        raise NoKeyringError
    from keyring import errors

    hint = "unlock it and try again; no login was changed"
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            return await in_daemon_thread(action)
    except (errors.NoKeyringError, errors.InitError) as error:
        raise NoKeyringError from error
    except errors.KeyringLocked as error:
        raise McpctlError("keyring-locked", "the OS keyring is locked", hint) from error
    except TimeoutError as error:
        message = f"the OS keyring did not answer within {TIMEOUT_SECONDS} s"
        raise McpctlError("keyring-timeout", message, hint) from error
    except Exception as error:  # each backend lets its own library's errors through
        message = f"the OS keyring failed: {type(error).__name__}: {error}"
        raise McpctlError(
            "keyring-failed", message, "with MCPCTL_NO_KEYRING=1, `login` does without it"
        ) from error


def _read() -> str | None:
    import keyring

    key = keyring.get_password(SERVICE, ACCOUNT)
    redact.remember(key or "")
    return key


async def existing_key() -> str | None:
    """The stored key, or None. Never creates one. Raises NoKeyringError if there is no keyring."""
    return await _use_keyring(_read)


async def key_for_new_login(paths: Paths) -> str | None:
    """The stored key, created if the keyring confirms that it has none. None if there is no keyring."""

    def read_or_make() -> str | None:
        import keyring

        with files.locked(paths.state / "logins" / "key"):
            if len(_read() or "") < 64:
                keyring.set_password(SERVICE, ACCOUNT, secrets.token_hex(32))
            # Read back, because some backends accept a value and keep nothing.
            return _read()

    with suppress(NoKeyringError):
        return await _use_keyring(read_or_make)
    return None
