"""What a set-up would do: an import from every client, `secret adopt` and a sync. Nothing is written."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any, Literal

from mcpctl import masking
from mcpctl.base import files
from mcpctl.base.paths import Paths, codewhale_is_installed
from mcpctl.config import load, origins
from mcpctl.config.editing import edit, entry_keys, own_removals, project_keys, same_server
from mcpctl.config.model import Config, Scope, ServerFile
from mcpctl.config.secrets import for_masking
from mcpctl.config.settings import Settings
from mcpctl.errors import Code, Diagnostic, UsageError
from mcpctl.formats.jsonc_edit import Editor
from mcpctl.services.secrets import adopt_secrets, manage_secrets
from mcpctl.services.setup import clients, portable
from mcpctl.services.setup.clients import Client
from mcpctl.services.sync import known_entries, links, sync_clients
from mcpctl.services.sync.audience import Audience
from mcpctl.services.sync.importing import converting, variants
from mcpctl.services.sync.importing import groups as grouping
from mcpctl.services.sync.importing.converting import ImportedServer
from mcpctl.services.sync.importing.groups import Group
from mcpctl.services.sync.importing.variants import Variants
from mcpctl.services.sync.sync_clients import Synced

# What becomes of one server in one client.
Place = Literal["kept", "added", "off", "withheld"]
_CLIENT_LOGIN_KEYS = {"headersHelper", "http_headers_helper", "authProviderType"}


@dataclass
class Plan:
    paths: Paths
    is_project: bool
    clients: list[Client]
    groups: list[Group]
    apart: list[Variants]
    # Of the server file, with the keys still in it.
    change: files.Change
    file: ServerFile
    # The servers with keys that Codewhale reads from the file, which move only if the user agrees.
    codewhale_servers: list[str]
    # A dry run of sync, if there is nothing to import or to link.
    preview: Synced | None
    diagnostics: list[Diagnostic]

    async def adoption(self, *, with_codewhales: bool) -> adopt_secrets.Plan:
        config = Config(self.paths, Settings.load(self.paths.settings_file), (self.file,), self.file.servers)
        staying = () if with_codewhales else self.codewhale_servers
        return await adopt_secrets.plan(config, [s for n, s in config.servers.items() if n not in staying])

    @property
    def has_edits(self) -> bool:
        return self.preview.has_edits if self.preview else bool(self.clients)

    def places(self, client: Client) -> dict[str, Place]:
        places: dict[str, Place] = {}
        folders = {
            name for each in self.clients for name, choice in each.link.choices.items() if choice.project
        }
        audience = Audience(self.paths, client.link, client.link.source, self.file.servers)
        for each in self.groups:
            choice = client.link.choice(each.name)
            own = [member for member in each.members if member.source is client.source]
            key = client.link.key_of(each.name)
            has_it = bool(own) or (
                key in client.entries
                and key not in client.duplicates
                and client.link.our_name(key) == each.name
            )
            is_withheld = not own and audience.withheld(self.file.servers[each.name], client.link)
            is_off = not self.file.servers[each.name].enabled or (
                own and all(member.is_off for member in own)
            )
            if choice.off or is_withheld or (each.name in folders and not choice.project and not choice.on):
                places[each.name] = "off" if has_it else "withheld"
            else:
                places[each.name] = "off" if is_off else "kept" if has_it else "added"
        return places


def make(paths: Paths, names: Sequence[str], *, project: bool) -> Plan:
    """`project` is the scope: the project's list and its clients' files, or else the user's."""
    if paths.only_server_file:
        raise UsageError("setup fills only your own server file, or the project's", "leave out --config")
    path = edit.target_file(paths, project=project)
    scope: Scope = "project" if project else "user"
    before = load.read_file(path, scope, must_exist=False)
    for_masking.remember(before.servers.values())
    found, diagnostics = clients.find(paths, names, path, project=project)
    imported = converting.convert([client.source for client in found], project=project)
    for server in imported:
        _leave_if_its_client_logs_in(server)
    left = [each for each in imported if not each.entry and not each.runs_mcpctl]
    diagnostics += [_left_in_client(each) for each in left if not each.converted.is_override]
    for server in imported if project else ():
        server.entry = portable.entry(paths, server.entry)
        # One person's switch stays that person's.
        if server.converted.is_off_for_this_user:
            server.entry.pop("disabled", None)
            server.is_off = False
    for client in found:
        _recognise(paths, client, imported, before)
    folders = {} if project else links.project_servers(paths, os.path.realpath(path))
    usable, known = [each for each in imported if each.entry], origins.read(paths, path)
    groups = grouping.find(paths, before.servers, usable, folders=folders, origins=known, links_them=True)
    apart = variants.find(groups)
    variants.name_apart(groups, before.servers)

    change = edit.edit_file(paths, path, partial(write_servers, groups), dry_run=True, only_compares=True)
    file = load.parse_file(change.after, path, scope) if change.after != (change.before or "") else before
    for_masking.remember(file.servers.values())
    is_new = any(each.members for each in groups) or not all(client.was_linked for client in found)
    generation = own_removals.read(paths, path).generation
    for client in found:
        _choose(client, groups, apart, left)
        if project:
            _proxy_for_keys(client, file)
        if not client.was_linked:
            client.link.generation = generation
    preview = None
    if found and not is_new and before.document:
        options = sync_clients.Options(project, dry_run=True)
        preview = sync_clients.run(paths, [client.dialect for client in found], options, relink=False)
    with_keys = [name for name, server in before.servers.items() if server.secrets]
    return Plan(
        paths,
        project,
        found if groups else [],
        groups,
        [each for each in apart if any(group.members for group in each.groups)],
        change,
        file,
        with_keys if with_keys and not project and codewhale_is_installed() else [],
        preview,
        diagnostics,
    )


def _proxy_for_keys(client: Client, file: ServerFile) -> None:
    """A teammate's key is in the store, even if the lead's is in the environment."""
    for name, server in file.servers.items():
        if server.proxy is None and manage_secrets.required_by(server):
            client.link.choices[name] = replace(client.link.choice(name), proxy=True)


def write_servers(groups: Sequence[Group], editor: Editor) -> None:
    entries: dict[str, Mapping[str, Any]] = {each.name: each.entry for each in groups if each.members}
    edit.put_all(editor, entries, force=True)
    for each in groups:
        if each.members and each.came_off:
            grouping.turn_on(editor, each.name, entries[each.name])


def _leave_if_its_client_logs_in(server: ImportedServer) -> None:
    """Moving its key would put it behind the proxy, where that login does not work."""
    if not any(project_keys.keys_in(server.entry, if_in_doubt=True)):
        return
    for key in server.converted.dropped.keys() & _CLIENT_LOGIN_KEYS:
        if server.converted.raw[key] != "dynamic_discovery":  # Gemini's word for ordinary OAuth
            server.entry, server.notes = {}, [f'only that client can log in with "{key}"']


def _left_in_client(server: ImportedServer) -> Diagnostic:
    assert server.source.document
    with_key = ", with its key," if masking.find_in_setting(server.converted.raw) else ""
    message = (
        f'"{server.original_name}" stays{with_key} in {server.source.dialect.name} alone: {server.notes[0]}'
    )
    location = server.source.document.locate(server.converted.key_path)
    return Diagnostic("warning", Code.NOT_EXPORTED, message, None, location=location)


def _recognise(paths: Paths, client: Client, imported: Sequence[ImportedServer], file: ServerFile) -> None:
    """An entry that was imported or exported, and is unchanged, is still that server."""
    known = known_entries.read(paths, client.source.path)
    for server in (each for each in imported if each.source is client.source and each.entry):
        server.start_in_its_project()
        seen = known.get(key := key_of(server))
        is_unchanged = seen and seen.hash == known_entries.hash_of(client.entries[key], client.dialect)
        if seen and is_unchanged and seen.source == client.link.source and seen.server in file.servers:
            server.linked_name = None if server.folder else seen.server


def key_of(server: ImportedServer) -> str:
    return entry_keys.of(server.original_name, server.folder)


def _choose(
    client: Client, groups: Sequence[Group], apart: Sequence[Variants], left: Sequence[ImportedServer]
) -> None:
    """Sets the link's choices, so that the client keeps its names, its switches and its accounts."""
    link = client.link
    followed = set(map(link.our_name, link.hashes))
    had = {each for each in groups if each.name in followed}
    for each in groups:
        if not (own := [member for member in each.members if member.source is client.source]):
            continue
        own.sort(key=lambda member: (member.is_off, member.original_name != each.name))
        if each not in had:
            kept = own.pop(0)
            link.choices[each.name] = replace(
                link.choice(each.name),
                name=None if kept.original_name == each.name else kept.original_name,
                project=kept.folder,
                off=each.is_on and kept.is_off and not kept.converted.is_off_elsewhere,
                on=bool(link.tags),
            )
            had.add(each)
        client.duplicates += map(key_of, own)
    for each_set in apart:
        # Its folder alone does not make a project's own entry another account.
        used = {
            same_server.identity(each.entry | {"cwd": None}) if link.choice(each.name).project else None
            for each in each_set.groups
            if each in had
        }
        brings_one = any(
            member.source is client.source for each in each_set.groups for member in each.members
        )
        for each in each_set.groups if used else ():
            is_undecided = each not in had and (brings_one or not each.present or not client.was_linked)
            is_other = used != {same_server.identity(each.entry)}
            if is_undecided and is_other and not any(member.folder for member in each.members):
                link.choices[each.name] = replace(link.choice(each.name), off=True)
    # No other server takes the name of an entry that stays or goes, as the client's rules would follow it.
    staying = {*client.duplicates, *(key_of(each) for each in left if each.source is client.source)}
    for each in groups:
        if each not in had and link.key_of(each.name) in staying:
            taken = {*client.entries, *(other.name for other in groups)}
            name = next(name for number in count(2) if (name := f"{each.name}-{number}") not in taken)
            link.choices[each.name] = replace(link.choice(each.name), name=name)
