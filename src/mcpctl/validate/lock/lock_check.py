"""The first half of `validate --locked`: comparing a file with its lock, before anything is started."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from mcpctl.client.status import Status
from mcpctl.config.model import Config, Server, ServerFile
from mcpctl.errors import Code, Diagnostic, Location, McpctlError
from mcpctl.validate.lock import locked_definitions, lockfile
from mcpctl.validate.lock.locked_definitions import Definition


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


def check(config: Config, *, offline: bool) -> Verdict:
    verdict = Verdict()
    for file in config.files:
        in_use = [server for server in config.servers.values() if server.origin.path == file.path]
        has_content = file.servers or locked_definitions.of_the_rest(file)
        needs_lock = has_content if offline else any(server.enabled for server in in_use)
        if not needs_lock and not lockfile.path_of(file).exists():
            continue
        try:
            lock = _usable_lock(file, offline)
        except McpctlError as error:
            verdict.diagnostics.append(error.as_diagnostic())
            continue
        found = list(_drift(file, lock) if lock["version"] > 1 else _drift_of_names(file, lock))
        found += _drift_of_env_files(config, file, lock)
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
            if lock["version"] == 1:
                # A warning would fail --strict, though nothing has changed.
                note = f"the lock file is old, and holds only its tools; run {file.command('lock')} again"
                verdict.notes[server.name] = note
    return verdict


def _usable_lock(file: ServerFile, offline: bool) -> dict[str, Any]:
    path = lockfile.path_of(file)
    if (lock := lockfile.read(file)) is None:
        message = "the lock file is missing"
    elif offline and lock["version"] == 1:
        message = "the lock file is old and holds only tools, so --offline cannot tell what has changed"
    else:
        return lock
    hint = f"run {file.command('lock')}, and commit the file"
    raise McpctlError(Code.BAD_LOCK_FILE, message, hint, location=Location(path))


def _hint(file: ServerFile) -> str:
    return f"review the change, then run {file.command('lock')}"


def _removed(file: ServerFile, name: str, code: Code) -> Diagnostic:
    message = f'server "{name}" is locked, but no longer configured'
    return Diagnostic("error", code, message, _hint(file), name, Location(lockfile.path_of(file)))


def _added(file: ServerFile, server: Server, code: Code) -> Diagnostic:
    return server.finding("error", code, "it is not in the lock file", _hint(file))


def _drift_of_names(file: ServerFile, lock: Mapping[str, Any]) -> Iterator[Diagnostic]:
    """Version 1 has no definitions, and leaves out servers that were never connected."""
    for name in sorted(lock["servers"].keys() - file.servers.keys()):
        yield _removed(file, name, Code.TOOL_DRIFT)
    for name, server in file.servers.items():
        if server.enabled and name not in lock["servers"]:
            yield _added(file, server, Code.TOOL_DRIFT)


def _drift(file: ServerFile, lock: Mapping[str, Any]) -> Iterator[Diagnostic]:
    locked = {name: record["definition"] for name, record in lock["servers"].items()}
    for name in sorted(locked.keys() - file.servers.keys()):
        yield replace(_removed(file, name, Code.SERVER_DRIFT), detail=_diff(locked[name], {}))
    for name, server in file.servers.items():
        before, after = locked.get(name), locked_definitions.of_server(server)
        if before is None:
            yield replace(_added(file, server, Code.SERVER_DRIFT), detail=_diff({}, after))
        elif before["sha256"] != after["sha256"]:
            finding = server.finding("error", Code.SERVER_DRIFT, "its settings have changed", _hint(file))
            yield replace(finding, detail=_diff(before, after))
        elif not set(before.get("off_by", ())) <= set(after["off_by"]):
            message = "it was turned on" if server.enabled else "a switch that turned it off is gone"
            yield server.finding("error", Code.SERVER_DRIFT, message, _hint(file))
    before, after = lock.get("rest", {}), locked_definitions.of_the_rest(file) or {}
    if before.get("sha256") != after.get("sha256"):
        message = "a shared setting, or an entry that mcpctl does not start, has changed"
        yield Diagnostic(
            "error", Code.SERVER_DRIFT, message, _hint(file), None, Location(file.path), _diff(before, after)
        )


def _drift_of_env_files(config: Config, file: ServerFile, lock: Mapping[str, Any]) -> Iterator[Diagnostic]:
    for name, server in file.servers.items():
        before = lock["servers"].get(name, {}).get("definition", {}).get("env_file_names")
        if before is None:
            continue
        after = locked_definitions.env_file_names(server, config.paths.workspace)
        if after is not None and after != before:
            message = "its env file has other variables"
            finding = server.finding("error", Code.SERVER_DRIFT, message, _hint(file), "env_file")
            yield replace(finding, detail=lockfile.diff({"names": before}, {"names": after}))


def _diff(before: Definition, after: Definition) -> str:
    old = before.get("settings", {})
    new = locked_definitions.safe_to_show(old, after.get("settings", {}))
    shown = lockfile.diff(*(part if isinstance(part, dict) else {"entry": part} for part in (old, new)))
    return shown or "(the change is inside a masked value, or in where the entry is; read the file itself)"
