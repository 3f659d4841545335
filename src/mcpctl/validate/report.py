"""`validate`: checks the server files, connects to the selected servers, and collects the findings."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import field, replace
from pathlib import Path
from typing import Literal

from mcpctl.base import hints
from mcpctl.base.files import Change
from mcpctl.base.frozen import frozen
from mcpctl.base.paths import Paths, codewhale_is_installed
from mcpctl.client.status import ConnectResults, Status
from mcpctl.config import origins
from mcpctl.config.dialects.base import Dialect
from mcpctl.config.load import load
from mcpctl.config.model import Config, Server, ServerFile
from mcpctl.errors import Code, Diagnostic, McpctlError
from mcpctl.validate import codes
from mcpctl.validate.checks import codewhale_compat, machine, static, stray_secrets
from mcpctl.validate.lock import lock_check, lock_format, lockfile, repository_files
from mcpctl.validate.lock.lock_check import Derived
from mcpctl.validate.lock.lockfile import Locks
from mcpctl.validate.other_clients import client_files

Connect = Callable[[Config, Sequence[Server]], list[Status]]
Derive = Callable[[ServerFile], Derived]


@frozen
class Options:
    start: Literal["none", "required", "all"] = "none"
    strict: bool = False
    pinned: bool = False
    locked: bool = False
    repo: bool = False
    fix: bool = False
    dry_run: bool = False
    ignore: frozenset[str] = frozenset()
    errors: frozenset[str] = frozenset()
    # The other client whose files these are, and whose way of starting a server is followed.
    client: Dialect | None = None
    # False if the files were found by --client alone, so that the user has not named the project's.
    files_are_named: bool = True
    # Whether the user has asked what Codewhale makes of the files.
    is_for_codewhale: bool = False

    def graded(self, found: Diagnostic) -> Diagnostic:
        return replace(found, severity="error") if found.code in self.errors else found

    def starts(self, server: Server) -> bool:
        return server.enabled and (self.start == "all" or (self.start == "required" and server.required))


@frozen
class Report:
    options: Options
    files: list[Path]
    statuses: list[Status]
    diagnostics: list[Diagnostic]
    fixes: list[Change]
    # Files that --fix leaves alone, because they are another client's.
    foreign: list[Path]
    # Other clients' files in the workspace, if only the user's own configuration was checked.
    unchecked: list[Path] = field(default_factory=list)

    def fails(self, found: Diagnostic) -> bool:
        return found.severity == "error" or self.options.strict

    @property
    def ok(self) -> bool:
        return not any(map(self.fails, self.diagnostics)) and not any(
            status.error for status in self.statuses
        )


def validate(
    paths: Paths,
    named: Sequence[Path] | None,
    options: Options,
    connect: Connect,
    locks: Locks | None = None,
    derive: Derive = lambda _file: Derived(),
) -> Report:
    """Check the named files, each by itself, or with None the user's own configuration."""
    report, locks = Report(options, [], [], [], [], []), locks or Locks()
    if named and options.locked:
        named = [each for path in named for each in (*_list_behind(path, locks), path)]
    for path in [None] if named is None else dict.fromkeys(named):
        with (
            repository_files.working_on(paths, path) if path and options.repo else nullcontext(paths) as here
        ):
            _check(report, here, path, connect, locks, derive)
    if options.repo and options.locked:
        report.diagnostics.extend(repository_files.about_gone(paths, locks))
    if options.locked:
        # Each of its files reports a lock that cannot be used.
        once = dict.fromkeys(found for found in report.diagnostics if found.code == Code.BAD_LOCK_FILE)
        report.diagnostics[:] = [*(f for f in report.diagnostics if f.code != Code.BAD_LOCK_FILE), *once]
    if named is None:
        report.unchecked.extend(client_files.unchecked(paths, [*report.files, paths.only_server_file]))
    return report


def _list_behind(path: Path, locks: Locks) -> list[Path]:
    """A derived entry is only as good as the project's list, so that is compared too."""
    lock, key = lock_format.place_of(path)
    with suppress(McpctlError):
        if locks.usable(lock).get("files", {}).get(key, {}).get("derived"):
            return list(filter(os.path.exists, [lock_format.list_of(lock_format.project_of(path))]))
    return []


def _derived(config: Config, options: Options, locks: Locks, derive: Derive) -> Derived:
    file = config.files[0]
    is_asked_to_start = options.client or (options.start != "none" and not options.repo)
    if file.is_codewhales or (is_asked_to_start and not options.locked):
        return Derived()
    derived = derive(file)
    if not (options.locked and derived.entries):
        return derived
    # An entry that was locked by itself, as all were before version 3, is compared as such.
    own = locks.record(file).get("servers", ())
    return replace(derived, entries={name: each for name, each in derived.entries.items() if name not in own})


def _is_about_the_list(found: Diagnostic, derived: Derived) -> bool:
    """Whatever is wrong with a derived entry is reported once, on the project's list."""
    entry = derived.entries.get(found.server or "")
    is_own = entry and "own" in entry and found.code in (Code.LITERAL_SECRET, Code.UNKNOWN_KEY)
    return entry is not None and found.severity == "warning" and not is_own


def _is_only_advice(found: Diagnostic, locks: Locks) -> bool:
    """A list that feeds other clients needs variables that Codewhale lacks, and must pass a team's CI."""
    if (found.code, found.severity) != (Code.CODEWHALE_COMPAT, "warning") or not found.location:
        return False
    path = found.location.path
    project = lock_format.project_of(path)
    with suppress(McpctlError):
        lock = locks.usable(lock_format.place_of(path)[0])
        return path == lock_format.list_of(project) and bool(lock_format.clients_in(lock, project))
    return False


def _check(
    report: Report, paths: Paths, path: Path | None, connect: Connect, locks: Locks, derive: Derive
) -> None:
    options = report.options
    try:
        config = load(paths, path)
        if options.fix and Code.CODEWHALE_COMPAT not in options.ignore:
            report.fixes.extend(_fix(config, options))
            config = load(paths, path)
    except McpctlError as error:
        report.diagnostics.append(error.as_diagnostic())
        return
    derived = _derived(config, options, locks, derive)
    servers = {name: server for name, server in config.servers.items() if name not in derived.entries}
    starting = [server for server in servers.values() if options.starts(server)]
    if (
        starting
        and path
        and options.client
        and not options.files_are_named
        and client_files.is_untrusted(paths, path, options.client)
    ):
        flag = "--locked" if options.locked else "--all"
        line = hints.command("validate", "--repo", "--client", options.client.name, flag)
        if Code.UNTRUSTED_PROJECT not in options.ignore:
            report.diagnostics.append(options.graded(client_files.left_out(path, "started", line)))
        starting = []
    verdict = lock_check.Verdict()
    if options.locked:
        verdict = lock_check.check(config, locks, derived, offline=options.start == "none")
        starting = origins.widest(paths, (server for server in starting if server.name in verdict.approved))
    started = {status.server.name: status for status in _start(config, starting, options, connect)}
    connected = ConnectResults.of(
        [verdict.with_note(started.get(name) or Status.idle(s)) for name, s in servers.items()]
    )
    offline = (f for f in _static(config, options, started) if not _is_about_the_list(f, derived))
    found = [*offline, *verdict.diagnostics, *_live(config, connected)]
    statuses = list(connected.statuses)
    if options.locked:
        found += lockfile.drift(config, statuses, locks)
        statuses = lockfile.with_notes(config, statuses, locks)
    report.files.extend(file.path for file in config.files if file.document)
    report.foreign.extend(file.path for file in config.files if not file.is_codewhales)
    report.statuses.extend(statuses)
    advice = [] if options.is_for_codewhale else [each for each in found if _is_only_advice(each, locks)]
    if advice and (options.strict or not codewhale_is_installed()):
        found = [each for each in found if each not in advice]
    kept = (options.graded(f) for f in found if f.code not in options.ignore)
    report.diagnostics.extend(sorted(kept, key=_position))


def _start(config: Config, servers: Sequence[Server], options: Options, connect: Connect) -> list[Status]:
    if options.client is None or not servers:
        return connect(config, servers)
    from mcpctl.validate.other_clients import start_as_client

    return start_as_client.start(config, servers, options.client, connect)


def _position(found: Diagnostic) -> tuple[str, int, int]:
    at = found.location
    return (str(at.path), at.line or 0, at.column or 0) if at else ("", 0, 0)


def _fix(config: Config, options: Options) -> Iterator[Change]:
    from mcpctl.validate import fixes

    for file in config.files:
        if file.document and file.is_codewhales and fixes.fix(config.paths, file, dry_run=True).changed:
            yield fixes.fix(config.paths, file, dry_run=options.dry_run)


def check_server(
    file: ServerFile, server: Server, workspace: Path, *, starting: bool = False, pinned: bool = False
) -> Iterator[Diagnostic]:
    """Every check of one server that does not need to start it."""
    for found in static.check(server, pinned=pinned):
        # Some other clients split a command line, or send credentials in the clear.
        is_tolerated = found.code in (Code.COMMAND_LINE, Code.INSECURE_CREDENTIALS) and not file.is_codewhales
        yield replace(found, severity="warning") if is_tolerated else found
    yield from machine.check(
        server, workspace, "error" if starting else "warning", run_by_mcpctl=starting or file.is_codewhales
    )
    if file.is_codewhales:
        yield from codewhale_compat.check_server(file, server)


def _static(config: Config, options: Options, started: dict[str, Status]) -> Iterator[Diagnostic]:
    yield from config.diagnostics
    yield from codewhale_compat.check_location(config)
    for file in config.files:
        if file.is_codewhales:
            yield from codewhale_compat.check_file(file)
        else:
            from mcpctl.validate.other_clients import acceptance

            yield from acceptance.check_file(file)
        yield from stray_secrets.check_file(file)
        for server in file.servers.values():
            status = started.get(server.name) if config.servers[server.name] is server else None
            if config.servers[server.name] is not server:
                # The name alone means the project's server, so a suggested command must name this file.
                server = replace(server, origin=replace(server.origin, scope="checked"))
            workspace = config.paths.workspace
            for found in check_server(
                file, server, workspace, starting=status is not None, pinned=options.pinned
            ):
                # A checkout that is only compared with its lock needs no keys, programs or env files.
                if (
                    found.code in codes.MACHINE.keys() - options.errors
                    and options.locked
                    and options.start == "none"
                ):
                    continue
                # If the server connected, findings such as missing-script were false alarms.
                if not (status and status.state == "connected" and found.code in codes.MACHINE):
                    yield found


def _live(config: Config, connected: ConnectResults) -> Iterator[Diagnostic]:
    for found in connected.diagnostics:
        yield replace(found, location=found.location or config.servers[found.server or ""].origin.locate())
    for status in connected.statuses:
        if status.state == "connected":
            from mcpctl.validate.checks import live

            yield from live.check(status)
