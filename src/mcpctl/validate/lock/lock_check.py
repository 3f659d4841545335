"""The first half of `validate --locked`: comparing a file with its lock, before anything is started."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from mcpctl.base.frozen import frozen
from mcpctl.base.text import Json
from mcpctl.client.status import Status
from mcpctl.config.model import Config, Server, ServerFile
from mcpctl.errors import Code, Diagnostic, Location, McpctlError
from mcpctl.validate.lock import locked_definitions, locked_tools
from mcpctl.validate.lock.locked_definitions import Definition
from mcpctl.validate.lock.lockfile import Locks


@frozen
class Derived:
    """How a client's file stands to the project's list."""

    # The entries that match the list, as the lock records them.
    entries: Mapping[str, Json] = field(default_factory=dict)
    # Which of the list's servers this client gets: the lock's keys "off", "on" and "tags".
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Those that it should have, and lacks or has in another form.
    problems: Sequence[Diagnostic] = ()


@dataclass
class Verdict:
    diagnostics: list[Diagnostic] = field(default_factory=list)
    # Only these may be started.
    approved: set[str] = field(default_factory=set)
    notes: dict[str, str] = field(default_factory=dict)

    def with_note(self, status: Status) -> Status:
        if note := self.notes.get(status.server.name):
            return replace(status, note="; ".join(filter(None, [status.note, note])))
        return status


def check(config: Config, locks: Locks, derived: Derived, *, offline: bool) -> Verdict:
    verdict = Verdict()
    for file in config.files:
        in_use = [server for server in config.servers.values() if server.origin.path == file.path]
        has_content = file.servers or locked_definitions.of_the_rest(file)
        needs_lock = has_content if offline else derived.entries or any(server.enabled for server in in_use)
        try:
            path, lock = locks.find(file)
            if lock is None and not needs_lock:
                continue
            if lock is None and locks.usable(path):
                message, hint = (
                    "this file is not in the lock file",
                    f"review it, then run {locks.command(file)}",
                )
                raise McpctlError(Code.BAD_LOCK_FILE, message, hint, location=Location(file.path))
            lock = _usable(path, lock, locks.command(file), offline)
        except McpctlError as error:
            verdict.diagnostics.append(error.as_diagnostic())
            continue
        against = _Against(file, path, lock, f"review the change, then run {locks.command(file)}")
        found = list(
            _drift_of_names(against) if lock.get("version") == 1 else _drift(against, derived.entries)
        )
        found += _drift_of_env_files(config, against)
        behind = {problem.server for problem in derived.problems}
        found = [*derived.problems, *(finding for finding in found if finding.server not in behind)]
        verdict.diagnostics += found
        # A finding about no one server may bear on each.
        refused = {finding.server for finding in found}
        for server in in_use:
            if refused & {None, server.name} or not server.enabled:
                continue
            if reference := locked_definitions.needs_its_client(server):
                verdict.notes[server.name] = f"its tools are not checked, as its client fills in {reference}"
                continue
            verdict.approved.add(server.name)
            if lock.get("version") == 1:
                # A warning would fail --strict, though nothing has changed.
                note = f"the lock file is old, and holds only its tools; run {file.command('lock')} again"
                verdict.notes[server.name] = note
    return verdict


def _usable(path: Path, lock: Json | None, command: str, offline: bool) -> Json:
    if lock is None:
        message = "the lock file is missing"
    elif offline and lock.get("version") == 1:
        message = "the lock file is old and holds only tools, so --offline cannot tell what has changed"
    else:
        return lock
    raise McpctlError(
        Code.BAD_LOCK_FILE, message, f"run {command}, and commit the file", location=Location(path)
    )


class _Against(NamedTuple):
    file: ServerFile
    path: Path
    lock: Json
    hint: str

    def removed(self, name: str, code: Code) -> Diagnostic:
        message = f'server "{name}" is locked, but no longer configured'
        return Diagnostic("error", code, message, self.hint, name, Location(self.path))

    def added(self, server: Server, code: Code) -> Diagnostic:
        return server.finding("error", code, "it is not in the lock file", self.hint)


def _drift_of_names(against: _Against) -> Iterator[Diagnostic]:
    """Version 1 has no definitions, and leaves out servers that were never connected."""
    file, lock = against.file, against.lock
    for name in sorted(lock["servers"].keys() - file.servers.keys()):
        yield against.removed(name, Code.TOOL_DRIFT)
    for name, server in file.servers.items():
        if server.enabled and name not in lock["servers"]:
            yield against.added(server, Code.TOOL_DRIFT)


def _drift(against: _Against, derived: Mapping[str, Json]) -> Iterator[Diagnostic]:
    file, _, lock, hint = against
    locked = {name: record["definition"] for name, record in lock["servers"].items()}
    for name in sorted(locked.keys() - file.servers.keys()):
        yield replace(against.removed(name, Code.SERVER_DRIFT), detail=diff(locked[name], {}))
    for name in sorted(lock.get("derived", {}).keys() - file.servers.keys()):
        yield replace(against.removed(name, Code.SERVER_DRIFT), location=Location(file.path))
    for name, server in file.servers.items():
        if name in derived:
            # The project's list answers for all but the keys that only the client knows.
            before, after = lock.get("derived", {}).get(name), derived[name].get("own", {"sha256": ""})
            is_same_server = before and before["server"] == derived[name]["server"]
            before = before.get("own", {"sha256": ""}) if is_same_server else None
        else:
            before, after = locked.get(name), locked_definitions.of_server(server)
        if before is None:
            added = against.added(server, Code.SERVER_DRIFT)
            # An entry that only follows the project's list has no settings of its own to show.
            yield replace(added, detail=diff({}, after)) if after["sha256"] else added
        elif before["sha256"] != after["sha256"]:
            finding = server.finding("error", Code.SERVER_DRIFT, "its settings have changed", hint)
            yield replace(finding, detail=diff(before, after))
        elif not set(before.get("off_by", ())) <= set(after.get("off_by", ())):
            message = "it was turned on" if server.enabled else "a switch that turned it off is gone"
            yield server.finding("error", Code.SERVER_DRIFT, message, hint)
    before, after = lock.get("rest", {}), locked_definitions.of_the_rest(file) or {}
    if before.get("sha256") != after.get("sha256"):
        message = "a shared setting, or an entry that mcpctl does not start, has changed"
        yield Diagnostic(
            "error", Code.SERVER_DRIFT, message, hint, None, Location(file.path), diff(before, after)
        )


def _drift_of_env_files(config: Config, against: _Against) -> Iterator[Diagnostic]:
    file, _, lock, hint = against
    for name, server in file.servers.items():
        before = lock["servers"].get(name, {}).get("definition", {}).get("env_file_names")
        if before is None:
            continue
        after = locked_definitions.env_file_names(server, config.paths.workspace)
        if after is not None and after != before:
            message = "its env file has other variables"
            finding = server.finding("error", Code.SERVER_DRIFT, message, hint, "env_file")
            yield replace(finding, detail=locked_tools.diff({"names": before}, {"names": after}))


def diff(before: Definition, after: Definition) -> str:
    old = before.get("settings", {})
    new = locked_definitions.safe_to_show(old, after.get("settings", {}))
    shown = locked_tools.diff(*(part if isinstance(part, dict) else {"entry": part} for part in (old, new)))
    return shown or "(the change is inside a masked value, or in where the entry is; read the file itself)"
