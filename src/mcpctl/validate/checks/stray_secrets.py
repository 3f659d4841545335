"""Secrets outside the servers' entries: in a comment, an input's default, or any other setting."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mcpctl import masking
from mcpctl.base import hints
from mcpctl.base.json_values.json_paths import value_at
from mcpctl.base.paths import display_path
from mcpctl.config.dialects import foreign_file, known_clients, vscode
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.model import ServerFile, Source
from mcpctl.config.variables.placeholders import is_placeholder
from mcpctl.errors import Code, Diagnostic, Location
from mcpctl.formats import toml
from mcpctl.formats.jsonc import BOM, Document, KeyPath
from mcpctl.validate.checks.static import label

_REPLACE = "if it was ever committed, replace the secret too"
# Prose and a client's own settings say much about secrets, as in "token: required" or env_key = "MY_KEY".
_NOT_A_CREDENTIAL = re.compile(
    r".{0,5}|[A-Za-z]{1,15}(?:[ _-][A-Za-z]{1,15})*\W?|\$?[A-Z][A-Z\d]*(?:_[A-Z\d]+)+\W?|[\d.]{1,9}"
    r"|(?:https?://|~?/|\.\.?/|[<$]).*"
)


def check_file(file: ServerFile) -> Iterator[Diagnostic]:
    dialect = known_clients.by_path(file.path)
    if file.document is None:
        return
    entries = {server.origin.key_path for server in file.servers.values()}
    # A client keeps its own login in its state file, which is nobody's to commit.
    if dialect and file.path.name == dialect.state_file:
        yield from _in_other_entries(file.document, dialect, entries)
        return
    for path in dict.fromkeys(_in_settings(_without(file.document.value, entries))):
        hint = "remove it, so that the client asks" if "inputs" in path else "keep it in a variable"
        message, location = f"a secret is written out in {label(path)}", file.document.locate(path)
        yield Diagnostic("warning", Code.LITERAL_SECRET, message, f"{hint}; {_REPLACE}", None, location)
    yield from check_comments(file.document)


def check_comments(document: Source) -> Iterator[Diagnostic]:
    for location in _in_comments(document):
        message = "a secret is written out in a comment"
        yield Diagnostic("warning", Code.LITERAL_SECRET, message, f"remove it; {_REPLACE}", None, location)


def _in_other_entries(state: Source, dialect: Dialect, checked: set[KeyPath]) -> Iterator[Diagnostic]:
    """Those of other projects, and those that this project's entry of the same name hides."""
    if not (blocks := foreign_file.project_blocks(state.text)):
        return
    blocks.append((dialect.root,))
    document = Document(state.text, state.path, only=blocks)
    hint = f"move it to the secret store with {hints.command('setup', dialect.name)}"
    for at in blocks:
        entries = value_at(document.value, at)
        where = f" of the project {display_path(Path(str(at[1])))}" if len(at) > 1 else ""
        for name, entry in entries.items() if isinstance(entries, dict) else ():
            found = () if (*at, name) in checked else masking.find_in_setting(entry)
            for path in dict.fromkeys(each.path for each in found if not is_placeholder(each.value)):
                message = f'server "{name}"{where}: a secret is written out in {label(path)}'
                location = document.locate((*at, name, *path))
                yield Diagnostic("warning", Code.LITERAL_SECRET, message, hint, None, location)


def _is_credential(text: str) -> bool:
    return not _NOT_A_CREDENTIAL.fullmatch(text) and not is_placeholder(text)


def _without(value: Any, entries: set[KeyPath], path: KeyPath = ()) -> Any:
    """The servers' entries are left out, as `static` has better advice for them."""
    if not isinstance(value, dict):
        return value
    return {k: _without(item, entries, (*path, k)) for k, item in value.items() if (*path, k) not in entries}


def _in_settings(root: Any) -> Iterator[KeyPath]:
    for path, secret, *_ in masking.find_in_setting(root):
        if _is_credential(secret):
            yield path
    for path, declared in vscode.inputs_of(root):
        default, is_password = declared.get("default"), declared.get("password") is True
        if isinstance(default, str) and not is_placeholder(default):
            found = masking.find(default, "password" if is_password else str(declared.get("id")))
            if any(is_password or _is_credential(secret) for secret in found):
                yield (*path, "default")


def _in_comments(document: Source) -> Iterator[Location]:
    for start, comment in _comments(document):
        found = masking.find(comment.removesuffix("*/"))
        offsets = {start + max(comment.find(secret), 0) for secret in found if _is_credential(secret)}
        # Several rules may find one secret, each with another start.
        yield from {(at := _location(document, offset)).line: at for offset in sorted(offsets)}.values()


def _comments(document: Source) -> Iterator[tuple[int, str]]:
    if isinstance(document, Document):
        yield from ((start, document.text[start:end]) for start, end in document.comments)
        return
    end = 0
    for comment in toml.comments(document.text):
        start = document.text.index(comment, end)
        end = start + len(comment)
        yield start, comment


def _location(document: Source, offset: int) -> Location:
    if isinstance(document, Document):
        return document.location(offset)
    before = document.text[:offset].removeprefix(BOM)
    return Location(document.path, before.count("\n") + 1, len(before) - before.rfind("\n"))
