"""Which imported entries are one server, with each other or with one that the server file has."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mcpctl import masking
from mcpctl.base.json_values.json_paths import value_at
from mcpctl.base.paths import Paths
from mcpctl.config import schema
from mcpctl.config.dialects.base import APPROVAL
from mcpctl.config.editing import edit, restrictions, same_server
from mcpctl.config.model import Server
from mcpctl.config.origins import Origin
from mcpctl.config.secrets import stored_secrets
from mcpctl.formats.jsonc_edit import Editor
from mcpctl.secrets import store
from mcpctl.services.sync.importing.converting import ImportedServer


@dataclass(eq=False)
class Group:
    """One server, with the clients' entries for it."""

    name: str
    # The server of the file that they are.
    present: Server | None = None
    members: list[ImportedServer] = field(default_factory=list)
    # Where `present` came from.
    origin: Origin = field(default_factory=Origin)

    @property
    def came_off(self) -> bool:
        return self.origin.came_off and not (self.present and self.present.enabled)

    @property
    def is_on(self) -> bool:
        if self.present and not self.came_off:
            return self.present.enabled
        return not all(member.is_off for member in self.members)

    @property
    def entry(self) -> dict[str, Any]:
        """With the filters of all its sources. It is off only if all of them are, or the user turned it off."""
        entries = [member.entry for member in self.members]
        if self.present:
            entry = dict(self.present.entry)
        else:
            best = min(entries, key=_awkwardness)
            entry = {key: value for each in entries for key, value in each.items() if key in _OPTIONAL} | best
            for key in schema.TIMEOUT_KEYS.keys() & entry.keys():
                entry[key] = max(each.get(key, 0) for each in entries)
        if self.is_on and entry.get("disabled"):
            del entry["disabled"]
        for each in entries:
            filters = restrictions.strictest_filters(each, entry, empty_is_all=True)
            entry |= {key: tools for key, tools in filters.items() if set(tools) != set(entry.get(key) or ())}
        return entry


def turn_on(editor: Editor, name: str, entry: Mapping[str, Any]) -> bool:
    """Replacing an entry keeps its off switch. Removes it if the group's `entry` has none, and says so."""
    root = edit.declarations(editor, name)[0][0]
    if is_due := bool(editor.value[root][name].get("disabled")) and not entry.get("disabled"):
        editor.remove_all((root, name), {"disabled"})
    return is_due


_OPTIONAL = (*schema.TIMEOUT_KEYS, "description")


def _awkwardness(entry: Mapping[str, Any]) -> tuple[int, ...]:
    """Lowest for the spelling that works in the most places."""
    command = entry.get("command", "")
    return (
        bool(command),
        # Not every client starts a server in the project's folder.
        "${workspaceFolder}" not in str(entry),
        command != same_server.target(entry).get("command", ""),
        # Without it, npx may stop to ask.
        not {"-y", "--yes"} & set(entry.get("args", ())),
        "transport" in entry,
        len(str([entry.get("url"), entry.get("args")])),
    )


def find(
    paths: Paths,
    present: Mapping[str, Server],
    servers: Sequence[ImportedServer],
    *,
    folders: Mapping[str, str] | None,
    origins: Mapping[str, Origin],
    links_them: bool = False,
) -> list[Group]:
    """The file's usable servers, then the new ones, whose names may clash.

    `folders` is for the user's list: the servers that one project alone gets. An entry that is off can join
    one that is on if its switch is recorded: as its origin, or by a caller that `links_them`.
    """
    groups = {
        name: Group(name, server, origin=origins.get(name, Origin()))
        for name, server in present.items()
        if not server.problem
    }
    values = _stored_values(paths, present.values(), servers)
    alike: dict[tuple[str, str | None], list[Group]] = defaultdict(list)
    for name, each in groups.items():
        entry, folder = present[name].entry, (folders or {}).get(name)
        for identity in {same_server.identity(entry), same_server.identity(entry, values.get(name))}:
            alike[identity, folder].append(each)
    new = []
    for server in servers:
        folder = None if folders is None else server.folder
        candidates = alike[same_server.identity(server.entry), folder]
        fitting = [
            each
            for each in candidates
            if links_them or _keeps_its_switch(server, each, has_origins=folders is not None)
            if _may_join(server, each)
        ]
        if server.linked_name in groups:
            chosen = groups[server.linked_name]
        elif fitting:
            chosen = min(fitting, key=lambda each: each.name != server.name)
        else:
            new.append(chosen := Group(server.name))
            candidates.append(chosen)
        chosen.members.append(server)
    for each in new:
        each.name = _best_name(each)
    return [*groups.values(), *new]


def _best_name(group: Group) -> str:
    """The most common. Of "gh" and "github", the one that the package or the address has too."""
    uses = Counter(member.name for member in group.members)
    software = same_server.software(group.members[0].entry).lower()
    return max(uses, key=lambda name: (uses[name], name.lower() in software))


def _keeps_its_switch(server: ImportedServer, group: Group, *, has_origins: bool) -> bool:
    # Sync could keep the name of the one that is off, and the client's rules use the other.
    if any(each.source is server.source and each.is_off != server.is_off for each in group.members):
        return False
    if group.is_on != server.is_off or (group.present and group.name == server.name):
        return True
    is_recorded = has_origins and all(each.client for each in (server, *group.members))
    return is_recorded and (server.is_off or not group.present or group.came_off)


def _may_join(server: ImportedServer, group: Group) -> bool:
    ours, theirs = group.entry, server.entry
    allowed = [set(each["enabled_tools"]) for each in (ours, theirs) if each.get("enabled_tools")]
    if len(allowed) == 2 and not allowed[0] & allowed[1]:
        return False
    # A client that has it twice may do so on purpose: for two sets of tools, two logins, or with a sandbox.
    for member in (each for each in group.members if each.source is server.source):
        if _client_settings(member) != _client_settings(server):
            return False
        twin = member.entry
        has_two_logins = "url" in twin and twin["url"] == theirs.get("url") and _may_log_in(twin)
        if has_two_logins or any(twin.get(key) != theirs.get(key) for key in restrictions.FILTERS):
            return False
    return True


def _client_settings(server: ImportedServer) -> dict[str, Any]:
    """Those that only its client knows, and that change how it runs."""
    keys = (key for key, reason in server.converted.dropped.items() if reason != APPROVAL)
    return {key: value_at(server.converted.raw, key.split(".")) for key in keys}


def _may_log_in(entry: Mapping[str, Any]) -> bool:
    return not same_server.target(entry).get("headers")


def _stored_values(
    paths: Paths, present: Iterable[Server], servers: Sequence[ImportedServer]
) -> dict[str, dict[str, str]]:
    """By server. A key that has moved to the store is still the key that a client has written out."""
    contents = store.read_or_empty(paths)
    if not contents.secrets:
        return {}
    with_keys = {same_server.software(each.entry) for each in servers if masking.find_in_setting(each.entry)}
    commands = {each.entry.get("command") for each in servers if masking.find_in_setting(each.entry)} - {None}
    used = {
        server.name: {
            name: contents.secrets[contents.name_for(name, server.account_id.file)]
            for name in stored_secrets.usable_by(server, contents, paths.workspace)
        }
        for server in present
        if not server.problem
        if server.entry.get("command") in commands or same_server.software(server.entry) in with_keys
    }
    records = dict.fromkeys(each for own in used.values() for each in own.items())
    if not (wanted := [(name, record) for name, record in records if record.kind == "value"]):
        return {}
    from mcpctl.secrets import values

    found = values.decrypt_all(wanted)
    return {
        server: {
            name: value for name, record in own.items() if isinstance(value := found.get(record.id), str)
        }
        for server, own in used.items()
    }
