"""Noticing that the configuration has been edited, and which connections an edit affects."""

import os
import time
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from mcpctl.base.paths import possible_locks
from mcpctl.client.auth import credentials, login_store
from mcpctl.config import tls_files, trust
from mcpctl.config.load import load, main_file, read_file
from mcpctl.config.model import Config, Server, Source
from mcpctl.errors import McpctlError
from mcpctl.policy import rules
from mcpctl.secrets import store

_Stamp = tuple[int, int, int] | None
# Some editors move a file away before they write it anew.
_SAVING_SECONDS = 0.1


class WatchedFiles:
    """The server, settings, rule, lock, login, certificate and secret files of a configuration, as they are now."""

    def __init__(self, config: Config) -> None:
        paths = config.paths
        watched = [
            main_file(paths, config.settings),
            paths.project_file,
            login_store.root(paths),
            store.path_of(paths),
            *(path for path, _ in config.settings.layers),
            *rules.sources(paths),
            *(lock for file in config.files if file.servers for lock in possible_locks(file.path)),
            *(
                path
                for server in config.servers.values()
                for path in tls_files.paths_of(server, paths.workspace)
            ),
        ]
        if paths.client:
            from mcpctl.config import origins

            watched.append(origins.path_of(paths))
        self._stamps = {path: _stamp(path) for path in map(str, watched)}

    @property
    def have_changed(self) -> bool:
        return any(_stamp(path) != stamp for path, stamp in self._stamps.items())

    def keep_stamps_of(self, earlier: "WatchedFiles") -> None:
        """Take the stamps from before a load, so that an edit made during it still counts as a change."""
        self._stamps = {path: earlier._stamps.get(path, stamp) for path, stamp in self._stamps.items()}


def _stamp(path: str) -> _Stamp:
    try:
        stat = os.stat(path)
    except OSError:
        return None
    return stat.st_mtime_ns, stat.st_size, stat.st_ino


def load_again(old: Config) -> Config:
    """As `load`, but a server whose file is half-saved, or whose entry is broken, stays as it was."""
    new = load(old.paths)
    if _documents(old).keys() - _documents(new).keys():
        time.sleep(_SAVING_SECONDS)
        new = load(old.paths)
    servers, is_half_saved = dict(new.servers), cache(partial(_is_half_saved, new))
    for name, good in old.servers.items():
        now, origin = servers.get(name), good.origin
        if good.problem or good.refusal:
            continue
        if now and now.origin.path == origin.path:
            if now.problem and now.enabled and not now.refusal:
                # What can be read of the new filters holds too.
                hidden = good.disabled_tools | now.disabled_tools
                hidden |= good.enabled_tools - (now.enabled_tools or good.enabled_tools)
                listed = good.enabled_tools or now.enabled_tools
                servers[name] = replace(good, enabled_tools=listed, disabled_tools=hidden)
        elif is_half_saved(origin.path):
            servers[name] = good
    return replace(new, servers=servers)


def _documents(config: Config) -> dict[Path, Source]:
    return {file.path: file.document for file in config.files if file.document}


def _is_half_saved(config: Config, path: Path) -> bool:
    """Judged by what `config` was loaded from, as the save may have ended since."""
    if document := _documents(config).get(path):
        return not document.text.strip()
    if path != config.paths.project_file or not trust.was_trusted(config.paths, config.settings):
        return False
    # It was left out for its untrusted content. If it is trusted again, that content was passing.
    try:
        document = read_file(path, "project", must_exist=False).document
    except McpctlError:
        return True
    return document is not None and (
        not document.text.strip() or trust.is_trusted(config.paths, config.settings, document.text)
    )


def connection_key(config: Config, server: Server) -> Any:
    """The settings that a connection depends on. If they change, it is closed."""
    login = credentials.stored_login(server, config.paths)
    network = (
        [layer.get("network") for _, layer in config.settings.layers]
        if server.transport_name != "stdio"
        else None
    )
    return (
        server.transport,
        server.enabled,
        server.shared,
        server.origin.scope,
        bool(server.problem or server.refusal),
        login and login.status.id,
        [record.id for record in server.stored.records.values()],
        network,
        tls_files.digests(server, config.paths.workspace),
    )
