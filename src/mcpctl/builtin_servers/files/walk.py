"""The files that a search looks at, in a stable order."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from pathspec import GitIgnoreSpec
from pathspec.pattern import RegexMatchResult
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from mcpctl.base import files
from mcpctl.base.git import command as git
from mcpctl.base.git import repository
from mcpctl.base.safe_regex import Budget, Pattern
from mcpctl.builtin_servers.files import lines
from mcpctl.builtin_servers.files.path_guard import PathGuard
from mcpctl.errors import Code, McpctlError

MAX_IGNORE_FILE_BYTES = 1024 * 1024
# A glob within both limits cannot backtrack for long, and matches many times faster without a timeout.
_SIMPLE_GLOB_LENGTH = 255
_SIMPLE_GLOB_WILDCARDS = 2

# Each .gitignore's patterns, deepest first, with the length of its folder's path to strip off.
_Rules = tuple[tuple[int, GitIgnoreSpec], ...]


class _TimedGlob(GitIgnoreSpecPattern):
    """pathspec would match with `re`, where a glob such as *a*a*a*a*a*a*a*a*b may take hours."""

    def __init__(self, line: str, budget: Budget) -> None:
        super().__init__(None)
        source, self.include = self.pattern_to_regex(line)
        self._pattern, self._budget = Pattern(source or ""), budget

    def match_file(self, file: Any) -> RegexMatchResult | None:
        found = self._pattern.search(file, self._budget)
        return RegexMatchResult(cast(Any, found)) if found else None


def _glob(line: str, budget: Budget) -> GitIgnoreSpecPattern:
    budget.seconds_left()
    if len(line) <= _SIMPLE_GLOB_LENGTH and len(re.findall(r"\*+", line)) <= _SIMPLE_GLOB_WILDCARDS:
        return GitIgnoreSpecPattern(line)
    return _TimedGlob(line, budget)


def _spec(globs: list[GitIgnoreSpecPattern]) -> GitIgnoreSpec:
    # The other backends do not call `match_file`.
    return GitIgnoreSpec(globs, backend="simple")


def walk(
    guard: PathGuard, start: Path, include: list[str], exclude: list[str], budget: Budget
) -> Iterator[list[Path]]:
    """Each folder's files. `start` itself is searched even if ignored: the caller asked for it by name."""
    included, excluded = _globs(include, budget), _globs(exclude, budget)
    if not start.is_dir():
        yield [start]
        return
    rules = _rules_above(guard, start, budget) or ()
    # A glob such as "src/*.py" may be meant from the workspace or from the folder that is searched.
    origins = {len(_prefix(guard.root)), len(_prefix(start))}
    exclude_origins = origins if not excluded.match_file(_prefix(start)[min(origins) :]) else {max(origins)}
    pending = [(start, rules)]
    while pending:
        folder, rules = pending.pop()
        budget.seconds_left()
        rules = _rules_in(folder, rules, budget)
        found, below = [], []
        for path, is_folder in _entries(folder):
            budget.seconds_left()
            full = _prefix(path) if is_folder else path.as_posix()
            if (
                _matches(excluded, full, exclude_origins)
                or _is_ignored(full, rules)
                or guard.is_protected(path)
            ):
                continue
            if is_folder:
                below.append((path, rules))
            elif not include or _matches(included, full, origins):
                found.append(path)
        yield found
        pending += reversed(below)


def is_ignored(guard: PathGuard, path: Path, budget: Budget) -> bool:
    return _rules_above(guard, path, budget) is None


def _rules_above(guard: PathGuard, path: Path, budget: Budget) -> _Rules | None:
    """The rules that reach this path, or None if they ignore it or a folder that it is in."""
    outer = repository.up_to_root(guard.root)[:0:-1]
    inner = [each for each in (*reversed(path.parents), path) if each.is_relative_to(guard.root)]
    rules: _Rules = ()
    for each in (*outer, *inner):
        if _is_ignored(_prefix(each) if each.is_dir() else each.as_posix(), rules):
            # A workspace inside an ignored folder was chosen all the same.
            if not guard.root.is_relative_to(each):
                return None
            rules = ()
        if each != path:
            rules = _rules_in(each, rules, budget)
    return rules


def _users_ignore_file(root: Path) -> Path:
    if named := git.output(root, "config", "--null", "--path", "--get", "core.excludesFile"):
        return root / os.fsdecode(named).removesuffix("\0")
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git" / "ignore"


def _matches(globs: GitIgnoreSpec, full: str, origins: set[int]) -> bool:
    return any(globs.match_file(full[origin:]) for origin in origins)


def _entries(folder: Path) -> list[tuple[Path, bool]]:
    """Real files and real folders only: no link, FIFO, socket or device."""
    found = []
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            if entry.is_file(follow_symlinks=False):
                found.append((folder / entry.name, False))
            # A Windows junction passes for a real folder until it is resolved.
            elif entry.is_dir(follow_symlinks=False) and os.path.realpath(entry) == entry.path:
                found.append((folder / entry.name, True))
    return found


def _prefix(folder: Path) -> str:
    return folder.as_posix().rstrip("/") + "/"


def _globs(patterns: Iterable[str], budget: Budget) -> GitIgnoreSpec:
    try:
        return _spec([_glob(pattern.removeprefix("./"), budget) for pattern in patterns])
    except (ValueError, re.error) as error:
        raise McpctlError(Code.BAD_ARGUMENTS, str(error), "write globs as in a .gitignore file") from error


def _rules_in(folder: Path, inherited: _Rules, budget: Budget) -> _Rules:
    patterns: list[GitIgnoreSpecPattern] = []
    sources = [folder / ".gitignore"]
    # A repository inside the workspace does not obey the ignore files around it.
    if os.path.exists(folder / ".git"):
        inherited = ()
        with suppress(OSError, ValueError):
            sources[:0] = [_users_ignore_file(folder), repository.git_folder(folder) / "info" / "exclude"]
    for file in sources:
        if not os.path.isfile(file):
            continue
        with suppress(McpctlError):
            data = files.read_bytes(file, MAX_IGNORE_FILE_BYTES) or b""
            for line in lines.split(data.decode("utf-8-sig", errors="surrogateescape")):
                with suppress(ValueError, re.error):  # git passes over a malformed pattern too
                    patterns.append(_glob(lines.strip_ending(line), budget))
    return ((len(_prefix(folder)), _spec(patterns)), *inherited) if patterns else inherited


def _is_ignored(full: str, rules: _Rules) -> bool:
    for prefix_length, patterns in rules:
        if (is_ignored := patterns.check_file(full[prefix_length:]).include) is not None:
            return is_ignored
    return False
