"""mcp.lock.json: the tools of a file's servers as they were reviewed, and what has changed since."""

import difflib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from mcpctl.base import edits, files, redact
from mcpctl.base.text import to_json
from mcpctl.client.catalog import Tool
from mcpctl.client.status import Status
from mcpctl.config.model import Config, ServerFile
from mcpctl.errors import Diagnostic, Location, McpctlError
from mcpctl.formats.jsonc import BOM
from mcpctl.validate import masked_locks

VERSION = 1
MAX_BYTES = 256 * 1024 * 1024
_FIELDS = ("title", "description", "inputSchema", "outputSchema", "annotations")

# Maps a tool's name to its recorded fields and their "sha256".
_Tools = dict[str, dict[str, Any]]


def path_of(file: ServerFile) -> Path:
    return file.path.with_name("mcp.lock.json")


def _record(tool: Tool) -> dict[str, Any]:
    fields = {key: tool.definition[key] for key in _FIELDS if tool.definition.get(key) is not None}
    # Hash the unmasked text, so that a change cannot hide inside something that looks like a secret.
    digest = files.digest(json.dumps([tool.own_name, fields], sort_keys=True, separators=(",", ":")))
    return {**redact.mask_data(fields), "sha256": digest}


def _records(status: Status) -> _Tools:
    return {_key(tool.own_name): _record(tool) for tool in status.tools}


def _key(name: str) -> str:
    """The name, unless it holds a credential. Then a hash keeps it apart from others that are masked alike."""
    masked = redact.mask_data(name)
    return name if masked == name else f"{masked}#{files.digest(name)[:8]}"


def _unusable(path: Path, message: str, hint: str) -> McpctlError:
    return McpctlError("bad-lock-file", message, hint, location=Location(path))


def _read(file: ServerFile) -> dict[str, _Tools] | None:
    """None if the lock file is missing or damaged, so that `lock` can rewrite it.

    Raises if it must not be overwritten: it has a newer format, or belongs to another server file.
    """
    path = path_of(file)
    try:
        data = json.loads((files.read_text(path, MAX_BYTES) or "").removeprefix(BOM))
        version, source = data["version"], data.get("source")
        if version > VERSION:
            raise _unusable(path, f"the lock file has format version {version}", "update mcpctl")
        if source != file.path.name and path.with_name(source).exists():
            raise _unusable(
                path, f"the lock file belongs to {source}", "keep each server file in its own folder"
            )
        servers = {name: server["tools"] for name, server in data["servers"].items()}
        is_valid = all(
            isinstance(tool["sha256"], str) for tools in servers.values() for tool in tools.values()
        )
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None
    return servers if is_valid else None


def _connected_in_file(statuses: Sequence[Status], file: ServerFile) -> dict[str, Status]:
    return {
        s.server.name: s for s in statuses if s.state == "connected" and s.server.origin.path == file.path
    }


def write(config: Config, statuses: Sequence[Status]) -> list[files.Change]:
    """A server that was not connected, because it is disabled or shadowed, keeps what was recorded for it."""
    changes = []
    for file in config.files:
        connected, path = _connected_in_file(statuses, file), path_of(file)
        if not connected and not path.exists():
            continue
        if path.is_symlink():
            raise _unusable(path, "the lock file is a symlink", "replace it with a file")
        changes.append(_write_one(file, connected))
    return changes


def _write_one(file: ServerFile, connected: Mapping[str, Status]) -> files.Change:
    path = path_of(file)
    change = files.Change(path, None, "")

    def transform(old: bytes | None) -> bytes | None:
        nonlocal change
        servers = {name: tools for name, tools in (_read(file) or {}).items() if name in file.servers}
        servers |= {name: _records(status) for name, status in connected.items()}
        content = {
            "version": VERSION,
            "source": file.path.name,
            "servers": {n: {"tools": t} for n, t in servers.items()},
        }
        before = None if old is None else files.decode(old, path)
        change = files.Change(path, before, to_json(content, sort_keys=True) + "\n")
        return change.after.encode() if change.changed else None

    edits.rewrite(path, transform, limit=MAX_BYTES)
    return change


def drift(config: Config, statuses: Sequence[Status]) -> Iterator[Diagnostic]:
    for file in config.files:
        path, lock = path_of(file), file.command("lock")
        hint = f"review the change, then run {lock}"
        if not path.exists() and not any(
            s.enabled and s.origin.path == file.path for s in config.servers.values()
        ):
            continue
        try:
            if (locked := _read(file)) is None:
                state = "damaged" if path.exists() else "missing"
                raise _unusable(path, f"the lock file is {state}", f"run {lock}, and commit the file")
        except McpctlError as error:
            yield error.as_diagnostic()
            continue
        for name in sorted(locked.keys() - file.servers.keys()):
            message = f'server "{name}" is locked, but no longer configured'
            yield Diagnostic("error", "tool-drift", message, hint, name, Location(path))
        for name, status in _connected_in_file(statuses, file).items():
            if name in locked:
                yield from _compare(status, locked[name], hint)
            else:
                yield status.server.finding("error", "tool-drift", "it is not in the lock file", hint)


def with_notes(config: Config, statuses: Sequence[Status]) -> list[Status]:
    """Note the tools that an old lock file lost. A warning would fail --strict, though nothing has changed."""
    noted = {}
    for file in config.files:
        with suppress(McpctlError):
            locked = _read(file) or {}
            for name, status in _connected_in_file(statuses, file).items():
                if lost := masked_locks.restore_names(locked.get(name, {}), _records(status))[1]:
                    note = f"not checked, as the lock file lost them: {', '.join(lost)}; run {file.command('lock')}"
                    noted[name] = replace(status, note="; ".join(filter(None, [status.note, note])))
    return [noted.get(status.server.name, status) for status in statuses]


def _compare(status: Status, old: _Tools, hint: str) -> Iterator[Diagnostic]:
    new = _records(status)
    old, unrecorded = masked_locks.restore_names(old, new)
    new = {name: record for name, record in new.items() if name not in unrecorded}
    for name in sorted(old.keys() | new.keys()):
        before, after = old.get(name, {}), new.get(name, {})
        if before.get("sha256") != after.get("sha256"):
            if not before:
                what = "was added"
            elif not after:
                what = "was removed"
            else:
                what = "has changed"
            finding = status.server.finding("error", "tool-drift", f'tool "{name}" {what}', hint)
            yield replace(finding, detail=_diff(before, after) or "(the change is inside a masked value)")


def _diff(before: Mapping[str, Any], after: Mapping[str, Any]) -> str:
    def lines(record: Mapping[str, Any]) -> list[str]:
        fields = {key: value for key, value in record.items() if key != "sha256"}
        # A long description reads better a line at a time.
        return to_json(fields, sort_keys=True).replace("\\n", "\\n\n    ").splitlines()[1:-1]

    return "\n".join(list(difflib.unified_diff(lines(before), lines(after), lineterm="", n=2))[3:])
