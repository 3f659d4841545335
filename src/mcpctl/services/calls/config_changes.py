"""Noticing that the configuration has been edited, and which connections an edit affects."""

import os
from pathlib import Path
from typing import Any

from mcpctl.client.auth import credentials, login_store
from mcpctl.config.load import main_file
from mcpctl.config.model import Config, Server
from mcpctl.policy import rules
from mcpctl.secrets import store

_Stamp = tuple[int, int, int] | None


class WatchedFiles:
    """The server, settings, rule, login and secret files of a configuration, as they are now."""

    def __init__(self, config: Config) -> None:
        paths = config.paths
        watched = [
            main_file(paths, config.settings),
            paths.project_file,
            login_store.root(paths),
            store.path_of(paths),
            *(path for path, _ in config.settings.layers),
            *rules.sources(paths),
        ]
        self._stamps = {path: _stamp(path) for path in watched}

    @property
    def have_changed(self) -> bool:
        return any(_stamp(path) != stamp for path, stamp in self._stamps.items())

    def keep_stamps_of(self, earlier: "WatchedFiles") -> None:
        """Take the stamps from before a load, so that an edit made during it still counts as a change."""
        self._stamps = {path: earlier._stamps.get(path, stamp) for path, stamp in self._stamps.items()}


def _stamp(path: Path) -> _Stamp:
    try:
        stat = os.stat(path)
    except OSError:
        return None
    return stat.st_mtime_ns, stat.st_size, stat.st_ino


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
        server.origin.scope,
        bool(server.problem or server.refusal),
        login and login.status.id,
        [record.id for record in server.stored.records.values()],
        network,
    )
