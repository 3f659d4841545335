"""`lock`: starting the servers, and recording them if all of them connect."""

import json
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from mcpctl.base import files
from mcpctl.base.text import Json, count
from mcpctl.client.status import ConnectResults, Status
from mcpctl.config import origins
from mcpctl.config.model import Config, Server, ServerFile
from mcpctl.config.transport_settings import Stdio
from mcpctl.errors import Code, Diagnostic, Location, McpctlError
from mcpctl.validate.lock import lock_check, locked_definitions, locked_tools, lockfile
from mcpctl.validate.lock.lock_format import FORMAT, VERSION
from mcpctl.validate.lock.locked_definitions import needs_its_client
from mcpctl.validate.lock.lockfile import Locks

_MAX_NAMED_TOOLS = 5
_TOOL_LINE_WIDTH = 72
Connect = Callable[[Config, Sequence[Server]], list[Status]]


class Started(NamedTuple):
    connected: ConnectResults
    diagnostics: list[Diagnostic]


class Difference(NamedTuple):
    file: Path
    message: str
    diff: str


def start(config: Config, servers: Sequence[Server], connect: Connect) -> Started:
    enabled = origins.widest(config.paths, (server for server in servers if server.enabled))
    started = {s.server.name: s for s in connect(config, [s for s in enabled if not needs_its_client(s)])}
    connected = ConnectResults.of(
        [started.get(server.name) or _left_to_its_client(server) for server in enabled]
    )
    if not connected.ok:
        return Started(connected, config.problems)
    again = connect(config, [status.server for status in started.values() if status.server.lock_tools])
    unstable = [found for second in again for found in _unstable(started[second.server.name], second)]
    return Started(connected, [*config.problems, *unstable])


def _left_to_its_client(server: Server) -> Status:
    note = f"locked without its tools, as its client fills in {needs_its_client(server)}"
    return replace(Status.idle(server), note=note)


def _unstable(first: Status, second: Status) -> Iterator[Diagnostic]:
    if second.state != "connected":
        return
    one, two = lockfile.tools_of(first), lockfile.tools_of(second)
    names = sorted(name for name in one.keys() | two.keys() if one.get(name) != two.get(name))
    if not (names := names + ["its instructions"] * (first.instructions != second.instructions)):
        return
    server = first.server
    if isinstance(server.transport, Stdio) and _in_any_order(first) == _in_any_order(second):
        advice = "only the order differs; for a Python server, fix the order of its sets and lock again"
        hint = server.advise(f"{advice}, with PYTHONHASHSEED=0 in its env", "env.PYTHONHASHSEED=0")
    elif server.origin.is_codewhales:
        hint = server.advise("turn those tools off, or lock only its settings", "lock_tools=false")
    else:
        hint = "turn those tools off and lock again, or check with --locked --offline, which leaves tools out"
    listed = ", ".join(names[:_MAX_NAMED_TOOLS]) + (", …" if len(names) > _MAX_NAMED_TOOLS else "")
    message = f"its tools differ between two starts, so --locked will fail: {listed}"
    yield server.finding("warning", Code.UNSTABLE_TOOLS, message, hint)


def _in_any_order(status: Status) -> tuple[dict[str, Any], list[str]]:
    """A set shows as a list, or joined into a text, so this compares only the characters."""
    tools = {tool.own_name: sorted(json.dumps(tool.definition)) for tool in status.tools}
    return tools, sorted(status.instructions or "")


@dataclass
class Draft:
    """What one `lock` is going to write."""

    locks: Locks = field(default_factory=Locks)
    # By lock and key, each file's new record. None removes it.
    records: dict[Path, dict[str, Json | None]] = field(default_factory=dict)
    # By lock, its other keys.
    headers: dict[Path, Json] = field(default_factory=dict)
    # Older locks that this one replaces.
    replaced: set[Path] = field(default_factory=set)
    deleted: list[Path] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)

    def add(
        self,
        file: ServerFile,
        workspace: Path,
        statuses: Sequence[Status],
        *,
        only: Sequence[str] | None = None,
        more: Mapping[str, Any] | None = None,
    ) -> None:
        """`only` names the servers to record anew. `more` are further keys of the record, such as "derived"."""
        path, key = lockfile.place_of(file)
        old, more = self.locks.record(file), more or {}
        if only is not None and "version" in old:
            message, hint = (
                "the lock file is old, so one server cannot be renewed",
                f"run {file.command('lock')}",
            )
            raise McpctlError(Code.BAD_LOCK_FILE, message, hint, location=Location(lockfile.path_of(file)))
        connected = {
            s.server.name: s for s in statuses if s.state == "connected" and s.server.origin.path == file.path
        }
        known = old.get("servers", {})
        servers = {
            name: _server_record(server, workspace, connected.get(name), known.get(name, {}))
            for name, server in file.servers.items()
            if name not in more.get("derived", ()) and (only is None or name in only)
        }
        if only is None:
            parts = {"clients": old.get("clients"), "rest": locked_definitions.of_the_rest(file), **more}
            new = {"servers": servers} | {name: part for name, part in parts.items() if part}
        else:
            new = old | {"servers": known | servers}
        older = {place for place, _ in self.locks.older(file.path)}
        if not any(new.values()) and not old:
            return
        self.records.setdefault(path, {})[key] = new
        self.replaced |= older
        if old or self.locks.usable(path):
            self.differences += [Difference(file.path, *each) for each in _differences(old, new, connected)]

    def remove(self, lock: Path, key: str) -> None:
        self.records.setdefault(lock, {})[key] = None
        self.differences.append(Difference(lock.parent / key, "the file is gone", ""))

    def write(self) -> list[files.Change]:
        changes = [self._write(path) for path in self.records]
        written = {path.resolve() for path in self.records}
        self.deleted = sorted(path for path in self.replaced if path.resolve() not in written)
        for path in self.deleted:
            FORMAT.delete(path)
        return changes

    def _write(self, path: Path) -> files.Change:
        def content() -> Json:
            lock: Json = {"clients": [], "files": {}} | Locks().usable(path) | self.headers.get(path, {})
            # The record of another file's older lock stays as it is.
            kept = {
                key: record
                for key, record in lock["files"].items()
                if not ("version" in record and path in self.replaced and lock["version"] < VERSION)
            }
            records = {key: record for key, record in (kept | self.records[path]).items() if record}
            return lock | {"version": VERSION, "files": records}

        return lockfile.rewrite(path, content)


def _server_record(server: Server, workspace: Path, status: Status | None, old: Json) -> Json:
    """A server that was not connected, because it is disabled or shadowed, keeps the tools recorded for it."""
    names = locked_definitions.env_file_names(server, workspace)
    definition = locked_definitions.of_server(server) | ({} if names is None else {"env_file_names": names})
    tools, instructions = old.get("tools", {}), old.get("instructions")
    if not server.lock_tools:
        tools, instructions = {}, None
    elif status:
        tools, instructions = (
            lockfile.tools_of(status),
            locked_tools.record_of_instructions(status.instructions),
        )
    return {"definition": definition, "tools": tools} | (
        {"instructions": instructions} if instructions else {}
    )


def _differences(old: Json, new: Json, connected: Mapping[str, Status]) -> Iterator[tuple[str, str]]:
    known = old.get("servers", {})
    for name in sorted({*known, *new["servers"]} - set(new.get("derived", ()))):
        before, after = known.get(name, {}), new["servers"].get(name, {})
        one, two = before.get("definition", {}), after.get("definition", {})
        if one.get("sha256") not in ("", two.get("sha256")):
            what = "has other settings" if one and two else "was removed" if one else "was added"
            yield f'server "{name}" {what}', lock_check.diff(one, two)
        elif one.get("off_by") and not two.get("off_by"):
            yield f'server "{name}" was turned on', ""
        if "version" in old and name in connected:
            after = {"tools": lockfile.tools_of(connected[name], any_order=False)}
        if after.get("tools") and not before.get("tools"):
            # With nothing to compare them to, whole schemas would push the settings off the screen.
            lines = [_tool_line(*each) for each in sorted(after["tools"].items())]
            yield f'server "{name}" has {count(len(lines), "new tool")}', "\n".join(lines)
            after = after | {"tools": {}}
        if after:
            yield from (
                (f'server "{name}": {what}', diff) for what, diff in lockfile.differences(before, after)
            )
    for name, entry in new.get("derived", {}).items():
        one, two = old.get("derived", {}).get(name, {}).get("own", {}), entry.get("own", {})
        if one.get("sha256") != two.get("sha256") and name not in known:
            yield f'server "{name}" has other settings', lock_check.diff(one, two)
    one, two = old.get("rest", {}), new.get("rest", {})
    if one.get("sha256") != two.get("sha256"):
        yield "a shared setting has changed", lock_check.diff(one, two)


def _tool_line(name: str, record: Json) -> str:
    room = max(_TOOL_LINE_WIDTH - len(name), 20)
    about = textwrap.shorten(str(record.get("description", "")), room, placeholder="…")
    return f"+{name}  {about}".rstrip()
