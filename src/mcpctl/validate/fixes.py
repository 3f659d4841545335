"""`validate --fix`: repairs that make Codewhale read a file as mcpctl already does."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from mcpctl.base import files
from mcpctl.base.paths import Paths
from mcpctl.config import schema
from mcpctl.config.editing import edit
from mcpctl.config.entry import transport_word
from mcpctl.config.model import ServerFile
from mcpctl.config.transport_settings import Remote
from mcpctl.formats.jsonc import BOM, Document, KeyPath
from mcpctl.formats.jsonc_edit import Editor
from mcpctl.formats.splices import spliced


def fix(paths: Paths, file: ServerFile, *, dry_run: bool) -> files.Change:
    return edit.edit_file(paths, file.path, repair, dry_run=dry_run)


def repair(editor: Editor) -> None:
    # Skip anything with a repeated key: only the user knows which value was meant.
    ambiguous = {path[:2] for path, _ in editor.document.duplicates}
    if not any(len(path) == 1 for path in ambiguous):
        _repair_values(editor, schema.ROOT_KEYS, ())
        for key in (*schema.ROOT_NAMES, "delegated_operations"):
            if editor.value.get(key, {}) is None:
                _keeping_comments(editor, partial(editor.remove, (key,)))
        _keeping_comments(editor, partial(_merge_roots, editor))
    editor.edit_each({path: _repair_entry for path in _entries(editor.value) if path not in ambiguous})
    text = spliced(editor.text, [(comma, comma + 1, "") for comma in editor.document.trailing_commas])
    editor.document = Document(text.removeprefix(BOM), editor.document.path)


def _entries(root: Mapping[str, Any]) -> Iterator[KeyPath]:
    for name in schema.ROOT_NAMES:
        if isinstance(root.get(name), dict):
            yield from ((name, server) for server, entry in root[name].items() if isinstance(entry, dict))


def _keeping_comments(editor: Editor, change: Callable[[], None]) -> None:
    """Make the change, unless it would delete a comment."""
    before = editor.document
    change()
    if len(editor.document.comments) < len(before.comments):
        editor.document = Document(before.text, before.path)


def _merge_roots(editor: Editor) -> None:
    ours, theirs = (editor.value.get(name) for name in schema.ROOT_NAMES)
    if not isinstance(ours, dict) or not isinstance(theirs, dict):
        return
    shared = [name for name in theirs if name in ours]
    if all(ours[name] == theirs[name] for name in shared):
        for name in shared:
            editor.remove(("mcpServers", name))
        editor.move_members(("mcpServers",), ("servers",))


def _repair_values(editor: Editor, keys: Mapping[str, schema.Key], at: KeyPath) -> None:
    member = editor.document.member(at)
    for name, value in list((member.node.value if member else editor.value).items()):
        path = (*at, name)
        if (key := keys.get(name)) is None or key.kind == "other":
            continue
        if value is None and not key.nullable:
            _keeping_comments(editor, partial(editor.remove, path))
        elif key.kind == "seconds" and isinstance(value, float) and value.is_integer():
            editor.set(path, int(value))
        elif key.kind == "object" and isinstance(value, dict):
            _repair_values(editor, key.keys, path)
        elif (key.kind, type(value)) in (("map", dict), ("list", list)):
            for index, item in list(value.items() if key.kind == "map" else enumerate(value)):
                if isinstance(item, int | float):
                    editor.set((*path, index), schema.as_string(item))


def _repair_entry(entry: Editor) -> None:
    _repair_values(entry, schema.SERVER_KEYS, ())
    kind = entry.value.get("type")
    if isinstance(kind, str) and transport_word(kind) == "sse" and entry.value.get("transport") is None:
        _keeping_comments(entry, partial(_type_to_transport, entry))
    settings = schema.check(entry.value, schema.SERVER_KEYS, lambda *_finding: None)
    if all(key in settings for key in ("env_headers", "env_http_headers") if entry.value.get(key)):
        # A bearer variable of the wrong type must not be overwritten either.
        remote = Remote.of(settings | {schema.BEARER_KEY: entry.value.get(schema.BEARER_KEY)})
        for name, value in remote.headers.items():
            if setting := remote.variable_setting(name, value):
                _keeping_comments(entry, partial(_header_to_variable, entry, name, *setting))


def _type_to_transport(entry: Editor) -> None:
    entry.remove(("transport",))
    entry.rename(("type",), "transport")
    entry.merge(("transport",), "sse")


def _header_to_variable(entry: Editor, header: str, path: KeyPath, variable: str) -> None:
    if len(path) == 2 and "env_http_headers" in entry.value:
        path = ("env_http_headers", header)
    entry.merge(path, variable)
    entry.remove(("headers", header))
    if not entry.value["headers"]:
        _keeping_comments(entry, partial(entry.remove, ("headers",)))
