"""Settling a conflict in the way that the user chose. The next run of sync does the rest."""

from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Literal

from mcpctl.base.frozen import frozen
from mcpctl.base.paths import Paths
from mcpctl.config.editing import edit, entry_keys
from mcpctl.errors import Diagnostic
from mcpctl.services.sync import known_entries, links, refusals, source
from mcpctl.services.sync.importing import import_servers
from mcpctl.services.sync.importing.sources import ImportSource, from_file
from mcpctl.services.sync.links import Choices, Link
from mcpctl.services.sync.plan import Conflict
from mcpctl.services.sync.sync_clients import TARGETS, Options

Side = Literal["mine", "theirs", "both"]


@frozen
class Question:
    link: Link
    conflict: Conflict
    # The client's entry, if it can take the place of ours. A proxy entry, for one, cannot.
    importable: ImportSource | None
    # What their entry is called in the server file, if both are kept.
    second_name: str

    @property
    def name(self) -> str:
        return self.link.our_name(self.conflict.name)

    @property
    def finding(self) -> Diagnostic:
        return replace(refusals.conflict_in(self.conflict, self.link), severity="warning", hint=None)

    @property
    def sides(self) -> dict[Side, str]:
        """The answers, each with what it does."""
        client, desired = self.link.client, self.conflict.desired
        mine = (
            f"{client} gets mcpctl's entry" if desired and desired.entry else f"it is removed from {client}"
        )
        if self.importable:
            return {
                "mine": mine,
                "theirs": f"{client}'s replaces it in your list, for every client",
                "both": f'{client}\'s joins your list as "{self.second_name}"',
            }
        if self.conflict.kind == "deleted":
            return {"mine": mine, "theirs": f"it stays out of {client}"}
        return {"mine": mine, "theirs": f"{client} keeps it, and sync leaves it alone from now on"}


def question(paths: Paths, client: str, conflict: Conflict, *, project: bool) -> Question:
    link = links.read(paths, client, project=project)
    taken = source.read(paths, project=project).file.servers
    stem = f"{link.our_name(conflict.name)[: edit.MAX_NAME_LENGTH - len(client) - 4]}-{client}"
    second = next(name for n in count(1) if (name := f"{stem}-{n}" if n > 1 else stem) not in taken)
    is_wanted = conflict.kind != "deleted" and conflict.desired and conflict.desired.entry
    return Question(link, conflict, _their_entry(paths, link, conflict.name) if is_wanted else None, second)


def _their_entry(paths: Paths, link: Link, key: str) -> ImportSource | None:
    blocks = [entry_keys.block_of(folder) for folder in entry_keys.folders_in([key])]
    dialect = TARGETS[link.client]
    found = from_file(
        Path(link.file), paths, replace(dialect, more_roots=lambda _workspace: blocks) if blocks else dialect
    )
    entries = [each for each in found.imported_entries if entry_keys.at(each.key_path, dialect.root) == key]
    found = replace(found, dialect=dialect, imported_entries=entries)
    compared = import_servers.compare(paths, [found], project=link.is_project)
    return found if any(each.comparison for each in compared) else None


def apply(paths: Paths, asked: Question, side: Side, options: Options) -> tuple[Options, list[Diagnostic]]:
    """Returns the options for the next run, and warnings."""
    link, key = asked.link, asked.conflict.name
    if side == "mine":
        return replace(options, overruled=(*options.overruled, (link.client, key))), []
    if asked.importable is None:
        _hand_over(paths, asked, {asked.name: replace(link.choice(asked.name), off=True, on=False)}, None)
        return options, []
    entry = asked.importable.imported_entries[0]
    renamed = replace(entry, name=asked.second_name if side == "both" else entry.name)
    done = import_servers.run(
        paths,
        [replace(asked.importable, imported_entries=[renamed])],
        project=link.is_project,
        force=side == "theirs",
        merges=False,
        dry_run=False,
    )
    if side == "both":
        # The client's rules are for the entry that it has, so that one keeps the name.
        (name, folder), second = entry_keys.split(key), done.servers[0].name
        choices = {
            asked.name: replace(link.choice(asked.name), name=None),
            second: Choices(name=name, project=folder, on=bool(link.tags)),
        }
        seen = known_entries.hash_of(entry.raw, asked.importable.dialect)
        _hand_over(paths, asked, choices, known_entries.Known(link.source, second, seen))
    return options, done.warnings


def _hand_over(
    paths: Paths, asked: Question, choices: dict[str, Choices], known: known_entries.Known | None
) -> None:
    """The client's entry no longer stands for our server."""
    with links.locked(paths):
        link = links.read(paths, asked.link.client, project=asked.link.is_project)
        link.hashes.pop(asked.conflict.name, None)
        link.choices |= choices
        links.write(paths, link)
        known_entries.note(paths, Path(link.file), {asked.conflict.name: known})
