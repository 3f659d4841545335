"""The last challenge of each server, kept for `login`.

Some servers ask for a login only when a certain tool is called, which `login` itself never does.
"""

from contextlib import suppress
from typing import NamedTuple

from mcpctl.base.paths import Paths
from mcpctl.client.auth import login_store
from mcpctl.client.auth.challenge import Challenge
from mcpctl.config.model import Server
from mcpctl.errors import McpctlError
from mcpctl.formats.state_file import StateFormat

_KEPT_PARAMS = ("resource_metadata", "scope")


class _Seen(NamedTuple):
    params: dict[str, str]


_FORMAT = StateFormat("the server's last challenge", 1, _Seen, durable=False)


def keep(paths: Paths, server: Server, url: str, challenge: Challenge) -> None:
    params = {key: challenge.params[key] for key in _KEPT_PARAMS if key in challenge.params}
    # A URL that repeats the server's own, secret and all, is one that `login` tries anyway.
    if "?" in params.get("resource_metadata", ""):
        del params["resource_metadata"]
    with suppress(McpctlError):
        _FORMAT.write(login_store.challenge_files(paths, server, url)[0], _Seen(params))


def read(paths: Paths, server: Server, url: str) -> Challenge | None:
    stored = map(_FORMAT.read_or_none, login_store.challenge_files(paths, server, url))
    return next((Challenge(seen.params) for seen in stored if seen), None)
