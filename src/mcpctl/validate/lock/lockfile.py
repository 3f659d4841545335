"""mcp.lock.json: server files and their tools as they were reviewed, and which tools have changed since."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mcpctl.base import edits, files, hints
from mcpctl.base.text import Json, to_json
from mcpctl.client.status import Status
from mcpctl.config.model import Config, ServerFile
from mcpctl.errors import Code, Diagnostic, Location, McpctlError
from mcpctl.formats.jsonc import BOM
from mcpctl.formats.state_file import DamagedError
from mcpctl.validate.lock import lock_format, locked_tools, version_1_masks
from mcpctl.validate.lock.lock_format import FORMAT, MAX_BYTES, NAME, VERSION

# Maps a tool's name to its recorded fields and their "sha256".
_Tools = dict[str, Json]


def place_of(file: ServerFile) -> tuple[Path, str]:
    return lock_format.place_of(file.path, is_users=file.scope == "user")


class Locks:
    """Reads each lock once, however many server files it holds."""

    def __init__(self) -> None:
        self._read: dict[Path, Json | None] = {}

    def read(self, path: Path) -> Json | None:
        if path not in self._read:
            self._read[path] = FORMAT.read(path)
        return self._read[path]

    def usable(self, path: Path) -> Json:
        """Empty if it is missing or damaged, so that `lock` can rewrite it."""
        with suppress(DamagedError):
            return self.read(path) or {}
        return {}

    def older(self, file: Path) -> Iterator[tuple[Path, Json]]:
        """Versions 1 and 2 were mcp.lock.json beside a folder's first file, and FILE.mcp.lock.json for others."""
        first, own = file.with_name(NAME), file.with_name(f"{file.name}.{NAME}")
        for path in (first, own):
            if (lock := self.usable(path)) and lock["version"] < VERSION:
                ((source, record),) = lock["files"].items()
                is_left_over = not (source and os.path.exists(file.parent / source)) and not own.exists()
                if path == own or source == file.name or is_left_over:
                    yield path, record

    def find(self, file: ServerFile) -> tuple[Path, Json | None]:
        """The file's lock, and its record there. One from an older lock has a "version"."""
        path, key = place_of(file)
        lock = self.read(path) or {"files": {}}
        if key in lock["files"] or lock.get("repository"):
            return path, lock["files"].get(key)
        return next(self.older(file.path), (path, None))

    def record(self, file: ServerFile) -> Json:
        with suppress(DamagedError):
            return self.find(file)[1] or {}
        return {}

    def command(self, file: ServerFile) -> str:
        """The one that locks this file again."""
        with suppress(McpctlError):
            if self.usable(place_of(file)[0]).get("repository"):
                return hints.command("lock", "--repo")
        return file.command("lock")


def path_of(file: ServerFile) -> Path:
    with suppress(McpctlError):
        return Locks().find(file)[0]
    return place_of(file)[0]


def tools_of(status: Status, *, any_order: bool = True) -> _Tools:
    return {
        locked_tools.key_of(tool.own_name): locked_tools.record_of(tool.definition, any_order=any_order)
        for tool in status.tools
    }


def rewrite(path: Path, edit: Callable[[], Json | None], *, dry_run: bool = False) -> files.Change:
    """`edit` reads the lock, and gives its new content. It runs again if the file changes meanwhile."""
    if path.is_symlink():
        message = "the lock file is a symlink"
        raise McpctlError(Code.BAD_LOCK_FILE, message, "replace it with a file", location=Location(path))
    change = files.Change(path, "", "")

    def transform(old: bytes | None) -> bytes | None:
        nonlocal change
        if (content := edit()) is not None:
            before = None if old is None else old.decode(errors="replace")
            change = files.Change(path, before, to_json(content, sort_keys=True) + "\n")
        return change.after.encode() if change.changed and not dry_run else None

    edits.rewrite(path, transform, limit=MAX_BYTES)
    return change


def rename(file: ServerFile, old: str, new: str, *, dry_run: bool) -> files.Change:
    """Move the record as it is, so that what had drifted still has."""
    path, record = Locks().find(file)
    if old not in (record or {}).get("servers", ()):
        return files.Change(path, "", "")
    key = place_of(file)[1]

    def edit() -> Json | None:
        content: Json = json.loads((files.read_text(path, MAX_BYTES) or "{}").removeprefix(BOM))
        records = content.get("files", {key: content})
        if old not in (servers := records.get(key, {}).get("servers", {})):
            return None
        servers[new] = servers.pop(old)
        project = lock_format.project_of(path.parent / key)
        for other, each in records.items():
            if file.scope != "user" and lock_format.project_of(path.parent / other) == project:
                for entry in each.get("derived", {}).values():
                    entry["server"] = new if entry["server"] == old else entry["server"]
                for switch in ("off", "on"):
                    if old in each.get(switch, ()):
                        each[switch] = sorted({*each[switch], new} - {old})
        return content

    return rewrite(path, edit, dry_run=dry_run)


def _checked(
    config: Config, statuses: Sequence[Status], locks: Locks
) -> Iterator[tuple[ServerFile, Json, Status]]:
    for file in config.files:
        for status in statuses:
            server = status.server
            if status.state == "connected" and server.origin.path == file.path and server.lock_tools:
                yield file, locks.record(file), status


def drift(config: Config, statuses: Sequence[Status], locks: Locks) -> Iterator[Diagnostic]:
    """How the tools have changed. `lock_check` has reported on the lock file itself, and on the settings."""
    for file, record, status in _checked(config, statuses, locks):
        server, is_old = status.server, "version" in record
        # With --repo, a subproject's server is started in its own folder.
        repo = file.scope == "checked" and "repository" in locks.usable(place_of(file)[0])
        command = (
            locks.command(file) if is_old else locked_tools.relock_command(config.paths, server, repo=repo)
        )
        hint = f"review the change, then run {command}"
        if not is_old and server.origin.is_codewhales:
            hint += f"\nif it differs at each start, run {server.set_command('lock_tools=false')}"
        if (locked := record.get("servers", {}).get(server.name)) is None:
            # The clients' entries for a new server have to be recorded too.
            hint = f"review it, then run {locks.command(file)}"
            yield server.finding("error", Code.TOOL_DRIFT, "it is not in the lock file", hint)
            continue
        new = tools_of(status, any_order=not is_old)
        old, unrecorded = version_1_masks.restore_names(locked["tools"], new)
        if not is_old:
            admitted = locked_tools.LockedTools(old, None, command).admits
            unrecorded += [locked_tools.key_of(t.own_name) for t in status.tools if admitted(t.definition)]
        skipped = set(unrecorded)
        before = {**locked, "tools": {name: each for name, each in old.items() if name not in skipped}}
        after = {"tools": {name: each for name, each in new.items() if name not in skipped}}
        if not is_old:
            after["instructions"] = locked_tools.record_of_instructions(status.instructions)
        for message, detail in differences(before, after):
            yield replace(server.finding("error", Code.TOOL_DRIFT, message, hint), detail=detail)


def differences(before: Mapping[str, Json], after: Mapping[str, Json]) -> Iterator[tuple[str, str]]:
    """Between two records of a server: each changed tool, and the instructions, with a diff."""
    old, new = before.get("tools", {}), after.get("tools", {})
    pairs = [(f'tool "{name}"', old.get(name, {}), new.get(name, {})) for name in sorted({*old, *new})]
    pairs.append(("its text of instructions", before.get("instructions", {}), after.get("instructions", {})))
    for label, one, two in pairs:
        if one.get("sha256") != two.get("sha256"):
            what = "has changed" if one and two else "was removed" if one else "was added"
            yield f"{label} {what}", locked_tools.diff(one, two) or locked_tools.MASKED_CHANGE


def with_notes(config: Config, statuses: Sequence[Status], locks: Locks) -> list[Status]:
    """Note the tools that an old lock file lost. A warning would fail --strict, though nothing has changed."""
    noted = {}
    with suppress(McpctlError):
        for file, record, status in _checked(config, statuses, locks):
            locked = record.get("servers", {}).get(status.server.name, {}).get("tools", {})
            if "version" in record and (
                lost := version_1_masks.restore_names(locked, tools_of(status, any_order=False))[1]
            ):
                note = (
                    f"not checked, as the lock file lost them: {', '.join(lost)}; run {file.command('lock')}"
                )
                noted[status.server.name] = replace(status, note="; ".join(filter(None, [status.note, note])))
    return [noted.get(status.server.name, status) for status in statuses]
