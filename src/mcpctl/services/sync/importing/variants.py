"""Servers that look alike but stay apart, such as two accounts, and names that tell them apart."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from mcpctl.base.frozen import frozen
from mcpctl.config.editing import same_server
from mcpctl.services.sync.importing.converting import unique_name
from mcpctl.services.sync.importing.groups import Group
from mcpctl.services.sync.importing.sources import usable_name


@frozen
class Variants:
    groups: list[Group]

    @property
    def reason(self) -> str:
        """Such as "key" or "version"."""
        first, *others = (each.entry for each in self.groups)
        words = (same_server.difference(each, first)[0] for each in others)
        return " or ".join(dict.fromkeys(words))


def find(groups: Sequence[Group]) -> list[Variants]:
    """Those that run the same program, or that have the same name somewhere."""
    sets: dict[Group, list[Group]] = {each: [each] for each in groups}
    first: dict[tuple[str, str], Group] = {}
    for each in groups:
        names = {each.name, *each.origin.names, *(member.name for member in each.members)}
        for mark in (("software", same_server.software(each.entry)), *(("name", n) for n in sorted(names))):
            kept, joining = sets[first.setdefault(mark, each)], sets[each]
            if kept is not joining:
                kept += joining
                sets |= dict.fromkeys(joining, kept)
    return [Variants(each) for each in {id(each): each for each in sets.values()}.values() if len(each) > 1]


def name_apart(
    groups: Sequence[Group], present: Collection[str], only: Collection[Group] | None = None
) -> None:
    """New servers that want one name each get a suffix: "files-notes", "github-cursor"."""
    new = [each for each in groups if not each.present]
    wanted = Counter([*present, *(each.name for each in new if not each.members[0].folder)])
    taken: dict[str, object] = dict.fromkeys(present, "present")
    namesakes: dict[str, list[Group]] = {}
    for each in groups:
        namesakes.setdefault(each.name, []).append(each)
    clashing = []
    for each in new:
        if each.members[0].folder:
            is_free = len(namesakes[each.name]) == 1 and each.name not in present
        else:
            is_free = wanted[each.name] == 1
        if is_free or (only is not None and each not in only):
            taken[each.name] = each
        else:
            clashing.append(each)
    for each in clashing:
        other = next((other for other in namesakes[each.name] if other is not each), each)
        first = next(member for member in each.members if member.name == each.name)
        suffix = (
            re.split(r"[\\/]", first.folder.rstrip("\\/"))[-1]
            if first.folder
            else same_server.difference(each.entry, other.entry)[1]
        )
        if not first.folder and suffix == same_server.difference(other.entry, each.entry)[1]:
            suffix = ""
        name = usable_name(f"{each.name}-{suffix[:20] or first.source.dialect.name}")
        each.name = unique_name(name, "-", each, taken)
