"""Finds, replaces and deletes the logins on disk, without the SDK, the network or the keyring.

Each login is a folder named by hashes of the server's name and URL. It holds the SDK's token store
and status.json, which has no secrets.
"""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcpctl.base import file_access, files, hints
from mcpctl.base.paths import Paths
from mcpctl.base.text import to_json
from mcpctl.errors import Code, Location, McpctlError

VERSION = 1
TOKEN_TIMEOUT_SECONDS = 15
# The SDK's lock on a login outlives a killed holder. It lasts the token timeout, and 45 s for its own steps.
REFRESH_LOCK_SECONDS = TOKEN_TIMEOUT_SECONDS + 45
_STATUS = "status.json"


@dataclass(frozen=True)
class Login:
    folder: Path
    # Random, and new for each login.
    id: str
    # The file that declared the server.
    source: str
    issuer: str
    scopes: list[str]
    # A hash of the keyring's key, or None if the store is not encrypted.
    key_id: str | None


def root(paths: Paths) -> Path:
    return paths.state / "logins"


def _prefix(name: str) -> str:
    return files.digest(name)[:16]


def folder_of(paths: Paths, name: str, url: str) -> Path:
    return root(paths) / f"{_prefix(name)}-{files.digest(url)[:32]}"


def _read_versioned(path: Path) -> dict[str, Any]:
    with suppress(McpctlError, ValueError, RecursionError):
        data = json.loads(files.read_bytes(path) or b"")
        if isinstance(data, dict) and data.pop("version", None) == VERSION:
            return data
    return {}


def read(folder: Path) -> Login | None:
    """None if status.json is missing or damaged. Either way the user must log in again."""
    status = _read_versioned(folder / _STATUS)
    with suppress(KeyError, TypeError):
        scopes = [str(scope) for scope in status["scopes"]]
        return Login(folder, status["id"], status["source"], status["issuer"], scopes, status["key_id"])
    return None


def folders_of_server(paths: Paths, name: str, url: str | None, source: Path) -> list[Path]:
    """The server's login, and those that it left behind under earlier URLs."""
    current = folder_of(paths, name, url) if url else None
    named = root(paths).glob(f"{_prefix(name)}-*/")
    return [f for f in named if f == current or ((login := read(f)) and login.source == str(source))]


@contextmanager
def replacing(login: Login) -> Iterator[Path]:
    """Yields an empty folder for the new store. It replaces the old login only if the block succeeds."""
    draft = login.folder.with_name(f"draft-{login.id}")
    with files.writing(login.folder):
        try:
            status = {"version": VERSION, **{k: v for k, v in vars(login).items() if k != "folder"}}
            files.replace(draft / _STATUS, to_json(status).encode())
            yield draft
            for made in draft.iterdir():
                file_access.give_to_folder_owner(made)
            with files.locked(login.folder.with_name("logins")):
                delete(login.folder)
                file_access.when_not_in_use(lambda: os.rename(draft, login.folder))
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def delete(folder: Path) -> None:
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
    path = _pins_file(paths, name)
    pins = _read_versioned(path)
    if not pins and path.exists():
        hint = f"delete it, or name the issuer with {hints.command('set', name, 'oauth.issuer=URL')}"
        raise McpctlError(
            Code.UNREADABLE_FILE, "the record of issuers is damaged", hint, location=Location(path)
        )
    return pins.get(files.digest(json.dumps([url, client_id])))


def pin_issuer(paths: Paths, name: str, url: str, client_id: str, issuer: str) -> None:
    path = _pins_file(paths, name)
    # A failed write is ignored: a CI job's home may be read-only, and is thrown away anyway.
    with suppress(OSError), files.locked(path.with_name("logins")):
        pins = {
            "version": VERSION,
            **_read_versioned(path),
            files.digest(json.dumps([url, client_id])): issuer,
        }
        files.replace(path, to_json(pins).encode())


def forget(paths: Paths, name: str, url: str | None, source: Path) -> None:
    """Delete what is stored for a server that is being removed."""
    for folder in folders_of_server(paths, name, url, source):
        delete(folder)
    if not any(root(paths).glob(f"{_prefix(name)}-*/")):
        for path in [_pins_file(paths, name), *root(paths).glob(f"{_prefix(name)}-*.challenge.json")]:
            delete(path)
