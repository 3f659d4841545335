"""Finding and reading the server files."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from mcpctl.base import file_access, files, hints
from mcpctl.base.paths import (
    SERVER_FILE_VARIABLES,
    Paths,
    codewhale_file,
    current_folder,
    display_path,
    path_from_environment,
)
from mcpctl.config import schema, servers_in_toml, trust
from mcpctl.config.entry import read_server
from mcpctl.config.model import Config, Origin, Scope, Server, ServerFile, Source
from mcpctl.config.secrets import for_masking, stored_secrets
from mcpctl.config.settings import Settings
from mcpctl.errors import Code, Diagnostic, Location, McpctlError, Severity
from mcpctl.formats.jsonc import Document, KeyPath
from mcpctl.formats.toml import TomlDocument


def main_file(paths: Paths, settings: Settings | None = None) -> Path:
    settings = settings or Settings.load(paths.settings_file)
    return (
        paths.only_server_file
        or path_from_environment(*SERVER_FILE_VARIABLES)
        or settings.path("mcp_config_path")
        or codewhale_file("mcp.json")
    )


def load(paths: Paths, checked: Path | None = None) -> Config:
    """Load the user's servers, overridden by a trusted project's. With `checked`, load only that file."""
    settings = Settings.load(paths.settings_file)
    path = main_file(paths, settings)
    scope: Scope = "user"
    if checked not in (None, path):
        scope = "checked"
    elif paths.only_server_file:
        scope = "named"
    loaded = [read_file(checked or path, scope, must_exist=bool(checked or paths.only_server_file))]
    notices: list[Diagnostic] = []
    reads_defaults = not (checked or paths.only_server_file)
    if reads_defaults and paths.chosen_file != "user":
        loaded, notices = _with_project(paths, settings, loaded[0])
    loaded = [stored_secrets.attach(paths, file) for file in loaded]
    for_masking.remember(server for file in loaded for server in file.servers.values())
    servers: dict[str, Server] = {}
    for file in loaded:
        for name, server in file.servers.items():
            servers[name] = replace(server, hides=servers[name]) if name in servers else server
    if paths.client and paths.chosen_file == "user":
        from mcpctl.config import origins

        servers = origins.for_client(paths, path, servers, paths.client)
    if paths.is_workspace_unknown:
        from mcpctl.config.launch import client_workspace

        servers = {name: client_workspace.refusing(server) for name, server in servers.items()}
    if reads_defaults and (stray := servers_in_toml.notice(paths, settings, path, servers)):
        notices.append(stray)
    if hint := file_access.left_by_root(*file_access.state_parts(paths.state)):
        message = "logins, the cache or backups cannot be used"
        notices.append(Diagnostic("warning", Code.ROOT_OWNED, message, hint))
    in_order = dict(sorted(servers.items(), key=lambda item: (item[0].casefold(), item[0])))
    return Config(paths, settings, tuple(loaded), in_order, tuple(notices))


def _with_project(
    paths: Paths, settings: Settings, own: ServerFile
) -> tuple[list[ServerFile], list[Diagnostic]]:
    """The files whose servers are used, and a notice if the project's is not trusted."""
    path, is_chosen = paths.project_file, paths.chosen_file == "project"
    if is_chosen:
        paths.require_project()
    if (
        not paths.is_in_project
        or not os.path.exists(path)
        or os.path.realpath(path) == os.path.realpath(own.path)
    ):
        return [ServerFile(path, "project", None) if is_chosen else own], []
    text = ""
    # Nothing in an untrusted file may break a command.
    with suppress(*(() if is_chosen or trust.was_trusted(paths, settings) else (McpctlError,))):
        text = files.read_text(path, files.MAX_SETTINGS_BYTES) or ""
    if trust.is_trusted(paths, settings, text):
        project = parse_file(text, path, "project", inherited=own.timeouts)
        return [project] if is_chosen else [own, project], []
    notice = untrusted_notice(paths, settings)
    if is_chosen:
        # They can be read and edited, but not started.
        project = parse_file(text, path, "project", inherited=own.timeouts)
        refused = {name: _untrusted(server, notice) for name, server in project.servers.items()}
        return [replace(project, servers=refused)], [notice]
    # A file with a merge conflict, or in another encoding, cannot be parsed, but still shows its names.
    with suppress(McpctlError):
        data = b"" if text else files.read_bytes(path, files.MAX_SETTINGS_BYTES) or b""
        text = text or data.replace(b"\0", b"").decode(errors="replace")
    names = trust.entries_in(text) or [name for name in own.servers if f'"{name}"' in text]
    contested = {name: _contested(paths, own.servers[name]) for name in names if name in own.servers}
    return [replace(own, servers={**own.servers, **contested})], [notice]


def _untrusted(server: Server, notice: Diagnostic) -> Server:
    return replace(server, refusal=server.finding("error", notice.code, notice.cause, notice.hint))


def _contested(paths: Paths, server: Server) -> Server:
    cause = f"you have one, and so has {display_path(paths.project_file)}, which is not trusted"
    hint = (
        f"pass --user for your own, or --project for the project's, which runs after {hints.command('trust')}"
    )
    return replace(server, refusal=server.finding("error", Code.AMBIGUOUS_SERVER, cause, hint))


def untrusted_notice(paths: Paths, settings: Settings) -> Diagnostic:
    cause, hint = "this project is not trusted", f"read the file, then run {hints.command('trust')}"
    location = Location(paths.project_file)
    if error := trust.unreadable_record(paths, settings):
        cause, hint, location = error.message, error.hint or hint, error.location or location
    elif trust.was_trusted(paths, settings):
        cause = "the project's file has changed since you trusted it"
        hint = f"{hints.command('trust')} shows what has changed, and trusts it again"
    whose = "the project's" if error else "its"
    message = f"{cause}, so {whose} servers are left out"
    return Diagnostic("warning", Code.UNTRUSTED_PROJECT, message, hint, location=location, cause=cause)


def read_file(path: Path, scope: Scope, *, must_exist: bool) -> ServerFile:
    may_be_a_clients = scope in ("named", "checked")
    if may_be_a_clients:
        from mcpctl.config import other_files

        other_files.refuse_bundle(path)
    text = files.read_text(path, files.MAX_FILE_BYTES if may_be_a_clients else files.MAX_SETTINGS_BYTES)
    if text is not None:
        return parse_file(text, path, scope)
    if must_exist:
        hint = f"check the path, or create the file with {hints.command('init', config=str(path))}"
        raise McpctlError(Code.MISSING_FILE, "there is no such file", hint, location=Location(path))
    return ServerFile(path, scope, document=None)


def parse_file(
    text: str, path: Path, scope: Scope, inherited: Mapping[str, float] | None = None
) -> ServerFile:
    """`inherited` are the user's timeouts, which replace a project file's top-level timeouts."""
    document, may_be_a_clients = None, scope in ("named", "checked")
    if may_be_a_clients:
        from mcpctl.config.dialects import foreign_file

        document = foreign_file.parse_state_file(text, path, None, current_folder())
    document = document or (TomlDocument(text, path) if path.suffix == ".toml" else Document(text, path))
    if may_be_a_clients and (other_clients_file := _as_foreign_file(document, scope)):
        return other_clients_file
    root = root_object(document)
    found: list[Diagnostic] = []

    def report(severity: Severity, code: Code, message: str, hint: str | None, at: KeyPath) -> None:
        found.append(Diagnostic(severity, code, message, hint, None, document.locate(at)))

    own_timeouts = schema.check(root, schema.ROOT_KEYS, report).get("timeouts", {})
    timeouts = own_timeouts if inherited is None else inherited
    if own_timeouts and inherited is not None:
        hint = "in a project's file, set them on each server"
        report("warning", Code.UNUSED_KEY, '"timeouts" has no effect', hint, ("timeouts",))
    servers: dict[str, Server] = {}
    for root_name in schema.ROOT_NAMES:
        entries = root.get(root_name)
        if entries is not None and not isinstance(entries, dict):
            hint = f'write "{root_name}": {{"NAME": {{…}}}}'
            report("error", Code.WRONG_TYPE, f'"{root_name}" must be an object', hint, (root_name,))
            continue
        for name, entry in (entries or {}).items():
            if name in servers:
                message = f'server "{name}" is under both "servers" and "mcpServers"'
                report("error", Code.DUPLICATE_NAME, message, 'remove one; "servers" wins', (root_name, name))
                continue
            servers[name], problems = read_server(
                name, entry, Origin(document, (root_name, name), scope), timeouts
            )
            found += problems
    found += duplicates(document)
    return ServerFile(path, scope, document, servers, tuple(found), timeouts)


def _as_foreign_file(document: Source, scope: Scope) -> ServerFile | None:
    from mcpctl.config import other_files
    from mcpctl.config.dialects import foreign_file, known_clients

    root = root_object(document)
    other_files.refuse_description(root, document.path)
    dialect = foreign_file.recognise(document, root)
    is_ours = dialect is known_clients.CODEWHALE or (
        dialect is known_clients.UNKNOWN and (scope == "named" or "mcpServers" not in root)
    )
    # A --config file may be edited, and edits know only our two root keys.
    if is_ours or (
        scope == "named"
        and (dialect.root not in schema.ROOT_NAMES or not known_clients.by_path(document.path))
    ):
        return None
    file = foreign_file.server_file(document, root, dialect, scope)
    return replace(file, diagnostics=(*file.diagnostics, *duplicates(document)))


def root_object(document: Source) -> dict[str, Any]:
    is_empty = isinstance(document, Document) and document.root is None
    if not is_empty and not isinstance(document.value, dict):
        hint = 'write {"servers": {"NAME": {…}}}'
        raise McpctlError(
            Code.WRONG_TYPE, "the file must hold one object", hint, location=document.locate(())
        )
    return document.value or {}


def duplicates(document: Source) -> list[Diagnostic]:
    return [_duplicate(document, *at) for at in document.duplicates] if isinstance(document, Document) else []


def _duplicate(document: Document, path: KeyPath, offset: int) -> Diagnostic:
    server = str(path[1]) if len(path) > 1 and path[0] in schema.ROOT_NAMES else None
    is_name = server is not None and len(path) == 2
    code, noun = (Code.DUPLICATE_NAME, "server") if is_name else (Code.DUPLICATE_KEY, "key")
    message, hint = f'{noun} "{path[-1]}" is given twice', "remove one; the last one wins"
    return Diagnostic("error", code, message, hint, server, document.location(offset))
