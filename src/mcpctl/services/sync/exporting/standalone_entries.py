"""The entry with which a client runs a server by itself, and what the server loses without the proxy."""

import copy
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

from mcpctl.base import hints
from mcpctl.base.frozen import frozen
from mcpctl.base.json_values.json_paths import value_at
from mcpctl.base.json_values.json_strings import map_strings
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.dialects.export_entry import DISABLED, write_entry
from mcpctl.config.editing import project_keys
from mcpctl.config.editing.restrictions import FILTERS
from mcpctl.config.entry import read_server
from mcpctl.config.launch import desktop_app, env_file
from mcpctl.config.model import Server
from mcpctl.config.secrets import literal_secrets, stored_secrets
from mcpctl.config.transport_settings import Remote, Stdio
from mcpctl.config.variables import OURS, Form, may_hold_reference, references
from mcpctl.services.sync.entries.proxy_entries import ProxyEntries

# At the start of a path: alone, or after "--option=".
_WORKSPACE = re.compile(r"(?:^|(?<==))\$\{workspaceFolder\}(?=/|$)")


class Variable(NamedTuple):
    # What it stands for, so that two different values never share a name.
    meaning: str
    # How the user gets its value.
    origin: str


@dataclass
class Standalone:
    # None if the client cannot have it: it is disabled, or there is an `obstacle`.
    entry: dict[str, Any] | None = None
    obstacle: str | None = None
    needs_secrets: bool = False
    variables: dict[str, Variable] = field(default_factory=dict)
    lost_restrictions: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@frozen
class StandaloneEntries:
    proxy: ProxyEntries
    dialect: Dialect
    # Gives a stored secret's value. None if no key may be written.
    read_secret: Callable[[str], str] | None
    # Those of all clients so far, as one shell profile sets them all.
    variables: dict[str, Variable]
    # The names that mean something already.
    taken: frozenset[str]

    def write(self, server: Server, name: str, folder: str | None) -> Standalone:
        """`folder` is where the client starts it, if that is known."""
        result, dialect = Standalone(), self.dialect
        stored = stored_secrets.usable_by(server, self.proxy.secrets, self.proxy.paths.workspace)
        known = {
            each: Variable(each, hints.command("secret", "get", each) if each in stored else "as before")
            for each in references.all_of(server)
        }
        own = self._with_env_file(server)
        own = self._with_keys(own, stored) if self.read_secret else self._without_keys(own, server, known)
        if isinstance(own.transport, Remote) and own.transport_name not in dialect.types:
            if own.transport.tls:
                result.notes.append('`npx mcp-remote` does not get the certificates of "tls"')
            own = _bridged(own)
            result.notes.append(f"runs through `npx mcp-remote`, as {dialect.name} cannot connect to it")
        own, cwd = self._without_cwd(self._passing_on(self._with_relative_paths(own), known), folder)
        exported = write_entry(replace(own, name=name), dialect)
        if exported.skipped == DISABLED:
            return Standalone(notes=[f"is removed, as it is disabled and {dialect.name} cannot turn it off"])
        dropped = [
            each.removesuffix(", which is left out") for each in exported.lost if each.endswith("left out")
        ]
        if obstacle := exported.skipped or next(iter(dropped), None):
            may_help = not self.read_secret and not self.proxy.is_portable and bool(references.storable(own))
            return Standalone(obstacle=f"{dialect.name} cannot express {obstacle}", needs_secrets=may_help)
        result.entry = _started_in(exported.entry, cwd) if cwd else exported.entry
        if dialect.is_desktop and not self.proxy.is_portable:
            result.entry = desktop_app.located(result.entry)
        optional = references.with_default(own) - set(stored)
        result.variables = {
            each: known[each] for each in references.all_of(own) if each in known and each not in optional
        }
        self.variables.update(result.variables)
        for lost in exported.lost:
            if (key := lost.strip('"')) in FILTERS:
                result.lost_restrictions.append(f"{lost} ({', '.join(sorted(getattr(server, key)))})")
            else:
                result.notes.append(f"{dialect.name} cannot express {lost}")
        if rule := self.proxy.enforced.reason(server):
            result.lost_restrictions.append(rule.removesuffix(" applies to it").removesuffix(" restricts it"))
        if self.proxy.has_login(server):
            result.notes.append(f"log in again in {dialect.name}, as a login cannot be handed over")
        if self.read_secret:
            commands = [
                each
                for each in stored
                if self.proxy.secrets.secrets[self._stored_as(server, each)].kind == "command"
            ]
            result.notes += [
                f"{each} is what its command prints now, and is not renewed" for each in commands
            ]
        return result

    def _stored_as(self, server: Server, name: str) -> str:
        return self.proxy.secrets.name_for(name, server.account_id.file)

    def _with_env_file(self, server: Server) -> Server:
        stdio = server.transport
        if not isinstance(stdio, Stdio) or not stdio.env_file or "env_file" in self.dialect.keys:
            return server
        env = env_file.read(server, self.proxy.paths.workspace) | dict(stdio.env)
        return _changed(server, _without(server.entry, "env_file") | {"env": env})

    def _with_keys(self, server: Server, stored: list[str]) -> Server:
        assert self.read_secret
        values = {name: self.read_secret(self._stored_as(server, name)) for name in stored}
        if not self.dialect.syntax.forms:
            values = {
                name: os.environ[name] for name in references.storable(server) if os.environ.get(name)
            } | values
        # The client would take part of such a key for a variable, so it has to stay in one.
        values = {
            name: value
            for name, value in values.items()
            if not may_hold_reference(value) and not self.dialect.syntax.references(value)
        }
        entry, transport = copy.deepcopy(server.entry), server.transport
        if isinstance(transport, Remote) and values.keys() & {
            each.variable for each in transport.credentials
        }:
            entry = _without(entry, "env_headers", "env_http_headers", "bearer_token_env_var")
            entry["headers"] = _headers(transport)
            if (bearer := transport.bearer) and values.get(bearer.variable, "").lower().startswith("bearer "):
                values[bearer.variable] = values[bearer.variable][len("bearer ") :].strip()
        for key in {"env", "args", "url", "headers"} & entry.keys():
            # A variable that "env" defines is the server's own shell's to fill in.
            left = transport.env if key == "args" and isinstance(transport, Stdio) else {}
            usable = {name: value for name, value in values.items() if name not in left}
            entry[key] = _filled(entry[key], usable)
        return _changed(server, entry)

    def _without_keys(self, server: Server, original: Server, known: dict[str, Variable]) -> Server:
        """A variable takes the place of each key that is written out, and of each value from an env file."""
        secrets = [each for each in server.secrets if literal_secrets.can_be_referenced(server, each.path)]
        pieces = list(literal_secrets.pieces(server, secrets))
        found = list(project_keys.keys_in(server.entry, if_in_doubt=True))
        whole, replaced = dict(found), {piece.path for piece in pieces}
        for path, value in dict.fromkeys(found):
            if path[0] in ("args", "url") and path not in replaced:
                wanted = literal_secrets.name_for(server.name, "token")
                spans = (each.span() for each in re.finditer(re.escape(value), value_at(server.entry, path)))
                pieces += [literal_secrets.Piece(server.name, path, *span, value, wanted) for span in spans]
        stdio, before = server.transport, original.transport
        origins: dict[tuple[str | int, ...], str] = {}
        if isinstance(stdio, Stdio) and isinstance(before, Stdio):
            origins = {("env", key): f"from {before.env_file}" for key in stdio.env if key not in before.env}
            whole |= {path: stdio.env[str(path[1])] for path in origins}
        for path, value in whole.items():
            if path[0] in ("env", "headers") and all(piece.path != path for piece in pieces):
                label = str(path[-1])
                wanted = (
                    literal_secrets.variable_name(label)
                    if path[0] == "env"
                    else literal_secrets.name_for(server.name, label)
                )
                pieces.append(literal_secrets.Piece(server.name, path, 0, len(value), value, wanted))
        names = {}
        for piece in pieces:
            longer = literal_secrets.name_for(server.name, piece.wanted_name)
            candidates = chain((piece.wanted_name, longer), (f"{longer}_{number}" for number in count(2)))
            place = f"{'.'.join(map(str, piece.path))} in {server.command('get', '--show-secrets')}"
            variable = Variable(f"={piece.value}", origins.get(piece.path, place))
            names[piece] = next(name for name in candidates if self._is_free(name, variable, known))
            known[names[piece]] = variable
        return _changed(server, literal_secrets.with_references(server, names)) if names else server

    def _is_free(self, name: str, variable: Variable, known: dict[str, Variable]) -> bool:
        holder = known.get(name) or self.variables.get(name)
        return holder.meaning == variable.meaning if holder else name not in self.taken

    def _passing_on(self, server: Server, known: dict[str, Variable]) -> Server:
        """Codex passes a variable on only under its own name, so the user has to set that name."""
        if "env_vars" not in self.dialect.keys or not isinstance(server.transport, Stdio):
            return server
        env = dict(server.transport.env)
        for key, value in env.items():
            variable = known.get(found.name) if (found := OURS.whole(value)) else None
            if variable and variable.origin != "as before" and self._is_free(key, variable, known):
                env[key], known[key] = OURS.write(key), variable
        return replace(server, transport=replace(server.transport, env=env))

    def _with_relative_paths(self, server: Server) -> Server:
        """A client without ${workspaceFolder} starts its servers there, unless it is an app outside a project."""
        stdio, dialect = server.transport, self.dialect
        if Form.EDITOR_FOLDER in dialect.syntax or (dialect.is_desktop and not self.proxy.is_portable):
            return server
        if not isinstance(stdio, Stdio) or stdio.cwd not in (None, "${workspaceFolder}"):
            return server
        relative = partial(_WORKSPACE.sub, ".")
        args, env = tuple(map(relative, stdio.args)), map_strings(relative, dict(stdio.env))
        return replace(
            server, transport=replace(stdio, command=relative(stdio.command), args=args, env=env, cwd=None)
        )

    def _without_cwd(self, server: Server, folder: str | None) -> tuple[Server, str | None]:
        """Also returns the folder that a shell has to enter for it."""
        stdio = server.transport
        if not isinstance(stdio, Stdio):
            return server, None
        cwd, entered = stdio.cwd, None
        if not self.proxy.is_portable:
            stdio, cwd = (
                replace(stdio, command=os.path.expanduser(stdio.command)),
                cwd and os.path.expanduser(cwd),
            )
        if cwd and folder and Path(cwd) == Path(folder):
            cwd = None
        elif cwd and "cwd" not in self.dialect.keys and os.name != "nt" and not may_hold_reference(cwd):
            cwd, entered = None, cwd
        return replace(server, transport=replace(stdio, cwd=cwd)), entered


def _changed(server: Server, entry: dict[str, Any]) -> Server:
    return read_server(server.name, entry, server.origin, {})[0]


def _without(entry: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key not in keys}


def _filled(setting: Any, values: dict[str, str]) -> Any:
    return map_strings(lambda text: OURS.fill(text, lambda found: values.get(found.name)), setting)


def _headers(remote: Remote) -> dict[str, str]:
    """All that it sends. `env_headers` wins over `headers`, and both over the bearer token."""
    pairs = [
        *([(remote.bearer.header, remote.bearer.header_value)] if remote.bearer else []),
        *remote.headers.items(),
        *((header, OURS.write(name)) for header, name in remote.env_headers.items()),
    ]
    return dict({header.lower(): (header, value) for header, value in pairs}.values())


def _bridged(server: Server) -> Server:
    """The headers' values go into `env`, where the list of processes does not show them."""
    remote = server.remote
    args, env = ["-y", "mcp-remote", remote.url], {}
    for header, value in _headers(remote).items():
        name = literal_secrets.variable_name(header, "header")
        args, env[name] = [*args, "--header", f"{header}:{OURS.write(name)}"], value
    args += ["--transport", "sse-only"] if remote.sse else []
    args += ["--allow-http"] if remote.insecure_http_host else []
    return replace(server, transport=Stdio("npx", tuple(args), env))


def _started_in(entry: dict[str, Any], folder: str) -> dict[str, Any]:
    shell = ["-c", 'cd -- "$0" && exec "$@"', folder]
    if isinstance(entry["command"], list):
        return entry | {"command": ["/bin/sh", *shell, *entry["command"]]}
    return entry | {"command": "/bin/sh", "args": [*shell, entry["command"], *entry.get("args", ())]}
