"""windows.toml: where each Codewhale listens."""

import os
import re
from dataclasses import field
from pathlib import Path
from typing import Any, NoReturn

from mcpctl import masking
from mcpctl.base import files, urls
from mcpctl.base.frozen import frozen
from mcpctl.base.paths import Paths, absolute_path
from mcpctl.errors import Code, McpctlError, did_you_mean
from mcpctl.formats.jsonc import KeyPath
from mcpctl.formats.toml import TomlDocument

VERSION = 1
DEFAULT_URL = "http://127.0.0.1:7878"
TOKEN_VARIABLE = "CODEWHALE_RUNTIME_TOKEN"

_WINDOW_KEYS = ("url", "token_env_var", "workspace_folders")


@frozen
class Window:
    id: str
    url: str
    token_variable: str
    token: str = field(repr=False)
    # If empty, the window is asked for its folders.
    folders: tuple[Path, ...] = ()


def file_path(paths: Paths) -> Path:
    return paths.state / "windows.toml"


def load(paths: Paths) -> list[Window]:
    """The configured windows, open or not. Nothing is contacted."""
    path = file_path(paths)
    text = files.read_text(path)
    if text is not None:
        return _Reader(TomlDocument(text, path)).windows()
    token = _token(TOKEN_VARIABLE)
    return [Window("default", DEFAULT_URL, TOKEN_VARIABLE, token)] if token else []


def _token(variable: str) -> str:
    token = os.environ.get(variable, "").strip()
    masking.remember(token)
    return token


class _Reader:
    """Its messages quote no value, as a token may have been pasted in the wrong place."""

    def __init__(self, document: TomlDocument) -> None:
        self._document = document

    def windows(self) -> list[Window]:
        data = self._document.value
        version = data.get("version", VERSION)
        if type(version) is not int or version < 1:
            self._refuse(("version",), "version must be a whole number from 1", f"write version = {VERSION}")
        if version > VERSION:
            self._refuse(("version",), f"version {version} is newer than this mcpctl reads", "upgrade mcpctl")
        self._check_keys((), data, ("version", "windows"))
        tables = data.get("windows", {})
        if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
            self._refuse(("windows",), "each window must be a table of its own", "start it with [windows.ID]")
        return [self._window(name, table) for name, table in tables.items()]

    def _window(self, name: str, table: dict[str, Any]) -> Window:
        at, variable = ("windows", name), table.get("token_env_var", TOKEN_VARIABLE)
        self._check_keys(at, table, _WINDOW_KEYS)
        if not re.fullmatch(r"[\w.-]{1,64}", name):
            self._refuse(at, "this cannot be a window's id", "use up to 64 letters, digits, _, . and -")
        if not isinstance(variable, str) or not re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable):
            message = "token_env_var must be the name of a variable, in capitals"
            self._refuse((*at, "token_env_var"), message, "the token itself goes in that variable")
        url = self._url((*at, "url"), table.get("url"))
        folders = self._folders((*at, "workspace_folders"), table.get("workspace_folders", []))
        return Window(name, url, variable, _token(variable), folders)

    def _url(self, at: KeyPath, url: object) -> str:
        hint = f'write it like url = "{DEFAULT_URL}"'
        if not isinstance(url, str):
            self._refuse(at, "a window needs a url", hint)
        try:
            parts = urls.parse(url)
        except McpctlError as error:
            self._refuse(at, error.message, hint)
        if not urls.is_loopback(parts.hostname or ""):
            self._refuse(at, "a window's url must be on loopback", hint)
        if "@" in parts.netloc or parts.path.strip("/") or parts.query or parts.fragment:
            self._refuse(at, "a window's url has only a scheme, a host and a port", hint)
        return f"{parts.scheme}://{parts.netloc}"

    def _folders(self, at: KeyPath, folders: object) -> tuple[Path, ...]:
        if not isinstance(folders, list) or not all(map(_is_full_path, folders)):
            hint = 'write it like workspace_folders = ["~/code/app"]'
            self._refuse(at, "workspace_folders must be a list of absolute paths", hint)
        return tuple(map(absolute_path, folders))

    def _check_keys(self, at: KeyPath, table: dict[str, Any], known: tuple[str, ...]) -> None:
        for key in table:
            if key not in known:
                hint = did_you_mean(key, known) or f"the keys here are {', '.join(known)}"
                self._refuse((*at, key), f'unknown key "{key}"', hint)

    def _refuse(self, at: KeyPath, message: str, hint: str) -> NoReturn:
        raise McpctlError(Code.BAD_WINDOWS_FILE, message, hint, location=self._document.locate(at))


def _is_full_path(value: object) -> bool:
    return isinstance(value, str) and "\0" not in value and os.path.isabs(os.path.expanduser(value))
