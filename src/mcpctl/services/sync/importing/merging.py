"""Which imported entries are one server, with each other or with one that the server file has."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mcpctl import masking
from mcpctl.base.paths import Paths
from mcpctl.config import schema
from mcpctl.config.editing import import_merge, restrictions, same_server
from mcpctl.config.model import Server
from mcpctl.config.secrets import stored_secrets
from mcpctl.secrets import store
from mcpctl.services.sync import links
from mcpctl.services.sync.importing.converting import ImportedServer


@dataclass(eq=False)
class Group:
    """One server, with the clients' entries for it."""

    name: str
    # The server of the file that they are.
    present: Server | None = None
    members: list[ImportedServer] = field(default_factory=list)

    @property
    def entry(self) -> dict[str, Any]:
        """With the filters of all its sources. A new one is off only if all of them are."""
        entries = [member.entry for member in self.members]
        if self.present:
            entry = dict(self.present.entry)
        else:
            best = min(entries, key=_awkwardness)
            entry = {key: value for each in entries for key, value in each.items() if key in _OPTIONAL} | best
            for key in schema.TIMEOUT_KEYS.keys() & entry.keys():
                entry[key] = max(each.get(key, 0) for each in entries)
            if not all(each.get("disabled") for each in entries):
                entry.pop("disabled", None)
        for each in entries:
            filters = restrictions.strictest_filters(each, entry, empty_is_all=True)
            entry |= {key: tools for key, tools in filters.items() if set(tools) != set(entry.get(key) or ())}
        return entry


_OPTIONAL = (*schema.TIMEOUT_KEYS, "description")


def _awkwardness(entry: Mapping[str, Any]) -> tuple[int, ...]:
    """Lowest for the spelling that works in the most places."""
    command = entry.get("command", "")
    return (
        bool(command),
        command != same_server.target(entry).get("command", ""),
        # Without it, npx may stop to ask.
        not {"-y", "--yes"} & set(entry.get("args", ())),
        "transport" in entry,
        len(str([entry.get("url"), entry.get("args")])),
    )


def group(
    paths: Paths,
    present: Mapping[str, Server],
    servers: Sequence[ImportedServer],
    *,
    folders: Mapping[str, str] | None,
    keeps_switches: bool = False,
) -> list[Group]:
    """The file's usable servers, then the new ones, whose names may clash.

    `folders` is for the user's list: the servers that one project alone gets. `keeps_switches` is for a caller
    that links the clients, where an entry that is off can join one that is on.
    """
    groups = {name: Group(name, server) for name, server in present.items() if not server.problem}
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
        fitting = [each for each in candidates if _may_join(server, each, keeps_switches=keeps_switches)]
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


def _may_join(server: ImportedServer, group: Group, *, keeps_switches: bool) -> bool:
    ours, theirs = group.entry, server.entry
    is_on = group.present.enabled if group.present else not ours.get("disabled")
    is_namesake = group.present is not None and group.name == server.name
    if not keeps_switches and not is_namesake and is_on == bool(theirs.get("disabled")):
        return False
    allowed = [set(each["enabled_tools"]) for each in (ours, theirs) if each.get("enabled_tools")]
    if len(allowed) == 2 and not allowed[0] & allowed[1]:
        return False
    # A client that has it twice may do so on purpose: for two sets of tools, or for two logins.
    for twin in (each.entry for each in group.members if each.source is server.source):
        has_two_logins = "url" in twin and twin["url"] == theirs.get("url") and _may_log_in(twin)
        if has_two_logins or any(twin.get(key) != theirs.get(key) for key in restrictions.FILTERS):
            return False
    return True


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


def merge(
    paths: Paths,
    present: Mapping[str, Server],
    servers: Sequence[ImportedServer],
    *,
    force: bool,
    folders: Mapping[str, str] | None,
) -> dict[str, dict[str, Any]]:
    """Gives the same servers one name and one entry. Returns the file's servers that others have joined."""
    joined: dict[str, dict[str, Any]] = {}
    for each in group(
        paths, present, [server for server in servers if not server.linked_name], folders=folders
    ):
        entry = each.entry if each.members else {}
        for server in each.members:
            if each.present and server.name == each.name:
                if not force:
                    # Its other settings are compared as usual.
                    own = {key: server.entry[key] for key in server.entry.keys() - import_merge.TARGET_KEYS}
                    server.entry = own | {key: entry[key] for key in import_merge.TARGET_KEYS if key in entry}
                    if _brings_filters(paths, server, each.present):
                        rest = {
                            key: server.entry[key] for key in server.entry if key not in restrictions.FILTERS
                        }
                        ours = each.present.entry
                        server.entry = rest | {key: ours[key] for key in restrictions.FILTERS if key in ours}
                        joined[each.name] = entry
            elif not each.present or server.name not in present:
                server.is_merged = server.name != each.name
                server.name, server.entry = each.name, entry
                joined |= {each.name: entry} if each.present else {}
    return joined


def _brings_filters(paths: Paths, server: ImportedServer, present: Server) -> bool:
    """In a linked client, another filter is an edit, and so a conflict. In any other it is the client's own."""
    if all(set(server.entry.get(key, ())) == getattr(present, key) for key in restrictions.FILTERS):
        return False
    source = server.source
    return bool(server.client) and not links.of_file(paths, source.dialect.name, source.path)
