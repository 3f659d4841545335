"""What a client makes of its file: which servers it has turned off, and whether it loads the file at all."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from mcpctl.base import files
from mcpctl.config import load
from mcpctl.config.dialects import foreign_file
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.editing import entry_keys
from mcpctl.errors import Code, Diagnostic


def turned_off(dialect: Dialect, path: Path, workspace: Path, names: Iterable[str]) -> list[str]:
    """The names that a list outside their entries turns off. Sync never writes such a list."""
    root = {}
    keys = {key: entry_keys.split(key) for key in names}
    if dialect.is_excluded is not Dialect.is_excluded and (text := files.read_text(path)):
        blocks = [entry_keys.block_of(folder) for folder in entry_keys.folders_in(keys)]
        owner = replace(dialect, more_roots=lambda here: [*dialect.more_roots(here), *blocks])
        document = foreign_file.parse_state_file(text, path, owner, workspace)
        root = load.root_object(document or foreign_file.parse(text, path, dialect))
    is_switched_off = dialect.switched_off(path)
    return [
        key
        for key, (name, folder) in keys.items()
        if dialect.is_excluded(root, name, Path(folder or workspace)) or is_switched_off(name)
    ]


def rejections(text: str, path: Path, ours: Collection[str]) -> list[Diagnostic]:
    """Why the client would not load this text, or one of our entries in it."""
    from mcpctl.validate.other_clients import acceptance

    document = foreign_file.parse_state_file(text, path, None, Path.cwd()) or foreign_file.parse(text, path)
    return [
        found
        for found in acceptance.check_document(document)
        if found.code == Code.CLIENT_REJECTS_FILE
        or (found.code == Code.CLIENT_SKIPS_SERVER and found.server in ours)
    ]
