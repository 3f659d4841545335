"""Finds, replaces and deletes the logins on disk, without the SDK, the network or the keyring.

Each login is a folder named by hashes of the server's name and URL. It holds the SDK's token store
and status.json, which has no secrets.
"""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from mcpctl.base import file_access, files, hints
from mcpctl.base.paths import Paths
from mcpctl.errors import Code, McpctlError
from mcpctl.formats.state_file import StateFormat

TOKEN_TIMEOUT_SECONDS = 15
# The SDK's lock on a login outlives a killed holder. It lasts the token timeout, and 45 s for its own steps.
REFRESH_LOCK_SECONDS = TOKEN_TIMEOUT_SECONDS + 45
_STATUS = "status.json"


class Status(NamedTuple):
    # Random, and new for each login.
    id: str
    # The file that declared the server.
    source: str
    issuer: str
    scopes: list[str]
    # A hash of the keyring's key, or None if the store is not encrypted.
    key_id: str | None


class Login(NamedTuple):
    folder: Path
    status: Status


_STATUS_FORMAT = StateFormat("the stored login", 1, Status, Code.AUTH_REQUIRED)
# For each hash of a URL and a client id, the issuer.
_PINS_FORMAT = StateFormat("the record of issuers", 1, dict[str, Any])


def root(paths: Paths) -> Path:
    return paths.state / "logins"


def _prefix(name: str) -> str:
    return files.digest(name)[:16]


def folder_of(paths: Paths, name: str, url: str) -> Path:
    return root(paths) / f"{_prefix(name)}-{files.digest(url)[:32]}"


def read(folder: Path) -> Login | None:
    """None if there is no login, or if it cannot be read. `require_readable` tells the two apart."""
    status = _STATUS_FORMAT.read_or_none(folder / _STATUS)
    return Login(folder, status) if status else None


def require_readable(folder: Path, login_command: str) -> None:
    replace(_STATUS_FORMAT, hint_if_damaged=f"run {login_command}").read(folder / _STATUS)


def refuse_later_version(folder: Path) -> None:
    if folder.is_dir():
        _STATUS_FORMAT.refuse_later_version(folder / _STATUS)


def folders_of_server(paths: Paths, name: str, url: str | None, source: Path) -> list[Path]:
    """The server's login, and those that it left behind under earlier URLs."""
    current = folder_of(paths, name, url) if url else None
    named = root(paths).glob(f"{_prefix(name)}-*/")
    return [f for f in named if f == current or ((login := read(f)) and login.status.source == str(source))]


@contextmanager
def replacing(login: Login) -> Iterator[Path]:
    """Yields an empty folder for the new store. It replaces the old login only if the block succeeds."""
    draft = login.folder.with_name(f"draft-{login.status.id}")
    with files.writing(login.folder):
        try:
            _STATUS_FORMAT.write(draft / _STATUS, login.status)
            yield draft
            for made in draft.iterdir():
                file_access.give_to_folder_owner(made)
            with files.locked(login.folder.with_name("logins")):
                delete(login.folder)
                file_access.when_not_in_use(lambda: os.rename(draft, login.folder))
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def delete(folder: Path) -> None:
    refuse_later_version(folder)
    with files.writing(folder), suppress(FileNotFoundError):
        if folder.is_dir():
            shutil.rmtree(folder)
        else:
            folder.unlink()


def challenge_file(paths: Paths, name: str, url: str) -> Path:
    return folder_of(paths, name, url).with_suffix(".challenge.json")


def _pins_file(paths: Paths, name: str) -> Path:
    return root(paths) / f"{_prefix(name)}.issuers.json"


def pinned_issuer(paths: Paths, name: str, url: str, client_id: str) -> str | None:
    """The issuer that this client's credentials were first sent to. A logout does not clear it."""
    hint = f"delete it, or name the issuer with {hints.command('set', name, 'oauth.issuer=URL')}"
    pins = replace(_PINS_FORMAT, hint_if_damaged=hint).read(_pins_file(paths, name)) or {}
    return pins.get(files.digest(json.dumps([url, client_id])))


def pin_issuer(paths: Paths, name: str, url: str, client_id: str, issuer: str) -> None:
    # A failed write is ignored: a CI job's home may be read-only, and is thrown away anyway.
    with suppress(OSError, McpctlError), files.locked(root(paths) / "logins"):
        pins = _PINS_FORMAT.read(path := _pins_file(paths, name)) or {}
        _PINS_FORMAT.write(path, pins | {files.digest(json.dumps([url, client_id])): issuer})


def forget(paths: Paths, name: str, url: str | None, source: Path) -> None:
    """Delete what is stored for a server that is being removed."""
    for folder in folders_of_server(paths, name, url, source):
        delete(folder)
    if not any(root(paths).glob(f"{_prefix(name)}-*/")):
        for path in [_pins_file(paths, name), *root(paths).glob(f"{_prefix(name)}-*.challenge.json")]:
            delete(path)
