"""The checks of a server that need nothing but its entry."""

import re
from collections.abc import Iterator
from typing import Any

from mcpctl.base import urls
from mcpctl.client.auth import credentials
from mcpctl.config import schema
from mcpctl.config.launch import launch, packages
from mcpctl.config.model import Server
from mcpctl.config.transport_settings import Remote, Stdio
from mcpctl.config.variables import FOREIGN, OURS, may_hold_reference
from mcpctl.config.variables.placeholders import is_placeholder
from mcpctl.errors import Code, Diagnostic, McpctlError
from mcpctl.formats.jsonc import KeyPath
from mcpctl.tools import names
from mcpctl.validate.checks import secret_advice, vaults

# A shell's ways to write a variable, standing apart, so that pa$WORD is none.
_BARE_VARIABLE = re.compile(
    r"(?<![^\s=:/,;])(?:\$(?:env:)?([A-Z][A-Z0-9_]+|[a-z]+_[a-z_]+)|%([A-Z][A-Z_]{2}[A-Z0-9_]*)%)(?![^\s/\\:;,&@])"
)


def settings_of(server: Server) -> Iterator[tuple[KeyPath, str]]:
    """The strings of command, args, env and cwd, or of url and headers, each with its key path."""
    transport = server.transport
    if isinstance(transport, Stdio):
        yield ("command",), transport.command
        yield from ((("args", index), word) for index, word in enumerate(transport.args))
        yield from ((("env", name), value) for name, value in transport.env.items())
        yield ("cwd",), transport.cwd or ""
    else:
        yield ("url",), transport.url
        yield from ((("headers", name), value) for name, value in transport.headers.items())


def label(path: KeyPath) -> str:
    return '"' + "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)[1:] + '"'


def check(server: Server, *, pinned: bool = False) -> Iterator[Diagnostic]:
    if not names.is_plain(server.name):
        message = "model APIs refuse this name, which is part of each tool's name"
        yield server.finding("warning", Code.SERVER_NAME, message, "use only letters, digits, - and _")
    yield from _secrets(server)
    if server.enabled:
        yield from vaults.check(server)
        yield from _bare_variables(server)
        for path, text in settings_of(server):
            if is_placeholder(text) and not _is_pinned_package(server, path):
                message = f"{label(path)} looks like a placeholder"
                yield server.finding("warning", Code.PLACEHOLDER, message, "put the real value there", *path)
    if isinstance(server.transport, Stdio):
        yield from _local(server, server.transport, pinned)
    else:
        yield from _remote(server, server.transport)


def _bare_variables(server: Server) -> Iterator[Diagnostic]:
    if not server.origin.is_codewhales:
        return
    stdio = server.transport if isinstance(server.transport, Stdio) else None
    # The shell may be behind another program, as in `docker run IMAGE sh -c`.
    has_shell = stdio and (stdio.is_shell or {"-c", "-lc", "/c"} & set(stdio.args))
    for path, text in settings_of(server):
        if (has_shell and path[0] == "args") or not (found := _BARE_VARIABLE.search(OURS.fill(text, "x"))):
            continue
        # It may be a password after all, which the hint must not repeat.
        is_secret = any(secret.path == path for secret in server.secrets)
        fixed = f"${{{'NAME' if is_secret else found[1] or found[2]}}}"
        hint = f"if it means a variable, write {fixed}"
        if path[0] in ("env", "headers") and not is_secret and text in (found[0], f"Bearer {found[0]}"):
            hint = server.advise(hint, f"{path[0]}.{path[1]}={text.replace(found[0], fixed)}")
        message = f"{label(path)} has a variable without braces, which is passed on as text"
        yield server.finding("warning", Code.BARE_VARIABLE, message, hint, *path)


def _is_pinned_package(server: Server, path: KeyPath) -> bool:
    """With an exact version, a name such as engineer-your-data is a real one."""
    package = packages.launched_by(server.transport) if isinstance(server.transport, Stdio) else None
    return package is not None and package.is_pinned and path == ("args", package.position)


def _secrets(server: Server) -> Iterator[Diagnostic]:
    for path in dict.fromkeys(secret.path for secret in server.secrets if not is_placeholder(secret.value)):
        message = f"a secret is written out in {label(path)}"
        yield server.finding(
            "warning", Code.LITERAL_SECRET, message, secret_advice.for_literal(server, path), *path
        )


def _unused(server: Server, keys: tuple[str, ...], kind: str) -> Iterator[Diagnostic]:
    entry: dict[str, Any] = server.entry if isinstance(server.entry, dict) else {}
    if bool(entry.get("command")) != bool(entry.get("url")):
        for key in filter(entry.get, keys):
            hint = server.advise(f"it is for {kind} servers, so remove it", "--unset", key)
            yield server.finding("warning", Code.UNUSED_KEY, f'"{key}" has no effect', hint, key)


def _local(server: Server, stdio: Stdio, pinned: bool) -> Iterator[Diagnostic]:
    yield from _unused(server, schema.REMOTE_ONLY, "remote")
    if problem := launch.command_line_error(server, stdio):
        yield server.finding("error", problem.code, problem.message, problem.hint, "command")
    if pinned and (package := packages.launched_by(stdio)) and not package.is_pinned:
        index = package.position
        hint = f"add an exact version, such as {'==' if stdio.program == 'pipx' else '@'}1.2.3"
        if server.origin.scope in ("user", "project") and package.name:
            hint += f", or run {server.command('upgrade', '--pin')}"
        message = f'the package "{stdio.args[index]}" has no exact version'
        yield server.finding("warning", Code.UNPINNED_PACKAGE, message, hint, "args", index)


def _remote(server: Server, remote: Remote) -> Iterator[Diagnostic]:
    yield from _unused(server, schema.LOCAL_ONLY, "local")
    yield from _shadowed(server, remote)
    for key, headers in (("headers", remote.headers), ("env_headers", remote.env_headers)):
        for name, value in headers.items():
            try:
                urls.check_header(name, value.strip())
            except McpctlError as error:
                yield server.finding("error", error.code, error.message, error.hint, key, name)
    # Variables are checked when connecting. Here each becomes "1", which is valid in a host, port or path.
    url = FOREIGN.fill(OURS.fill(remote.url, "1"), "1")
    if remote.url.startswith("${") or is_placeholder(url):
        return
    try:
        parts = urls.parse(url)
    except McpctlError as error:
        yield server.finding("error", error.code, error.message, error.hint, "url")
        return
    host = remote.url.partition("://")[2].partition("/")[0].rpartition("@")[2].partition(":")[0]
    if not may_hold_reference(host) and credentials.has_credentials(server):
        try:
            credentials.require_encryption(server, parts)
        except McpctlError as error:
            yield server.finding("error", error.code, error.message, error.hint, "url")


def _shadowed(server: Server, remote: Remote) -> Iterator[Diagnostic]:
    source = credentials.auth_source(server)
    from_variables = {name.lower() for name in remote.env_headers}
    shadowed: list[tuple[KeyPath, str]] = [
        (("headers", name), '"env_headers"') for name in remote.headers if name.lower() in from_variables
    ]
    winner = credentials.describe(remote, source)
    if source == "header" and remote.bearer:
        shadowed.append((remote.bearer.path, winner))
    if source != "oauth":
        shadowed += [
            ((key,), winner) for key in ("oauth", "scopes", "oauth_resource") if getattr(remote, key)
        ]
    for path, by in shadowed:
        yield server.finding(
            "warning", Code.AUTH_SHADOWED, f"{label(path)} is never used", f"{by} wins; remove one", *path
        )
