"""The server files of a whole repository, subprojects included, and what its lock says of them."""

import os
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from mcpctl.base import files, hints
from mcpctl.base.git import command as git
from mcpctl.base.git import repository
from mcpctl.base.paths import Paths, display_path
from mcpctl.base.text import Json
from mcpctl.config.dialects import known_clients
from mcpctl.errors import Code, Diagnostic, Location, McpctlError
from mcpctl.validate.lock import lock_format
from mcpctl.validate.lock.lockfile import Locks
from mcpctl.validate.other_clients import client_files

_NAMES = [name for dialect in known_clients.DIALECTS.values() for name in dialect.project_files]


def lock_path(paths: Paths) -> Path:
    return lock_format.root_of(paths.project) / lock_format.NAME


def _top(paths: Paths) -> Path:
    return paths.project if paths.workspace_given else lock_path(paths).parent


def _lock(paths: Paths, locks: Locks) -> Json:
    """Empty unless it is of this version. Each file's own check reports one that cannot be read."""
    with suppress(McpctlError):
        if (lock := locks.read(lock_path(paths))) and lock["version"] == lock_format.VERSION:
            return lock
    return {}


def _locked(paths: Paths, locks: Locks) -> dict[str, Path]:
    root = lock_path(paths).parent
    named = {key: root / key for key in _lock(paths, locks).get("files", ())}
    return {
        key: file
        for key, file in named.items()
        if file.is_relative_to(_top(paths)) and ".." not in file.parts
    }


def find(paths: Paths, locks: Locks, *, for_lock: bool) -> list[Path]:
    """With `for_lock`, only what a fresh clone has too, so no file that git ignores."""
    top, own = _top(paths), client_files.in_workspace(paths)
    if repository.up_to_root(top):
        found = [*_among(top, _listed_by_git(top) or _walk(top)), *(() if for_lock else own)]
    else:
        found = own
    if for_lock:
        found += filter(os.path.lexists, _locked(paths, locks).values())

    def order(file: Path) -> tuple[Path, int]:
        name = file.relative_to(project := lock_format.project_of(file)).as_posix()
        return project, _NAMES.index(name) if name in _NAMES else len(_NAMES)

    return sorted(dict.fromkeys(found), key=order)


def folders_with(top: Path, name: str) -> list[Path]:
    """The folders of the repository that have a file of this name in their .codewhale."""
    listed = _listed_by_git(top) or _walk(top, name)
    return [(top / each).parent.parent for each in listed if f"/{each}".endswith(f"/.codewhale/{name}")]


def to_compare(paths: Paths, locks: Locks) -> list[Path]:
    """Locks of versions 1 and 2 knew no subprojects, and still pass."""
    own = client_files.in_workspace(paths)
    with suppress(McpctlError):
        if not _lock(paths, locks).get("repository") and any(any(locks.older(file)) for file in own):
            return own
    return find(paths, locks, for_lock=True)


def gone(paths: Paths, locks: Locks) -> dict[str, Path]:
    return {key: file for key, file in _locked(paths, locks).items() if not os.path.lexists(file)}


def about_gone(paths: Paths, locks: Locks) -> Iterator[Diagnostic]:
    hint = f"restore it, or run {hints.command('lock', '--repo')}"
    for key in gone(paths, locks):
        message = f"{key} is locked, but no longer there"
        yield Diagnostic("error", Code.SERVER_DRIFT, message, hint, location=Location(lock_path(paths)))
    # With no server file left, nothing else would open it.
    try:
        locks.read(lock_path(paths))
    except McpctlError as error:
        yield error.as_diagnostic()


@contextmanager
def working_on(paths: Paths, file: Path) -> Iterator[Paths]:
    """A client runs in the file's project, so relative paths count from there."""
    project = lock_format.project_of(file)
    if project == paths.project == Path.cwd() or not file.is_relative_to(lock_path(paths).parent):
        yield paths
        return
    # The result is cached, so hints go on naming the file as seen from here.
    display_path(file)
    with chdir(project):
        yield replace(paths, workspace=project, project=project)


def _among(top: Path, listed: list[str]) -> Iterator[Path]:
    endings = tuple(f"/{name}" for name in _NAMES)
    folders = tuple(f"/{name}" for name in lock_format.CLIENT_FOLDERS)
    for name in listed:
        if f"/{name}".endswith(endings) and os.path.lexists(top / name):
            yield top / name
        elif f"/{name}".endswith(folders):
            # Git lists a link to a folder, but nothing in it.
            inside = (each for each in _NAMES if each.startswith(f"{PurePosixPath(name).name}/"))
            yield from filter(os.path.lexists, ((top / name).parent / each for each in inside))


def _listed_by_git(top: Path) -> list[str] | None:
    """Only git knows of a file that is tracked though a pattern ignores it."""
    listed = git.output(top, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return None if listed is None else os.fsdecode(listed).split("\0")


def _walk(top: Path, *more_names: str) -> list[str]:
    """For a machine without git, or one whose git refuses the folder."""
    from pathspec import GitIgnoreSpec

    def is_ignored(name: str, rules: list[tuple[int, GitIgnoreSpec]]) -> bool:
        verdicts = (spec.check_file(name[start:]).include for start, spec in rules)
        return next((verdict for verdict in verdicts if verdict is not None), False)

    wanted = {*lock_format.CLIENT_FOLDERS, *(PurePosixPath(name).name for name in _NAMES), *more_names}
    found = []
    pending: list[tuple[str, list[tuple[int, GitIgnoreSpec]]]] = [("", [])]
    while pending:
        prefix, rules = pending.pop()
        if prefix and os.path.lexists(top / prefix / ".git"):
            continue
        with suppress(McpctlError, ValueError):
            if text := files.read_text(top / prefix / ".gitignore"):
                rules = [(len(prefix), GitIgnoreSpec.from_lines(text.splitlines())), *rules]
        with suppress(OSError), os.scandir(top / prefix) as entries:
            for entry in entries:
                name = prefix + entry.name
                if entry.is_dir(follow_symlinks=False):
                    if entry.name != ".git" and not is_ignored(f"{name}/", rules):
                        pending.append((f"{name}/", rules))
                elif entry.name in wanted and not is_ignored(name, rules):
                    found.append(name)
    return found
