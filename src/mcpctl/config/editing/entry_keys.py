"""Telling a client's entries apart. Claude Code's file has a block for each project, so names can repeat."""

from collections.abc import Iterable

from mcpctl.formats.jsonc import KeyPath

# No path can hold it.
_SEPARATOR = "\0"


def of(name: str, folder: str | None) -> str:
    """Outside a project's block, the key is the name."""
    return f"{name}{_SEPARATOR}{folder}" if folder else name


def split(key: str) -> tuple[str, str | None]:
    name, found, folder = key.rpartition(_SEPARATOR)
    return (name, folder) if found else (key, None)


def name_in(key: str) -> str:
    return split(key)[0]


def folders_in(keys: Iterable[str]) -> list[str]:
    return sorted({folder for key in keys if (folder := split(key)[1])})


def block_of(folder: str) -> KeyPath:
    return ("projects", folder, "mcpServers")


def at(path: KeyPath, root: str) -> str | None:
    """The key of the entry at this path. None where sync does not write."""
    if path[:-1] == (root,):
        return str(path[-1])
    is_in_block = len(path) > 1 and path[:-1] == block_of(str(path[1]))
    return of(str(path[-1]), str(path[1])) if is_in_block else None
