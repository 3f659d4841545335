"""What Codewhale rejects in a server file, or reads differently. Wrong types are found when loading."""

import os
import re
from collections.abc import Iterator
from typing import Any

from mcpctl import masking
from mcpctl.base import urls
from mcpctl.base.json_values.json_strings import is_encodable, strings_in
from mcpctl.base.paths import SERVER_FILE_VARIABLES
from mcpctl.client.auth import credentials
from mcpctl.config import schema
from mcpctl.config.editing.edit import CODEWHALE_MAX_BYTES
from mcpctl.config.model import Config, Server, ServerFile
from mcpctl.config.transport_settings import Remote, Stdio
from mcpctl.config.variables import FOLDERS, OURS, may_hold_reference
from mcpctl.errors import Code, Diagnostic, Location, McpctlError
from mcpctl.formats.jsonc import BOM, Document, KeyPath
from mcpctl.validate.checks import secret_advice
from mcpctl.validate.checks.static import label, settings_of

_OPERATION_KEYS = {"effect", "binding_sha256", "input_schema"}


def _fixable(file: ServerFile) -> str:
    return f"{file.command('validate', '--fix')} repairs this"


def check_file(file: ServerFile) -> Iterator[Diagnostic]:
    if isinstance(file.document, Document):
        for what, hint, location in (
            *_links(file, file.document),
            *_rejections(file.document, _fixable(file)),
        ):
            yield Diagnostic(
                "warning", Code.CODEWHALE_COMPAT, f"Codewhale rejects {what}", hint, location=location
            )


def _links(file: ServerFile, document: Document) -> Iterator[tuple[str, str, Location]]:
    path, start = document.path, document.location(0)
    if file.scope == "project":
        if os.path.islink(path) or os.path.islink(path.parent):
            yield "a symlink as a project's .codewhale or mcp.json", "put a copy in its place", start
    elif os.path.islink(path):
        yield "a server file that is a symlink", "link its folder instead, or set mcp_config_path", start


def _rejections(document: Document, fixable: str) -> Iterator[tuple[str, str, Location]]:
    start, root = document.location(0), document.value or {}
    if len(document.text.encode()) > CODEWHALE_MAX_BYTES:
        yield "a file larger than 1 MiB", "remove some servers", start
    if document.text.startswith(BOM):
        yield "a byte order mark", fixable, start
    if document.root is None:
        yield "an empty file", fixable, start
    if document.comments:
        hint = f'remove them ({len(document.comments)} in all); a "description" key can hold a note'
        yield "comments", hint, document.location(document.comments[0][0])
    if document.trailing_commas:
        yield "trailing commas", fixable, document.location(min(document.trailing_commas))
    if all(name in root for name in schema.ROOT_NAMES):
        yield 'a file with both "servers" and "mcpServers"', fixable, document.locate(("mcpServers",))
    for key in (*schema.ROOT_NAMES, "delegated_operations"):
        if root.get(key, {}) is None:
            yield f'null for "{key}"', fixable, document.locate((key,))
    if re.search(r"\\u[dD][89a-fA-F]", document.text):
        for path, text in strings_in(root):
            if not is_encodable(text):
                yield "half of a surrogate pair", "write the character itself", document.locate(path)
    for path in _bad_operations(root.get("delegated_operations") or {}, ("delegated_operations",)):
        hint = "each needs effect, binding_sha256 and input_schema, and may have allowed_arguments"
        yield "this delegated operation", hint, document.locate(path)


def _bad_operations(value: Any, path: KeyPath) -> Iterator[KeyPath]:
    if not isinstance(value, dict):
        yield path
    elif len(path) < 3:
        for key, item in value.items():
            yield from _bad_operations(item, (*path, key))
    elif value.keys() - {"allowed_arguments"} != _OPERATION_KEYS or value["effect"] not in (
        "read",
        "mutate",
        "unknown",
    ):
        yield path


def check_location(config: Config) -> Iterator[Diagnostic]:
    """Warn of a path setting that Codewhale would not follow, so that it would read another file."""
    if config.files[0].scope != "user":
        return
    given = {name: os.environ.get(name) for name in SERVER_FILE_VARIABLES} | {
        "mcp_config_path": config.settings.get(str, "mcp_config_path")
    }
    overrides = [(name, value) for name, value in given.items() if value][:1]
    if home := os.environ.get("CODEWHALE_HOME"):
        overrides.append(("CODEWHALE_HOME", home))
    for name, value in overrides:
        if not os.path.isabs(os.path.expanduser(value)) or ".." in re.split(r"[/\\]", value):
            message = f'Codewhale does not follow {name} when it is relative or holds ".."'
            yield Diagnostic(
                "warning",
                Code.CODEWHALE_COMPAT,
                message,
                "make it absolute",
                location=Location(config.files[0].path),
            )


def check_server(file: ServerFile, server: Server) -> Iterator[Diagnostic]:
    if not isinstance(server.entry, dict):
        return
    fixable = _fixable(file)
    found = [*_references(server, fixable)]
    if {"env_headers", "env_http_headers"} <= server.entry.keys():
        found.append((("env_http_headers",), 'rejects "env_http_headers" beside "env_headers"', "keep one"))
    if isinstance(server.transport, Stdio) and server.transport.env_file:
        hint = 'it starts the server without those variables; if you use it there, name them in "env"'
        found.append((("env_file",), 'ignores "env_file"', hint))
    if isinstance(server.transport, Remote):
        found += _remote(server, server.transport, fixable)
    for path, what, hint in found:
        yield server.finding("warning", Code.CODEWHALE_COMPAT, f"Codewhale {what}", hint, *path)


def _references(server: Server, fixable: str) -> Iterator[tuple[KeyPath, str, str]]:
    transport = server.transport
    for path, text in settings_of(server):
        if path[0] in ("command", "cwd") and text.startswith("~"):
            yield path, f"does not expand ~ in {label(path)}", "write the full path"
        names = {reference.name for reference in OURS.references(text)}
        if path[0] == "env":
            rest = OURS.fill(text, lambda found: "" if found.text == OURS.write(found.name) else None)
            if may_hold_reference(rest) or names & FOLDERS:
                yield (
                    path,
                    f"fails on anything but a plain ${{VAR}} in {label(path)}",
                    "write the full path" if names & FOLDERS else "write ${VAR}, with no prefix or default",
                )
        elif path[0] == "headers" and names and isinstance(transport, Remote):
            hint = (
                fixable
                if transport.variable_setting(str(path[1]), text)
                else 'put the whole value in a variable of "env_headers"'
            )
            yield path, f"sends {label(path)} without expanding it", hint
        elif path[0] == "args" and isinstance(transport, Stdio):
            if (unexpanded := names - set(transport.env)) and not transport.is_shell:
                variables = sorted(unexpanded - FOLDERS)
                hint = secret_advice.in_arguments(variables[0]) if variables else "write the full path"
                yield path, f"does not expand variables in {label(path)}", hint
        elif names:
            hint = (
                secret_advice.IN_URL if path == ("url",) and _holds_secret(text, names) else "write the value"
            )
            yield path, f"does not expand variables in {label(path)}", hint


def _holds_secret(url: str, variables: set[str]) -> bool:
    """Whether writing the variables' values would put a secret into the URL."""
    filled = OURS.fill(url, "Sample-value-1")
    return any(map(masking.is_secret_name, variables)) or bool(masking.find(filled))


def _remote(server: Server, remote: Remote, fixable: str) -> Iterator[tuple[KeyPath, str, str]]:
    if remote.sse and str(server.entry.get("transport")).strip().lower() != "sse":
        yield ("type",), 'ignores "type", and reads "transport"', fixable
    for name in remote.headers:
        if name.lower() in credentials.RESERVED_HEADERS:
            yield ("headers", name), f'refuses a custom "{name}" header', "remove it; the protocol sets it"
    if remote.tls:
        yield (
            ("tls",),
            'ignores "tls"',
            "if you use the server there, give it an entry that runs `mcpctl proxy`",
        )
    if remote.insecure_http_host:
        yield (
            ("insecure_http_host",),
            'ignores "insecure_http_host"',
            "it sends no credentials over plain HTTP",
        )
    if remote.oauth.client_id and not remote.oauth.issuer:
        yield (
            ("oauth", "client_id"),
            'needs "oauth.issuer" beside "oauth.client_id"',
            "add the provider's issuer URL",
        )
    ignored_keys = ("grant", "idp_issuer", "client_secret_env_var", "private_key_file")
    if key := next((key for key in ignored_keys if key in remote.oauth.written), None):
        yield (
            ("oauth", key),
            f'ignores "oauth.{key}"',
            "it will need a login of its own, with a public client",
        )
    try:
        parts = urls.parse(remote.url)
    except McpctlError:
        return
    if parts.username is not None:
        yield ("url",), "refuses a user or password in a URL", 'use "env_headers"'
    if urls.is_cleartext(parts) and remote.headers and not credentials.has_credentials(server):
        yield ("headers",), "sends no configured header over plain HTTP", "use https://"
