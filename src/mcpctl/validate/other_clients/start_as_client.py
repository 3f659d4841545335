"""Starts another client's servers as that client would: with its variable rules and its environment."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from mcpctl.base import hints
from mcpctl.base.json_values.json_strings import map_strings
from mcpctl.client.status import Status
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.dialects.fill_variables import Filler
from mcpctl.config.dialects.import_entry import ImportedEntry, read_entry
from mcpctl.config.entry import read_server
from mcpctl.config.launch import desktop_app, runs_mcpctl
from mcpctl.config.model import Config, Server
from mcpctl.config.schema import BEARER_KEY
from mcpctl.config.secrets import for_masking
from mcpctl.errors import Code, Diagnostic
from mcpctl.validate.checks import desktop_path
from mcpctl.validate.other_clients import acceptance

_FILLED_KEYS = ("command", "args", "env", "env_file", "cwd", "url", "headers")
# Settings that mcpctl understands in any file, but that a client without such a key ignores.
_OPTIONAL_KEYS = ("env", "env_file", "cwd", "headers", "env_headers", BEARER_KEY)


def start(
    config: Config,
    servers: Sequence[Server],
    dialect: Dialect,
    connect: Callable[[Config, Sequence[Server]], list[Status]],
) -> list[Status]:
    """A server that the client would not load is not started."""
    refusals = [found for file in config.files for found in acceptance.check_file(file)]
    if any(found.code == Code.CLIENT_REJECTS_FILE for found in refusals):
        return []
    skipped = {found.server for found in refusals if found.code == Code.CLIENT_SKIPS_SERVER}
    loaded = {server.name: server for server in servers if server.name not in skipped}
    environment = desktop_app.environment() if dialect.is_desktop else os.environ
    fillers = {name: Filler(dialect, config.paths.project, environment) for name in loaded}
    statuses = []
    for status in connect(config, [_as_started(server, fillers[name]) for name, server in loaded.items()]):
        server = loaded[status.server.name]
        warnings = list(status.warnings)
        # For a server that failed, the checks of this machine name the variable.
        if status.state == "connected" and not runs_mcpctl.serves_our_servers(server):
            warnings += _unset_variables(server, fillers[server.name])
        if dialect.is_desktop:
            is_shared = server.origin.path not in dialect.user_files()
            warnings += desktop_path.check(status.server, dialect.name, is_shared=is_shared)
        # Reports and the lock file get the entry as it is written, without the values of its variables.
        statuses.append(replace(status, server=server, warnings=tuple(warnings)))
    return statuses


def _as_started(server: Server, filler: Filler) -> Server:
    raw: Any = server.origin.document.value
    for key in server.origin.key_path:
        raw = raw[key]
    if not isinstance(raw, dict):
        return server
    imported = read_entry(server.name, server.origin.key_path, raw, filler.dialect, translate=False)
    entry = _filled_entry(imported, filler)
    started, _ = read_server(server.name, entry, server.origin, {})
    for_masking.remember([started])
    if filler.unknowable:
        message = f"only {filler.dialect.name} itself can fill in {filler.unknowable[0]}"
        hint = "to try the server here, use a variable instead"
        started = replace(started, problem=server.finding("error", Code.UNSET_VARIABLE, message, hint))
    return replace(started, client_environment=filler.dialect.inherited.of(filler.environment))


def _filled_entry(imported: ImportedEntry, filler: Filler) -> dict[str, Any]:
    entry: dict[str, Any] = dict(imported.entry)
    for key in _OPTIONAL_KEYS:
        theirs = filler.dialect.keys.get(key)
        if theirs is None or (theirs.name != key and imported.source_keys.get((key,)) == (key,)):
            entry.pop(key, None)
    for key in entry.keys() & _FILLED_KEYS:
        entry[key] = map_strings(filler.fill, entry[key])
    # Codex's env_vars names variables to pass on, if they are set.
    for ours, source in imported.source_keys.items():
        if source[0] == "env_vars" and len(ours) == 2 and isinstance(env := entry.get("env"), dict):
            del env[name := str(ours[1])]
            if "env_vars" in filler.dialect.keys and (value := filler.variable(name)) is not None:
                env[name] = value
    return entry


def _unset_variables(server: Server, filler: Filler) -> Iterator[Diagnostic]:
    client = filler.dialect.name
    for name in dict.fromkeys(filler.unset):
        # A bare $word is as likely a part of a password, or a shell's own variable.
        if not re.fullmatch(r"[A-Z][A-Z0-9_]*", name):
            continue
        message = f"the variable {name} is not set, so {client} starts the server without its value"
        hint = f"set {name} where {client} is started"
        if name in os.environ:
            hint = f"only your shell has it; store it with {hints.command('secret', 'set', name)}, and sync"
        yield server.finding("warning", Code.UNSET_VARIABLE, message, hint)
