"""Moving the literal secrets of a server file into the secret store."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import count
from operator import methodcaller
from pathlib import Path

from mcpctl import masking
from mcpctl.base import files, hints
from mcpctl.base.frozen import frozen
from mcpctl.base.paths import display_path
from mcpctl.config import load
from mcpctl.config.editing import edit
from mcpctl.config.entry import read_server
from mcpctl.config.launch import launch
from mcpctl.config.model import Config, Server
from mcpctl.config.secrets import literal_secrets, scrubbing, stored_secrets
from mcpctl.config.secrets.literal_secrets import Piece
from mcpctl.config.transport_settings import Stdio
from mcpctl.config.variables import FOLDERS, references
from mcpctl.config.variables.code_variables import chooses_code
from mcpctl.config.variables.expand import is_variable_name
from mcpctl.config.variables.placeholders import is_placeholder
from mcpctl.errors import Code, Diagnostic, McpctlError
from mcpctl.formats.jsonc_edit import Editor
from mcpctl.secrets import store, values, vault_references
from mcpctl.secrets.store import Record
from mcpctl.services.secrets import grants, store_key
from mcpctl.validate.checks import static, stray_secrets


@dataclass
class Plan:
    config: Config
    # The servers that have something to move, by name.
    servers: dict[str, Server] = field(default_factory=dict)
    # The name that each piece gets.
    names: dict[Piece, str] = field(default_factory=dict)
    # The names that the store has already, with the same value.
    reused: dict[str, Record] = field(default_factory=dict)
    # A project's names that the store has for another value, each with the name that it is stored under.
    stored_as: dict[str, str] = field(default_factory=dict)
    # The secrets that have to stay where they are.
    left: list[Diagnostic] = field(default_factory=list)

    @cached_property
    def after(self) -> dict[str, Server]:
        """The servers with their references. Ask only once the names are chosen."""
        own: dict[str, dict[Piece, str]] = {name: {} for name in self.servers}
        for piece, name in self.names.items():
            own[piece.server][piece] = name
        return {
            name: read_server(name, literal_secrets.with_references(server, own[name]), server.origin, {})[0]
            for name, server in self.servers.items()
        }

    @property
    def unread_by_codewhale(self) -> list[str]:
        """The servers that get a reference where Codewhale fills in none."""
        return list(dict.fromkeys(piece.server for piece in self.names if piece.path[0] in ("args", "url")))

    @property
    def replacements(self) -> dict[str, str]:
        """What to write for each secret in other places, so that a restored backup still works."""
        moved = {(piece.server, piece.path) for piece in self.names}
        inner = [
            s.value for name, each in self.servers.items() for s in each.secrets if (name, s.path) in moved
        ]
        first_names = {piece.value: f"${{{name}}}" for piece, name in reversed(self.names.items())}
        return dict.fromkeys(inner, masking.MASK) | first_names


@frozen
class Adoption:
    changes: list[files.Change]
    backups_cleaned: int
    is_encrypted: bool
    warnings: list[Diagnostic]


async def plan(config: Config, servers: Sequence[Server]) -> Plan:
    """Changes nothing."""
    planned = Plan(config)
    pieces: list[Piece] = []
    for server in servers:
        secrets = [secret for secret in server.secrets if _is_a_key(secret.value)]
        movable = [secret for secret in secrets if literal_secrets.can_be_referenced(server, secret.path)]
        for path in dict.fromkeys(secret.path for secret in secrets if secret not in movable):
            why = "the entry has an error" if server.problem else "no variable is filled in there"
            message = f"the secret in {static.label(path)} stays, as {why}"
            planned.left.append(
                server.finding("warning", Code.LITERAL_SECRET, message, "take it out by hand", *path)
            )
        if movable and server.name in planned.servers:
            message = "its secrets stay for now, as your own server of that name goes first"
            hint = f"then run {hints.command('secret', 'adopt', server.name, '--project')}"
            planned.left.append(server.finding("warning", Code.LITERAL_SECRET, message, hint))
        elif movable:
            planned.servers[server.name] = server
            pieces += literal_secrets.pieces(server, movable)
    await _choose_names(planned, pieces)
    return planned


def _is_a_key(value: str) -> bool:
    return not is_placeholder(value) and not vault_references.reader(value)


async def _choose_names(planned: Plan, pieces: list[Piece]) -> None:
    records = store.read(planned.config.paths).secrets
    loaded = [server for file in planned.config.files for server in file.servers.values()]
    users = {(name, server.name) for server in loaded for name in references.all_of(server)}
    # A name that a reference means already must not come to mean this secret.
    referenced = {name for name, _ in users - {(piece.wanted_name, piece.server) for piece in pieces}}
    wanted: dict[str, set[str]] = {}
    for piece in pieces:
        wanted.setdefault(piece.wanted_name, set()).add(piece.value)
    chosen: dict[str, str] = {}

    async def is_free(name: str, piece: Piece) -> bool:
        transport = planned.servers[piece.server].transport
        is_left_to_child = piece.path[0] == "args" and isinstance(transport, Stdio) and name in transport.env
        # Codewhale would take the environment's value, and `secret run` would give an inherited one to every server.
        is_special = launch.is_inherited(name) or chooses_code(name) or name in FOLDERS
        if is_left_to_child or is_special or (os.environ.get(name) or piece.value) != piece.value:
            return False
        # The project means another secret by that name.
        server = planned.servers[piece.server]
        own = store.own_name(name, server.account_id.file)
        if own in records or planned.stored_as.get(name, own) != own:
            return False
        # Of several that want GITHUB_TOKEN, the server "github" gets it, and not GITHUB_TOKEN_2.
        is_its_own = name == literal_secrets.name_for(piece.server, piece.wanted_name)
        if name in chosen or (len(wanted.get(name, ())) > 1 and not is_its_own):
            return chosen.get(name) == piece.value
        if record := records.get(name):
            # Adopting it must not change which value another server gets.
            may_adopt = record.was_adopted or all(
                any(stored_secrets.is_for(each, grant) for each in planned.servers.values())
                for grant in record.grants
            )
            if may_adopt and record.kind == "value" and await values.value_of(name, record) == piece.value:
                return True
            # What one person has stored must not decide the names in a team's file.
            siblings = (each for each in loaded if each.origin.path == server.origin.path)
            if server.origin.scope != "project" or any(name in references.all_of(each) for each in siblings):
                return False
            planned.stored_as[name] = own
            return True
        return name not in referenced and is_variable_name(name)

    for piece in pieces:
        for name in _candidates(piece):
            if await is_free(name, piece):
                planned.names[piece], chosen[name] = name, piece.value
                break
    planned.reused = {
        name: records[name] for name in chosen if name in records and name not in planned.stored_as
    }


def _candidates(piece: Piece) -> Iterator[str]:
    yield piece.wanted_name
    name = literal_secrets.name_for(piece.server, piece.wanted_name)
    if launch.is_inherited(name) or chooses_code(name) or not is_variable_name(name):
        name = "MCP_SECRET"  # for a server called "uv", say
    yield name
    yield from (f"{name}_{number}" for number in count(2))


def preview(planned: Plan) -> list[files.Change]:
    return _edit_files(planned, dry_run=True)


async def carry_out(planned: Plan) -> Adoption:
    paths = planned.config.paths
    preview(planned)
    is_encrypted = await store_keys(planned)
    # They are cleaned once the change is complete.
    cleaned = scrubbing.count_holding(paths.backups, planned.replacements)
    changes = _edit_files(planned, dry_run=False)
    warnings = [found for change in changes for found in _still_written_out(planned, change)]
    return Adoption(changes, cleaned, is_encrypted, warnings)


async def store_keys(planned: Plan) -> bool:
    """Returns whether they are encrypted."""
    key = await store_key.for_writing(planned.config.paths)
    _store(planned, key)
    await _read_back(planned)
    return key is not None


def _store(planned: Plan, key: str | None) -> None:
    new = {
        planned.stored_as.get(name, name): piece.value
        for piece, name in planned.names.items()
        if name not in planned.reused
    }
    paths = planned.config.paths
    with store.editing(paths) as contents:
        if new.keys() & contents.secrets.keys() or planned.reused.keys() - contents.secrets.keys():
            raise _changed_meanwhile("the secret store")
        # A reference in "args" changes the command that the server's other secrets were allowed for.
        due = [
            (name, server.name)
            for server in planned.servers.values()
            for name in stored_secrets.usable_by(server, contents, paths.workspace)
        ]
        for name, value in new.items():
            contents.put(name, values.new_record(store.variable_of(name), value, key))
        for name in (*new, *planned.reused):
            contents.secrets[name] = contents.secrets[name]._replace(was_adopted=True)
        for name, server_name in [*due, *((name, piece.server) for piece, name in planned.names.items())]:
            grants.allow(paths, contents, name, planned.after[server_name])


async def _read_back(planned: Plan) -> None:
    records = store.read(planned.config.paths).secrets
    for piece, variable in planned.names.items():
        name = planned.stored_as.get(variable, variable)
        if name not in records or await values.value_of(name, records[name]) != piece.value:
            raise _changed_meanwhile(f"the stored secret {name}")


def put_references(planned: Plan, path: Path, editor: Editor) -> None:
    edits = {}
    for server in (each for each in planned.servers.values() if each.origin.path == path):
        member = editor.document.member(server.origin.key_path)
        if member is None or member.node.value != server.entry:
            raise _changed_meanwhile(display_path(path))
        edits[server.origin.key_path] = methodcaller("merge", (), planned.after[server.name].entry)
    editor.edit_each(edits)
    editor.rewrite_comments(scrubbing.in_comments(editor.document, planned.replacements))


def _edit_files(planned: Plan, *, dry_run: bool) -> list[files.Change]:
    return [
        edit.edit_file(planned.config.paths, path, partial(put_references, planned, path), dry_run=dry_run)
        for path in dict.fromkeys(server.origin.path for server in planned.servers.values())
    ]


def _still_written_out(planned: Plan, change: files.Change) -> Iterator[Diagnostic]:
    file = load.parse_file(change.after, change.path, "user")
    yield from stray_secrets.check_file(file)
    moved = planned.replacements
    for server in file.servers.values():
        if server.name not in planned.servers and any(secret.value in moved for secret in server.secrets):
            hint = f"run {server.secret_command('adopt')}"
            yield server.finding(
                "warning", Code.LITERAL_SECRET, "it has one of these secrets written out too", hint
            )


def _changed_meanwhile(what: str) -> McpctlError:
    message = f"{what} was changed by another program meanwhile"
    return McpctlError(Code.WRITE_FAILED, message, "the server file still has its secrets; try again")
