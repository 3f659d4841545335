"""What the lock records of how each server is started or reached. No variable is expanded in it."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from mcpctl import masking
from mcpctl.base.json_values.json_paths import value_at
from mcpctl.base.json_values.json_strings import map_strings, strings_in
from mcpctl.config import schema
from mcpctl.config.dialects import foreign_file
from mcpctl.config.dialects.import_entry import read_all
from mcpctl.config.launch import env_file
from mcpctl.config.model import Server, ServerFile
from mcpctl.config.transport_settings import Stdio
from mcpctl.config.variables import FOREIGN
from mcpctl.formats.jsonc import KeyPath
from mcpctl.masking.values import is_random
from mcpctl.validate.lock.exempt_secrets import without_exempt

# "settings" is for people to read, and "sha256" is what is compared.
Definition = dict[str, Any]

_OFF = {"disabled": True, "enabled": False}
# Outside the entries, these say what fills in a reference, what confines a server, or what else is started.
_SHARED_SETTINGS = (("inputs",), ("sandbox",), ("mcp", "inputs"), ("mcp", "serverCommand"))
# A hash that covers a secret is made slow, as the secret could be found by trying guesses against it.
_ROUNDS_OVER_A_SECRET = 100_000


def of_server(server: Server) -> Definition:
    """From the entry as it is written, so that keys which only its client knows count too."""
    origin = server.origin
    entry = value_at(origin.document.value, origin.key_path)
    off_by = [] if server.enabled else ["client"]
    if isinstance(entry, dict):
        off_by += [key for key, off in _OFF.items() if entry.get(key) is off]
        entry = {key: value for key, value in entry.items() if not (key in _OFF and isinstance(value, bool))}
    # Another client reads only its own root key, so a move between two of them turns a server on.
    root = () if origin.is_codewhales else origin.key_path[:-1]
    return {**_record(entry, server.secrets, root), "off_by": off_by}


def env_file_names(server: Server, workspace: Path) -> list[str] | None:
    """None if it has no env file, or if that cannot be read here, as an ignored one in CI."""
    if not (isinstance(server.transport, Stdio) and server.transport.env_file):
        return None
    if (variables := env_file.read_or_none(server, workspace)) is None:
        return None
    # The last line of an unquoted base64 key reads as a name.
    return sorted({masking.MASK if is_random(name) and not name.isupper() else name for name in variables})


def of_the_rest(file: ServerFile) -> Definition | None:
    """Shared settings, and entries that mcpctl passes over but the file's client may start."""
    root = file.document.value if file.document else None
    read = {server.origin.key_path for server in file.servers.values()}
    rest = {
        json.dumps(path) if any("." in str(key) for key in path) else ".".join(map(str, path)): value
        for path in (*_SHARED_SETTINGS, *_entry_paths(file))
        if path not in read and (value := value_at(root, path))
    }
    return _record(rest, masking.find_in_setting(rest), ()) if rest else None


def of_keys(keys: dict[str, Any]) -> Definition:
    """For the part of a client's entry that the project's list does not give."""
    return _record(keys, masking.find_in_setting(keys), ())


def needs_its_client(server: Server) -> str | None:
    """A reference such as ${input:key}, without which mcpctl cannot start another client's server."""
    texts = () if server.origin.is_codewhales else strings_in(server.entry)
    return next((found.text for _, text in texts for found in FOREIGN.references(text)), None)


def safe_to_show(before: Any, after: Any) -> Any:
    """The new settings. Where a mask has gone, new text is masked: it may be that secret, under a new name."""
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return after
    if str(after).count(masking.MASK) >= str(before).count(masking.MASK):
        return after
    known = {text for _, text in strings_in(before)}

    def shown(text: str) -> str:
        is_reference = re.fullmatch(r"(?:\w+ |--[\w-]+=)?\$?\{(?:\w+:)?\w+\}", text)
        return text if text in known or is_reference else masking.MASK

    return map_strings(shown, after)


def _entry_paths(file: ServerFile) -> Iterator[KeyPath]:
    if not file.document or not (root := file.document.value):
        return
    if file.is_codewhales:
        roots = [key for key in schema.ROOT_NAMES if isinstance(root.get(key), dict)]
        yield from ((key, name) for key in roots for name in root[key])
    else:
        dialect = foreign_file.recognise(file.document, root)
        yield from (imported.key_path for imported in read_all(root, dialect, Path.cwd()))


def _record(settings: Any, secrets: Iterable[tuple[Any, ...]], root: KeyPath) -> Definition:
    compared, holds_secret = without_exempt(settings, [(found[0], found[1]) for found in secrets])
    # TOML has dates, which JSON lacks.
    text = json.dumps([root, compared], sort_keys=True, default=str).encode()
    rounds = _ROUNDS_OVER_A_SECRET if holds_secret else 1
    shown = json.loads(json.dumps(masking.mask_setting(settings), default=str), parse_constant=str)
    return {
        "settings": masking.mask_data(shown),
        "sha256": hashlib.pbkdf2_hmac("sha256", text, b"mcp.lock.json", rounds).hex(),
    }
