"""What servers need of the user's shell. `sync` and `export` record it, as a desktop app passes none of it on."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from mcpctl import masking
from mcpctl.base.paths import Paths
from mcpctl.errors import Code, Diagnostic, McpctlError
from mcpctl.formats.state_file import DamagedError, StateFormat
from mcpctl.secrets.store import Record

_URLS = (
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "FTP_PROXY", "NPM_CONFIG_PROXY", "NPM_CONFIG_HTTPS_PROXY"),
    *("NPM_CONFIG_REGISTRY", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL"),
    "SOCKS_PROXY",
)
_FILES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "NPM_CONFIG_CAFILE"),
    *("MCPCTL_CA_FILE", "NVM_DIR", "VOLTA_HOME", "JAVA_HOME", "XDG_RUNTIME_DIR"),
    *("NPM_CONFIG_USERCONFIG", "UV_CONFIG_FILE"),
)
_BUS = "DBUS_SESSION_BUS_ADDRESS"
_RECORDED = (*_URLS, *_FILES, _BUS, "PATH", "NO_PROXY", "SSL_CERT_DIR", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS")
# The folders that any app has on its PATH.
_SYSTEM_FOLDER = re.compile(r"(/usr(/local)?|/snap)?/(s?bin|games)/?")
_USER = "user"
_MAX_EARLIER_FOLDERS = 32


@dataclass
class _Shell:
    variables: dict[str, str] = field(default_factory=dict)
    # The whole value, encrypted, of each one that `variables` has without its credentials.
    sealed: dict[str, Record] = field(default_factory=dict)


@dataclass
class _Shells:
    # By a project's folder, or _USER.
    shells: dict[str, _Shell] = field(default_factory=dict)


_FORMAT = StateFormat("the record of your shell", 1, _Shells, hint_if_damaged="run `mcpctl sync` again")
_still_sealed: dict[str, Record] = {}


def _path(paths: Paths) -> Path:
    return paths.state / "shell.json"


def save(paths: Paths, *, project: bool) -> list[Diagnostic]:
    """Returns a warning for what could not be recorded."""
    shell, private = _Shell(), {}
    for name, value in os.environ.items():
        if value and name.upper() in _RECORDED:
            shell.variables[name] = _as_recorded(name.upper(), value)
            if name.upper() in _URLS and shell.variables[name] != value:
                private[name] = value
    shell.sealed = _seal(paths, private) if private else {}
    warnings = [
        Diagnostic(
            "warning",
            Code.KEYRING_UNAVAILABLE,
            f"{name} is recorded without its password, as there is no OS keyring to protect it",
            f"set {name} where the client is started",
        )
        for name in private
        if name not in shell.sealed
    ]
    try:
        try:
            _FORMAT.read(_path(paths))
        except DamagedError:
            _FORMAT.delete(_path(paths))
        with _FORMAT.editing(_path(paths), _Shells()) as record:
            record.shells = {at: old for at, old in record.shells.items() if at == _USER or os.path.isdir(at)}
            key = str(paths.project) if project else _USER
            _keep_earlier_folders(shell, record.shells.get(key) or _Shell())
            record.shells[key] = shell
    except McpctlError as error:
        message = f"your shell's PATH was not recorded for desktop apps: {error.message}"
        warnings.append(Diagnostic("warning", error.code, message, error.hint))
    return warnings


def _keep_earlier_folders(shell: _Shell, earlier: _Shell) -> None:
    """They come last. Without them, a sync from a barer shell, such as cron's, would break working servers."""
    now, before = (each.variables.get("PATH", "").split(os.pathsep) for each in (shell, earlier))
    kept = [folder for folder in before if folder not in now and os.path.isdir(folder)]
    shell.variables["PATH"] = os.pathsep.join(filter(None, [*now, *kept[:_MAX_EARLIER_FOLDERS]]))


def _as_recorded(name: str, value: str) -> str:
    if name == "PATH":
        # A relative folder would mean another one wherever the client starts.
        return os.pathsep.join(dict.fromkeys(filter(os.path.isabs, value.split(os.pathsep))))
    if name in _URLS:
        # Up to the last @, as a password may hold one, or a slash.
        return re.sub(r"(?s)^(\w+://)?.*@", r"\1", value).partition("?")[0]
    return os.path.abspath(os.path.expanduser(value)) if name in _FILES else value


def _seal(paths: Paths, private: dict[str, str]) -> dict[str, Record]:
    import asyncio

    from mcpctl.base.async_helpers import start_daemon_thread
    from mcpctl.secrets import keyring_key, values

    with suppress(McpctlError):
        if key := start_daemon_thread(lambda: asyncio.run(keyring_key.key_for_writing(paths))).result():
            return {name: values.new_record(name, value, key) for name, value in private.items()}
    return {}


def apply(paths: Paths) -> None:
    """Fill in this process's environment. Call it before any server starts."""
    try:
        shells = (_FORMAT.read(_path(paths)) or _Shells()).shells
    except McpctlError as error:
        _warn(error.describe())
        return
    of_project = None if paths.chosen_file == "user" else shells.get(str(paths.project))
    shell = of_project or shells.get(_USER) or _Shell()
    given = {name.upper() for name, value in os.environ.items() if value}
    for name, value in shell.variables.items():
        if name.upper() not in _RECORDED or "\0" in value:
            continue
        if name == "PATH":
            os.environ[name] = _joined_path(value, os.environ.get(name, os.defpath))
        elif name.upper() not in given and not _has_ended(name, value):
            os.environ[name] = value
    _still_sealed.update({name: each for name, each in shell.sealed.items() if name.upper() not in given})


def _warn(message: str) -> None:
    # An idle proxy has no other use for this module.
    import logging

    logging.getLogger(__name__).warning("%s", message)


def unseal() -> None:
    """Complete `apply`. It takes the keyring, so it waits until a server is about to be reached."""
    if sealed := dict(_still_sealed):
        _still_sealed.clear()
        _unseal(sealed)


def _joined_path(of_shell: str, of_client: str) -> str:
    """A client in a terminal has a later shell's PATH, perhaps with a virtual environment, so that leads."""
    theirs = of_client.split(os.pathsep)
    is_in_terminal = os.environ.get("TERM", "") not in ("", "dumb", "linux")
    first = [each for each in theirs if not _SYSTEM_FOLDER.fullmatch(each)] if is_in_terminal else []
    return os.pathsep.join(filter(None, dict.fromkeys([*first, *of_shell.split(os.pathsep), *theirs])))


def _has_ended(name: str, value: str) -> bool:
    """Whether it belongs to an earlier desktop session. It would then hide the usual way to the keyring."""
    if name == _BUS:
        socket = re.match(r"unix:path=([^,;]+)", value)
        return not socket or not os.path.exists(socket[1])
    return name == "XDG_RUNTIME_DIR" and not os.path.isdir(value)


def _unseal(sealed: dict[str, Record]) -> None:
    from urllib.parse import unquote

    from mcpctl.secrets import values

    found = values.decrypt_all(sealed.items())
    for name, record in sealed.items():
        if isinstance(value := found[record.id], str):
            os.environ[name] = value
            if password := re.match(r"(?s)(?:\w+://)?+[^:]*:(.+)@", value):
                masking.remember(password[1], unquote(password[1]))
        else:
            _warn(f"{name} is used without its password: {value.message}")
