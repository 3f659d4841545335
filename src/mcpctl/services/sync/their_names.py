"""Which of a client's entries is which server, where the link does not say yet."""

from collections.abc import Mapping
from itertools import count
from typing import Any

from mcpctl.config.dialects.base import Dialect
from mcpctl.config.editing import client_file, entry_keys
from mcpctl.services.sync import known_entries
from mcpctl.services.sync.entries.desired_entries import DesiredEntry
from mcpctl.services.sync.known_entries import Known
from mcpctl.services.sync.links import Link
from mcpctl.services.sync.source import Source


def with_known(link: Link, known: Mapping[str, Known], existing: Mapping[str, Any], servers: Source) -> Link:
    """An entry that has another name here keeps the client's, which its rules and its off-list use."""
    for theirs, each in known.items():
        ours = each.server
        is_settled = link.choice(ours).name or link.choice(ours).project or entry_keys.split(theirs)[1]
        if ours == theirs or ours not in servers.file.servers or is_settled:
            continue
        is_free = link.our_name(theirs) == theirs and not {ours, theirs} & link.hashes.keys()
        # The client may have the same server under both names.
        has_twin = ours in existing and (ours not in known or known[ours].server == ours)
        if is_free and not has_twin and (theirs in existing or each.set_aside is not None):
            link = link.with_name(ours, theirs)
    return link.with_names_for(servers.file.servers, keep_all=True)


def by_content(desired: Mapping[str, DesiredEntry], existing: Mapping[str, Any], link: Link) -> Link:
    """A colleague or a CI job has no record of a rename, so knows the entry by its content."""
    spare = {name: entry for name, entry in existing.items() if name not in desired}
    for name, wanted in desired.items():
        if wanted.entry is None or name in existing or name in link.hashes:
            continue
        for theirs, entry in spare.items():
            normalized = client_file.normalize_entry(entry, wanted.dialect)
            if normalized == wanted.normalized or wanted.is_other_form(normalized):
                link = link.with_name(link.our_name(name), theirs)
                del spare[theirs]
                break
    return link


def duplicates(
    link: Link, known: Mapping[str, Known], existing: Mapping[str, Any], dialect: Dialect
) -> dict[str, list[str]]:
    """The hashes of the entries that an import merged with another one of this client's, if still unchanged."""
    return {
        key: [each.hash]
        for key, each in known.items()
        if key in existing and key not in link.hashes and (kept := link.key_of(each.server)) != key
        if (kept in link.hashes or (kept in existing and kept in known and known[kept].server == each.server))
        if entry_keys.split(key)[1] == entry_keys.split(kept)[1]
        if each.hash == known_entries.hash_of(existing[key], dialect)
    }


def without(link: Link, keys: Mapping[str, Any], servers: Source) -> Link:
    """No server takes the name of a duplicate, as the client's rules for that name would follow it."""
    for ours in (name for name in servers.file.servers if link.key_of(name) in keys):
        taken = {*servers.file.servers, *keys, *link.hashes, *map(link.their_name, link.choices)}
        link = link.with_name(ours, next(name for n in count(2) if (name := f"{ours}-{n}") not in taken))
    return link
