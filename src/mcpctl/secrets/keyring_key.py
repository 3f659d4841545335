"""The key that encrypts stored logins and secrets, which is kept in the operating system's keyring."""

import asyncio
import logging
import os
import re
import secrets
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar
from urllib.parse import quote

from mcpctl import masking
from mcpctl.base import files, streams
from mcpctl.base.async_helpers import in_daemon_thread
from mcpctl.base.paths import Paths
from mcpctl.errors import Code, McpctlError

T = TypeVar("T")

SERVICE, ACCOUNT = "mcpctl", "login-store-key"
# A keychain may open a dialog, and answer only when the user has clicked it.
WAIT_SECONDS_ON_A_TERMINAL, WAIT_SECONDS = 120, 30
_QUIET_SECONDS = 3
# errSecInteractionNotAllowed, which a locked keychain answers over SSH. keyring calls it "Unknown Error".
_MACOS_NO_DIALOG = "(-25308,"

# Each key that was read, by its id, so that the user is asked once for all servers.
_keys: dict[str, str] = {}
# The read in progress. All servers share it, so that they do not each wait for a silent keyring in turn.
_reading: asyncio.Task[str | None] | None = None


class NoKeyringError(Exception):
    """No OS keyring is available, as in a container or over SSH, or MCPCTL_NO_KEYRING is set."""


def key_id(key: str) -> str:
    return files.digest(key)[:16]


def _find_session_bus() -> None:
    """Some clients hold back its address. Other D-Bus libraries then try this socket, but keyring's does not."""
    if sys.platform == "linux" and not os.environ.get("DBUS_SESSION_BUS_ADDRESS"):
        bus = os.path.join(os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}", "bus")
        with suppress(OSError):
            if stat.S_ISSOCK((found := os.stat(bus)).st_mode) and found.st_uid == os.getuid():
                os.environ["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={quote(os.fsencode(bus))}"


async def _use_keyring(action: Callable[[], T]) -> T:
    if os.environ.get("MCPCTL_NO_KEYRING"):
        raise NoKeyringError
    _find_session_bus()
    from keyring import errors

    seconds = _wait_seconds()
    notice = f"Waiting up to {seconds} s for the OS keyring. If it shows a dialog, allow the access there."
    reminder = asyncio.get_running_loop().call_later(
        _QUIET_SECONDS, logging.getLogger("waits.mcpctl").warning, notice
    )
    try:
        async with asyncio.timeout(seconds):
            return await in_daemon_thread(action)
    except (errors.NoKeyringError, errors.InitError) as error:
        raise NoKeyringError from error
    except errors.KeyringLocked as error:
        raise McpctlError(Code.KEYRING_LOCKED, "the OS keyring is locked", _unlock_hint()) from error
    except TimeoutError as error:
        message = f"the OS keyring did not answer within {seconds} s"
        hint = (
            "unlock it or confirm its dialog, and try again; MCPCTL_KEYRING_TIMEOUT sets the seconds to wait"
        )
        if os.environ.get("SSH_CONNECTION"):
            hint += f"\nno dialog shows over SSH: {_how_to_unlock()}"
        raise McpctlError(Code.KEYRING_TIMEOUT, message, hint) from error
    except Exception as error:  # each backend lets its own library's errors through
        if _MACOS_NO_DIALOG in str(error):
            raise McpctlError(Code.KEYRING_LOCKED, "the OS keyring is locked", _unlock_hint()) from error
        message = f"the OS keyring failed: {type(error).__name__}: {error}"
        raise McpctlError(
            Code.KEYRING_FAILED, message, "with MCPCTL_NO_KEYRING=1, `login` and `secret set` do without it"
        ) from error
    finally:
        reminder.cancel()


def _unlock_hint() -> str:
    return f"{_how_to_unlock()}\nthen try again; nothing was changed"


def _how_to_unlock() -> str:
    # The daemon takes all of its input as the password, so that must not end in a newline.
    ask = """bash -c 'IFS= read -rsp Password: p; printf %s "$p"'"""
    gnome = f"`{ask} | gnome-keyring-daemon --replace --unlock`"
    return {
        "darwin": "unlock it with `security unlock-keychain`",
        "win32": "sign in with your password, not with an SSH key",
    }.get(sys.platform, f"unlock it on the desktop, or for GNOME Keyring run {gnome}")


def _wait_seconds() -> int:
    if re.fullmatch(r"[1-9][0-9]{0,4}", chosen := os.environ.get("MCPCTL_KEYRING_TIMEOUT", "")):
        return int(chosen)
    return WAIT_SECONDS_ON_A_TERMINAL if streams.is_terminal(2) else WAIT_SECONDS


def _read() -> str | None:
    import keyring

    key = keyring.get_password(SERVICE, ACCOUNT)
    masking.remember(key or "")
    return key


async def key_with_id(wanted: str) -> str | None:
    """None if the keyring now holds another key, or none. Raises NoKeyringError if there is no keyring."""
    global _reading
    if wanted not in _keys:
        if _reading is None or _reading.done():
            _reading = asyncio.create_task(_use_keyring(_read))
        if key := await asyncio.shield(_reading):
            _keys[key_id(key)] = key
    return _keys.get(wanted)


async def key_for_writing(paths: Paths) -> str | None:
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
