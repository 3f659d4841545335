"""Reading another client's file, or pasted text, as a server file."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mcpctl import masking
from mcpctl.base.paths import current_folder
from mcpctl.config.dialects import known_clients
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.dialects.import_entry import ImportedEntry, read_all
from mcpctl.config.entry import read_server
from mcpctl.config.model import Origin, Scope, Server, ServerFile, Source
from mcpctl.errors import Code, Diagnostic, Location, McpctlError, UsageError, closest
from mcpctl.formats.jsonc import BOM, Document, KeyPath
from mcpctl.formats.tokens import JSONC
from mcpctl.formats.toml import TomlDocument

_FENCED = re.compile(r"^[ \t]*(?:```|~~~)[^\n]*\n(.*?)^[ \t]*(?:```|~~~)", re.MULTILINE | re.DOTALL)


def parse(
    text: str, path: Path, dialect: Dialect | None = None, *, only: Sequence[KeyPath] | None = None
) -> Source:
    is_toml = dialect.is_toml if dialect else path.suffix == ".toml"
    return TomlDocument(text, path) if is_toml else Document(text, path, only=only)


def parse_for_import(text: str, path: Path, dialect: Dialect | None, workspace: Path) -> Source:
    return parse_state_file(text, path, dialect, workspace) or _parse_paste(text, path, dialect)


def parse_state_file(text: str, path: Path, dialect: Dialect | None, workspace: Path) -> Source | None:
    """Only the servers of a file that is mostly a client's history. None for any other file."""
    owner = dialect or known_clients.by_path(path)
    if owner is None or path.name != owner.state_file:
        return None
    # The whole of each project's object, as it also says which servers are off.
    projects = [at[:-1] for at in owner.more_roots(workspace)]
    return parse(text, path, owner, only=[(owner.root,), ("servers",), *projects])


def project_blocks(text: str) -> list[KeyPath]:
    """Where a state file has servers of single projects. Nothing, if it is not the JSON that its client reads."""
    try:
        projects = json.loads(text.removeprefix(BOM))["projects"].items()
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
        return []
    return [
        ("projects", folder, "mcpServers")
        for folder, each in projects
        if isinstance(each, dict) and isinstance(each.get("mcpServers"), dict) and each["mcpServers"]
    ]


def _parse_paste(text: str, path: Path, dialect: Dialect | None) -> Source:
    """Also takes a Markdown fence with prose around it, and a bare `"name": {…}`. Keeps line numbers."""
    text = text.removeprefix(BOM)
    blocks = [
        block
        for block in _FENCED.finditer(text)
        if re.search(r'"\s*:|^\[mcp_servers', block[1], re.MULTILINE)
    ]
    if blocks and JSONC.first_character(text) not in ("{", '"'):
        if len(blocks) > 1:
            raise UsageError(f"the paste holds {len(blocks)} blocks of configuration", "paste one at a time")
        text = "\n" * text.count("\n", 0, blocks[0].start(1)) + blocks[0][1]
    if path.suffix == ".toml" or re.search(r"^[ \t]*\[mcp_servers[.\]]", text, re.MULTILINE):
        return TomlDocument(text, path)
    if JSONC.first_character(text) == '"':
        return Document(f"{{{text}\n}}", path)
    return parse(text, path, dialect)


def recognise(document: Source, root: dict[str, Any]) -> Dialect:
    if owner := known_clients.owner_of(document):
        return owner
    if isinstance(document, TomlDocument):
        message = "this TOML file is not Codex's: it has no [mcp_servers] table"
        hint = "check that it is the right file; Codex has a table [mcp_servers.NAME] for each server"
        raise McpctlError(Code.WRONG_TYPE, message, hint, location=Location(document.path))
    return known_clients.by_shape(root)


def as_server(imported: ImportedEntry, document: Source, scope: Scope) -> tuple[Server, list[Diagnostic]]:
    origin = Origin(document, imported.key_path, scope, imported.source_keys, is_codewhales=False)
    server, found = read_server(imported.name, imported.entry, origin, {})
    # Search the original entry, since a secret may be in a key that was not converted.
    secrets = tuple(masking.find_in_setting(imported.raw))
    return replace(server, secrets=secrets), [
        finding for finding in found if finding.code != Code.CODEWHALE_COMPAT
    ]


def _follow_own_switch(imported: ImportedEntry, dialect: Dialect) -> list[str]:
    """Turn a server back on that only another client's switch turns off. Returns the keys that it ignores."""
    raw = imported.raw if isinstance(imported.raw, dict) else {}
    off = [key for key, value in (("disabled", True), ("enabled", False)) if raw.get(key) is value]
    if imported.is_off_elsewhere or not off or not set(off) <= set(dialect.accepts.ignored_switches):
        return []
    imported.entry.pop("disabled", None)
    imported.source_keys.pop(("disabled",), None)
    return off


def _has_target(imported: ImportedEntry) -> bool:
    entry = imported.entry if isinstance(imported.entry, dict) else {}
    return bool(entry.get("command")) or str(entry.get("url")).startswith("http")


def server_file(document: Source, root: dict[str, Any], dialect: Dialect, scope: Scope) -> ServerFile:
    servers: dict[str, Server] = {}
    found: list[Diagnostic] = []
    imported_entries = list(read_all(root, dialect, current_folder(), document.path))
    # In a file given with --config, mcpctl is the client, and it honours every switch.
    is_theirs = scope == "checked" and known_clients.owner_of(document) is not None
    for imported in imported_entries:
        dead_switches = _follow_own_switch(imported, dialect) if is_theirs else []
        server, problems = as_server(imported, document, scope)
        for key in dead_switches:
            own = dialect.keys.get("disabled")
            hint = (
                f'its switch is "{own.name}"'
                if own
                else f"remove the server, or turn it off in {dialect.name}"
            )
            message = f'{dialect.name} ignores "{key}", and starts the server'
            problems.append(server.finding("warning", Code.UNUSED_KEY, message, hint, key))
        # A client may overlook a transport's name that we do not know, and start the server all the same.
        may_start = is_theirs and dialect.accepts.was_run and _has_target(imported)
        if not imported.skipped or may_start:
            servers[server.name] = server
            found += problems
        elif not imported.is_override:
            found.append(
                server.finding(
                    "warning", Code.UNKNOWN_TRANSPORT, "this kind of entry is not checked", imported.skipped
                )
            )
        for key, suggestion in imported.unknown.items():
            hint = f'did you mean "{suggestion}"?' if suggestion else f"{dialect.name} has no such key"
            found.append(
                server.finding("warning", Code.UNKNOWN_KEY, f'unknown key "{key}"', hint, *key.split("."))
            )
    # The rest of the file is the client's other settings, so report only a misspelt or mistyped root key.
    own_roots = {dialect.root, *(str(at[0]) for at in dialect.more_roots(current_folder()))}
    misplaced = {
        imported.key_path[0] for imported in imported_entries if len(imported.key_path) > 1
    } - own_roots
    for key in map(str, misplaced if imported_entries else root):
        if key == dialect.root and not isinstance(root[key], dict):
            message, hint = f'"{key}" must be an object', f'write "{key}": {{"NAME": {{…}}}}'
            found.append(Diagnostic("error", Code.WRONG_TYPE, message, hint, None, document.locate((key,))))
        elif key != dialect.root and (closest(key, [dialect.root]) or (key == "mcp" and dialect.is_toml)):
            message, hint = f'unknown key "{key}"', f'did you mean "{dialect.root}"?'
            found.append(
                Diagnostic("warning", Code.UNKNOWN_KEY, message, hint, None, document.locate((key,)))
            )
    return ServerFile(document.path, scope, document, servers, tuple(found), is_codewhales=False)
