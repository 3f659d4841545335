"""mcp.lock.json: a file's servers and their tools as they were reviewed, and what has changed since."""

import difflib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from mcpctl import masking
from mcpctl.base import edits, files
from mcpctl.base.text import Json, to_json
from mcpctl.client.catalog import Tool
from mcpctl.client.status import Status
from mcpctl.config.model import Config, Server, ServerFile
from mcpctl.errors import Code, Diagnostic, Location, McpctlError
from mcpctl.formats.jsonc import BOM
from mcpctl.formats.state_file import DamagedError, StateFormat
from mcpctl.validate.lock import locked_definitions, version_1_masks

VERSION = 2
NAME = "mcp.lock.json"
MAX_BYTES = 256 * 1024 * 1024
_FIELDS = ("title", "description", "inputSchema", "outputSchema", "annotations")

# Maps a tool's name to its recorded fields and their "sha256".
_Tools = dict[str, dict[str, Any]]


class _Hashed(TypedDict):
    sha256: str
    off_by: NotRequired[list[str]]


class _LockedServer(TypedDict):
    definition: _Hashed
    tools: dict[str, _Hashed]


class _Lock(TypedDict):
    source: NotRequired[str]
    servers: dict[str, _LockedServer]
    rest: NotRequired[_Hashed]


def _with_empty_definitions(lock: Json) -> Json:
    """Version 1 holds only tools. Its "version" stays, so that no definition is compared."""
    servers = {name: server | {"definition": {"sha256": ""}} for name, server in lock["servers"].items()}
    return lock | {"servers": servers}


_FORMAT: StateFormat[Any] = StateFormat(
    "the lock file",
    VERSION,
    _Lock,
    Code.BAD_LOCK_FILE,
    migrations={1: _with_empty_definitions},
    limit=MAX_BYTES,
)


def path_of(file: ServerFile) -> Path:
    """mcp.lock.json for the first file that was locked in a folder, and FILE.mcp.lock.json for the others."""
    first, own = file.path.with_name(NAME), file.path.with_name(f"{file.path.name}.{NAME}")
    source = (_FORMAT.read_or_none(first) or {}).get("source")
    # Asked first, so that adding a file cannot override a lock that is guarded.
    if source == file.path.name:
        return first
    is_taken = source and os.path.exists(first.parent / source)
    return own if is_taken or own.exists() else first


def hashes(status: Status) -> dict[str, str]:
    return {name: record["sha256"] for name, record in _records(status).items()}


def _record(tool: Tool) -> dict[str, Any]:
    fields = {key: tool.definition[key] for key in _FIELDS if tool.definition.get(key) is not None}
    # Hash the unmasked text, so that a change cannot hide inside something that looks like a secret.
    digest = files.digest(json.dumps([tool.own_name, fields], sort_keys=True, separators=(",", ":")))
    return {**masking.mask_data(fields), "sha256": digest}


def _records(status: Status) -> _Tools:
    return {_key(tool.own_name): _record(tool) for tool in status.tools}


def _key(name: str) -> str:
    """The name, unless it holds a credential. Then a hash keeps it apart from others that are masked alike."""
    masked = masking.mask_data(name)
    return name if masked == name else f"{masked}#{files.digest(name)[:8]}"


def _unusable(path: Path, message: str, hint: str) -> McpctlError:
    return McpctlError(Code.BAD_LOCK_FILE, message, hint, location=Location(path))


def read(file: ServerFile) -> dict[str, Any] | None:
    """None if there is no lock file."""
    hint = f"run {file.command('lock')}, and commit the file"
    return replace(_FORMAT, hint_if_damaged=hint).read(path_of(file))


def _read(file: ServerFile) -> dict[str, _Tools] | None:
    """The tools. A damaged lock file has none, so that `lock` can rewrite it."""
    with suppress(DamagedError):
        lock = read(file)
        return None if lock is None else {name: server["tools"] for name, server in lock["servers"].items()}
    return None


def _connected_in_file(statuses: Sequence[Status], file: ServerFile) -> dict[str, Status]:
    return {
        s.server.name: s for s in statuses if s.state == "connected" and s.server.origin.path == file.path
    }


def write(config: Config, statuses: Sequence[Status]) -> list[files.Change]:
    """A server that was not connected, because it is disabled or shadowed, keeps the tools recorded for it."""
    changes = []
    for file in config.files:
        connected, path = _connected_in_file(statuses, file), path_of(file)
        if not (file.servers or locked_definitions.of_the_rest(file) or path.exists()):
            continue
        if path.is_symlink():
            raise _unusable(path, "the lock file is a symlink", "replace it with a file")
        changes.append(_write_one(file, connected, config.paths.workspace))
    return changes


def _definition(server: Server, workspace: Path) -> locked_definitions.Definition:
    names = locked_definitions.env_file_names(server, workspace)
    return locked_definitions.of_server(server) | ({} if names is None else {"env_file_names": names})


def _write_one(file: ServerFile, connected: Mapping[str, Status], workspace: Path) -> files.Change:
    path = path_of(file)
    change = files.Change(path, None, "")

    def transform(old: bytes | None) -> bytes | None:
        nonlocal change
        servers = {name: tools for name, tools in (_read(file) or {}).items() if name in file.servers}
        servers |= {name: _records(status) for name, status in connected.items()}
        content = {
            "version": VERSION,
            "source": file.path.name,
            "servers": {
                name: {"definition": _definition(server, workspace), "tools": servers.get(name, {})}
                for name, server in file.servers.items()
            },
        }
        if rest := locked_definitions.of_the_rest(file):
            content["rest"] = rest
        before = None if old is None else files.decode(old, path)
        change = files.Change(path, before, to_json(content, sort_keys=True) + "\n")
        return change.after.encode() if change.changed else None

    edits.rewrite(path, transform, limit=MAX_BYTES)
    return change


def rename(file: ServerFile, old: str, new: str, *, dry_run: bool) -> files.Change:
    """Move the record as it is, so that what had drifted still has."""
    path = path_of(file)
    change = files.Change(path, "", "")
    if old not in (read(file) or {}).get("servers", ()):
        return change
    if path.is_symlink():
        raise _unusable(path, "the lock file is a symlink", "replace it with a file")

    def transform(data: bytes | None) -> bytes | None:
        nonlocal change
        before = files.decode(data or b"{}", path)
        content = json.loads(before.removeprefix(BOM))
        if old in content.get("servers", ()):
            content["servers"][new] = content["servers"].pop(old)
            change = files.Change(path, before, to_json(content, sort_keys=True) + "\n")
        return change.after.encode() if change.changed and not dry_run else None

    edits.rewrite(path, transform, limit=MAX_BYTES)
    return change


def drift(config: Config, statuses: Sequence[Status]) -> Iterator[Diagnostic]:
    """How the tools have changed. `lock_check` has reported on the lock file itself, and on the settings."""
    for file in config.files:
        hint = f"review the change, then run {file.command('lock')}"
        locked = (_read(file) or {}) if _connected_in_file(statuses, file) else {}
        for name, status in _connected_in_file(statuses, file).items():
            if name in locked:
                yield from _compare(status, locked[name], hint)
            else:
                yield status.server.finding("error", Code.TOOL_DRIFT, "it is not in the lock file", hint)


def with_notes(config: Config, statuses: Sequence[Status]) -> list[Status]:
    """Note the tools that an old lock file lost. A warning would fail --strict, though nothing has changed."""
    noted = {}
    for file in config.files:
        with suppress(McpctlError):
            locked = _read(file) or {}
            for name, status in _connected_in_file(statuses, file).items():
                if lost := version_1_masks.restore_names(locked.get(name, {}), _records(status))[1]:
                    note = f"not checked, as the lock file lost them: {', '.join(lost)}; run {file.command('lock')}"
                    noted[name] = replace(status, note="; ".join(filter(None, [status.note, note])))
    return [noted.get(status.server.name, status) for status in statuses]


def _compare(status: Status, old: _Tools, hint: str) -> Iterator[Diagnostic]:
    new = _records(status)
    old, unrecorded = version_1_masks.restore_names(old, new)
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
            finding = status.server.finding("error", Code.TOOL_DRIFT, f'tool "{name}" {what}', hint)
            yield replace(finding, detail=diff(before, after) or "(the change is inside a masked value)")


def diff(before: Mapping[str, Any], after: Mapping[str, Any]) -> str:
    def lines(record: Mapping[str, Any]) -> list[str]:
        fields = {key: value for key, value in record.items() if key != "sha256"}
        # A long description reads better a line at a time.
        return to_json(fields, sort_keys=True).replace("\\n", "\\n\n    ").splitlines()[1:-1]

    return "\n".join(list(difflib.unified_diff(lines(before), lines(after), lineterm="", n=2))[3:])
