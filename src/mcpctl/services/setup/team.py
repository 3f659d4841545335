"""A repository's set-up: who leads and who joins, a clone's links, and what the lead commits."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mcpctl.base import hints
from mcpctl.base.git import command as git
from mcpctl.base.paths import Paths, codewhale_is_installed, display_path
from mcpctl.base.text import Json
from mcpctl.client.status import Status
from mcpctl.config import load
from mcpctl.config.editing import own_removals
from mcpctl.config.model import Config, Server
from mcpctl.errors import Code, Diagnostic, Location, McpctlError, UsageError
from mcpctl.services.secrets import adopt_secrets
from mcpctl.services.setup import clients
from mcpctl.services.setup.clients import Client
from mcpctl.services.setup.plan import Plan
from mcpctl.services.sync import links, sync_clients
from mcpctl.services.sync.entries import derived_entries
from mcpctl.services.sync.links import Link
from mcpctl.services.sync.sync_clients import Synced
from mcpctl.validate import codes, report
from mcpctl.validate.checks import codewhale_compat
from mcpctl.validate.lock import lock_format, lockfile, repository_files
from mcpctl.validate.lock.lockfile import Locks

_CI_LINE = "mcpctl validate --repo --locked --offline --strict"


def in_project(paths: Paths) -> Paths:
    """Until there is a list, the project is the repository's root."""
    if paths.only_server_file:
        raise UsageError("--project and --config name different files", "give only one")
    if not paths.workspace_given and not os.path.lexists(paths.project_file):
        paths = replace(paths, project=lock_format.root_of(paths.project))
    paths.require_project()
    return replace(paths, workspace=paths.project)


def _locked(paths: Paths, file: Path) -> Json | None:
    """A lock that cannot be read is an error, as it would turn a teammate into a lead."""
    path, key = lock_format.place_of(file)
    lock = Locks().read(path)
    return lock["files"].get(key) if lock and lock["version"] == lock_format.VERSION else None


def is_locked(paths: Paths) -> bool:
    return _locked(paths, paths.project_file) is not None


def is_joining(paths: Paths, names: Sequence[str]) -> bool:
    """Whether the list needs nothing from the clients, so that no file of the repository is written."""
    named = {dialect.name for dialect in sync_clients.named(names, project=True)}
    if not os.path.lexists(paths.project_file):
        return False
    if is_locked(paths) and (fed := links.locked_clients(paths)):
        return named <= {*fed} and not named & _not_locked(paths).keys()
    has_files = any(map(os.path.exists, sync_clients.found_here(paths, project=True).values()))
    return not named and (is_locked(paths) or not has_files)


def _not_locked(paths: Paths) -> dict[str, list[str]]:
    """By client, the entries that were added to its file alone since the lock was written."""
    found, listed = {}, load.read_file(paths.project_file, "project", must_exist=True).servers
    for dialect in sync_clients.locked(paths):
        # A file that cannot be read is reported when it is linked.
        with suppress(McpctlError):
            if (file := derived_entries.file_of(dialect, paths.project)) and (record := _locked(paths, file)):
                known = {*listed, *record.get("derived", ()), *record.get("servers", ())}
                if new := [name for name in load.load(paths, file).servers if name not in known]:
                    found[dialect.name] = new
    return found


def changed_tools(config: Config, statuses: Sequence[Status]) -> list[Diagnostic]:
    """The lock hides them, so a server that connects may still be of no use."""
    with suppress(McpctlError):
        return [replace(each, severity="warning") for each in lockfile.drift(config, statuses, Locks())]
    return []


def link(paths: Paths) -> tuple[Synced, list[Diagnostic]]:
    """Links the lock's clients to their files as they are."""
    if not (dialects := sync_clients.locked(paths)):
        return Synced([], []), []
    found, problems = clients.find(paths, [each.name for each in dialects], paths.project_file, project=True)
    generation = own_removals.read(paths, paths.project_file).generation
    with links.locked(paths):
        for client in found:
            links.write(paths, replace(_as_the_team_has_it(paths, client), generation=generation))
        options = sync_clients.Options(project=True, dry_run=True)
        preview = sync_clients.run(paths, [each.dialect for each in found], options, relink=False)
        for each in preview.clients:
            if each.change is None:
                problems += each.diagnostics
                continue
            old, plan = links.read(paths, each.name, project=True), each.plan
            kept = {key: hashes for key, hashes in old.hashes.items() if key in plan.present}
            same = {key: plan.hashes[key] for key, state in plan.states.items() if state == "same"}
            links.write(paths, replace(old, hashes=kept | same))
    if behind := [each.name for each in preview.clients if each.plan.edits or each.plan.conflicts]:
        message = f"the files of {', '.join(behind)} are not what sync would write here, and stay as they are"
        hint = f"{hints.command('sync', '--project', '--dry-run')} shows why"
        problems.append(Diagnostic("warning", Code.SERVER_DRIFT, message, hint))
    for name, entries in _not_locked(paths).items():
        message = f"only {name} has {', '.join(entries)}, and CI fails until that is locked"
        hint = f"bring it into the list with {hints.command('setup', '--project', name)}"
        problems.append(Diagnostic("warning", Code.SERVER_DRIFT, message, hint))
    return preview, problems


def _as_the_team_has_it(paths: Paths, client: Client) -> Link:
    """A pull may bring other names and switches. One that the client's file does not bear out is not taken."""
    link, record = client.link, _locked(paths, Path(client.link.file)) or {}
    for theirs, entry in record.get("derived", {}).items():
        if theirs in client.entries:
            ours = entry["server"]
            link = link if link.their_name(ours) in client.entries else link.with_name(ours, theirs)
            link.choices[ours] = replace(link.choice(ours), off=False)
    for ours in record.get("off", ()):
        if link.their_name(ours) not in client.entries:
            link.choices[ours] = replace(link.choice(ours), off=True)
    return link


def other_servers(plan: Plan) -> list[Server]:
    """Locking also starts those of the repository's other files, such as a subproject's."""
    covered = {
        os.path.realpath(path) for path in (plan.file.path, *(client.source.path for client in plan.clients))
    }
    servers: list[Server] = []
    for path in repository_files.find(plan.paths, Locks(), for_lock=True):
        if os.path.realpath(path) not in covered:
            # Locking reports a file that cannot be read, before it starts anything.
            with suppress(McpctlError):
                servers += load.load(plan.paths, path).servers.values()
    return servers


def keys_left_in(paths: Paths, servers: Sequence[Server]) -> Iterator[Diagnostic]:
    for server in servers:
        if server.secrets:
            folder = lock_format.project_of(server.origin.path)
            hint = "name its client too"
            if folder != paths.project:
                hint = (
                    f"move it with {hints.command('setup', '--project', '--workspace', display_path(folder))}"
                )
            yield server.finding("warning", Code.LITERAL_SECRET, "it still has a key written out", hint)


def keys_to_rotate(plan: Plan, adoption: adopt_secrets.Plan) -> list[str]:
    """Those in a commit or in the index; all, if git cannot say. No key is put on git's command line."""
    if not adoption.names or not os.path.lexists(lock_format.root_of(plan.paths.project) / ".git"):
        return []
    files = [str(plan.file.path), *(str(client.source.path) for client in plan.clients)]
    plain = ["--patch", "--text", "--no-color", "--no-ext-diff", "--no-textconv", "--", *files]
    log = ["log", "--all", "--reflog", "--full-history", "-m", "--no-show-signature", "--format="]
    texts = [
        git.output(plan.paths.project, "--literal-pathspecs", *words, *plain)
        for words in (log, ["diff", "--cached"])
    ]
    seen = (
        name
        for piece, name in adoption.names.items()
        if any(text is None or piece.value.encode(errors="replace") in text for text in texts)
    )
    return list(dict.fromkeys(seen))


def ci_line(paths: Paths) -> tuple[str, list[Diagnostic]]:
    """With what it finds now. The line turns off the rules that only warn, but never that on keys."""
    locks, top = Locks(), repository_files.lock_path(paths).parent
    paths = replace(paths, workspace=top, project=top)
    found = report.validate(
        paths,
        repository_files.to_compare(paths, locks),
        report.Options(strict=True, locked=True, repo=True),
        lambda _config, _servers: [],
        locks,
        derived_entries.Deriver(paths, locks).of,
    ).diagnostics
    ignored: set[str] = set()
    for code in {each.code for each in found} - {each.code for each in found if each.severity == "error"}:
        with suppress(McpctlError):
            ignored |= codes.ignorable([code]) - {Code.LITERAL_SECRET}
    line = " ".join([_CI_LINE, *(f"--ignore {code}" for code in sorted(ignored))])
    return line, [each if each.code in ignored else replace(each, severity="error") for each in found]


def unread_by_codewhale(paths: Paths) -> list[Diagnostic]:
    if not codewhale_is_installed():
        return []
    file = load.read_file(paths.project_file, "project", must_exist=True)
    return [found for each in file.servers.values() for found in codewhale_compat.check_server(file, each)]


def to_commit(paths: Paths, synced: Synced) -> tuple[list[Path], list[Diagnostic]]:
    """With a warning for each file that git ignores."""
    written = [paths.project_file, *(each.file for each in synced.clients if each.file)]
    shared = repository_files.find(paths, Locks(), for_lock=True)
    hint = f"take it out of .gitignore, and run {hints.command('lock', '--repo')}"
    ignored = [
        Diagnostic(
            "warning",
            Code.NOT_EXPORTED,
            f"git ignores {display_path(file)}, so the team will not get it",
            hint,
            location=Location(file),
        )
        for file in written
        if file not in shared and file.exists()
    ]
    return [*(file for file in written if file in shared), repository_files.lock_path(paths)], ignored
