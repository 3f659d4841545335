"""Whose a login of 0.2.0 or earlier is. Those were stored by name and URL, for any file's server."""

import os
from dataclasses import replace

from mcpctl.base import files
from mcpctl.base.paths import Paths
from mcpctl.config import load
from mcpctl.config.model import Server
from mcpctl.config.transport_settings import Remote
from mcpctl.config.variables.expand import Expander
from mcpctl.errors import McpctlError


def may_take(paths: Paths, server: Server, url_hash: str, source: str | None) -> bool:
    """It is for the user's own server of that name and URL, or else for any that the user trusts.

    `source` is the file whose server logged in.
    """
    if server.origin.scope == "user":
        return True
    if server.origin.scope not in ("project", "named") or server.refusal:
        return False
    try:
        own_file = load.main_file(replace(paths, only_server_file=None))
        own = load.read_file(own_file, "user", must_exist=False).servers.get(server.name)
    except McpctlError:
        return source == str(server.origin.path)
    if not own or own.id == server.id or not isinstance(own.transport, Remote):
        return True
    try:
        url = Expander.of(own, paths.workspace).required(own.transport.url, "url").strip()
    except McpctlError:
        # Its URL needs a secret, or a variable that is unset here.
        is_alike = isinstance(server.transport, Remote) and server.transport.url == own.transport.url
        return not is_alike and os.path.realpath(source or own_file) != own.id.file
    return not files.digest(url).startswith(url_hash)
