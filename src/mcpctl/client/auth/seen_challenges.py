"""The last challenge of each server, kept for `login`.

Some servers ask for a login only when a certain tool is called, which `login` itself never does.
"""

import json
from contextlib import suppress

from mcpctl.base import files
from mcpctl.base.paths import Paths
from mcpctl.client.auth import login_store
from mcpctl.client.auth.challenge import Challenge
from mcpctl.errors import McpctlError

VERSION = 1
_KEPT_PARAMS = ("resource_metadata", "scope")


def keep(paths: Paths, name: str, url: str, challenge: Challenge) -> None:
    params = {key: challenge.params[key] for key in _KEPT_PARAMS if key in challenge.params}
    # A URL that repeats the server's own, secret and all, is one that `login` tries anyway.
    if "?" in params.get("resource_metadata", ""):
        del params["resource_metadata"]
    with suppress(OSError):
        data = json.dumps({"version": VERSION, "params": params}).encode()
        files.replace(login_store.challenge_file(paths, name, url), data, durable=False)


def read(paths: Paths, name: str, url: str) -> Challenge | None:
    with suppress(McpctlError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        data = json.loads(files.read_bytes(login_store.challenge_file(paths, name, url)) or b"")
        if data["version"] == VERSION:
            return Challenge({key: str(value) for key, value in data["params"].items()})
    return None
