"""Finds, replaces and deletes the logins on disk, without the SDK, the network or the keyring.

Each login is a folder named by hashes of the server's `account_id` and URL. It holds the SDK's token store
and status.json, which has no secrets. Up to 0.2.0 the first hash was of the bare name: such a folder is
"old" here, and moves at its first use.
"""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from mcpctl.base import file_access, files, journal
from mcpctl.base.paths import Paths, ServerId, home
from mcpctl.config.model import Server
from mcpctl.config.transport_settings import Remote
from mcpctl.config.variables.expand import Expander
from mcpctl.errors import Code, McpctlError
from mcpctl.formats.state_file import StateFormat

TOKEN_TIMEOUT_SECONDS = 15
# The SDK's lock on a login outlives a killed holder. It lasts the token timeout, and 45 s for its own steps.
REFRESH_LOCK_SECONDS = TOKEN_TIMEOUT_SECONDS + 45
_STATUS = "status.json"
_CHALLENGE = ".challenge.json"
_COMPANY_TOKEN = ".token.json"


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
# For each hash of a URL and a client id, the issuer. None sets an old pin aside.
_PINS_FORMAT = StateFormat("the record of issuers", 1, dict[str, Any])


def root(paths: Paths) -> Path:
    return paths.state / "logins"


def _prefix(owner: ServerId | str) -> str:
    """A bare name gives the old prefix."""
    if isinstance(owner, str):
        return files.digest(owner)[:16]
    # A home that is moved, or mounted elsewhere, keeps the logins of its own server file.
    file = owner.file.removeprefix(os.path.join(os.path.realpath(home()), ""))
    return files.digest(json.dumps([file, owner.name]))[:16]


def _folder(paths: Paths, owner: ServerId | str, url: str) -> Path:
    return root(paths) / f"{_prefix(owner)}-{files.digest(url)[:32]}"


def url_of(paths: Paths, server: Server) -> str | None:
    """The URL that identifies the server's login. None for a stdio server, or if it uses an unset variable."""
    if isinstance(server.transport, Remote):
        with suppress(McpctlError):
            return Expander.of(server, paths.workspace).required(server.transport.url, "url").strip()
    return None


def company_folder(paths: Paths, server: Server) -> Path | None:
    """Where an enterprise login is. It belongs to the identity provider and its client, not to one server."""
    if (
        isinstance(server.transport, Remote)
        and (oauth := server.transport.oauth).idp_issuer
        and not oauth.grant
    ):
        with suppress(McpctlError):
            expand = Expander.of(server, paths.workspace).required
            issuer = expand(oauth.idp_issuer, "oauth.idp_issuer").strip().rstrip("/")
            client_id = expand(oauth.idp_client_id or "", "oauth.idp_client_id")
            return root(paths) / f"company-{files.digest(json.dumps([issuer, client_id]))[:32]}"
    return None


def company_token_name(server: Server, url: str) -> str:
    """The file, in the company's folder, with this server's access token."""
    return f"{_prefix(server.account_id)}-{files.digest(url)[:32]}{_COMPANY_TOKEN}"


def _may_take(paths: Paths, server: Server, old: Path) -> bool:
    if not os.path.lexists(old):
        return False
    from mcpctl.client.auth import old_logins

    login = read(old)
    return old_logins.may_take(paths, server, old.name.partition("-")[2], login and login.status.source)


def folder_of(paths: Paths, server: Server, url: str) -> Path:
    """Where the server's login is, or would go. This moves nothing."""
    if company := company_folder(paths, server):
        return company
    own, old = _folder(paths, server.account_id, url), _folder(paths, server.name, url)
    if os.path.lexists(own):
        return own
    moved = filter(os.path.lexists, (_folder(paths, each, url) for each in server.ids_before_link))
    return next(moved, old if _may_take(paths, server, old) else own)


def find(paths: Paths, server: Server, url: str) -> Login | None:
    if company := company_folder(paths, server):
        return read(company)
    # Another command may move an old one between the two steps.
    return read(folder_of(paths, server, url)) or read(_folder(paths, server.account_id, url))


def claim(paths: Paths, server: Server, url: str) -> Path:
    """The folder to use. An old login becomes this server's alone, or on a read-only home stays in place."""
    if company := company_folder(paths, server):
        return company
    own = _folder(paths, server.account_id, url)
    if (found := folder_of(paths, server, url)) == own:
        return own
    with suppress(OSError):
        os.rename(found, own)
    return found if os.path.lexists(found) else own


def read(folder: Path) -> Login | None:
    """None if there is no login, or if it cannot be read. `require_readable` tells the two apart."""
    status = _STATUS_FORMAT.read_or_none(folder / _STATUS)
    return Login(folder, status) if status else None


def require_readable(folder: Path, login_command: str) -> None:
    replace(_STATUS_FORMAT, hint_if_damaged=f"run {login_command}").read(folder / _STATUS)


def refuse_later_version(folder: Path) -> None:
    if folder.is_dir():
        _STATUS_FORMAT.refuse_later_version(folder / _STATUS)


def folders_of_server(paths: Paths, server: Server) -> list[Path]:
    """Its login, and those that it left behind under earlier URLs. Not an old one that another project made."""
    url = url_of(paths, server)
    is_users = server.origin.scope == "user"
    old = [
        folder
        for folder in root(paths).glob(f"{_prefix(server.name)}-*/")
        if (is_users and url and folder == _folder(paths, server.name, url))
        or ((login := read(folder)) and os.path.realpath(login.status.source) == server.id.file)
        if _may_take(paths, server, folder)
    ]
    owners = dict.fromkeys([server.account_id, *server.ids_before_link])
    return [*(folder for each in owners for folder in root(paths).glob(f"{_prefix(each)}-*/")), *old]


def folders_of_twins(paths: Paths, server: Server) -> set[Path]:
    """The logins that other worktrees have for this server at another URL."""
    from mcpctl.config import worktrees

    urls = {url_of(paths, twin) for twin in worktrees.twins(server)} - {url_of(paths, server)}
    return {_folder(paths, server.account_id, url) for url in urls if url}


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
            import shutil

            shutil.rmtree(draft, ignore_errors=True)


def delete(folder: Path) -> None:
    import shutil

    refuse_later_version(folder)
    with files.writing(folder), suppress(FileNotFoundError):
        if folder.is_dir():
            shutil.rmtree(folder)
        else:
            folder.unlink()


def challenge_files(paths: Paths, server: Server, url: str) -> list[Path]:
    """Its own, and then the old one."""
    return [_folder(paths, owner, url).with_suffix(_CHALLENGE) for owner in (server.account_id, server.name)]


def _pins_file(paths: Paths, owner: ServerId | str) -> Path:
    return root(paths) / f"{_prefix(owner)}.issuers.json"


def _pins(paths: Paths, server: Server) -> dict[str, Any]:
    """Old pins do not say whose they are, so they stay, and protect every server of that name."""
    hint = f"delete it, or name the issuer with {server.set_command('oauth.issuer=URL')}"
    read_pins = replace(_PINS_FORMAT, hint_if_damaged=hint).read
    owners: list[ServerId | str] = [server.name, *server.ids_before_link, server.account_id]
    return {
        key: issuer for owner in owners for key, issuer in (read_pins(_pins_file(paths, owner)) or {}).items()
    }


def pinned_issuer(paths: Paths, server: Server, url: str, client_id: str) -> str | None:
    """The issuer that this client's credentials were first sent to. A logout does not clear it."""
    return _pins(paths, server).get(files.digest(json.dumps([url, client_id])))


def pin_issuer(paths: Paths, server: Server, url: str, client_id: str, issuer: str) -> None:
    # A failed write is ignored: a CI job's home may be read-only, and is thrown away anyway.
    with suppress(OSError, McpctlError):
        _add_pins(paths, server.account_id, {files.digest(json.dumps([url, client_id])): issuer})


def _add_pins(paths: Paths, owner: ServerId, pins: dict[str, Any]) -> None:
    with files.writing(path := _pins_file(paths, owner)), files.locked(root(paths) / "logins"):
        _PINS_FORMAT.write(path, (_PINS_FORMAT.read(path) or {}) | pins)


def forget(paths: Paths, server: Server) -> None:
    """Delete what is stored for a server that no worktree has any more."""
    owner = server.account_id
    challenges = root(paths).glob(f"{_prefix(owner)}-*{_CHALLENGE}")
    tokens = root(paths).glob(f"company-*/{_prefix(owner)}-*{_COMPANY_TOKEN}")
    for path in [*folders_of_server(paths, server), *challenges, *tokens, _pins_file(paths, owner)]:
        delete(path)
    if old := _PINS_FORMAT.read_or_none(_pins_file(paths, server.name)):
        _add_pins(paths, owner, dict.fromkeys(old))


def unused_company_folders(paths: Paths, removed: Sequence[Server], kept: Iterable[Server]) -> set[Path]:
    """The enterprise logins of `removed` that no kept server names, and that no other file's server has used."""
    prefixes = tuple(_prefix(server.account_id) for server in removed)
    named = {company_folder(paths, server) for server in removed}
    return {
        folder
        for folder in named - {company_folder(paths, server) for server in kept}
        if folder
        and folder.is_dir()
        and all(file.name.startswith(prefixes) for file in folder.glob(f"*{_COMPANY_TOKEN}"))
    }


def rename(paths: Paths, server: Server, new_name: str, *, keep_old: bool) -> None:
    """Carry its logins, pins and challenges to the new name. `keep_old` copies the logins, for another worktree.

    The old name's pins stay, so that they protect it again after `undo`.
    """
    import shutil

    from mcpctl.config import worktrees

    owner = server.account_id._replace(name=new_name)
    if pins := {key: issuer for key, issuer in _pins(paths, server).items() if issuer}:
        _add_pins(paths, owner, pins)
    if url := url_of(paths, server):
        claim(paths, server, url)
    # Old ones first, so that the server's own replace them.
    carried = [
        *root(paths).glob(f"{_prefix(server.name)}-*{_CHALLENGE}"),
        *root(paths).glob(f"{_prefix(server.account_id)}-*{_CHALLENGE}"),
        *reversed(folders_of_server(paths, server)),
    ]
    is_name_in_use = bool(worktrees.twins(replace(server, name=new_name)))
    for path in carried:
        target = path.with_name(f"{_prefix(owner)}-{path.name.partition('-')[2]}")
        if is_name_in_use and os.path.lexists(target):
            continue
        delete(target)
        with files.writing(target):
            if not path.is_dir():
                shutil.copy(path, target)
            elif keep_old:
                shutil.copytree(path, target)
            else:
                journal.move(path, target)
                file_access.when_not_in_use(partial(os.rename, path, target))
