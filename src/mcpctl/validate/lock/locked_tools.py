"""Whether a server's tools and instructions are those of its lock. Cheap to import, for the proxy."""

import json
import os
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from mcpctl import masking
from mcpctl.base import files, hints
from mcpctl.base.frozen import frozen
from mcpctl.base.paths import Paths, display_path
from mcpctl.base.text import Json, to_json
from mcpctl.config.model import Server
from mcpctl.formats.state_file import DamagedError
from mcpctl.validate.lock import lock_format

_FIELDS = ("title", "description", "inputSchema", "outputSchema", "annotations")
MASKED_CHANGE = "(the change is inside a masked value)"


@frozen
class LockedTools:
    # By `key_of` its name, each tool's recorded fields and their "sha256".
    tools: Mapping[str, Json]
    instructions: Json | None
    # In backticks, for a hint.
    relock_command: str

    @cached_property
    def _hashes(self) -> set[str]:
        return {record["sha256"] for record in self.tools.values()}

    def admits(self, definition: Json) -> bool:
        # A server that was off when its lock was renewed still has the hashes of version 2.
        return any(hash_of(definition, any_order=each) in self._hashes for each in (True, False))

    def admits_instructions(self, text: str | None) -> bool:
        return not text or _digest(text) == (self.instructions or {}).get("sha256")

    def diff(self, definition: Json) -> str:
        """For people only: a pull can forge the lock's side of it."""
        if self.admits(definition):
            return ""
        before = self.tools.get(key_of(str(definition["name"])), {})
        return diff(before, record_of(definition)) or MASKED_CHANGE


def of(paths: Paths, server: Server) -> LockedTools | None:
    """None unless a lock of version 3 names the server. Raises for a damaged or later lock."""
    if not server.lock_tools or server.origin.scope == "unsaved":
        return None
    path, key = lock_format.place_of(server.origin.path, is_users=server.origin.scope == "user")
    try:
        lock = lock_format.FORMAT.read(path)
    except DamagedError:
        # An older lock only reports, also when it is damaged.
        data = files.read_bytes(path, lock_format.MAX_BYTES) or b""
        if set(re.findall(rb'"version": (\d+)', data)) in ({b"1"}, {b"2"}):
            return None
        raise
    record = lock["files"].get(key) if lock else None
    if not record or "version" in record or not (locked := record["servers"].get(server.name)):
        return None
    return LockedTools(locked["tools"], locked.get("instructions"), relock_command(paths, server))


def relock_command(paths: Paths, server: Server, *, repo: bool = False) -> str:
    file = [display_path(server.origin.path)] if server.origin.scope == "checked" else []
    name = [f"--server={server.name}"] if server.name.startswith("-") else ["--server", server.name]
    # The project may have a server of that name too.
    is_unclear = server.origin.scope == "user" and paths.is_in_project and os.path.exists(paths.project_file)
    return hints.command("lock", *(["--repo"] if repo else file), *name, *hints.flags(user=is_unclear))


def _digest(value: Any) -> str:
    return files.digest(json.dumps(value, sort_keys=True, separators=(",", ":")))


def _with_sorted_sets(schema: Json) -> Json:
    for key in ("required", "enum"):
        if isinstance(schema.get(key), list):
            schema[key].sort(key=lambda item: json.dumps(item, sort_keys=True))
    return schema


def _fields(definition: Json, any_order: bool) -> Json:
    fields = {key: definition[key] for key in _FIELDS if definition.get(key) is not None}
    return json.loads(json.dumps(fields), object_hook=_with_sorted_sets) if any_order else fields


def hash_of(definition: Json, *, any_order: bool = True) -> str:
    """Of the unmasked text, so that a change cannot hide inside something that looks like a secret."""
    return _digest([str(definition["name"]), _fields(definition, any_order)])


def record_of(definition: Json, *, any_order: bool = True) -> Json:
    """Before version 3, the order in `required` and `enum` counted."""
    shown = masking.mask_data(_fields(definition, any_order))
    return {**shown, "sha256": hash_of(definition, any_order=any_order)}


def record_of_instructions(text: str | None) -> Json:
    return {"text": masking.mask_data(text), "sha256": _digest(text)} if text else {}


def key_of(name: str) -> str:
    """The name, unless it holds a credential. Then a hash keeps it apart from others that are masked alike."""
    masked = masking.mask_data(name)
    return name if masked == name else f"{masked}#{files.digest(name)[:8]}"


def diff(before: Mapping[str, Any], after: Mapping[str, Any]) -> str:
    import difflib

    def lines(record: Mapping[str, Any]) -> list[str]:
        fields = {key: value for key, value in record.items() if key != "sha256"}
        # A long description reads better a line at a time.
        return to_json(fields, sort_keys=True).replace("\\n", "\\n\n    ").splitlines()[1:-1]

    return "\n".join(list(difflib.unified_diff(lines(before), lines(after), lineterm="", n=2))[3:])
